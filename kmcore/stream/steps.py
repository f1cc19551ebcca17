"""Each variable's step from its own previous value. A gap in time is not a step, and neither is a late value."""

from typing import NamedTuple

import numpy as np

from kmcore.stream.columns import Array, Column, Columns, Update, newest
from kmcore.stream.rows import Rows, write
from kmcore.stream.statistics import or_else, quantiles
from kmcore.stream.tuning import LAG

GAP = 3
"""A wait this many times longer than all but the longest twentieth is a gap."""


class Stepped(NamedTuple):
    numbers: Array
    """How many readings each row's station had before it."""
    present: Array
    step: Array
    before: Array
    current: Array
    """The latest value of each variable, unless a gap has passed since."""


class Steps(Columns):
    count: Array
    last: Array
    last_time: Array
    compass: Array
    interval: Array
    gap: Array
    recent: Array
    waits: Array

    def __init__(self, width: int) -> None:
        self.declare(
            count=Column(0, (), np.int64),
            last=Column(np.nan, (width,)),
            last_time=Column(-np.inf, (width,)),
            compass=Column(False, (width,), np.bool_),
            interval=Column(np.nan, (width,)),
            gap=Column(np.inf, (width,)),
            recent=Column(np.nan, (2 * LAG, width), np.float32, "count"),
            waits=Column(np.nan, (2 * LAG, width), np.float32, "count"),
        )

    def take(self, rows: Rows, time: Array, values: Array, *, in_order: bool) -> Stepped:
        present = values == values
        times = time.repeat(values.shape[1]).reshape(values.shape)
        if in_order:
            latest = rows.fill(times, present, rows.of(self.last_time))
        else:
            latest = rows.highest(np.where(present, times, -np.inf), self.last_time)
            present &= times >= latest
            values = np.where(present, values, np.nan)
        filled = rows.fill(values, present, rows.of(self.last))
        before = rows.shift(filled, self.last)
        wait = times - rows.shift(latest, self.last_time)
        resumed = wait > rows.of(self.gap)

        step = values - before
        step[resumed] = np.nan
        if (compass := rows.of(self.compass)).any():
            step[compass] = (step[compass] + 180) % 360 - 180
        wait[~present | (wait == 0) | (wait == np.inf)] = np.nan
        _, numbers = rows.append(self.count)
        write(self.recent, rows.slot, numbers, step)
        write(self.waits, rows.slot, numbers, wait)
        return Stepped(numbers, present, step, before, np.where(compass | (resumed & ~present), np.nan, filled))

    def fit(self, slot: int, end: int) -> Update:
        usual, long = quantiles(newest(self.waits[slot], end, LAG), 0.5, 0.95, fewest=2)
        return [
            (self, "interval", or_else(usual, self.interval[slot])),
            (self, "gap", or_else(GAP * long, self.gap[slot])),
        ]
