"""What a check is. Each has a file of its own, and a line in `CHECKS`.

A check reads the signals of some rows, and finds evidence: cells with a strength of 1 or more. Evidence starts a
symptom, which lasts while the check finds more, or says that it `goes_on`, and for `calm` readings after that.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from types import SimpleNamespace
from typing import ClassVar, NamedTuple

import numpy as np

from kmcore.stream.columns import Array, Column, Columns
from kmcore.stream.rows import Rows
from kmcore.stream.signals import Signals
from kmwatch.config.rules import Policy, Variable
from kmwatch.engine.checks.evidence import Evidence, Found
from kmwatch.events import Kind, Severity

WHOLE_STATION = -1
"""In place of a variable."""
GRAVEST = 3
Notes = dict[str, float]
"""What a symptom remembers. They are stored, so they must be finite. `size` is how far a value has shifted."""


@dataclass
class Readings:
    """The rows as the engine has them. `values`, `given` and `excused` are [row, variable]."""

    rows: Rows
    time: Array
    """The reading's own time or, if its clock is bad, the time that a good one would have given."""
    claimed: Array
    latest: Array
    """The present by the station's clock."""
    bad_clock: Array
    adopted: Array
    """With this reading, a bad clock became the station's own."""
    given: Array
    values: Array
    """NaN if missing, under maintenance, or ruled out by a `Screen`."""
    excused: Array
    """No value is owed: the variable is under maintenance, or is sent only when it changes."""

    @cached_property
    def doubted(self) -> Array:
        """[row, variable]: checks mark here the values that are suspect, though they are no evidence."""
        return np.zeros(self.values.shape, np.bool_)

    @cached_property
    def found(self) -> Found:
        return Found(self.values.size)

    def part(self, places: Array, rows: Rows) -> Readings:
        if len(places) == len(self.time):
            return self
        first, last = places.item(0), places.item(-1)
        own = slice(first, last + 1) if last - first + 1 == len(places) else places
        return Readings(rows, *(getattr(self, name)[own] for name in self.__match_args__[1:]))


@dataclass(slots=True)
class Finding:
    """One cell of evidence."""

    check: Check[Signals]
    variable: int
    strength: float
    expected: float
    observed: float
    fresh: bool


@dataclass(slots=True)
class Cell[S: Signals]:
    """One value of a variable that has a symptom."""

    readings: Readings
    signals: S
    row: int
    variable: int
    value: float


class Named(NamedTuple):
    name: str
    unit: str
    settings: Variable


class Sensitivities(Columns):
    factors: Array
    """[slot, check, variable], from the settings and from verdicts."""

    def __init__(self, names: Iterable[str], width: int) -> None:
        self.places = {name: place for place, name in enumerate(names)}
        self.declare("sensitivity", factors=Column(1, (len(self.places), width), np.float32))


