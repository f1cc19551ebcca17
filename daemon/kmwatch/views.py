"""Copies of the daemon's state, for pages, metrics and commands to read at their leisure."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import IO, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from kmwatch.config.rules import Rules
from kmwatch.events import Alert, Kind, State, Verdicts
from kmwatch.inputs import Command, Verb


class Lesson(NamedTuple):
    """What verdicts have taught about one check on one variable."""

    variable: str
    check: str
    kind: Kind
    real: int
    false: int
    factor: float
    """How many times the usual strength of evidence such an alert now needs."""


class Summary(NamedTuple):
    """One station now. `values` and `weights` follow `variables`, with NaN where there is none that is current."""

    station: str
    state: State
    readings: int
    anomalies: int
    score: float
    last_time: int
    last_arrival: int
    fitted_at: int | None
    """The time of the newest reading that the models have learnt from."""
    variables: tuple[str, ...]
    units: tuple[str, ...]
    values: Sequence[float]
    weights: Sequence[float]
    incidents: tuple[Alert, ...]
    """The opening message of each open incident."""
    maintenance: Mapping[str | None, int]
    """When maintenance ends, for each variable under it; None stands for the whole station."""
    cluster: int | None
    grade: str | None
    lessons: tuple[Lesson, ...] = ()
    flags: Sequence[int] = ()
    low: Sequence[float] = ()
    high: Sequence[float] = ()
    """The latest reading's flags, and the range in which each of its values was expected."""
    note: str | None = None
    """Something that is amiss with its times, but is no incident."""


@dataclass(frozen=True, slots=True)
class Detail:
    """One station's recent readings, oldest first, and its model of values. Columns follow `summary.variables`."""

    summary: Summary
    time: NDArray[np.int64]
    values: NDArray[np.float64]
    flags: NDArray[np.uint8]
    low: NDArray[np.floating]
    high: NDArray[np.floating]
    centres: NDArray[np.float64]
    """A row for each cluster, in the sensors' units; no rows during warm-up."""
    shares: NDArray[np.float64]
    """The share of the window in each cluster."""
    depth: str | None


class Timing(NamedTuple):
    """A histogram of seconds: the count at or under each bound, the last of which is infinite."""

    buckets: Sequence[tuple[float, int]]
    total: float


class ArchiveStats(NamedTuple):
    since: int | None = None
    """The time of the oldest reading, those with a bad clock aside."""
    files: int = 0
    size: int = 0
    problems: Sequence[str] = ()
    enabled: bool = True


@dataclass(frozen=True, slots=True)
class ServiceStats:
    """The service's own figures. Counts of readings, duplicates and rejections survive restarts."""

    problems: Sequence[str]
    """Why the daemon is not ready, in sentences; none when it is."""
    connected: bool
    paused: bool
    """The daemon has stopped acknowledging, because it cannot store."""
    messages: int
    readings: int
    anomalies: int
    duplicates: int
    late: int
    incidents: int
    rejected: Mapping[str, int]
    lag: float
    """Seconds from the newest reading's own time to its commit."""
    latency: Timing
    """From a message's receipt to its commit."""
    refits: Timing
    outbox: Mapping[str, int]
    """Messages waiting, by destination."""
    outbox_dropped: Mapping[str, int]
    delivery_failures: Mapping[str, int]
    broker_dropped: int | None
    state_bytes: int
    archive: ArchiveStats = field(default_factory=ArchiveStats)
    warnings: Sequence[str] = ()
    """Settings that do nothing, in sentences. The daemon is ready all the same."""


class Rejected(NamedTuple):
    time: int
    topic: str
    reason: str
    detail: str
    payload: bytes
    """The start of it."""


class Action(NamedTuple):
    """Something that a person did."""

    time: int
    action: Verb
    station: str
    variable: str | None
    incident: str | None
    by: str
    note: str
    start: int
    until: int
    """What it is about: the period that maintenance really took, or else one moment, such as an incident's start."""


class Readings(Protocol):
    """The archive. A period includes its start and not its end."""

    def readings(self, station: str, start: int | None = None, end: int | None = None) -> Iterator[Verdicts]:
        """In time order, in parts of bounded size that all have the same variables."""

    def span(self, station: str) -> tuple[int, int] | None:
        """The times of its first and last readings, those with a bad clock aside."""

    def stations(self) -> list[str]: ...


TableFormat = Literal["json", "csv", "parquet"]


class Records(Readings, Protocol):
    """What has happened, as far as it is on the disk. It may be read from any thread or process."""

    def damaged(self) -> list[str]:
        """A sentence for each file of the archive that has been found damaged, and whose readings are left out."""

    def export(
        self, stations: Sequence[str], start: int | None, end: int | None, format: TableFormat
    ) -> Callable[[IO[bytes]], int]:
        """No stations means all. Gives a function that writes the table, and says how many readings it had."""

    def back_up(self, stream: IO[bytes]) -> None: ...

    def incident(self, id: str) -> Alert | None: ...

    def incidents(
        self,
        station: str | None = None,
        *,
        open_only: bool = False,
        start: int | None = None,
        end: int | None = None,
        limit: int = 1000,
    ) -> list[Alert]:
        """The latest message of each incident that was open at some time in the period, newest first."""

    def actions(
        self,
        station: str | None = None,
        *,
        incident: str | None = None,
        start: int | None = None,
        end: int | None = None,
        limit: int = -1,
    ) -> list[Action]:
        """Those that are about some time in the period, newest first."""


class Daemon(Protocol):
    """What the web server may ask of the running service, from any thread."""

    @property
    def records(self) -> Records: ...

    @property
    def rules(self) -> Rules: ...

    def stats(self) -> ServiceStats: ...

    def fleet(self) -> Iterator[Summary]: ...

    def detail(self, station: str) -> Detail | None: ...

    def incidents(self, station: str | None = None, *, open_only: bool = False, limit: int = 1000) -> list[Alert]:
        """The latest message of each incident, newest first."""

    def rejected(self, limit: int = 100) -> list[Rejected]: ...

    def submit(self, *commands: Command) -> None:
        """Return once they are stored. If one names an unknown station or variable, raise `UserError` for all."""
