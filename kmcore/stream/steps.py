"""Each variable's step from its own previous value, in the order in which they came. A gap in time is not a step."""

from math import isnan

import numpy as np

from kmcore.stream.columns import Array, Column, Columns
from kmcore.stream.compiling import compiled
from kmcore.stream.statistics import larger, largest_known, smaller
from kmcore.stream.tuning import BLOCK, DAY, LARGEST_VALUE, PERIOD, SHORTEST_DAY

LOOK_BACK = BLOCK + 4
"""How many of a variable's steps can be seen from any of its values."""
GAP = 3
"""A wait this many times longer than all but the longest twentieth is a gap."""
FOLLOWS, SOUND = 1, 2
"""A value's marks: no gap lies before it; it may be learnt."""
_WAITS = 128


class Stepped:
    """Arrays are [row, variable]."""

    number: Array
    """The value's place among all that its variable has had, from 0. A missing value has that of the last."""
    values: Array
    step: Array
    before: Array
    earlier: Array
    """The value a day ago, or a block ago if that is sooner."""
    current: Array
    """The latest value, unless a gap has passed since."""

    def __init__(self, rows: int, width: int) -> None:
        self.number = np.empty((rows, width), np.int64)
        self.values, self.step, self.before, self.earlier, self.current = np.empty((5, rows, width))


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
    history: Array
    marks: Array
    """[slot, number, variable], of the values and their marks: each variable fills its own column at its own pace."""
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
            history=Column(np.nan, (PERIOD + LOOK_BACK, width), counter="count"),
            marks=Column(0, (PERIOD + LOOK_BACK, width), np.uint8, "count"),
            waits=Column(np.nan, (_WAITS,), np.float32, "count"),
        )

    @compiled
    def take(self, slots: Array, times: Array, values: Array, stepped: Stepped) -> None:
        length = self.history.shape[1]
        for row in range(len(slots)):
            slot, time = slots[row], float(times[row])
            wait = time - self.time[slot]
            # Two long waits in a row are a slower pace, and no gap.
            allowed = GAP * largest_known(self.long_wait[slot], smaller(wait, self.wait[slot]))
            self.time[slot], self.wait[slot] = time, wait
            self.waits[slot, self.count[slot] % self.waits.shape[1]] = wait
            self.count[slot] += 1
            for variable in range(values.shape[1]):
                own, cell = (slot, variable), (row, variable)
                value, before = clipped(values[cell]), self.last[own]
                resumed = abs(time - self.last_time[own]) > self.stride[own] * allowed
                step = np.nan if resumed else _step(before, value, self.compass[own])
                if not isnan(value):
                    entry = slot, self.taken[own] % length, variable
                    self.history[entry], self.marks[entry] = value, FOLLOWS * (not isnan(step))
                    self.last[own], self.last_time[own] = value, time
                    self.taken[own] += 1
                ago = self.taken[own] - 1 - self.a_block[own]
                stepped.values[cell], stepped.step[cell], stepped.before[cell] = value, step, before
                stepped.number[cell] = self.taken[own] - 1
                stepped.earlier[cell] = self.history[slot, ago % length, variable] if ago >= 0 else np.nan
                stepped.current[cell] = np.nan if self.compass[own] or (resumed and isnan(value)) else self.last[own]

    def usual_waits(self, slot: int) -> tuple[float, float]:
        """`interval` and `long_wait`, by the latest readings."""
        waits = np.abs(self.waits[slot, : self.count.item(slot)])
        if (last := len(waits := np.sort(waits[waits > 0])) - 1) < 1:
            return self.interval.item(slot), self.long_wait.item(slot)
        return waits.item(int(0.5 * last + 0.5)), waits.item(int(0.95 * last + 0.5))


def clipped(value: float) -> float:
    return smaller(larger(value, -LARGEST_VALUE), LARGEST_VALUE)


def _step(before: float, value: float, compass: bool) -> float:
    return (value - before + 180) % 360 - 180 if compass else value - before


@compiled
def look_back(steps: Steps, slot: int, variable: int, number: int, found: Array) -> None:
    """Fill `found` with the step to this value, then the steps before it. NaN is a gap, or the beginning."""
    length, compass = steps.history.shape[1], steps.compass[slot, variable]
    place = number % length
    for age in range(len(found)):
        earlier = place - 1 if place else length - 1
        found[age] = np.nan
        if number - age > 0 and steps.marks[slot, place, variable] & FOLLOWS:
            before, value = steps.history[slot, earlier, variable], steps.history[slot, place, variable]
            found[age] = np.float32(_step(before, value, compass))  # so that like steps are equal in any units
        place = earlier


def readings_a_day(interval: float) -> float:
    """Where readings have no times, a block is a day."""
    return float(BLOCK) if isnan(interval) else larger(DAY / interval, float(SHORTEST_DAY))
