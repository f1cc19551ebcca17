"""A selection as one table, written a part at a time."""

from collections.abc import Iterator
from itertools import chain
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
_CELLS_A_GROUP = 1_000_000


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
        {"json": self._json, "csv": self._csv, "parquet": self._parquet}[self._format](stream)
        return self._count

    def _json(self, stream: IO[bytes]) -> None:
        stream.write(b"[")
        for number, table in enumerate(self._tables()):
            stream.write(b"," * bool(number) + _with_iso_times(table).write_json()[1:-1].encode())
        stream.write(b"]\n")

    def _csv(self, stream: IO[bytes]) -> None:
        header = pl.DataFrame([[*map(as_text, self._empty.columns)]], orient="row")
        for table in chain([header], (_for_a_spreadsheet(_with_iso_times(table)) for table in self._tables())):
            stream.write(table.write_csv(include_header=False).encode())

    def _parquet(self, stream: IO[bytes]) -> None:
        tables = register_io_source(lambda *_: self._tables(), schema=self._empty.schema)
        try:
            tables.sink_parquet(stream, row_group_size=max(_CELLS_A_GROUP // self._empty.width, 1))
        except pl.exceptions.PolarsError as error:
            raise OSError(str(error).rpartition("IO error: ")[2]) from None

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


def _with_iso_times(table: pl.DataFrame) -> pl.DataFrame:
    """As `times.iso` writes them."""
    time = table["time"].dt.replace_time_zone(None).dt.to_string("%Y-%m-%dT%H:%M:%S%.6fZ")
    return pl.DataFrame([time.str.replace(".000000", "", literal=True), *table.get_columns()[1:]])


def _for_a_spreadsheet(table: pl.DataFrame) -> pl.DataFrame:
    columns = []
    for column in table:
        if column.dtype == pl.Boolean:
            column = column.cast(pl.UInt8)
        elif column.dtype == pl.String and column.name != "time":
            changed = {word: as_text(word) for word in column.unique().drop_nulls() if as_text(word) != word}
            column = column.replace(changed) if changed else column
        columns.append(column)
    return pl.DataFrame(columns)
