"""What every kind of file is first turned into: named columns of text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kmwatch.errors import UserError
from kmwatch.inputs import Batch
from kmwatch.intake.rejections import quoted

LINE, TIME, STATION, BAD = "\0line", "\0time", "\0station", "\0bad"
"""Columns of each row's line in the file and, once read, its time, station and label. No file has these names."""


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
    batch: Batch
    """In the file's order."""
    lines: NDArray[np.int64]
    """Each row's line in the file."""
    notes: list[str]
    """Sentences for the user, about all that was left out or assumed."""
    bad: NDArray[np.bool_] | None = None
    """Each row's quality label, if `labels` names a column."""


@dataclass
class Sheet:
    cells: pl.DataFrame
    units: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    separator: str = ""
    depth: str | None = None
    preamble: str = ""

    @property
    def names(self) -> list[str]:
        return [name for name in self.cells.columns if name not in (LINE, TIME, STATION, BAD)]

    @property
    def origin(self) -> list[str]:
        """The columns that a row keeps, however the table is reshaped."""
        return [LINE, BAD] if BAD in self.cells else [LINE]

    def find(self, name: str, option: str) -> str:
        """The column that a user names, in any case."""
        for spell in (str, str.casefold):
            if found := [column for column in self.names if spell(column) == spell(name.strip())]:
                return found[0]
        raise UserError(f"{option}: there is no column {name!r}; the columns are {listed(self.names)}")

    def lines(self, rows: pl.Series) -> str:
        """Where these rows are, for a sentence."""
        return lines(self.cells[LINE].filter(rows).to_list())

    def example(self, column: pl.Series, rows: pl.Series) -> str:
        row = rows.arg_true()[0]
        return f"{quoted(column[row] or '')} on line {self.cells[LINE][row]}"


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


def lines(numbers: Sequence[int]) -> str:
    more = f" and {len(numbers) - 5:,} more" if len(numbers) > 5 else ""
    return f"line{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:5]))}{more}"
