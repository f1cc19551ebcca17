"""A period's values, boiled down to a few numbers for each block of readings and each day."""

from math import isnan

import numpy as np

from kmcore.stream.columns import Array, Column, Columns
from kmcore.stream.compiling import compiled
from kmcore.stream.statistics import known_or, larger, largest_known, least_known, median_of_five, smaller
from kmcore.stream.steps import SOUND, Steps, look_back, readings_a_day
from kmcore.stream.tuning import BLOCK, PERIOD, SHORTEST_DAY, Memory

LEAST, MEAN, LARGEST, MOVEMENT = range(4)
"""Of a block: its least, mean and largest step, and the largest lasting movement, to which spikes add nothing."""
HIGH, LOW = range(2)
"""Of a day: the running median's highest, and its lowest negated."""

_CONTEXT = 6
"""Earlier values that the running median, and its movement, need."""
_FEWEST_BLOCKS = 8
"""A young station's blocks are short enough to make this many."""
_LINE = 4
"""So many equal steps running are a straight line."""


class Summaries(Columns):
    age: Array
    """In days, as counted by readings."""
    origin: Array
    """Levels are kept as distances from this, so that single precision serves however far from zero they lie."""
    day_count: Array
    days: Array
    """[slot, day, side, variable]."""
    block_count: Array
    blocks: Array
    """[slot, block, summary, variable]."""
    summarised: Array
    """Each variable's count of values at the last checkpoint."""

    def __init__(self, width: int, memory: Memory) -> None:
        self.declare(
            "summaries",
            **dict.fromkeys(("day_count", "block_count"), Column(0, (), np.int64)),
            age=Column(0),
            origin=Column(np.nan, (width,), np.float32),
            summarised=Column(0, (width,), np.int64),
            days=Column(np.nan, (memory.year, 2, width), np.float32, "day_count"),
            blocks=Column(np.nan, (memory.blocks, 4, width), np.float32, "block_count"),
        )
        # One variable's period, newest first.
        self.values, self.medians, self.signed = np.empty((3, PERIOD + _CONTEXT))
        self.in_line = np.empty(PERIOD, np.bool_)

    @compiled
    def add(self, slot: int, steps: Steps, readings: int) -> None:
        """The station has had so many readings since the last time."""
        a_day = readings_a_day(steps.interval[slot])
        length = larger(smaller(smaller(a_day, float(BLOCK)), steps.count[slot] / _FEWEST_BLOCKS), SHORTEST_DAY / 2)
        blocks = int(larger(np.rint(readings / length), 1.0))
        days_before = self.day_count[slot]
        for variable in range(self.origin.shape[1]):
            new = steps.taken[slot, variable] - self.summarised[slot, variable]
            self.summarised[slot, variable] += new
            if new:
                steps.stride[slot, variable] = readings / new
            own_day = a_day / steps.stride[slot, variable]
            steps.a_block[slot, variable] = smaller(larger(own_day, float(SHORTEST_DAY)), float(BLOCK))

            _read_period(self, steps, slot, variable, readings)
            self.day_count[slot] = days_before
            for block in range(blocks):
                start, stop = block * readings // blocks, (block + 1) * readings // blocks
                newest, oldest = readings - stop, readings - start if readings - start < new else new
                place = (self.block_count[slot] + block) % self.blocks.shape[1]
                _add_block(self, self.blocks[slot, place, :, variable], newest, oldest)
                if self.age[slot] + (start + stop) / 2 / a_day >= self.day_count[slot]:
                    today = self.days[slot, self.day_count[slot] % self.days.shape[1], :, variable]
                    today[HIGH] = today[LOW] = np.nan
                    self.day_count[slot] += 1
                today = self.days[slot, (self.day_count[slot] - 1) % self.days.shape[1], :, variable]
                for age in range(newest, 0 if steps.compass[slot, variable] else oldest):
                    level = known_or(self.medians[age], self.values[age] if new < _CONTEXT else np.nan)
                    level -= self.origin[slot, variable]
                    today[HIGH] = largest_known(float(today[HIGH]), level)
                    today[LOW] = largest_known(float(today[LOW]), -level)
        self.block_count[slot] += blocks
        self.age[slot] += readings / a_day

    def move_origin(self, slot: int, variable: int, level: float) -> float:
        """Gives what must be added to distances from the old one."""
        shift: float = self.origin.item(slot, variable) - float(np.float32(level))
        self.origin[slot, variable] = level
        self.days[slot, : self.day_count[slot], :, variable] += np.array([shift, -shift])
        return shift


def _read_period(summaries: Summaries, steps: Steps, slot: int, variable: int, readings: int) -> None:
    values, last = summaries.values, steps.taken[slot, variable] - 1
    place = last % steps.history.shape[1]
    for age in range(readings + _CONTEXT):
        sound = age <= last and steps.marks[slot, place, variable] & SOUND != 0
        values[age] = steps.history[slot, place, variable] if sound else np.nan
        place = place - 1 if place else steps.history.shape[1] - 1
    for age in range(readings + _CONTEXT - 4):
        median = median_of_five(values[age], values[age + 1], values[age + 2], values[age + 3], values[age + 4])
        summaries.medians[age] = np.nan if steps.compass[slot, variable] else median
    look_back(steps, slot, variable, last, summaries.signed[:readings])
    mark_lines(summaries.signed[:readings], summaries.in_line)


def _add_block(summaries: Summaries, block: Array, newest: int, oldest: int) -> None:
    least = largest = movement = np.nan
    total, count = 0.0, 0
    for age in range(newest, oldest):
        movement = largest_known(movement, abs(summaries.medians[age] - summaries.medians[age + 2]))
        size = abs(summaries.signed[age])
        if not isnan(size + summaries.values[age] + summaries.values[age + 1]):
            total, count, largest = total + size, count + 1, largest_known(largest, size)
            if size > 0 and not summaries.in_line[age]:
                least = least_known(least, size)
    block[LEAST], block[MEAN], block[LARGEST], block[MOVEMENT] = least, total / count, largest, movement


@compiled
def mark_lines(steps: Array, in_line: Array) -> None:
    """Which steps are of a straight line, as where a gap was filled in. They do not show a sensor's resolution."""
    for last in range(len(steps)):
        in_line[last], alike = False, 1
        while alike < _LINE <= last + 1 and abs(steps[last - alike] - steps[last]) < 1e-3 * abs(steps[last]):
            alike += 1
        for earlier in range(_LINE if alike == _LINE else 0):
            in_line[last - earlier] = True
