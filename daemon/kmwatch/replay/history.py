"""The rows of some files as one record, in the files' order and in time order."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np
import polars as pl

from kmcore.stream.columns import Array
from kmwatch.intake.files import Readings
from kmwatch.replay.sorter import PLACE, Sorter

ROWS_A_PART = 131_072


class History:
    """Only the order is held in memory. The rows are as in `Readings.parts`."""

    def __init__(self, files: Sequence[Readings]) -> None:
        self.series = [series for file in files for series in file.series]
        offsets = accumulate((len(file.series) for file in files), initial=0)
        self._parts = [(part, offset) for file, offset in zip(files, offsets, strict=False) for part in file.parts]
        *self.starts, self._length = accumulate((len(part) for part, _ in self._parts), initial=0)
        """Where each part begins."""
        self.order = self.column("time").argsort(kind="stable").astype(np.uint32)
        """The rows' places, by time."""

    def __len__(self) -> int:
        return self._length

    def parts(self) -> Iterator[pl.DataFrame]:
        for part, offset in self._parts:
            yield part.get().with_columns(pl.col("index") + offset) if offset else part.get()

    def column(self, name: str) -> Array:
        return np.concatenate([rows[name].to_numpy() for rows in self.parts()])

    def turns(self) -> Array:
        """Each row's place in time order."""
        turns = np.empty_like(self.order)
        turns[self.order] = np.arange(len(self), dtype=np.uint32)
        return turns

    def by_time(self) -> Iterator[pl.DataFrame]:
        """No more is read ahead than the next part needs, which for a file in time order is little."""
        firsts, turns = range(0, len(self), ROWS_A_PART), self.turns()
        sorter, parts, read = Sorter([*firsts]), self.parts(), 0
        for number, first in enumerate(firsts):
            last = self.order[first : first + ROWS_A_PART].max()
            while read <= last:
                rows = next(parts).drop("line", "bad", strict=False)
                sorter.put(rows.with_columns(pl.Series(PLACE, turns[read : read + len(rows)])))
                read += len(rows)
            yield sorter.take(number)