@dataclass(eq=False)
class Check[S: Signals](Columns, ABC):
    """Subclasses are dataclasses, whose fields are their parameters."""

    name: ClassVar[str]
    """Stored with its symptoms."""
    reason: ClassVar[str]
    """Published. Several checks may give the same."""
    sentence: ClassVar[str]
    meaning: ClassVar[str]
    kind: ClassVar[Kind] = "sensor"
    severity: ClassVar[Severity] = "warning"
    calm: ClassVar[int] = 6
    """Good readings in a row that end a symptom."""
    patience: ClassVar[int | None] = None
    """A symptom that lasts this many times `rebaseline_after` is taken as normal. None is never."""
    departs: ClassVar[bool] = False
    """The value has left where it was, which is graver than its being stuck or noisy."""
    gross: ClassVar[bool] = False
    """While this lasts, no other symptom of the variable is taken as normal, and its values are soon not learnt."""
    learnt: ClassVar[bool] = True
    """If false, no value with this symptom is learnt. A baseline needs no such care, since it outvotes rare faults."""
    alone: ClassVar[bool] = False
    """Its evidence joins only incidents that the same check opened."""
    once: ClassVar[bool] = False
    """Only the evidence that starts a symptom marks its reading as an alert."""
    of_level: ClassVar[bool] = False
    """It looks at where the value lies, so its evidence is news again when the value goes much farther."""
    of_steps: ClassVar[bool] = False
    """It looks at how values move, which another symptom may explain."""
    jumps: ClassVar[bool] = False
    """The value has leapt to where it now is, so it may leap back."""
    in_hindsight: ClassVar[bool] = False
    """Its evidence is about an earlier value, and says nothing against the present one."""
    absence: ClassVar[bool] = False
    """Its evidence is that nothing came, so the variable's other symptoms can no longer be followed."""
    binding: ClassVar[bool] = False
    """A person set it. It always pages, and its incident lasts exactly as long as it is broken."""
    excusable: ClassVar[bool] = True
    """A person's `rebaseline` closes its incident."""
    teachable: ClassVar[bool] = True
    """If false, it has no threshold that a verdict may move."""

    def set_up(self, width: int, policy: Policy, sensitivities: Sensitivities) -> None:
        self.policy, self._sensitivities = policy, sensitivities
        self.declare(f"check.{self.name}", **self.columns(width))

    @cached_property
    def gravity(self) -> int:
        """From the least: a value that is stuck or noisy, one that has departed, one that cannot be, a critical one."""
        return GRAVEST if self.severity == "critical" else self.departs + isinstance(self, Screen)

    def columns(self, width: int) -> dict[str, Column]:
        """What it stores for each station."""
        return {}

    def configure(self, slot: int, variables: Sequence[Named]) -> None:
        """Set the columns that follow from the station's variables."""

    def forget(self, slot: int, variables: Array) -> None:
        """A person has said that these variables are normal as they are now."""

    @property
    def sensitivity(self) -> Array:
        """[slot, variable]: what a learnt check's strength is multiplied by."""
        return self._sensitivities.factors[:, self._sensitivities.places[self.name]]

    @abstractmethod
    def find(self, readings: Readings, signals: S) -> Evidence | None: ...

    def note(self, finding: Finding, cell: Cell[S]) -> Notes:
        return {}

    def detail(self, cell: Cell[S]) -> str:
        """For the sentence."""
        return ""

    def goes_on(self, notes: Notes, cell: Cell[S]) -> bool:
        return False

    def is_gross(self, notes: Notes) -> bool:
        return self.gross

    def explains_steps(self, notes: Notes, cell: Cell[S], *, wrong: bool) -> bool:
        """Whether odd movements are to be expected with this symptom. It is not `wrong` in the calm readings after."""
        return False

    def is_adopted(self, cell: Cell[S]) -> bool:
        """Whether what was wrong has just become the normal."""
        return False


@dataclass(eq=False)
class Scanning[S: Signals](Check[S]):
    """A check that goes through the values one by one."""

    @abstractmethod
    def scan(self, readings: Readings, signals: S, found: Found) -> None:
        """It should be `compiled`."""

    def find(self, readings: Readings, signals: S) -> Evidence | None:
        self.scan(readings, signals, readings.found)
        return readings.found.collect()


class Screen(Check[Signals]):
    """A check that runs before the signals are worked out. The values that it finds are as good as missing to them."""

    departs, teachable = True, False
    calm = 3

    @abstractmethod
    def screen(self, readings: Readings) -> Evidence | None: ...

    def find(self, readings: Readings, signals: Signals) -> None:
        return None


@dataclass(eq=False)
class Weighed[S: Signals](Check[S]):
    """A check whose strength is a size over a weighted sum of yardsticks. The weights can be fitted to labels."""

    weights: Mapping[str, float]
    least: float = field(default=1.0, kw_only=True)
    """The strength from which it must report a cell. A fit asks for the weaker ones too."""

    def __post_init__(self) -> None:
        self.weight = SimpleNamespace(**{name: float(weight) for name, weight in self.weights.items()})
