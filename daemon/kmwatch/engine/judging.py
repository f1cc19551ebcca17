"""A bank's rows on their way to verdicts: time order, the detector, incidents, then flags and classes."""

import numpy as np

from kmcore.stream.columns import Array
from kmcore.stream.rows import Rows, write
from kmwatch.classes.classify import classify
from kmwatch.engine import maintenance
from kmwatch.engine.bank import Bank
from kmwatch.engine.incidents import Context, Decisions, Review
from kmwatch.engine.profiles import ProfileDetector
from kmwatch.engine.reasons import REASONS
from kmwatch.engine.timeline import Timed
from kmwatch.events import FAIL, MISSING, NOT_EVALUATED, SUSPECT, Outcome, Verdicts


def judge(
    bank: Bank, ids: Array, slot: Array, time: Array, values: Array, arrival: int, listened: int, outcome: Outcome
) -> None:
    """Rows are sorted by slot, none is a repeat, and `ids` become their verdicts' `row`."""
    rows = Rows(slot)
    timed = bank.timeline.take(rows, time, values, arrival)
    bank.pace.hear(rows, timed.time, timed.advances, listened)

    # Stations whose state may have changed: those in warm-up, and those in which an incident opens or closes.
    changed = set(rows.stations[bank.warming[rows.stations]].tolist())
    maintained = _maintained(bank, rows, timed.time)
    context = _context(bank, rows, timed, time, values, maintained)
    verdicts = _verdicts(bank, ids, rows, timed, context, values, outcome, changed)
    verdicts.maintained = maintained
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


def _context(bank: Bank, rows: Rows, timed: Timed, claimed: Array, values: Array, maintained: Array | None) -> Context:
    """Values under maintenance are neither judged nor learnt."""
    bad_clock = timed.bad_clock
    if maintained is not None:
        values, bad_clock = np.where(maintained, np.nan, values), bad_clock & ~maintained.all(axis=1)
    breached = None
    if bank.policy.variables:
        least, most = rows.of(bank.bounds).transpose(1, 0, 2)
        breached = np.where(values < least, least, np.where(values > most, most, np.nan))
    return Context(timed.time, claimed, timed.latest, values, timed.late, bad_clock, breached)


def _verdicts(
    bank: Bank,
    ids: Array,
    rows: Rows,
    timed: Timed,
    context: Context,
    values: Array,
    outcome: Outcome,
    changed: set[int],
) -> Verdicts:
    size = len(ids)
    decisions = Decisions(np.empty(size, object), np.zeros(size, np.bool_), np.full(size, -1), np.empty(size, object))
    score, expected = np.empty(size, np.float32), np.full(size, np.nan)
    low, high, flags = np.empty(values.shape), np.empty(values.shape), np.empty(values.shape, np.uint8)
    # Profiles are told apart by their times, and under a bad clock several may be judged at the same one.
    time = context.claimed if isinstance(bank.detector, ProfileDetector) else timed.time
    for evidence in bank.detector.judge(rows, time, context.values):
        review = Review(evidence, context, decisions, bank.tuning.patience, outcome.alerts)
        for slot in review.run(bank.stations, bank.troubled):
            bank.troubled[slot] = bool(bank.stations[slot].incidents)
            changed.add(slot)

        places = evidence.places
        marks = np.uint8(NOT_EVALUATED) - evidence.evaluated  # 1, good, where it was evaluated
        marks[evidence.distrusted] = SUSPECT
        if len(row := ((evidence.score >= bank.tuning.sigmas) | decisions.alert[places]).nonzero()[0]):
            place = places[row]
            mild = ~decisions.alert[place]
            decisions.variable[place[mild]], decisions.reason[place[mild]] = evidence.culprit[row[mild]], "distance"
            blamed = decisions.variable[place]
            expected[place] = np.where(blamed < 0, np.nan, evidence.expected[row, blamed])
            marks[row[mild], blamed[mild]] = SUSPECT
            marks[evidence.findings > 0] = FAIL
        score[places], low[places], high[places], flags[places] = evidence.score, evidence.low, evidence.high, marks

    flags[context.values != context.values] = NOT_EVALUATED
    if context.breached is not None:
        flags[context.breached == context.breached] = FAIL
    flags[values != values] = MISSING
    variables, variable = bank.variable_names[rows.slot], np.empty(size, object)
    blamed = (decisions.variable >= 0).nonzero()[0]
    variable[blamed] = [
        names[n] for names, n in zip(variables[blamed], decisions.variable[blamed].tolist(), strict=True)
    ]
    kind = np.empty(size, object)
    kind[decisions.alert] = [REASONS[reason].kind for reason in decisions.reason[decisions.alert]]
    return Verdicts(
        row=ids,
        station=bank.names[rows.slot],
        variables=variables,
        time=context.claimed,
        values=values,
        flags=flags,
        low=low,
        high=high,
        score=score,
        anomaly=decisions.alert | (score >= bank.tuning.sigmas),
        alert=decisions.alert,
        late=timed.late,
        incident=decisions.incident,
        kind=kind,
        variable=variable,
        reason=decisions.reason,
        expected=expected,
    )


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
