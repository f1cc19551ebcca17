"""What a check finds in some rows, and two ways to give it: from whole arrays, or cell by cell in a compiled loop."""

from math import isnan
from typing import NamedTuple

import numpy as np

from kmcore.stream.columns import Array


class Evidence(NamedTuple):
    """Arrays with an entry for each cell."""

    row: Array
    variable: Array
    strength: Array
    expected: Array
    observed: Array | None = None
    """If the evidence is about another value than the row's own."""
    fresh: Array | None = None
    """False where the evidence only continues that of the readings before."""


def evidence_at(found: Array, expected: Array | float = np.nan, strength: Array | float = 1.0) -> Evidence | None:
    """From arrays that are [row, variable], or can be broadcast to that."""
    if not found.any():
        return None
    row, variable = found.nonzero()
    return Evidence(row, variable, *(np.broadcast_to(each, found.shape)[found] for each in (strength, expected)))


class Found:
    """Room for a check to `report` on each of so many cells once."""

    def __init__(self, cells: int) -> None:
        self.count, self.reports = np.zeros(1, np.intp), np.empty((cells, 6))

    def collect(self) -> Evidence | None:
        """It is then ready for the next check."""
        if not (count := self.count.item()):
            return None
        self.count[0] = 0
        row, variable, strength, expected, observed, fresh = self.reports[:count].T.copy()
        return Evidence(row.astype(np.intp), variable.astype(np.intp), strength, expected, observed, fresh > 0)


def report(found: Found, cell: tuple[int, int], strength: float, expected: float, observed: float, fresh: bool) -> None:
    """The cell is a row and a variable, and the rest is as in `Evidence`."""
    entry = found.reports[found.count[0]]
    entry[0], entry[1], entry[2], entry[3], entry[4], entry[5] = cell[0], cell[1], strength, expected, observed, fresh
    found.count[0] += 1


def count_run(run: Array, own: tuple[int, int], value: float, holds: bool) -> int:
    """For how many values in a row something holds, or 0. A missing value does not end the run."""
    if holds or not isnan(value):
        run[own] = run[own] + 1 if holds else 0
    return int(run[own]) if holds else 0
