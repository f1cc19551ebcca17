"""Summaries of numbers of which some are missing. NumPy's own nan-functions are slower, and warn of empty columns."""

from math import isnan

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


def or_zero(array: Array) -> Array:
    return np.where(array == array, array, 0)


def or_else(array: Array, fallback: Array) -> Array:
    return np.where(array == array, array, fallback)


# The rest are for compiled loops.


def known_or(number: float, fallback: float) -> float:
    return fallback if isnan(number) else number


def larger(a: float, b: float) -> float:
    """NaN if either is."""
    return a if a > b or isnan(a) else b


def smaller(a: float, b: float) -> float:
    """NaN if either is."""
    return a if a < b or isnan(a) else b


def largest_known(a: float, b: float) -> float:
    return a if a > b or isnan(b) else b


def least_known(a: float, b: float) -> float:
    return a if a < b or isnan(b) else b


def sign(number: float) -> float:
    return 1.0 if number > 0 else -1.0 if number < 0 else number


def one_in(stride: int, number: int) -> bool:
    """An even choice among consecutive numbers that falls in step with no cycle."""
    return (number * _GOLDEN_RATIO & 0xFFFF) * stride <= 0xFFFF


def median_of_five(a: float, b: float, c: float, d: float, e: float) -> float:
    """NaN if any is.

    >>> median_of_five(1, 9, 2, 3, 4)
    3
    """
    low, high = larger(smaller(a, b), smaller(c, d)), smaller(larger(a, b), larger(c, d))
    return larger(smaller(low, high), smaller(larger(low, high), e))


def from_top(numbers: Array, count: int, ignored: int) -> float:
    """The highest of the first `count` numbers but for so many, or NaN. It brings the highest to the front, in order.

    >>> float(from_top(np.array([1.0, 9, 2, 3, 4, 99]), 5, 1))
    4.0
    """
    if ignored >= count:
        return np.nan
    for place in range(1, count):
        if place <= ignored or numbers[place] > numbers[ignored]:
            number, to = numbers[place], place if place < ignored else ignored
            numbers[place] = numbers[to]
            while to and numbers[to - 1] < number:
                numbers[to] = numbers[to - 1]
                to -= 1
            numbers[to] = number
    return float(numbers[ignored])
