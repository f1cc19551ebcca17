"""A float's earlier profiles on one grid of depths, and what they lead us to expect of the next."""

from typing import NamedTuple

import numpy as np

from kmcore.stream.columns import Array, Column, Columns, newest
from kmcore.stream.statistics import quantiles
from kmwatch.engine.profiles.profile import Profile

PROFILES = 30
LIKE = 10
"""The latest profiles, whose median is what a level is expected to read."""
NODES = 110
_NODES_FOR_EACH_DOUBLING = 8
GRID = 2 ** (np.arange(NODES) / _NODES_FOR_EACH_DOUBLING) - 1
"""Depths from 0 to over 12,000, each 9% below the last, since water changes more slowly with depth."""
FEWEST_PROFILES = 3
_SURFACE = 5
"""Profiles begin a little below the surface, and never twice at the same depth."""
_NEAR = 2
"""Nodes above and below that count as like depth."""
_FINEST = 1e-100
"""A finer resolution would overflow the features that are measured in it."""


class Outlook(NamedTuple):
    """For each depth and variable."""

    expected: Array
    spread: Array
    """How far from that the profiles commonly lie."""
    roughness: Array
    """How far a level commonly lies from the line between its neighbours."""


class Memory(Columns):
    count: Array
    resolution: Array
    values: Array
    bends: Array

    def __init__(self, width: int) -> None:
        self.declare(
            "profiles",
            count=Column(0, (), np.int64),
            resolution=Column(np.nan, (width,)),
            values=Column(np.nan, (PROFILES, NODES, width), counter="count"),
            bends=Column(np.nan, (PROFILES, NODES, width), np.float32, "count"),
        )

    def history(self, slot: int) -> Array:
        return newest(self.values[slot], self.count.item(slot), PROFILES)

    def outlook(self, slot: int, depth: Array) -> Outlook:
        history = self.history(slot)
        if not len(history):
            return Outlook(*np.full((3, len(depth), self.values.shape[3]), np.nan))
        expected = _across(history[-LIKE:], 0.5, FEWEST_PROFILES)
        spread = _across(_like_depth(np.abs(history - expected)), 0.9, FEWEST_PROFILES)
        roughness = _across(_like_depth(newest(self.bends[slot], self.count.item(slot), PROFILES)), 0.9, 20)
        least = 2 * self.resolution[slot]
        grids = (expected, np.maximum(spread, 2 * least), np.maximum(roughness, least))
        return Outlook(*(resample(GRID, grid, depth) for grid in grids))

    def learn(self, slot: int, profile: Profile) -> None:
        _, depth, values, _, bends = profile
        place = self.count[slot] % PROFILES
        self.values[slot, place] = resample(depth, values, GRID)
        self.bends[slot, place] = resample(depth, np.abs(bends), GRID)
        self.count[slot] += 1
        steps = np.abs(np.diff(np.sort(values, axis=0), axis=0, prepend=np.nan))
        (least,) = quantiles(np.where(steps > _FINEST, steps, np.nan), 0)
        self.resolution[slot] = np.fmin(self.resolution[slot], least)


def resample(depth: Array, values: Array, wanted: Array) -> Array:
    """Each column at other depths. It is carried a little beyond its ends, and is NaN past that."""
    resampled = np.full((len(wanted), values.shape[1]), np.nan)
    reach = 2 ** (1 / _NODES_FOR_EACH_DOUBLING)
    for column, known in enumerate((values == values).T):
        if known.any():
            at = depth[known]
            within = (wanted + _SURFACE >= at[0] / reach) & (wanted + 1 <= (at[-1] + 1) * reach)
            resampled[within, column] = np.interp(wanted[within], at, values[known, column])
    return resampled


def _across(profiles: Array, share: float, fewest: int) -> Array:
    (found,) = quantiles(profiles.reshape(len(profiles), -1), share, fewest=fewest)
    grid: Array = found.reshape(profiles.shape[1:])
    return grid


def _like_depth(profiles: Array) -> Array:
    """Each node's neighbours, stacked as if they were more profiles."""
    padded = np.pad(profiles, ((0, 0), (_NEAR, _NEAR), (0, 0)), constant_values=np.nan)
    return np.concatenate([padded[:, shift : shift + NODES] for shift in range(2 * _NEAR + 1)])
