"""The long memory: a sample for each hour, which gives the usual range and shows slow faults as each day ends.

A station that reports every three hours or less often has longer "days", of about twelve readings.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from kmcore.stream.columns import Array, Column, Columns
from kmcore.stream.evidence import Evidence, Finding, by_blame
from kmcore.stream.rows import Rows, look_back, write
from kmcore.stream.statistics import mean, or_else, or_zero, quantiles
from kmcore.stream.tuning import DAY, Tuning

HOURS = 24
RANGE_DAYS = 24
SKEW = 2.5
"""A range that reaches this many times farther on one side of the usual value is stretched on that side."""
FEWEST_DAYS = 3
"""A range is known only if each of the last few days had values."""
FEWEST_READINGS = 12
MOST_AT_ONCE = 8
"""Days that one batch may span, or the rings would lose what its first rows need."""

DRIFT_DAYS = 10
DRIFT_REFERENCE_DAYS = 14
DRIFT_SIZE = 1.7
"""In units of the usual range before the drift began."""
DRIFT_STEADINESS = 0.95
"""The net movement of the daily means, as a share of all their movement."""

CYCLE_DAYS = 10
CYCLE_REGULARITY = 0.8
CYCLE_INVERSION = -0.6
RELATION_INVERSION = -0.5
_TREND = np.linspace(-1, 1, HOURS) / np.linalg.norm(np.linspace(-1, 1, HOURS))


class Today(NamedTuple):
    low: Array
    high: Array
    begun: Array
    """The rows that begin a day."""
    numbers: Array
    """How many days each row's station had before this one."""
    cells: Array
    hour: Array


