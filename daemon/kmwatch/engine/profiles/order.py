"""Which levels of a profile are out of order, by test 8 of the Argo quality control manual, as revised in 2024."""

import numpy as np

from kmcore.stream.columns import Array

REVERSAL = 20
"""Decibars by which a float may turn back, as it does in waves."""
WILD = 200
"""Decibars by which a level sticks out from both its neighbours, if it alone is wrong."""


def out_of_order(depth: Array) -> Array:
    """From the middle outwards, the levels that turn back by the reversal or more. A profile may run up or down.

    >>> out_of_order(np.array([5, 4, 50, 100, 150, 900, 200, 250, 245, 300, 350, 290])).nonzero()[0].tolist()
    [5, 11]
    """
    if len(depth) < 2:
        return np.zeros(len(depth), np.bool_)
    onward, middle = depth * (-1 if np.median(np.diff(depth)) < 0 else 1), len(depth) // 2
    # Unlike the manual, we do not let one wild pressure condemn all that lie beyond it.
    above, level, below = onward[:-2], onward[1:-1], onward[2:]
    sticks_out = np.abs(level - level.clip(above, below)) * (above <= below)
    wild = np.zeros(len(depth), np.bool_)
    # Of two neighbours that stick out, the one that is farther from their midpoint is to blame.
    sticks_out = np.where(sticks_out >= WILD, np.abs(level - (above + below) / 2), 0)
    wild[1:-1] = (sticks_out > 0) & (sticks_out > np.r_[0, sticks_out[:-1]]) & (sticks_out >= np.r_[sticks_out[1:], 0])
    tame = np.where(wild, np.nan, onward)
    wild[middle:] |= tame[middle:] <= np.fmax.accumulate(tame[middle:]) - REVERSAL
    wild[middle::-1] |= tame[middle::-1] >= np.fmin.accumulate(tame[middle::-1]) + REVERSAL
    return wild
