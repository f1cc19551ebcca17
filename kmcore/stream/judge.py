"""What the engine asks of any detector that keeps its stations in slots."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

from kmcore.stream.columns import Array, Columns
from kmcore.stream.evidence import Evidence, Portrait
from kmcore.stream.rows import Rows
from kmcore.stream.tuning import Tuning

LARGEST_VALUE = 1e30
"""Values are clipped to this, so that their squares and differences stay finite."""


class Judge(Columns, ABC):
    fitted: Array
    """The count of readings when the models in force were fitted; 0 during warm-up."""
    fitted_time: Array

    def __init__(self, width: int, tuning: Tuning) -> None:
        self.width, self.tuning = width, tuning
        self.waiting: dict[int, None] = {}
        """The slots with work that may be done ahead, oldest first."""
        self.on_fit: Callable[[Callable[[], Any]], Any] = operator.call
        self.first_centres: Callable[[int], Array | None] | None = None
        """For a slot, where the values' centres start, in the sensors' units."""

    @abstractmethod
    def judge(self, rows: Rows, time: Array, values: Array) -> Iterator[Evidence]:
        """Each station's rows are in the order in which they came.

        They are judged in parts, each of which is learnt when the caller asks for the next.
        """

    @property
    @abstractmethod
    def weights(self) -> Array:
        """Those of the model on values, for each slot and variable."""

    @abstractmethod
    def current(self, slots: Array) -> Array:
        """Each variable's latest value, where that still stands."""

    @abstractmethod
    def portray(self, slot: int, values: Array) -> Portrait:
        """With the expected range for each of these rows."""

    @abstractmethod
    def resume(self, slot: int, *, retuned: bool) -> None:
        """Take up a slot that was just loaded. Models that were fitted under another tuning are fitted again now."""

    @abstractmethod
    def rebaseline(self, slot: int, variables: Array) -> None:
        """Forget these variables' levels."""

    def review(self, slot: int) -> None:
        """Do a waiting slot's work."""
        del self.waiting[slot]

    def release(self, slot: int) -> None:
        self.waiting.pop(slot, None)

    def interrupt(self, slot: int, variables: Array) -> None:
        """These variables' next values do not follow on from their last."""
