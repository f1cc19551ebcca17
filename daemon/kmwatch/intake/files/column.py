"""A column of a table that may not fit in memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import polars as pl

from kmwatch.intake.files.scratch import Scratch


@dataclass(frozen=True)
class Column:
    """It comes in one or more parts, and all the columns of a sheet are cut at the same rows."""

    parts: Callable[[], Iterator[pl.Series]]

    def __iter__(self) -> Iterator[pl.Series]:
        return self.parts()

    def map(self, change: Callable[..., pl.Series], *others: Column) -> Column:
        """The work is done each time that the result is read, unless it is `kept`."""
        return Column(lambda: map(change, self, *others, strict=True))

    def kept(self, scratch: Scratch) -> Column:
        parts = [scratch.keep(part.to_frame()) for part in self]
        return Column(lambda: (part.get().to_series() for part in parts))

    def cut[Rows: (pl.Series, pl.DataFrame)](self, whole: Rows) -> Iterator[tuple[pl.Series, Rows]]:
        """Each part, with the same rows of something that is in memory."""
        start = 0
        for part in self:
            yield part, whole.slice(start, len(part))
            start += len(part)

    def filter(self, chosen: pl.Series) -> Column:
        return Column(lambda: (part.filter(rows) for part, rows in self.cut(chosen)))

    def whole(self) -> pl.Series:
        """For columns of a few bytes a row, which text is not."""
        return pl.concat(self)

    def coded(self) -> pl.Series:
        """The whole of a column of text that repeats itself."""
        kind = categories()
        return self.map(lambda part: part.cast(kind)).whole()

    def count(self) -> int:
        return sum(part.count() for part in self)

    def head(self, rows: int) -> pl.Series:
        found = next(parts := iter(self)).head(rows)
        while len(found) < rows and (part := next(parts, None)) is not None:
            found = pl.concat([found, part.head(rows - len(found))])
        return found

    def drop_nulls(self) -> Column:
        return self.map(pl.Series.drop_nulls)


def categories() -> pl.Categorical:
    """A type with codes of its own, from 0."""
    return pl.Categorical(pl.Categories.random())
