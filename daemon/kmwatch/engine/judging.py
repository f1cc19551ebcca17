"""A bank's rows on their way to verdicts: time order, the detector, incidents, then flags and classes."""

from collections.abc import Sequence

import numpy as np

from kmcore.stream.columns import Array
from kmcore.stream.rows import Rows, write
from kmwatch.classes.classify import classify
from kmwatch.engine import maintenance
from kmwatch.engine.bank import Bank
from kmwatch.engine.checks.check import Readings
from kmwatch.engine.detector import Examination
from kmwatch.engine.incidents import Review, review
from kmwatch.engine.profiles import ProfileScorer
from kmwatch.events import MISSING, NOT_EVALUATED, Outcome, Verdicts
from kmwatch.inputs import Batch, Series


def judge(bank: Bank, ids: Array, slot: Array, batch: Batch, places: Array, values: Array, outcome: Outcome) -> None:
    """These places of the batch are sorted by slot, none is a repeat, and `ids` become their verdicts' `row`."""
    rows, time = Rows(slot), batch.time[places]
    timed = bank.timeline.take(rows, time, values, batch.arrival)
    bank.pace.hear(rows, timed.time, timed.advances, batch.listened)

    verdicts = _blank_verdicts(bank, ids, rows, time, values, timed.late)
    verdicts.maintained = maintained = _maintained(bank, rows, timed.time)
    judged, bad_clock = values, timed.bad_clock
    if maintained is not None:
        judged, bad_clock = np.where(maintained, np.nan, values), bad_clock & ~maintained.all(axis=1)
    excused = _excused(bank, rows, batch.series, batch.index[places], maintained)
    readings = Readings(rows, timed.time, time, timed.latest, bad_clock, timed.adopted, values, judged, excused)
    changed = _detect(bank, readings, verdicts, outcome).union(rows.stations[bank.warming[rows.stations]].tolist())

    verdicts.flags[values != values] = MISSING
    for column, latest in ((bank.flags, verdicts.flags), (bank.low, verdicts.low), (bank.high, verdicts.high)):
        rows.keep(column, latest)
    write(bank.timeline.flags, slot, timed.numbers, verdicts.flags)
    bank.anomalies[rows.stations] += np.add.reduceat(verdicts.anomaly, rows.starts, dtype=np.int64)
    rows.keep(bank.score, verdicts.score)
    if bank.variable_count < bank.width:
        verdicts.values, verdicts.flags = values[:, :0], verdicts.flags[:, :0]
    outcome.verdicts.append(verdicts)
    bank.announce(sorted(changed), outcome, _classify(bank, rows, verdicts, values).union(timed.noted))


def _maintained(bank: Bank, rows: Rows, time: Array) -> Array | None:
    if not (chosen := bank.maintained[rows.stations]).any():
        return None
    mask = np.zeros((len(time), bank.width), np.bool_)
    for start, end in zip(rows.starts[chosen], rows.ends[chosen] + 1, strict=True):
        mask[start:end] = maintenance.covered(bank.stations[rows.slot[start]], time[start:end])
    return mask


def _excused(bank: Bank, rows: Rows, series: Sequence[Series], index: Array, maintained: Array | None) -> Array:
    """Where no value is owed."""
    excused = np.zeros((len(index), bank.width), np.bool_) if maintained is None else maintained.copy()
    for row in bank.pace.by_exception[rows.slot].nonzero()[0].tolist():
        unchanged = series[index.item(row)].by_exception
        excused[row, : bank.variable_count] |= [name in unchanged for name in bank.variable_names[rows.slot[row]]]
    return excused


def _blank_verdicts(bank: Bank, ids: Array, rows: Rows, time: Array, values: Array, late: Array) -> Verdicts:
    size = len(ids)
    return Verdicts(
        row=ids,
        station=bank.names[rows.slot],
        variables=bank.variable_names[rows.slot],
        time=time,
        values=values,
        flags=np.empty(values.shape, np.uint8),
        low=np.empty(values.shape),
        high=np.empty(values.shape),
        score=np.empty(size, np.float32),
        anomaly=np.zeros(size, np.bool_),
        alert=np.zeros(size, np.bool_),
        late=late,
        incident=np.empty(size, object),
        kind=np.empty(size, object),
        variable=np.empty(size, object),
        reason=np.empty(size, object),
        expected=np.full(size, np.nan),
    )


def _detect(bank: Bank, readings: Readings, verdicts: Verdicts, outcome: Outcome) -> set[int]:
    """Fill in the verdicts, and give the slots in which an incident may have opened or closed."""
    # Profiles are told apart by their times, and under a bad clock several may be judged at the same one.
    time, visited = readings.claimed if isinstance(bank.scorer, ProfileScorer) else readings.time, set()
    for places, rows in bank.scorer.parts(readings.rows, time):
        examination = bank.detector.examine(readings.part(places, rows), time[places])
        result = review(bank.detector, examination, bank.stations, bank.troubled)
        bank.scorer.learn(examination.signals, result.learnable)
        _fill(bank, verdicts, places, examination, result)
        outcome.alerts += result.alerts
        for slot in result.visited:
            bank.troubled[slot] = bool(bank.stations[slot].incidents)
        visited.update(result.visited)
    return visited


def _fill(bank: Bank, verdicts: Verdicts, places: Array, examination: Examination, result: Review) -> None:
    signals, judged = examination.signals, examination.readings.values
    margin = signals.unit * bank.scorer.margin
    verdicts.score[places], verdicts.incident[places] = signals.score, result.incident
    verdicts.low[places], verdicts.high[places] = signals.middle - margin, signals.middle + margin
    good = signals.evaluated & (judged == judged)
    verdicts.flags[places] = np.maximum(np.uint8(NOT_EVALUATED) - good, result.flags)

    row = (signals.score >= bank.policy.detection.sigmas).nonzero()[0]
    place, culprit = places[row], signals.culprit[row]
    verdicts.anomaly[place], verdicts.reason[place] = True, "distance"
    verdicts.expected[place] = signals.expected[row, culprit]
    verdicts.variable[place] = [names[n] for names, n in zip(verdicts.variables[place], culprit.tolist(), strict=True)]
    for at, decision in result.decisions.items():
        own = places.item(at)
        verdicts.anomaly[own], verdicts.reason[own], verdicts.expected[own] = True, decision.reason, decision.expected
        verdicts.variable[own] = None if decision.variable < 0 else verdicts.variables[own][decision.variable]
        if decision.incident:
            verdicts.alert[own], verdicts.kind[own] = True, decision.kind


def _classify(bank: Bank, rows: Rows, verdicts: Verdicts, values: Array) -> set[int]:
    """Gives the slots whose class has changed."""
    if not bank.grading:
        return set()
    columns = rows.of(bank.indicators)
    indicators = np.where(columns < 0, np.nan, np.take_along_axis(values, columns, axis=1))
    verdicts.cluster, verdicts.grade = clusters, grades = classify(bank.grading, indicators)
    told = (np.not_equal(grades, np.array(None)) | (clusters > 0)) & ~verdicts.late
    latest = dict(zip(rows.slot[told].tolist(), zip(clusters[told].tolist(), grades[told], strict=True), strict=True))
    changed = set()
    for slot, (cluster, grade) in latest.items():
        station = bank.stations[slot]
        if (station.cluster, station.grade) != (cluster or None, grade):
            station.cluster, station.grade = cluster or None, grade
            changed.add(slot)
    return changed
