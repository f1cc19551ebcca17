"""Rows put into another order, though they may not fit in memory."""

from collections import defaultdict
from itertools import pairwise

import polars as pl

from kmwatch.intake.files.scratch import Kept, Scratch

PLACE = "place"


class Sorter:
    """Rows come in any order, each with its `PLACE`. They leave in parts, which begin at these places."""

    def __init__(self, starts: list[int]) -> None:
        self._starts, self._scratch = pl.Series(starts, dtype=pl.UInt32), Scratch()
        self._parts: dict[int, list[Kept]] = defaultdict(list)

    def put(self, rows: pl.DataFrame) -> None:
        rows = rows if rows[PLACE].is_sorted() else rows.sort(PLACE)
        cuts = [*rows[PLACE].search_sorted(self._starts), len(rows)]
        for number, (start, end) in enumerate(pairwise(cuts)):
            if end > start:
                self._parts[number].append(self._scratch.keep(rows.slice(start, end - start)))

    def take(self, number: int) -> pl.DataFrame:
        """All that has been put into a part, in order."""
        kept = (each.get() for each in self._parts.pop(number, ()))
        rows = pl.concat([pl.DataFrame(schema={PLACE: pl.UInt32}), *kept], how="diagonal")
        return rows if rows[PLACE].is_sorted() else rows.sort(PLACE)
