"""What a detector makes of some rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from kmcore.stream.columns import Array
from kmcore.stream.rows import Rows


class Finding(IntEnum):
    """Evidence enough to call someone. Where a value has several, the highest stands."""

    NONE = 0
    DISTANCE = 1
    MISMATCH = 2
    CYCLE = 3
    DRIFT = 4
    LEVEL = 5
    NOISE = 6
    JUMP = 7
    STUCK = 8
    OFFSET = 9
    DENSITY = 10
    SPIKE = 11
    PRESSURE = 12


@dataclass(slots=True)
class Evidence:
    """`score` and `culprit` have an entry for each row, and the other arrays for each value."""

    places: Array
    """Where these rows are among those that the detector was given."""
    rows: Rows
    score: Array
    culprit: Array
    """The variable most to blame, where the row is an anomaly or has a finding."""
    observed: Array
    expected: Array
    low: Array
    high: Array
    evaluated: Array
    findings: Array
    distrusted: Array
    """Values that will not be learnt. The caller may add to them before it asks for more evidence."""
    lasting: dict[Finding, Array] = field(default_factory=dict)
    """Where the fault behind an earlier finding goes on."""
    yesterday: Callable[[int, int], float] = lambda row, variable: np.nan
    """What a variable read in the same hour of the day before a row."""
    rebaselined: list[int] = field(default_factory=list)
    """The caller notes here the variables whose new level it has just accepted."""

    def find(self, finding: Finding, row: Array, variable: Array, expected: Array) -> None:
        """Cells come least to blame first."""
        if not len(row):
            return
        wins = self.findings[row, variable] <= finding
        row, variable = row[wins], variable[wins]
        leads = self.findings[row].max(axis=1) <= finding
        self.culprit[row[leads]] = variable[leads]
        self.findings[row, variable] = finding
        self.expected[row, variable] = expected[wins]
        self.distrusted[row, variable] = True


class Portrait(NamedTuple):
    """What a station's model on values takes for normal, in the sensors' units."""

    low: Array
    high: Array
    centres: Array
    shares: Array


def by_blame(guilty: Array, blame: Array) -> tuple[Array, Array]:
    """The guilty cells' rows and variables, least to blame first."""
    row, variable = guilty.nonzero()
    order = np.argsort(blame[row, variable], kind="stable")
    return row[order], variable[order]
