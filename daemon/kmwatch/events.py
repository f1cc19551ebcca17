"""What the engine tells the world. The typed dictionaries are the published messages, field for field."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal, NotRequired, TypedDict

import numpy as np
from numpy.typing import NDArray

from kmwatch.times import iso

State = Literal["warming", "normal", "alerting", "silent", "maintenance"]
Resolution = Literal["recovered", "rebaselined", "maintenance", "forgotten", "lost"]
Severity = Literal["warning", "critical"]
Kind = Literal["sensor", "water"]
"""The data is probably wrong; or it is probably right, and the water is unusual."""
GOOD, NOT_EVALUATED, SUSPECT, FAIL, MISSING = 1, 2, 3, 4, 9
"""QARTOD's flags."""


class Alert(TypedDict):
    """An incident has opened or closed. Both messages carry the same id, severity, kind, variable and reason."""

    id: str
    status: Literal["firing", "resolved"]
    station: str
    time: str
    started: str
    severity: Severity
    kind: Kind
    variable: str | None
    variables: list[str]
    reason: str
    checks: dict[str, float]
    observed: float | None
    expected: float | None
    unit: str | None
    score: float | None
    worst: float | None
    worst_time: str | None
    depth: float | None
    depth_unit: str | None
    follows: str | None
    resolution: Resolution | None
    message: str


class LinkedAlert(Alert):
    """An incident has opened or closed. `url` is its page, where `http.url` says how people reach the pages."""

    url: NotRequired[str]


class Status(TypedDict):
    """A station's state, its water-quality class or its note has changed."""

    station: str
    state: State
    time: str
    cluster: NotRequired[int]
    grade: NotRequired[str]
    note: NotRequired[str]


class Reading(TypedDict):
    """One reading with its verdict. `flags` are QARTOD's: 1 good, 2 not evaluated, 3 suspect, 4 fail, 9 missing."""

    station: str
    time: str
    values: dict[str, float | None]
    flags: dict[str, int]
    score: float | None
    anomaly: bool
    alert: bool
    late: bool
    incident: str | None
    kind: Kind | None
    variable: str | None
    reason: str | None
    observed: float | None
    expected: float | None
    cluster: NotRequired[int]
    grade: NotRequired[str]


@dataclass(slots=True)
class Verdicts:
    """Columns for readings with the same number of variables. A station's rows are in order; blank is NaN or None."""

    row: NDArray[np.int64]
    """How many rows the engine had been given before this one, or −1 if it came in a snapshot."""
    station: NDArray[np.object_]
    variables: NDArray[np.object_]
    """For each row, the tuple of names for the columns of `values`, `flags`, `low` and `high`."""
    time: NDArray[np.int64]
    values: NDArray[np.float64]
    flags: NDArray[np.uint8]
    low: NDArray[np.floating]
    high: NDArray[np.floating]
    """The range in which each value was expected."""
    score: NDArray[np.floating]
    anomaly: NDArray[np.bool_]
    alert: NDArray[np.bool_]
    late: NDArray[np.bool_]
    incident: NDArray[np.object_]
    kind: NDArray[np.object_]
    """Where `alert` is set."""
    variable: NDArray[np.object_]
    reason: NDArray[np.object_]
    expected: NDArray[np.float64]
    """What `variable` was expected to read."""
    cluster: NDArray[np.int64] | None = None
    """The water-quality cluster, from 1, or 0 where an indicator is missing."""
    grade: NDArray[np.object_] | None = None
    maintained: NDArray[np.bool_] | None = None
    """Whether each value was under maintenance. None stands for none."""

    def readings(self, rows: NDArray[np.bool_] | slice = slice(None)) -> list[Reading]:
        """The chosen rows as messages."""
        return [self._reading(row) for row in np.arange(len(self.row))[rows].tolist()]

    def _reading(self, row: int) -> Reading:
        names, blamed = self.variables[row], self.variable[row]
        values = {name: number(value) for name, value in zip(names, self.values[row].tolist(), strict=True)}
        reading = Reading(
            station=self.station[row],
            time=iso(self.time.item(row)),
            values=values,
            flags=dict(zip(names, self.flags[row].tolist(), strict=True)),
            score=rounded(self.score.item(row), 4),
            anomaly=self.anomaly.item(row),
            alert=self.alert.item(row),
            late=self.late.item(row),
            incident=self.incident[row],
            kind=self.kind[row],
            variable=blamed,
            reason=self.reason[row],
            observed=values.get(blamed),
            expected=rounded(self.expected.item(row)),
        )
        if self.cluster is not None and self.cluster[row]:
            reading["cluster"] = self.cluster.item(row)
        if self.grade is not None and self.grade[row]:
            reading["grade"] = self.grade[row]
        return reading


@dataclass(slots=True)
class Outcome:
    """All that came of one input."""

    verdicts: list[Verdicts] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)
    statuses: list[Status] = field(default_factory=list)
    forgotten: list[str] = field(default_factory=list)
    duplicates: int = 0
    refused: Counter[tuple[str, str]] = field(default_factory=Counter)
    """Rows past a limit, by reason and station."""

    def extend(self, other: Outcome) -> None:
        for name in self.__slots__:
            setattr(self, name, getattr(self, name) + getattr(other, name))

    @property
    def accepted(self) -> int:
        return sum(len(verdicts.row) for verdicts in self.verdicts)


def status(station: str, state: State, time: int, cluster: int | None, grade: str | None, note: str | None) -> Status:
    message = Status(station=station, state=state, time=iso(time))
    if cluster:
        message["cluster"] = cluster
    if grade:
        message["grade"] = grade
    if note:
        message["note"] = note
    return message


def number(value: Any) -> float | None:
    return None if value != value else float(value)


def rounded(value: Any, digits: int = 6) -> float | None:
    return None if value != value else float(f"{value:.{digits}g}")
