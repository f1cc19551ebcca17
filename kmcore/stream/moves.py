"""A close look at the few values that have stepped far, and at the steps that led to them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kmcore.stream.baseline import Baseline
from kmcore.stream.columns import Array
from kmcore.stream.statistics import or_zero
from kmcore.stream.tuning import BLOCK


@dataclass
class Moves:
    """Arrays have an entry for each suspect value, in the variable's own units."""

    baseline: Baseline
    row: Array
    variable: Array
    slot: Array
    value: Array
    steps: Array
    """[cell, age]: the step to this value, then the steps before it."""
    others: Array
    """The largest step that another variable takes in the same row, in units of its scale."""

    def usual(self, column: Array) -> Array:
        """Each value's entry in a column of the baseline."""
        entries: Array = column[self.slot, self.variable]
        return entries

    @cached_property
    def values(self) -> Array:
        """[cell, age], for the last few. They are NaN from a gap back."""
        now = self.value[:, None]
        return np.concatenate([now, now - self.steps[:, :8].cumsum(axis=1, dtype=np.float64)], axis=1)

    @cached_property
    def sizes(self) -> Array:
        return or_zero(np.abs(self.steps))

    def leap(self, age: int) -> Array:
        """How far the value of that age left both the value before it and the median of the five before.

        So the way back from a spike is no leap.
        """
        earlier = np.sort(self.values[:, age + 1 : age + 6], axis=1)
        median = earlier[np.arange(len(earlier)), ((earlier == earlier).sum(axis=1) - 1) // 2]
        return or_zero(np.minimum(np.abs(self.steps[:, age]), np.abs(self.values[:, age] - median)))

    @cached_property
    def onset(self) -> Array:
        """As much of this value's leap as the step before did not foretell. A smooth rise has little."""
        foretold = 2 * np.maximum(or_zero(self.steps[:, 1]) * np.sign(self.steps[:, 0]), 0)
        onset: Array = np.minimum(self.leap(0), self.sizes[:, 0] - foretold)
        return onset

    @cached_property
    def unrest(self) -> Array:
        """The size of the steps just before the last two: a blend of the last 8's mean and the last 24's median."""
        median = np.partition(self.sizes[:, 2:26], 12, axis=1)[:, 12]
        floor = self.usual(self.baseline.resolution) / 2
        blend: Array = np.sqrt(
            (self.sizes[:, 2:10].mean(axis=1) + floor) * (median + floor + self.usual(self.baseline.jitter) / 2)
        )
        return blend

    @cached_property
    def today(self) -> Array:
        """The third largest step of a block before the last two, so that one spike does not hide the next."""
        return np.partition(self.sizes[:, 2 : BLOCK + 2], -3, axis=1)[:, -3]
