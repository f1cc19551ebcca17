"""Faults of known size, added to clean stretches of the Logan River records. R is the range of the two weeks before."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from benchmarks.accuracy.measure import judge
from benchmarks.accuracy.records import Record
from benchmarks.page import Rows

HOUR, DAY = 4, 96
BEFORE, AFTER = 30 * DAY, 14 * DAY
STRETCHES_A_RECORD = 4
_AGE = np.arange(AFTER)
_ONSET = np.minimum(_AGE / (6 * HOUR), 1)


class Fault(NamedTuple):
    name: str
    deadline: int
    spoil: Callable[[np.ndarray, float], np.ndarray]
    """From the whole stretch and R, the values from the fault's start on."""
    lasting: bool = False
    """Its incident must still be open six hours after its alert."""


def _upside_down(values: np.ndarray, size: float) -> np.ndarray:
    days = np.lib.stride_tricks.sliding_window_view(values[BEFORE - DAY : -1], DAY)
    return values[BEFORE:] + 2 * _ONSET * (np.nanmean(days, axis=1) - values[BEFORE:])


FAULTS = (
    Fault("A spike of R", 3, lambda x, r: x[BEFORE:] + r * (_AGE == 0)),
    Fault("A step of R", HOUR, lambda x, r: x[BEFORE:] + r, lasting=True),
    Fault("A spill, rising by 2R over six hours", 9 * HOUR, lambda x, r: x[BEFORE:] + 2 * r * _ONSET, lasting=True),
    Fault("Noise of 0.3R", 6 * HOUR, lambda x, r: np.random.default_rng(0).normal(x[BEFORE:], 0.3 * r)),
    Fault("A stuck sensor", DAY, lambda x, r: np.full(AFTER, x[BEFORE])),
    Fault("One variable's daily cycle turned upside down", 2 * DAY, _upside_down),
    Fault("Fouling, by 3R over two weeks", AFTER, lambda x, r: x[BEFORE:] + 3 * r * _AGE / AFTER),
)


def _stretches(record: Record) -> Iterator[Record]:
    clean = record.complete & ~record.labels
    starts = [
        start
        for start in range(0, len(clean) - BEFORE - AFTER, DAY + 7)
        if clean[start:][: BEFORE + AFTER].mean() > 0.98 and clean[start + BEFORE - DAY :][: 3 * DAY].all()
    ]
    for start in starts[:: max(len(starts) // STRETCHES_A_RECORD, 1)][:STRETCHES_A_RECORD]:
        rows = slice(start, start + BEFORE + AFTER)
        yield Record(record.name, record.batch.take(rows), record.labels[rows])


def _is_caught(fault: Fault, stretch: Record, column: int, alerted_anyway: np.ndarray) -> bool:
    values = stretch.batch.values.copy()
    size = np.ptp(np.nanquantile(values[BEFORE - AFTER : BEFORE, column], [0.01, 0.99]))
    values[BEFORE:, column] = fault.spoil(values[:, column], size).round(2)
    judged = judge(stretch._replace(batch=replace(stretch.batch, values=values)))
    news = (judged.kind.astype(np.bool_) & ~alerted_anyway)[BEFORE:][: fault.deadline]
    return news.any() and (not fault.lasting or bool(judged.incident[BEFORE + news.argmax() + 6 * HOUR]))


def table(records: Sequence[Record]) -> Rows:
    logan = [record for record in records if record.family == "river" and record.name[-4:].isdigit()]
    stretches = [stretch for record in logan for stretch in _stretches(record)]
    caught = np.zeros(len(FAULTS), np.intp)
    for number, stretch in enumerate(stretches):
        column, control = number % stretch.batch.values.shape[1], judge(stretch).kind.astype(np.bool_)
        caught += [_is_caught(fault, stretch, column, control) for fault in FAULTS]
    rows = [[fault.name, f"{fault.deadline / HOUR:g} h", count] for fault, count in zip(FAULTS, caught, strict=True)]
    return [["Fault", "Deadline", f"Caught, of {len(stretches)}"], *rows]
