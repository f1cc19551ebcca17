"""Events caught against false alarms, and what the alerts cost the people who get them."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from benchmarks.accuracy.records import Record
from kmwatch.config.rules import Rules
from kmwatch.engine import Engine
from kmwatch.engine.checks import CHECKS, Checks
from kmwatch.events import FAIL, SUSPECT
from kmwatch.intake.files import Readings
from kmwatch.intake.files.scratch import Scratch
from kmwatch.replay.history import History
from kmwatch.replay.play import play
from kmwatch.times import DAY

JOINED = 8
"""Labelled rows this near each other are one event."""
GRACE = 3
"""Rows after an event in which an alert is not false."""
COVER = 24
"""Rows that one false alarm covers. An alert in the grace catches its event only this near the event's start."""
FALSE, NEITHER = -1, -2


class Counts(NamedTuple):
    caught: int
    missed: int
    false_alarms: int

    @property
    def f1(self) -> float:
        return 2 * self.caught / max(1, 2 * self.caught + self.missed + self.false_alarms)


class Judged(NamedTuple):
    """The engine's verdicts on a record, by row."""

    score: np.ndarray
    kind: np.ndarray
    reason: np.ndarray
    incident: np.ndarray
    doubted: np.ndarray


class Result(NamedTuple):
    counts: Counts
    load: float
    """Incidents that open outside any event, for each 30 days."""
    under_incident: float
    doubted: float


def worth(record: Record) -> tuple[np.ndarray, int]:
    """For each row, the event that an alert there catches, or FALSE or NEITHER; and the number of events."""
    counted = record.complete | (record.family == "spill")
    found, events, labelled = np.full(len(counted), FALSE), 0, record.labels.nonzero()[0]
    for run in np.split(labelled, (np.diff(labelled) > JOINED).nonzero()[0] + 1) if len(labelled) else ():
        found[run[0] : run[-1] + GRACE + 1] = NEITHER
        if counted[run].any():
            found[run[0] : min(run[-1] + GRACE, max(run[-1], run[0] + COVER)) + 1] = events
            events += 1
    return np.where(counted, found, NEITHER), events


def count(record: Record, alerts: np.ndarray) -> Counts:
    found, events = worth(record)
    false_alarms, covered = 0, -1
    for row in (alerts & (found == FALSE)).nonzero()[0].tolist():
        if row > covered:
            false_alarms, covered = false_alarms + 1, row + COVER - 1
    caught = len(np.unique(found[alerts & (found >= 0)]))
    return Counts(caught, events - caught, false_alarms)


def counted(record: Record, kind: np.ndarray) -> np.ndarray:
    """The alerts of the kinds that the record's labels are about."""
    if record.family == "plant":
        return kind.astype(np.bool_)
    return kind == ("water" if record.family == "spill" else "sensor")


def judge(record: Record, checks: Checks = CHECKS, rules: Rules | None = None, *, verdicts: bool = False) -> Judged:
    size, engine = len(record.batch), Engine(rules or Rules(), checks=checks)
    judged = Judged(np.zeros(size), *np.empty((3, size), object), np.zeros(size, np.bool_))
    history = History([Readings.of(record.batch, [], Scratch(), bad=record.labels)])
    for outcome in play(engine, history, record.batch.arrival, labelled=verdicts):
        for part in outcome.verdicts:
            for name in Judged._fields[:-1]:
                getattr(judged, name)[part.row] = getattr(part, name)
            judged.doubted[part.row] = part.anomaly | np.isin(part.flags, (SUSPECT, FAIL)).any(axis=1)
    return judged


def result_of(record: Record, judged: Judged) -> Result:
    alerts, good = judged.kind.astype(np.bool_).nonzero()[0], record.complete & ~record.labels
    openings = alerts[np.unique(judged.incident[alerts].astype(str), return_index=True)[1]]
    near_label = np.convolve(record.labels, np.ones(GRACE + 1))[: len(good)] > 0
    outside = np.count_nonzero(~near_label[openings] & (judged.reason[openings] != "silence"))
    return Result(
        count(record, counted(record, judged.kind)),
        30 * outside / len(np.unique(record.batch.time // DAY)),
        judged.incident[good].astype(np.bool_).mean(),
        judged.doubted[good].mean(),
    )


def total(counts: Iterable[Counts]) -> Counts:
    return Counts(*map(sum, zip(*counts, strict=True)))


def pooled(files: Mapping[str, Counts]) -> dict[str, Counts]:
    families: dict[str, list[Counts]] = {}
    for name, counts in files.items():
        families.setdefault(name.partition("-")[0], []).append(counts)
    return {family: total(counts) for family, counts in families.items()}


def mean_f1(families: Mapping[str, Counts]) -> float:
    """Spills are left out, since their record leaves storms unlabelled."""
    return float(np.mean([counts.f1 for family, counts in families.items() if family != "spill"]))
