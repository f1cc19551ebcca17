"""What every kind of file is first turned into: named columns of text."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kmwatch.errors import UserError
from kmwatch.inputs import Batch, Series
from kmwatch.intake.files.column import Column
from kmwatch.intake.files.scratch import Kept, Scratch
from kmwatch.intake.rejections import quoted

LINE, TIME, STATION, BAD = "\0line", "\0time", "\0station", "\0bad"
"""Columns of each row's line in the file and, once read, its time, station and label. No file has these names."""
ROWS_A_PART = 200_000


@dataclass(frozen=True)
class FileOptions:
    depth: str | None = None
    station: str | None = None
    station_column: str | None = None
    time_column: str | None = None
    day_first: bool | None = None
    timezone: str | None = None
    decimal_comma: bool | None = None
    year_first: bool = False
    encoding: str | None = None
    sheet: str | None = None
    labels: str | None = None


@dataclass(frozen=True)
class Readings:
    series: Sequence[Series]
    parts: Sequence[Kept]
    """The rows, in the file's order: `index` and `time` as in a `Batch`, `line`, perhaps `bad`, and then the values."""
    notes: list[str]
    """Sentences for the user, about all that was left out or assumed."""

    @classmethod
    def of(cls, batch: Batch, notes: list[str], scratch: Scratch, **columns: NDArray[Any]) -> Self:
        rows = pl.DataFrame({"index": batch.index, "time": batch.time, **columns})
        rows = with_values(rows, batch.values.T)
        parts = (rows.slice(start, ROWS_A_PART) for start in range(0, len(rows), ROWS_A_PART))
        return cls(batch.series, [*map(scratch.keep, parts)], notes)

    @cached_property
    def rows(self) -> pl.DataFrame:
        """All of them, in memory."""
        return pl.concat(part.get() for part in self.parts)

    @property
    def batch(self) -> Batch:
        return as_batch(self.series, self.rows, 0)


def with_values(rows: pl.DataFrame, values: Iterable[NDArray[np.float64]]) -> pl.DataFrame:
    return rows.hstack([pl.Series(str(place), column) for place, column in enumerate(values)])


def as_batch(series: Sequence[Series], rows: pl.DataFrame, arrival: int) -> Batch:
    values = [rows[name].to_numpy() for name in rows.columns if name.isdecimal()]
    index, time = (rows[name].to_numpy(writable=True) for name in ("index", "time"))
    return Batch(series, index, time, np.column_stack([np.empty((len(rows), 0)), *values]), arrival)


@dataclass
class Sheet:
    """Text is worked through a part at a time. What the whole file must show is gathered in a few bytes a row."""

    cells: dict[str, Column]
    rows: pl.DataFrame
    """`LINE` and, once they are read, `TIME`, `STATION` and `BAD`."""
    scratch: Scratch
    units: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    separator: str = ""
    depth: str | None = None
    preamble: str = ""

    @classmethod
    def of(cls, tables: Iterable[pl.DataFrame]) -> Self:
        """From one or more tables of text, each with `LINE`. They need not have the same columns."""
        scratch, rows, parts = Scratch(shares=4), [], list[dict[str, Kept]]()
        for table in tables:
            for start in range(0, max(len(table), 1), ROWS_A_PART):
                part = table.slice(start, ROWS_A_PART).to_dict()
                part[LINE] = part[LINE].cast(pl.UInt32)
                rows.append(pl.DataFrame([part.pop(name) for name in (LINE, TIME, STATION, BAD) if name in part]))
                parts.append({name: scratch.keep(column.to_frame("cell")) for name, column in part.items()})
        sizes = [*map(len, rows)]

        def read(name: str) -> Iterator[pl.Series]:
            for part, size in zip(parts, sizes, strict=True):
                yield part[name].get().to_series() if name in part else pl.Series(dtype=pl.String).clear(size)

        cells = {literal(name): Column(partial(read, name)) for part in parts for name in part}
        return cls(cells, pl.concat(rows), scratch)

    @property
    def names(self) -> list[str]:
        return [*self.cells]

    def set(self, name: str, column: pl.Series | pl.Expr) -> None:
        self.rows = self.rows.with_columns(column.alias(name))

    def keep_only(self, chosen: pl.Series) -> None:
        self.cells = {name: column.filter(chosen) for name, column in self.cells.items()}
        self.rows = self.rows.filter(chosen)

    def any_cell(self, test: Callable[[pl.Series], pl.Series]) -> pl.Series:
        """For each row, whether one of its cells passes."""
        found = pl.repeat(False, len(self.rows), eager=True)
        for column in self.cells.values():
            found |= column.map(test).whole().fill_null(False)
        return found

    def find(self, name: str, option: str) -> str:
        """The column that a user names, in any case."""
        for spell in (str, str.casefold):
            if found := [column for column in self.names if spell(column) == spell(name.strip())]:
                return found[0]
        raise UserError(f"{option}: there is no column {name!r}; the columns are {listed(self.names)}")

    def lines(self, rows: pl.Series) -> str:
        """Where these rows are, for a sentence."""
        return lines(self.rows[LINE].filter(rows))

    def example(self, column: Column | pl.Series, rows: pl.Series) -> str:
        cell = column.filter(rows).head(1).item()
        return f"{quoted(cell or '')} on line {self.rows[LINE].filter(rows)[0]}"


def literal(name: str) -> str:
    """polars takes `*` and `^...$` for patterns, wherever it is given a column's name."""
    return name + " " if name == "*" or (name.startswith("^") and name.endswith("$")) else name


def each(column: pl.Series, read: Callable[[str], object], dtype: type[pl.DataType]) -> pl.Series:
    """Read each distinct cell once, as a message's would be."""
    distinct = column.drop_nulls().unique()
    return column.replace_strict(distinct, pl.Series([*map(read, distinct)], dtype=dtype), return_dtype=dtype).cast(
        dtype
    )


def listed(names: Sequence[str], most: int = 20) -> str:
    return ", ".join(map(quoted, names[:most])) + (f" and {len(names) - most} more" if len(names) > most else "")


def lines(numbers: Sequence[int] | pl.Series) -> str:
    more = f" and {len(numbers) - 5:,} more" if len(numbers) > 5 else ""
    return f"line{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:5]))}{more}"
