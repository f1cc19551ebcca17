"""Drift of a float's sensor, seen in the deepest water, which hardly changes from one profile to the next."""

from math import nan

import numpy as np

from kmcore.stream.columns import Array

DEEP_NODES = 4
REFERENCE = 8
"""The oldest profiles in memory, whose median the deep water should still have."""
LATEST = 3
"""The profiles that must agree."""
CHANGES = 7.0
"""An offset counts at this many times the deep water's common change between profiles."""


def deep_offset(profiles: Array, resolution: float) -> tuple[float, float]:
    """One variable's offset in the last of some gridded profiles, and the size at which it counts; or NaN."""
    known = profiles == profiles
    shared = (known[-1] & (2 * known.sum(axis=0) > known.any(axis=1).sum())).nonzero()[0]
    if len(shared) < DEEP_NODES:
        return nan, nan
    deep = profiles[:, shared[-DEEP_NODES:]].mean(axis=1)
    if len(deep := deep[deep == deep]) < REFERENCE + LATEST:
        return nan, nan
    offsets = deep[-LATEST:] - np.median(deep[:REFERENCE])
    least = float(np.clip(0, offsets.min(), offsets.max()))
    return least, CHANGES * max(float(np.quantile(np.abs(np.diff(deep[:-LATEST])), 0.75)), 2 * resolution)
