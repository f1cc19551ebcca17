"""What is asked of anything that turns rows from many stations into signals, and learns from them."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from kmcore.stream.columns import Array, Columns
from kmcore.stream.models import Models
from kmcore.stream.rows import Rows
from kmcore.stream.signals import ORDINARY, Signals
from kmcore.stream.tuning import Tuning


class Normal(NamedTuple):
    """What a station takes for normal, in the sensors' units."""

    low: Array
    high: Array
    centres: Array
    shares: Array
    """Of the window, for each centre of the model on values."""


class Scorer[S: Signals](Columns, ABC):
    """For each of the `parts` of a batch in turn, call `score` and then `learn`."""

    fitted: Array
    """The count of readings when the models in force were fitted; 0 during warm-up."""
    fitted_time: Array
    values: Models
    margin = ORDINARY
    """A value is expected within this many units of the middle."""

    def __init__(self, width: int, tuning: Tuning) -> None:
        self.width, self.tuning = width, tuning
        self.waiting: dict[int, None] = {}
        """The slots with a fit that may be done ahead, oldest first."""
        self.on_fit: Callable[[Callable[[], Any]], Any] = operator.call
        self.first_centres: Callable[[int], Array | None] | None = None
        """For a slot, where the values' centres start, in the sensors' units."""

    @abstractmethod
    def parts(self, rows: Rows, time: Array) -> Iterator[tuple[Array, Rows]]:
        """The places of some rows that fall under the same parameters, and those rows."""

    @abstractmethod
    def score(self, rows: Rows, time: Array, values: Array) -> S: ...

    @abstractmethod
    def learn(self, signals: S, learnable: Array) -> None:
        """`learnable` is false for each value that must not shape what is normal."""

    @abstractmethod
    def current(self, slots: Array) -> Array:
        """Each variable's latest value, where that still stands."""

    @abstractmethod
    def normal(self, slot: int, values: Array) -> Normal:
        """With the expected range for each of these rows."""

    @abstractmethod
    def resume(self, slot: int, *, retuned: bool) -> None:
        """Take up a slot that was just loaded. Models that were fitted under another tuning are fitted again now."""

    @abstractmethod
    def rebaseline(self, slot: int, variables: Array) -> None:
        """Forget these variables' levels."""

    def fit_ahead(self, slot: int) -> None:
        del self.waiting[slot]

    def release(self, slot: int) -> None:
        self.waiting.pop(slot, None)

    def interrupt(self, slot: int, variables: Array) -> None:
        """These variables' next values do not follow on from their last."""
