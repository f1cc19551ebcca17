"""A bank's rows on their way to verdicts: time order, the detector, incidents, then flags and classes."""

from math import isnan

import numpy as np

from kmcore.stream.columns import Array
from kmcore.stream.compiling import compiled
from kmcore.stream.rows import Rows
from kmcore.stream.signals import Signals
from kmwatch.classes.classify import classify
from kmwatch.engine import maintenance
from kmwatch.engine.bank import Bank
from kmwatch.engine.checks.check import Readings
from kmwatch.engine.detector import Examination
from kmwatch.engine.incidents import Review, review
from kmwatch.engine.profiles import ProfileScorer
from kmwatch.events import GOOD, NOT_EVALUATED, Outcome, Verdicts
from kmwatch.inputs import Batch


def judge(
    bank: Bank, ids: Array, rows: Rows, time: Array, values: Array, batch: Batch, places: Array, outcome: Outcome
) -> None:
    """The rows are these places of the batch, none is a repeat, and `ids` become their verdicts' `row`."""
    timed = bank.timeline.take(rows, time, values, batch.arrival)
    bank.pace.hear(rows, timed.time, timed.advances, batch.listened)

    verdicts = _blank_verdicts(bank, ids, rows, time, values, timed.late)
    verdicts.maintained = maintained = _maintained(bank, rows, timed.time)
    judged, bad_clock = values, timed.bad_clock
    if maintained is not None:
        judged, bad_clock = np.where(maintained, np.nan, values), bad_clock & ~maintained.all(axis=1)
    excused = _excused(bank, rows, batch, places, maintained)
    readings = Readings(rows, timed.time, time, timed.latest, bad_clock, timed.adopted, values, judged, excused)
    changed = _detect(bank, readings, verdicts, outcome).union(rows.stations[bank.warming[rows.stations]].tolist())

    bank.keep(rows.slot, timed.numbers, values, verdicts)
    if bank.variable_count < bank.width:
        verdicts.values, verdicts.flags = values[:, :0], verdicts.flags[:, :0]
    outcome.verdicts.append(verdicts)
    restated = _classify(bank, rows, verdicts, values).union(rows.slot[timed.noted].tolist())
    bank.announce(sorted(changed), outcome, restated)


def _maintained(bank: Bank, rows: Rows, time: Array) -> Array | None:
    if not (chosen := bank.maintained[rows.stations]).any():
        return None
    mask = np.zeros((len(time), bank.width), np.bool_)
    for slot, own in rows.spans(chosen):
        mask[own] = maintenance.covered(bank.stations[slot], time[own])
    return mask


def _excused(bank: Bank, rows: Rows, batch: Batch, places: Array, maintained: Array | None) -> Array:
    """Where no value is owed."""
    excused = np.zeros((len(places), bank.width), np.bool_) if maintained is None else maintained.copy()
    for slot, own in rows.spans(bank.pace.by_exception[rows.stations]):
        index, names = batch.index[places[own]].tolist(), bank.variable_names[slot]
        unchanged = {each: [name in batch.series[each].by_exception for name in names] for each in set(index)}
        excused[own, : bank.variable_count] |= np.array([unchanged[each] for each in index], np.bool_)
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
    signals = examination.signals
    _fill_numbers(verdicts, places, signals, result.flags, float(bank.scorer.margin))
    if result.visited:
        verdicts.incident[places] = result.incident
    for row in (signals.score >= bank.policy.detection.sigmas).nonzero()[0].tolist():
        own, culprit = places.item(row), signals.culprit.item(row)
        verdicts.anomaly[own], verdicts.reason[own] = True, "distance"
        verdicts.variable[own] = verdicts.variables[own][culprit]
        verdicts.expected[own] = signals.expected[row, culprit]
    for at, decision in result.decisions.items():
        own = places.item(at)
        verdicts.anomaly[own], verdicts.reason[own], verdicts.expected[own] = True, decision.reason, decision.expected
        verdicts.variable[own] = None if decision.variable < 0 else verdicts.variables[own][decision.variable]
        if decision.incident:
            verdicts.alert[own], verdicts.kind[own] = True, decision.kind


@compiled
def _fill_numbers(verdicts: Verdicts, places: Array, signals: Signals, flags: Array, margin: float) -> None:
    for row, place in enumerate(places):
        verdicts.score[place] = signals.score[row]
        for variable in range(flags.shape[1]):
            cell, own = (row, variable), (place, variable)
            verdicts.low[own] = signals.middle[cell] - margin * signals.unit[cell]
            verdicts.high[own] = signals.middle[cell] + margin * signals.unit[cell]
            good = signals.evaluated[cell] and not isnan(signals.values[cell])
            verdicts.flags[own] = flags[cell] if flags[cell] else GOOD if good else NOT_EVALUATED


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
