"""Each variable's step from its own previous value, in the order in which they came. A gap in time is not a step."""

from typing import NamedTuple

import numpy as np

from kmcore.stream.columns import Array, Column, Columns, newest
from kmcore.stream.rows import Rows, write
from kmcore.stream.statistics import quantiles
from kmcore.stream.tuning import BLOCK, DAY, PERIOD, SHORTEST_DAY

LOOK_BACK = BLOCK + 4
"""How many of a variable's steps can be seen from any of its values."""
GAP = 3
"""A wait this many times longer than all but the longest twentieth is a gap."""
_WAITS = 128


class Stepped(NamedTuple):
    """Arrays are [row, variable]."""

    present: Array
    number: Array
    """The value's place among all that its variable has had, from 0."""
    cells: Array
    """Its place in the flattened rings."""
    step: Array
    before: Array
    earlier: Array
    """The value a day ago, or a block ago if that is sooner."""
    current: Array
    """The latest value, unless a gap has passed since."""


class Steps(Columns):
    count: Array
    taken: Array
    """Each variable's count of values."""
    last: Array
    last_time: Array
    compass: Array
    time: Array
    wait: Array
    """Of the station's last reading, since the one before."""
    interval: Array
    long_wait: Array
    stride: Array
    """Readings for each of a variable's values."""
    a_block: Array
    """The values that a variable has in a day, and at most a block."""
    ring: Array
    values: Array
    """[slot, number, variable], of steps and of values: each variable fills its own column at its own pace."""
    waits: Array

    def __init__(self, width: int) -> None:
        self.declare(
            "steps",
            count=Column(0, (), np.int64),
            taken=Column(0, (width,), np.int64),
            last=Column(np.nan, (width,)),
            last_time=Column(np.nan, (width,)),
            compass=Column(False, (width,), np.bool_),
            time=Column(np.nan),
            wait=Column(np.nan),
            interval=Column(np.nan),
            long_wait=Column(np.inf),
            stride=Column(1, (width,), np.float32),
            a_block=Column(BLOCK, (width,), np.int16),
            ring=Column(np.nan, (PERIOD + LOOK_BACK, width), np.float32, "count"),
            values=Column(np.nan, (PERIOD + LOOK_BACK, width), counter="count"),
            waits=Column(np.nan, (_WAITS,), np.float32, "count"),
        )

    def take(self, rows: Rows, time: Array, values: Array) -> Stepped:
        present = values == values
        filled = rows.fill(values, present, rows.of(self.last))
        before = rows.shift(filled, self.last)
        times = time.repeat(values.shape[1]).reshape(values.shape)
        since = np.abs(times - rows.shift(rows.fill(times, present, rows.of(self.last_time)), self.last_time))

        # Two long waits in a row are a slower pace, and no gap.
        wait = time - rows.shift(time, self.time)
        allowed = np.fmax(rows.of(self.long_wait), np.minimum(wait, rows.shift(wait, self.wait)))
        resumed = since > rows.of(self.stride) * (GAP * allowed)[:, None]
        step = values - before
        step[resumed] = np.nan
        if (compass := rows.of(self.compass)).any():
            step[compass] = (step[compass] + 180) % 360 - 180

        taken = rows.count(present, self.taken)
        rows.keep(self.taken, taken)
        write(self.waits, *rows.append(self.count), wait)
        number = taken - 1
        cells = self._cells(rows.slot, number)
        put_present(self.ring, cells, step, present)
        put_present(self.values, cells, values, present)
        ago = number - rows.of(self.a_block)
        earlier = np.where(ago >= 0, self.values.take(self._cells(rows.slot, ago)), np.nan)
        current = np.where(compass | (resumed & ~present), np.nan, filled)
        return Stepped(present, number, cells, step, before, earlier, current)

    def _cells(self, slot: Array, number: Array) -> Array:
        _, length, width = self.ring.shape
        cells: Array = (slot[:, None] * length + number % length) * width + np.arange(width)
        return cells

    def look_back(self, slot: Array, variable: Array, number: Array, depth: int = LOOK_BACK) -> Array:
        """[cell, age]: the step to each of these values, then the steps before it. NaN is a gap, or the beginning."""
        earlier, (_, length, width) = number[:, None] - np.arange(depth), self.ring.shape
        steps: Array = self.ring.take((slot * length * width + variable)[:, None] + earlier % length * width)
        steps[earlier < 0] = np.nan
        return steps

    def learn_pace(self, slot: int, readings: int, values: Array) -> None:
        """The station has had so many readings since the last time, and each variable so many values."""
        waits = np.abs(newest(self.waits[slot], self.count.item(slot), _WAITS))
        if len(waits := waits[waits > 0]) > 1:
            self.interval[slot], self.long_wait[slot] = quantiles(waits[:, None], 0.5, 0.95)[:, 0]
        self.stride[slot] = np.where(values > 0, readings / np.maximum(values, 1), self.stride[slot])
        self.a_block[slot] = (readings_a_day(self.interval[slot]) / self.stride[slot]).clip(SHORTEST_DAY, BLOCK)


def readings_a_day(interval: float) -> float:
    """Where readings have no times, a block is a day."""
    return max(DAY / interval, SHORTEST_DAY) if interval == interval else BLOCK


def put_present(ring: Array, cells: Array, entries: Array, present: Array) -> None:
    if not present.all():
        cells, entries = cells[present], entries[present]
    ring.put(cells, entries)


def newest_own(ring: Array, taken: Array, most: int, fill: float = np.nan) -> Array:
    """[age, variable] from one station's ring, oldest first, and ending at each variable's own latest entry."""
    numbers = taken + np.arange(-most, 0)[:, None]
    entries: Array = ring.take(numbers % len(ring) * len(taken) + np.arange(len(taken)))
    entries[numbers < 0] = fill
    return entries
