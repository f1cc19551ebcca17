"""Whether a station has moved to a regime that its models do not describe."""

from math import isnan, sqrt

import numpy as np

from kmcore.stream.columns import Array, Column, Columns
from kmcore.stream.statistics import smaller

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
        (totals, counts), first = self.sums[slot].tolist(), self.first[slot].tolist()
        latest = [total / count if count else np.nan for total, count in zip(totals, counts, strict=True)]
        self.sums[slot] = 0
        if all(map(isnan, first)):
            self.first[slot] = latest
        pairs = [pair for pair in zip(first, latest, strict=True) if not isnan(sum(pair))]
        if sum(later - earlier for earlier, later in pairs) <= _LEAST_RISE * len(pairs):
            return False
        return _statistic(*np.sort(pairs, axis=0).T) > _CRITICAL * sqrt(2 / len(pairs))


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
