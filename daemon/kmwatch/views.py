"""Copies of the daemon's state, for pages, metrics and commands to read at their leisure."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from kmwatch.events import Alert, Kind, State
from kmwatch.inputs import Command


class Lesson(NamedTuple):
    """What verdicts have taught about one kind of alert on one variable."""

    variable: str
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


class Rejected(NamedTuple):
    time: int
    topic: str
    reason: str
    detail: str
    payload: bytes
    """The start of it."""


class Daemon(Protocol):
    """What the web server may ask of the running service, from any thread."""

    def stats(self) -> ServiceStats: ...

    def fleet(self) -> Iterator[Summary]: ...

    def detail(self, station: str) -> Detail | None: ...

    def incidents(self, station: str | None = None, *, open_only: bool = False, limit: int = 1000) -> list[Alert]:
        """The latest message of each incident, newest first."""

    def rejected(self, limit: int = 100) -> list[Rejected]: ...

    def submit(self, command: Command) -> None:
        """Return once the command is stored. Raise `UserError` for an unknown station or variable."""
