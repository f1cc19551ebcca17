"""Whether a station has moved to a regime that its models do not describe."""

from math import sqrt

from kmcore.stream.columns import Array
from kmcore.stream.statistics import mean

SAMPLE = 16
"""The test sees the mean score of this many stretches, since neighbouring readings are not independent."""
_HIGHEST_SCORE = 6
_LEAST_RISE = 0.5
_CRITICAL = 1.95
"""Of the Kolmogorov-Smirnov statistic, for one chance in a thousand."""


def sample(scores: Array) -> Array:
    """NaN marks a reading that was not to be learnt."""
    return mean(scores[len(scores) % SAMPLE :].reshape(SAMPLE, -1).clip(max=_HIGHEST_SCORE), 1)


def has_changed(first: Array, latest: Array) -> bool:
    """From the samples of the models' first period and of their latest."""
    known = (first == first) & (latest == latest)
    if (latest[known] - first[known]).sum() <= _LEAST_RISE * known.sum():
        return False
    from river import stats  # most stations never get this far

    test = stats.KolmogorovSmirnov()
    for earlier, later in zip(first[known].tolist(), latest[known].tolist(), strict=True):
        test.update(earlier, later)
    return test.get() > _CRITICAL * sqrt(2 / test.n_samples)
