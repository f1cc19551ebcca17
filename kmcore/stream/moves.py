"""A close look at the few values that have stepped far, and at the steps that led to them."""

from math import isnan, sqrt

import numpy as np

from kmcore.stream.baseline import Baseline
from kmcore.stream.columns import Array
from kmcore.stream.compiling import compiled
from kmcore.stream.statistics import from_top, known_or, larger, largest_known, sign, smaller
from kmcore.stream.steps import LOOK_BACK, Stepped, Steps, look_back
from kmcore.stream.tuning import BLOCK

_VALUES = 7


class Moves:
    """Arrays have an entry for each suspect value, in the variable's own units."""

    steps: Array
    """[cell, age]: the step to this value, then the steps before it."""
    values: Array
    """[cell, age], for the last few. They are NaN from a gap back."""
    onset: Array
    """As much of this value's leap as the step before did not foretell. A smooth rise has little."""
    last_leap: Array
    """The leap of the value before."""
    unrest: Array
    """The size of the steps just before the last two: a blend of the last 8's mean and the last 24's median."""
    today: Array
    """The third largest step of a block before the last two, so that one spike does not hide the next."""
    others: Array
    """The largest step that another variable takes in the same row, in units of its scale."""

    def __init__(
        self, steps: Steps, baseline: Baseline, suspect: Array, slots: Array, stepped: Stepped, step_size: Array
    ) -> None:
        self.row, self.variable = np.divmod(np.flatnonzero(suspect), suspect.shape[1])
        self.slot, size = slots[self.row], len(self.row)
        self.steps, self.values = np.empty((size, LOOK_BACK)), np.empty((size, _VALUES))
        self.onset, self.last_leap, self.unrest, self.today, self.others = np.empty((5, size))
        self._look(steps, baseline, stepped, step_size, np.empty(BLOCK))

    @compiled
    def _look(self, past: Steps, baseline: Baseline, stepped: Stepped, step_size: Array, spare: Array) -> None:
        for cell in range(len(self.row)):
            row, slot, variable = self.row[cell], self.slot[cell], self.variable[cell]
            steps, values = self.steps[cell], self.values[cell]
            look_back(past, slot, variable, stepped.number[row, variable], steps)
            values[0] = stepped.values[row, variable]
            for age in range(1, _VALUES):
                values[age] = values[age - 1] - steps[age - 1]

            foretold = 2 * largest_known(steps[1] * sign(steps[0]), 0.0)
            self.onset[cell] = smaller(_leap(steps, values, 0, spare), abs(steps[0]) - foretold)
            self.last_leap[cell] = _leap(steps, values, 1, spare)

            total, floor = 0.0, baseline.resolution[slot, variable] / 2
            for age in range(BLOCK):
                spare[age] = size_of(steps[age + 2])
                total += spare[age] if age < 8 else 0.0
            median = from_top(spare, 24, 11)
            self.unrest[cell] = sqrt((total / 8 + floor) * (median + floor + baseline.jitter[slot, variable] / 2))
            self.today[cell] = from_top(spare, BLOCK, 2)

            self.others[cell] = 0
            for other in range(step_size.shape[1]):
                if other != variable:
                    self.others[cell] = larger(self.others[cell], size_of(step_size[row, other]))


def size_of(step: float) -> float:
    return known_or(abs(step), 0.0)


def _leap(steps: Array, values: Array, age: int, spare: Array) -> float:
    """How far the value of that age left both the value before it and the median of the five before.

    So the way back from a spike is no leap.
    """
    known = 0
    for earlier in range(age + 1, age + 6):
        spare[known] = values[earlier]
        known += not isnan(values[earlier])
    return known_or(smaller(abs(steps[age]), abs(values[age] - from_top(spare, known, known // 2))), 0.0)
