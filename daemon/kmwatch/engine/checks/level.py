"""Water that lies well outside the last month's range, and far from every cluster of values."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kmcore.rule import SIGMAS
from kmcore.stream.columns import Array, Column
from kmcore.stream.signals import ORDINARY, SeriesSignals
from kmwatch.engine.checks.check import Cell, Check, Evidence, Notes, Readings, lasting

SHARE_OF_RECORD = 0.2
"""A departure that is less than this share of the year's second farthest is a small flood, or the tail of one."""
MOST_FLASHINESS = 3
"""So that one huge spill cannot blind a variable for a year."""


@dataclass(eq=False)
class Level(Check[SeriesSignals]):
    """
    >>> alerts_on(a=wave(1200) + np.interp(np.arange(1200), [1100, 1140], [0, 4]))
    ['a is 13.29, far from its usual 10']
    """

    name = reason = "level"
    sentence = "{variable} is {observed}, far from its usual {expected}"
    meaning = "Several values in a row lie far outside their variable's usual range."
    kind, patience, departs = "water", 1, True
    of_level = True

    reach: float = 2.0
    """How far beyond the range, in its units."""
    near_cluster: float = 2 / 3
    """What it counts for in a reading that does not break the 3σ rule on values."""
    in_a_day: float = 3.05
    """A value that is only just out of range counts if it has come this many units since the same time yesterday."""
    readings: int = 4

    run: Array = field(init=False)

    def columns(self, width: int) -> dict[str, Column]:
        return {"run": Column(0, (width,), np.int64)}

    def find(self, readings: Readings, signals: SeriesSignals) -> Evidence | None:
        strength = (np.abs(signals.departure) - 1) * signals.rows.of(self.sensitivity) / self.reach
        strength *= np.where(signals.value_score >= SIGMAS, 1, self.near_cluster)[:, None]
        if (outside := np.abs(signals.departure) > ORDINARY).any():
            moved = np.abs(signals.values - signals.stepped.earlier) / signals.unit * signals.rows.of(self.sensitivity)
            strength = np.fmax(strength, outside * moved / self.in_a_day)
        strength = tempered(signals, strength, 1 + self.reach)
        return lasting(signals, strength >= 1, self.run, self.readings, signals.middle, strength)

    def goes_on(self, notes: Notes, cell: Cell[SeriesSignals]) -> bool:
        return bool(abs(cell.signals.departure.item(cell.row, cell.variable)) > ORDINARY)


def flashiness(signals: SeriesSignals, row: Any, variable: Any, units: float) -> Any:
    """How many times farther than these units a value must go, in a variable whose floods dwarf its usual range."""
    below = signals.departure[row, variable] < 0
    record = signals.baseline.record[signals.rows.slot[row], 1 * below, variable]
    return np.fmin(np.fmax(SHARE_OF_RECORD * record / (units * signals.unit[row, variable]), 1), MOST_FLASHINESS)


def tempered(signals: SeriesSignals, strength: Array, units: float) -> Array:
    if (strong := strength >= 1).any():
        row, variable = strong.nonzero()
        strength[strong] /= flashiness(signals, row, variable, units)
    return strength