class Days(Columns):
    count: Array
    length: Array
    today: Array
    dates: Array
    hours: Array
    summaries: Array
    """Each day's highest value, lowest value (negated) and mean."""
    ranges: Array
    inverted: Array
    contrary: Array
    """The last day was more like the usual one upside down than upright."""
    drifting: Array

    def __init__(self, width: int, tuning: Tuning) -> None:
        self.sensitivity = tuning.sensitivity
        # A fault as long as the patience can touch this many days, so the range leaves out as many extremes.
        self.ignored = min(-(-tuning.patience // DAY) + 1, RANGE_DAYS // 2)
        kept, kept_hours = RANGE_DAYS + MOST_AT_ONCE + 2, CYCLE_DAYS + MOST_AT_ONCE + 4
        self.declare(
            count=Column(0, (), np.int64),
            length=Column(DAY),
            today=Column(np.nan),
            dates=Column(np.nan, (kept,), counter="count"),
            hours=Column(np.nan, (kept_hours, HOURS, width), counter="count"),
            summaries=Column(np.nan, (kept, 3, width), counter="count"),
            ranges=Column(np.nan, (kept, 2, width), counter="count"),
            inverted=Column(False, (kept, width), np.bool_, "count"),
            contrary=Column(False, (kept, width), np.bool_, "count"),
            drifting=Column(False, (kept, width), np.bool_, "count"),
        )

    def take(self, rows: Rows, clock: Array, current: Array) -> Today:
        """Note the rows' values, and give each the usual range as it stood when its day began."""
        date, hour = np.divmod((clock // (rows.of(self.length) / HOURS)).astype(np.int64), HOURS)
        begins = date != rows.shift(date.astype(np.float64), self.today)
        numbers = rows.count(begins, self.count) - 1
        cells, sheets = (rows.slot * ring.shape[1] + numbers % ring.shape[1] for ring in (self.dates, self.hours))
        hours = self.hours.reshape(-1, *self.hours.shape[2:])
        if len(begun := begins.nonzero()[0]):
            rows.keep(self.count, numbers + 1)
            hours[sheets[begun]] = np.nan
            self.dates.put(cells[begun], date[begun])
        hours[sheets, hour] = current
        if len(begun):
            self._begin(rows.slot[begun], numbers[begun])
        ranges = self.ranges.reshape(-1, *self.ranges.shape[2:])
        return Today(ranges[:, 0][cells], ranges[:, 1][cells], begun, numbers, cells, hour)

    def _begin(self, slot: Array, numbers: Array) -> None:
        """A day's entry in `summaries` describes the day before it."""
        hours = look_back(self.hours, slot, numbers - 1, 1)[:, 0]
        both_ways = np.sort(np.stack([-hours, hours], axis=1), axis=2)
        extremes = -or_else(both_ways[:, :, 1], both_ways[:, :, 0])  # the second, so that a spike is not one
        summary = np.concatenate([extremes, mean(hours.clip(-extremes[:, 1:], extremes[:, :1]), 1)[:, None]], axis=1)
        write(self.summaries, slot, numbers, summary)

        summaries = look_back(self.summaries, slot, numbers, RANGE_DAYS)
        extremes = summaries[:, :, :2]
        dates = look_back(self.dates, slot, numbers, FEWEST_DAYS + 1)
        known = extremes == extremes
        fresh = known[:, :FEWEST_DAYS].all(axis=1) & (dates[:, 0] - dates[:, -1] == FEWEST_DAYS)[:, None, None]
        ignored = np.minimum(self.ignored, known.sum(axis=1, keepdims=True) // 3)
        ends = np.where(fresh, np.take_along_axis(np.sort(-extremes, axis=1), ignored, axis=1)[:, 0], np.nan)
        # A variable that mostly sits at one end of its range, as turbidity does, may surge well past the other.
        (usual,) = quantiles(summaries[:, :, 2].transpose(1, 0, 2).reshape(RANGE_DAYS, -1), 0.5)
        reach = -ends - usual.reshape(len(slot), 1, -1) * np.array([[1], [-1]])
        ends -= SKEW * np.maximum(0, reach - SKEW * np.maximum(reach[:, ::-1], 0))
        write(self.ranges, slot, numbers, np.stack([ends[:, 1], -ends[:, 0]], axis=1))

    def check(self, evidence: Evidence, today: Today, scale: Array) -> None:
        evidence.yesterday = partial(self._a_day_before, evidence.rows.slot, today)
        if len(today.begun):
            slot, numbers = evidence.rows.slot[today.begun], today.numbers[today.begun]
            self._check_drift(evidence, today.begun, slot, numbers, scale[slot])
            self._check_cycle(evidence, today.begun, slot, numbers)
        evidence.lasting[Finding.CYCLE] = self.contrary.reshape(-1, self.contrary.shape[2]).take(today.cells, axis=0)

    def _a_day_before(self, slot: Array, today: Today, row: int, variable: int) -> float:
        if not (number := today.numbers.item(row)):
            return np.nan
        sheet = (number - 1) % self.hours.shape[1]
        return float(self.hours.item(slot.item(row), sheet, today.hour.item(row), variable))

    def _check_drift(self, evidence: Evidence, begun: Array, slot: Array, numbers: Array, scale: Array) -> None:
        """Weather wanders and seasons are slow. Fouling moves the daily mean one way, day after day, and far."""
        means = look_back(self.summaries, slot, numbers, DRIFT_DAYS + 1)[:, :, 2]
        low, high = look_back(self.ranges, slot, numbers - DRIFT_DAYS, 1)[:, 0].transpose(1, 0, 2)
        moves = means[:, :-1] - means[:, 1:]
        net = means[:, 0] - means[:, -1]
        # The middle move stands for all, so that one sudden shift is no drift.
        pace = np.sort(moves * np.sign(net)[:, None], axis=1)[:, DRIFT_DAYS // 2 - 1 : DRIFT_DAYS // 2 + 1].mean(axis=1)
        size = pace * DRIFT_DAYS / np.maximum(high - low, 4 * scale)
        drifting = (size > DRIFT_SIZE / self.sensitivity) & (np.abs(net) > DRIFT_STEADINESS * np.abs(moves).sum(axis=1))
        drifting &= (numbers >= DRIFT_DAYS + DRIFT_REFERENCE_DAYS)[:, None]
        write(self.drifting, slot, numbers, drifting)
        if drifting.any():
            row, variable = by_blame(drifting & ~_yesterday(self.drifting, slot, numbers), size)
            evidence.find(Finding.DRIFT, begun[row], variable, means[row, -1, variable])
            evidence.low[begun[row], variable] = low[row, variable]
            evidence.high[begun[row], variable] = high[row, variable]

    def _check_cycle(self, evidence: Evidence, begun: Array, slot: Array, numbers: Array) -> None:
        """A regular daily cycle that has turned upside down, against the clock and against the other variables."""
        shapes = np.ascontiguousarray(look_back(self.hours, slot, numbers - 1, CYCLE_DAYS + 2).transpose(0, 1, 3, 2))
        means = look_back(self.summaries, slot, numbers, CYCLE_DAYS + 2)[:, :, 2]
        shapes = or_zero(shapes - means[..., None])
        shapes -= np.einsum("ndvh,h->ndv", shapes, _TREND)[..., None] * _TREND
        sizes = np.sqrt(np.einsum("ndvh,ndvh->ndv", shapes, shapes))
        shapes /= np.where(sizes > 1e-9 * np.abs(means), sizes, np.inf)[..., None]
        # The day before the last is left out of the usual shape, as the fault may have begun in it.
        last, earlier = shapes[:, 0], shapes[:, 2:]
        usual = earlier.mean(axis=1)
        regularity = np.sqrt(np.einsum("nvh,nvh->nv", usual, usual))
        likeness = np.einsum("nvh,nvh->nv", last, usual)
        inverted = (regularity > CYCLE_REGULARITY) & (likeness < regularity * CYCLE_INVERSION / self.sensitivity)
        for row, variable in zip(*inverted.nonzero(), strict=True):
            usually = np.einsum("dvh,dh->v", earlier[row], earlier[row, :, variable]) / CYCLE_DAYS
            usually[variable] = 0
            now = last[row] @ last[row, variable]
            inverted[row, variable] = now @ usually < RELATION_INVERSION * max(usually @ usually, 0.5)

        write(self.inverted, slot, numbers, inverted)
        write(self.contrary, slot, numbers, likeness < 0)
        if inverted.any():
            row, variable = by_blame(inverted & ~_yesterday(self.inverted, slot, numbers), -likeness)
            mirrored = 2 * means[row, 0, variable] - evidence.observed[begun[row], variable]
            evidence.find(Finding.CYCLE, begun[row], variable, mirrored)

    def checkpoint(self, slots: Array, interval: Array) -> None:
        quickest = or_zero(np.fmin.reduce(interval, axis=1))
        self.length[slots] = DAY * np.maximum(1, np.rint(FEWEST_READINGS * quickest / DAY))

    def forget(self, slot: int, variables: Array) -> None:
        for ring in (self.hours, self.summaries, self.ranges):
            ring[slot, : self.count[slot], :, variables] = np.nan


def _yesterday(ring: Array, slot: Array, numbers: Array) -> Array:
    entries: Array = ring[slot, (numbers - 1) % ring.shape[1]]
    return entries
