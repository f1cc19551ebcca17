"""The archive's rows turned on their side: a row for each reading, and a column for each variable."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kmwatch.events import MISSING, Verdicts
from kmwatch.store.parcels import WORDS

ABSENT = 0
"""The flag of a variable for which a reading has no row."""
_FILLS = {"value": np.nan, "flag": ABSENT, "low": np.nan, "high": np.nan, "maintenance": False}
_CELLS_AT_ONCE = 1_000_000


class Spread(NamedTuple):
    readings: pl.DataFrame
    variables: tuple[str, ...]
    cells: dict[str, NDArray[Any]]
    """Each column of the archive that is about one value, as an array by reading and variable."""

    def verdicts(self) -> Verdicts:
        readings, cells = self.readings, self.cells
        variables = np.empty(len(readings), object)
        variables.fill(self.variables)
        classed = readings["cluster"].count() or readings["grade"].count()
        words = {field: readings[column].to_numpy() for column, field in WORDS.items() if classed or field != "grade"}
        return Verdicts(
            row=np.arange(len(readings)),
            variables=variables,
            time=readings["time"].to_physical().to_numpy(writable=True),
            values=cells["value"],
            flags=np.where(cells["flag"] == ABSENT, np.uint8(MISSING), cells["flag"]),
            low=cells["low"],
            high=cells["high"],
            maintained=cells["maintenance"],
            expected=readings["expected"].cast(pl.Float64).to_numpy(writable=True),
            cluster=readings["cluster"].fill_null(0).cast(pl.Int64).to_numpy(writable=True) if classed else None,
            **{
                name: readings[name].to_numpy(writable=True)
                for name in ("station", "score", "anomaly", "alert", "late")
            },
            **words,
        )


def spread(rows: pl.DataFrame, variables: tuple[str, ...]) -> Iterator[Spread]:
    """In order of time, then of station, then of arrival."""
    if rows.is_empty():
        return
    key = ("time", "station", "tiebreak")
    # The rows of a reading lie together, so it is enough to sort the first of each.
    begins = rows.select(pl.any_horizontal(pl.col(*key).ne_missing(pl.col(*key).shift()))).to_series().to_numpy()
    readings = rows.drop("variable", "unit", *_FILLS).filter(begins).with_row_index().sort(key)
    place = readings["index"].to_numpy().argsort()[begins.cumsum() - 1]
    column = rows["variable"].cast(pl.Enum(variables)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
    arrays = {name: rows[name].to_numpy() for name in _FILLS}
    cuts = [*range(0, len(readings), max(_CELLS_AT_ONCE // max(len(variables), 1), 1)), len(readings)]
    for start, end in pairwise(cuts):
        chosen, cells = np.flatnonzero((start <= place) & (place < end) & (column >= 0)), {}
        where = place[chosen] - start, column[chosen]
        for name, array in arrays.items():
            cells[name] = np.full((end - start, len(variables)), _FILLS[name], array.dtype)
            cells[name][where] = array[chosen]
        yield Spread(readings[start:end], variables, cells)
