"""The part of a station's state that is not in arrays. The common path never touches it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from kmcore.stream.signals import ORDINARY
from kmwatch.events import Alert, Kind, Resolution, State
from kmwatch.inputs import Lapse, Series


@dataclass(slots=True)
class Symptom:
    """What one check has found in one variable."""

    kind: Kind
    expected: float | None
    notes: dict[str, float]
    strength: float = 0.0
    """The greatest so far."""
    calm: int = 0
    """Good readings in a row."""


@dataclass(slots=True, eq=False)
class Watch:
    """One variable that is wrong, or was lately. Times are by the station's clock, and sizes in its range's units."""

    variable: int
    key: str
    """Of its `Recurrence`."""
    since: int
    """When it last went wrong, after being well."""
    last_wrong: int
    symptoms: dict[str, Symptom] = field(default_factory=dict)
    """By the check's name."""
    returns: int = 0
    hold: int = 0
    """How often this trouble has come back, and how long a lull must then last for it to be over."""
    modest_since: int = 0
    times: int = 0
    time: int = 0
    """Since when it has not been gross, how many distinct times that is, and the last of them."""
    readings: int = 0
    departure: float = 0.0
    rising: list[float] = field(default_factory=lambda: [0.0, 0.0])
    settling: list[float] = field(default_factory=lambda: [0.0, 0.0])
    worst: list[float] = field(default_factory=lambda: [0.0, 0.0])
    """The farthest lasting departure below and above: so far, lately, and that which is old news."""


class Worst(NamedTuple):
    value: float
    time: int


@dataclass(slots=True, eq=False)
class Incident:
    opening: Alert
    since: int
    check: str
    gravity: int
    watches: list[Watch] = field(default_factory=list)
    quiet: bool = False
    """Its variable pages nobody, so it only keeps the flags."""
    readings: int = 0
    worst: Worst | None = None
    others: dict[str, float] = field(default_factory=dict)
    """The farthest departure of each variable but the one that it names."""
    checks: dict[str, float] = field(default_factory=dict)
    """The strength of each check's first evidence on the named variable, beginning with the one that opened it."""
    ending: Resolution = "recovered"

    def watch_on(self, variable: int) -> Watch | None:
        for watch in self.watches:
            if watch.variable == variable:
                return watch
        return None


class Recurrence(NamedTuple):
    ended: int
    returns: int
    hold: int


@dataclass(slots=True)
class Accepted:
    """Trouble that was taken as normal. It goes on looking odd until the baseline has learnt it."""

    since: int
    seen: int
    level: float | None
    middle: float | None
    unit: float | None
    """The range before."""
    jump: float | None
    """How far it jumped, if it did."""
    strengths: dict[str, float]
    returned: int | None = None

    def holds(self, value: float) -> bool:
        """Whether the value was in range before."""
        return self.middle is not None and self.unit is not None and abs(value - self.middle) <= ORDINARY * self.unit


class Verdict(NamedTuple):
    incident: str
    variable: str
    checks: dict[str, float]
    real: bool


class Maintenance(NamedTuple):
    variable: str | None
    start: int
    until: int
    ended: bool = False
    """It is remembered for a while, since readings taken during it may come later."""
    begun: bool = True

    @property
    def running(self) -> bool:
        return self.begun and not self.ended


class Forgotten(NamedTuple):
    at: int
    highest_time: int


class Held(NamedTuple):
    """A row that waits for the rest of its reading or profile."""

    row: int
    series: Series
    time: int
    values: list[float | None]


@dataclass(slots=True)
class Station:
    name: str
    depth: str | None = None
    variables: tuple[str, ...] = ()
    units: tuple[str, ...] = ()
    directions: tuple[str, ...] = ()
    tuning: str = ""
    """A digest of the settings under which the models were fitted."""
    state: State | None = None
    """As last announced, like the cluster and grade."""
    cluster: int | None = None
    grade: str | None = None
    incidents: list[Incident] = field(default_factory=list)
    silent_after: int | None = None
    """The highest time of a reading that a silence has followed."""
    forgotten: Forgotten | None = None
    """Of the last station that had this name."""
    lapse: Lapse | None = None
    recurrences: dict[str, Recurrence] = field(default_factory=dict)
    accepted: dict[int, Accepted] = field(default_factory=dict)
    verdicts: list[Verdict] = field(default_factory=list)
    maintenance: list[Maintenance] = field(default_factory=list)
    parts: tuple[str, ...] = ()
    """Every variable that has come as part of a reading."""
    held: list[Held] = field(default_factory=list)
    held_until: int = 0

    def maintained(self) -> dict[str | None, int]:
        by_end = sorted(self.maintenance, key=lambda period: period.until)
        return {period.variable: period.until for period in by_end if period.running}

    def told(self) -> list[Incident]:
        return [incident for incident in self.incidents if not incident.quiet]

    def watches_on(self, variable: int) -> list[Watch]:
        return [watch for incident in self.incidents for watch in incident.watches if watch.variable == variable]

    def columns(self, variable: str | None) -> list[int]:
        """One variable's column, or all of them."""
        return [column for column, name in enumerate(self.variables) if variable in (None, name)]
