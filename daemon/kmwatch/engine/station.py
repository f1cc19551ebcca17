"""The part of a station's state that is not in arrays. The common path never touches it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from kmwatch.events import Alert, State
from kmwatch.inputs import Lapse, Series


@dataclass(slots=True)
class Watch:
    """One thing that is wrong. An incident lasts until all its watches have ended."""

    reason: str
    variable: int | None
    since: int
    low: float | None = None
    high: float | None = None
    """The range to which the value must come back."""
    origin: float | None = None
    tolerance: float = 0.0
    """After a jump, the value must also have come this near to where it was."""
    yesterday: float | None = None
    """What it read a day before the jump, so that the daily cycle is not taken for its return."""
    last: float | None = None
    times: int = 0
    latest: int = 0
    """How many distinct times it has lasted, and the last of them."""
    calm: int = 0


@dataclass(slots=True)
class Incident:
    opening: Alert
    since: int
    watches: list[Watch]
    readings: int = 0
    rebaselined: bool = False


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
    settling: dict[int, tuple[int, float]] = field(default_factory=dict)
    """For each rebaselined variable: until when its new level is no news, and that level."""
    maintenance: list[Maintenance] = field(default_factory=list)
    parts: tuple[str, ...] = ()
    """Every variable that has come as part of a reading."""
    held: list[Held] = field(default_factory=list)
    held_until: int = 0

    def maintained(self) -> dict[str | None, int]:
        by_end = sorted(self.maintenance, key=lambda period: period.until)
        return {period.variable: period.until for period in by_end if period.running}

    def columns(self, variable: str | None) -> list[int]:
        """One variable's column, or all of them."""
        return [column for column, name in enumerate(self.variables) if variable in (None, name)]
