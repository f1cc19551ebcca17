"""Everything that can change the engine. Each input names its stations, so a log can be replayed for some alone."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kmwatch.events import Alert


class Series(NamedTuple):
    """Whose values a row holds, and in what order."""

    station: str
    variables: tuple[str, ...]
    units: tuple[str, ...] = ()
    """One for each variable ("" if unknown), or none at all."""
    directions: tuple[str, ...] = ()
    """The variables that are compass degrees."""
    depth: str | None = None
    """The variable along which rows that share a time form a profile."""
    join: int = 0
    """If not zero, the row is part of a reading, whose other parts come within this duration."""
    stale: bool = False
    """The row is a retained message with no time, so it is a repeat if its values are the station's last."""
    by_exception: tuple[str, ...] = ()
    """The variables that are sent only when they change, so that NaN means unchanged and not missing."""


OFFLINE = "offline"


class Lapse(NamedTuple):
    """What has been heard of a station since its last reading."""

    station: str
    reason: str
    """`OFFLINE` if it is known to have died, or else why its last message was rejected."""
    messages: int = 1


@dataclass(frozen=True, slots=True)
class Batch:
    """Rows from any stations, in the order in which they came."""

    series: Sequence[Series]
    index: NDArray[np.int32]
    """Each row's place in `series`."""
    time: NDArray[np.int64]
    values: NDArray[np.float64]
    """Column j is the row's `variables[j]`. Missing values and padding are NaN; nothing is infinite."""
    arrival: int
    listened: int = 0
    """How long the daemon has ever been subscribed. Silence is measured on this clock, so outages do not count."""
    lapses: tuple[Lapse, ...] = ()
    """Each comes after all of its station's rows. `take` leaves them out."""

    def __len__(self) -> int:
        return len(self.index)

    def take(self, rows: slice | NDArray[np.bool_] | NDArray[np.intp]) -> Batch:
        return Batch(self.series, self.index[rows], self.time[rows], self.values[rows], self.arrival, self.listened)

    def names(self) -> set[str]:
        """The stations that it has a row or a lapse of."""
        named = {self.series[index].station for index in set(self.index.tolist())}
        return named.union(lapse.station for lapse in self.lapses)

    def only(self, stations: Container[str]) -> Batch:
        rows = np.array([series.station in stations for series in self.series], np.bool_)[self.index]
        used, index = np.unique(self.index[rows], return_inverse=True)
        return replace(
            self.take(rows),
            series=[self.series[place] for place in used.tolist()],
            index=index.astype(np.int32),
            lapses=tuple(lapse for lapse in self.lapses if lapse.station in stations),
        )


@dataclass(frozen=True, slots=True)
class Tick:
    """Time has passed for these stations: one may be silent, or hold a reading that is now as whole as it will get."""

    stations: tuple[str, ...]
    now: int
    listened: int
    set_back: int = 0
    """How far the daemon's clock has just been set back."""

    def names(self) -> set[str]:
        return set(self.stations)

    def only(self, stations: Container[str]) -> Tick:
        return replace(self, stations=tuple(name for name in self.stations if name in stations))


Verb = Literal["maintenance", "resume", "cancel", "rebaseline", "forget", "real", "false", "unlearn", "ack", "note"]


@dataclass(frozen=True, slots=True)
class Command:
    """An operator's order. `maintenance` lasts from `start`, or now, to `until`, and `resume` ends it sooner.

    `cancel` drops maintenance that has not begun: that which begins at `start`, or all.

    `real` and `false` are verdicts on the incident of `alert`, and a later one replaces an earlier. `unlearn` undoes
    the verdict on that incident or, without one, all on the variable or the station.

    `ack` and `note` are only for the record, and never reach the engine.
    """

    action: Verb
    station: str
    now: int
    variable: str | None = None
    until: int | None = None
    alert: Alert | None = None
    start: int | None = None
    by: str = ""
    note: str = ""


Input = Batch | Tick | Command

STATION_NOTES = ("probes", "uptime")
"""What the decoder learns of a station. It is stored beside the station, and goes where that goes."""


def station_note(kind: str, station: str) -> str:
    return f"{kind} of {station}"
