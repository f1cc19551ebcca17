"""Summaries of columns with missing values. NumPy's own nan-functions are slower, and warn of empty columns."""

import numpy as np

from kmcore.stream.columns import Array

_GOLDEN_RATIO = 40503  # of 65,536


def quantiles(table: Array, *shares: float, fewest: int = 1) -> Array:
    """A row for each share, of values that occur in the columns. A column with fewer than `fewest` gives NaN."""
    ordered = table.T.copy()
    ordered.sort()
    counts = np.count_nonzero(ordered == ordered, axis=1)
    places = (np.multiply.outer(shares, counts - 1) + 0.5).astype(np.intp)
    return np.where(counts >= fewest, ordered[np.arange(len(ordered)), places], np.nan)


def mean(array: Array, axis: int) -> Array:
    known = array == array
    counts = known.sum(axis=axis)
    means: Array = np.where(known, array, 0).sum(axis=axis) / np.where(counts, counts, np.nan)
    return means


def one_in(stride: Array | int, numbers: Array) -> Array:
    """An even choice among consecutive numbers that falls in step with no cycle."""
    chosen: Array = (numbers * _GOLDEN_RATIO & 0xFFFF) * stride <= 0xFFFF
    return chosen


def or_zero(array: Array) -> Array:
    return np.where(array == array, array, 0)


def or_else(array: Array, fallback: Array) -> Array:
    return np.where(array == array, array, fallback)


def running_median(array: Array) -> Array:
    """Of each five entries in a row along the first axis, so the result is four shorter. Any NaN gives NaN.

    >>> running_median(np.array([1.0, 9, 2, 3, 4, 5])).tolist()
    [3.0, 4.0]
    """
    lower, higher = np.minimum(array[:-1], array[1:]), np.maximum(array[:-1], array[1:])
    a, b = np.maximum(lower[:-3], lower[2:-1]), np.minimum(higher[:-3], higher[2:-1])
    medians: Array = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), array[4:]))
    return medians
