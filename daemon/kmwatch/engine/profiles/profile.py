"""One profile's levels in order of depth, and how each lies against its neighbours."""

from typing import NamedTuple

import numpy as np

from kmcore.stream.columns import Array
from kmcore.stream.statistics import or_zero, quantiles

_NEARBY = (-5, -4, -3, -2, 2, 3, 4, 5)
"""A spike bends the levels next to it, so those are left out."""


class Profile(NamedTuple):
    levels: Array
    """Each level's place in the profile as it came."""
    depth: Array
    values: Array
    beyond: Array
    """Argo's spike value, with its sign: how far each level lies outside the span of its two neighbours."""
    bends: Array
    """How far each level lies from the line between its neighbours."""

    @classmethod
    def of(cls, levels: Array, depth: Array, values: Array, depth_column: int) -> Profile:
        values[:, depth_column] = np.nan
        beyond, bends = np.zeros(values.shape), np.full(values.shape, np.nan)
        if len(values) > 2:
            above, middle, below = values[:-2], values[1:-1], values[2:]
            beyond[1:-1] = middle - middle.clip(np.minimum(above, below), np.maximum(above, below))
            share = (depth[1:-1] - depth[:-2]) / (depth[2:] - depth[:-2])
            bends[1:-1] = middle - above - share[:, None] * (below - above)
        return cls(levels, depth, values, np.where(values == values, beyond, np.nan), bends)

    @property
    def smooth(self) -> Array:
        """The values, with each spike cut back to its neighbours."""
        smooth: Array = self.values - self.beyond
        return smooth

    def roughness(self) -> Array:
        """Twice the median bend of the levels round about each."""
        reach, size = max(_NEARBY), len(self.bends)
        padded = np.pad(np.abs(self.bends), ((reach, reach), (0, 0)), constant_values=np.nan)
        (median,) = quantiles(np.stack([padded[reach + n : reach + n + size].ravel() for n in _NEARBY]), 0.5)
        return 2 * or_zero(median).reshape(self.bends.shape)
