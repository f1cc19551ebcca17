"""The points that a model is fitted on."""

import numpy as np

from kmcore.stream.columns import Array, Column, Columns, newest
from kmcore.stream.tuning import PERIOD


class Window(Columns):
    """It has room beyond its size, so that it can still be read as it stood at the last checkpoint."""

    count: Array
    mark: Array
    points: Array

    def __init__(self, key: str, size: int, width: int, *, thinned: bool) -> None:
        self.size, self.spare = size, PERIOD // 4 if thinned else PERIOD
        self.declare(
            key,
            count=Column(0, (), np.int64),
            mark=Column(0, (), np.int64),
            points=Column(np.nan, (size + self.spare, width), np.float32, "count"),
        )

    def at_mark(self, slot: int) -> Array:
        return newest(self.points[slot], self.mark.item(slot), self.size).astype(np.float64)


def next_place(window: Window, slot: int) -> int:
    """Count a new point, and say where it goes, or give −1 if there is no room before the next checkpoint."""
    if window.count[slot] >= window.mark[slot] + window.spare:
        return -1
    window.count[slot] += 1
    return int((window.count[slot] - 1) % window.points.shape[1])
