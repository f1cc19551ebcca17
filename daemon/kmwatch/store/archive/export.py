"""A selection as one table, written a part at a time."""

from collections.abc import Iterator
from typing import IO

import numpy as np
import polars as pl
from polars.io.plugins import register_io_source

from kmwatch.errors import UserError
from kmwatch.spreadsheet import as_text, value_columns
from kmwatch.store.archive.reader import Selection
from kmwatch.store.archive.rows import SCHEMA
from kmwatch.store.archive.spread import ABSENT, Spread
from kmwatch.views import TableFormat

MOST_VARIABLES = 1000
_OF_A_READING = ("score", "anomaly", "alert", "late", "incident", "kind", "blamed", "reason", "expected")
_OF_A_VALUE = ("flag", "low", "high", "maintenance")
_ROWS_A_GROUP = 65_536


class Export:
    """Making one raises what can be found wrong before anything is written."""

    def __init__(self, selection: Selection, format: TableFormat) -> None:
        if (count := len(selection.variables)) > MOST_VARIABLES:
            raise UserError(
                f"these stations have {count:,} variables between them, and one table holds {MOST_VARIABLES:,}. "
                "Export fewer at a time, or read the archive's files in place."
            )
        self._selection, self._format, self._count = selection, format, 0
        self._columns = value_columns(selection.variables)
        cells = {
            name: np.zeros((0, count), SCHEMA.to_frame()[name].to_numpy().dtype) for name in ("value", *_OF_A_VALUE)
        }
        self._empty = self._table(Spread(SCHEMA.to_frame(), selection.variables, cells))

    def __call__(self, stream: IO[bytes]) -> int:
        """Gives the number of readings."""
        if self._format == "parquet":
            tables = register_io_source(lambda *_: self._tables(), schema=self._empty.schema)
            tables.sink_parquet(stream, row_group_size=max(_ROWS_A_GROUP * 40 // self._empty.width, 1))
        else:
            header = self._empty.columns
            stream.write(pl.DataFrame([[*map(as_text, header)]], orient="row").write_csv(include_header=False).encode())
            for table in self._tables():
                stream.write(_for_a_spreadsheet(table).write_csv(include_header=False).encode())
        return self._count

    def _tables(self) -> Iterator[pl.DataFrame]:
        for part in self._selection:
            self._count += len(part.readings)
            yield self._table(part)

    def _table(self, part: Spread) -> pl.DataFrame:
        def each(name: str, columns: list[str]) -> list[pl.Series]:
            by_variable = np.ascontiguousarray(part.cells[name].T)
            return [pl.Series(*pair, nan_to_null=True) for pair in zip(columns, by_variable, strict=True)]

        cells = {name: each(name, [f"{name}_{variable}" for variable in part.variables]) for name in _OF_A_VALUE}
        return pl.DataFrame(
            [
                *part.readings.select("time", "station"),
                *each("value", self._columns),
                *(flags.replace(ABSENT, None) for flags in cells.pop("flag")),
                *part.readings.select(_OF_A_READING).rename({"blamed": "variable"}),
                pl.Series("maintenance", part.cells["maintenance"].sum(axis=1) > 0),
                *part.readings.select("cluster", "grade"),
                *(column for group in zip(*cells.values(), strict=True) for column in group),
            ]
        )


def _for_a_spreadsheet(table: pl.DataFrame) -> pl.DataFrame:
    """Times are written as `times.iso` writes them."""
    time = table["time"].dt.replace_time_zone(None).dt.to_string("%Y-%m-%dT%H:%M:%S%.6fZ")
    columns = [time.str.replace(".000000", "", literal=True)]
    for column in table.drop("time"):
        if column.dtype == pl.Boolean:
            column = column.cast(pl.UInt8)
        elif column.dtype == pl.String:
            changed = {word: as_text(word) for word in column.unique().drop_nulls() if as_text(word) != word}
            column = column.replace(changed) if changed else column
        columns.append(column)
    return pl.DataFrame(columns)
