"""Whether a station has moved to a regime that its models do not describe."""

from math import isnan, sqrt

import numpy as np

from kmcore.stream.columns import Array, Column, Columns
from kmcore.stream.compiling import compiled
from kmcore.stream.statistics import known_or, smaller

SAMPLE = 16
"""The test sees the mean score of this many stretches, since neighbouring readings are not independent."""
_HIGHEST_SCORE = 6.0
_LEAST_RISE = 0.5
_CRITICAL = 1.95
"""Of the Kolmogorov-Smirnov statistic, for one chance in a thousand."""


class Regime(Columns):
    first: Array
    """The sample of the models' first period."""
    sums: Array
    """[slot, (total, count), stretch] of this period's scores."""

    def __init__(self) -> None:
        self.declare("regime", first=Column(np.nan, (SAMPLE,), np.float32), sums=Column(0, (2, SAMPLE), np.float32))

    def restart(self, slot: int) -> None:
        self.first[slot], self.sums[slot] = np.nan, 0

    def has_changed(self, slot: int) -> bool:
        """By the period that ends now."""
        if not self._has_risen(slot, latest := np.empty(SAMPLE, np.float32)):
            return False
        pairs = np.stack([self.first[slot], latest])
        earlier, later = np.sort(pairs[:, ~np.isnan(pairs).any(axis=0)])
        return _statistic(earlier, later) > _CRITICAL * sqrt(2 / len(earlier))

    @compiled
    def _has_risen(self, slot: int, latest: Array) -> bool:
        """Take the period's sample into `latest`, and into `first` if that is still blank."""
        blank, excess = True, 0.0
        for stretch in range(SAMPLE):
            latest[stretch] = self.sums[slot, 0, stretch] / self.sums[slot, 1, stretch]
            self.sums[slot, 0, stretch] = self.sums[slot, 1, stretch] = 0
            blank &= isnan(self.first[slot, stretch])
            excess += known_or(latest[stretch] - self.first[slot, stretch] - _LEAST_RISE, 0.0)
        for stretch in range(SAMPLE if blank else 0):
            self.first[slot, stretch] = latest[stretch]
        return excess > 0


def _statistic(earlier: Array, later: Array) -> float:
    """The widest gap between the distributions of two sorted samples of one size.

    river has this too, but importing it would hold up a daemon's alerts for a third of a second.
    """
    both = np.concatenate((earlier, later))
    return float(np.abs(earlier.searchsorted(both, "right") - later.searchsorted(both, "right")).max() / len(earlier))


def add_score(regime: Regime, slot: int, score: float, to_come: int, period: int) -> None:
    """`to_come` is how many readings of the period follow this one."""
    if to_come < period - period % SAMPLE and not isnan(score):
        stretch = to_come // (period // SAMPLE)
        regime.sums[slot, 0, stretch] += smaller(score, _HIGHEST_SCORE)
        regime.sums[slot, 1, stretch] += 1
