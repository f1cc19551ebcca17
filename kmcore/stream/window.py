"""The points that a model is fitted on."""

import numpy as np
from numpy.typing import DTypeLike

from kmcore.stream.columns import Array, Column, Columns, newest
from kmcore.stream.rows import Rows, write
from kmcore.stream.tuning import PERIOD


class Window(Columns):
    """It has room beyond its size, so that it can still be read as it stood at the last checkpoint."""

    count: Array
    mark: Array
    points: Array

    def __init__(self, key: str, size: int, width: int, dtype: DTypeLike, *, thinned: bool) -> None:
        self.size, self.spare = size, PERIOD // 4 if thinned else PERIOD
        self.declare(
            key,
            count=Column(0, (), np.int64),
            mark=Column(0, (), np.int64),
            points=Column(np.nan, (size + self.spare, width), dtype, "count"),
        )

    def take(self, rows: Rows, chosen: Array, points: Array) -> None:
        chosen = chosen & (rows.count(chosen, self.count) <= rows.of(self.mark) + self.spare)
        write(self.points, *rows.append(self.count, chosen), points[chosen])

    def at_mark(self, slot: int) -> Array:
        return newest(self.points[slot], self.mark.item(slot), self.size)
