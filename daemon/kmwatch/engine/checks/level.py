"""Water that lies well outside the last month's range, and far from every cluster of values."""

from dataclasses import dataclass, field

import numpy as np

from kmcore.rule import SIGMAS
from kmcore.stream.columns import Array, Column
from kmcore.stream.compiling import compiled
from kmcore.stream.signals import ORDINARY, SeriesSignals
from kmcore.stream.statistics import largest_known, smaller
from kmwatch.engine.checks.check import Cell, Notes, Readings, Scanning
from kmwatch.engine.checks.evidence import Found, count_run, report

SHARE_OF_RECORD = 0.2
"""A departure that is less than this share of the year's second farthest is a small flood, or the tail of one."""
MOST_FLASHINESS = 3.0
"""So that one huge spill cannot blind a variable for a year."""


@dataclass(eq=False)
class Level(Scanning[SeriesSignals]):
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

    @compiled
    def scan(self, readings: Readings, signals: SeriesSignals, found: Found) -> None:
        for row, slot in enumerate(signals.rows.slot):
            for variable in range(signals.values.shape[1]):
                own, cell, value = (slot, variable), (row, variable), signals.values[row, variable]
                size, sensitivity = abs(signals.departure[cell]), self.sensitivity[own]
                strength = (size - 1) * sensitivity / self.reach
                strength *= 1 if signals.value_score[row] >= SIGMAS else self.near_cluster
                if size > ORDINARY:
                    moved = abs(value - signals.stepped.earlier[cell]) / signals.unit[cell]
                    strength = largest_known(strength, moved * sensitivity / self.in_a_day)
                if strength >= 1:
                    strength /= flashiness(signals, row, variable, 1 + self.reach)
                run = count_run(self.run, own, value, strength >= 1)
                if run >= self.readings:
                    report(found, cell, strength, signals.middle[cell], value, run == self.readings)

    def goes_on(self, notes: Notes, cell: Cell[SeriesSignals]) -> bool:
        return bool(abs(cell.signals.departure.item(cell.row, cell.variable)) > ORDINARY)


def flashiness(signals: SeriesSignals, row: int, variable: int, units: float) -> float:
    """How many times farther than these units a value must go, in a variable whose floods dwarf its usual range."""
    side = int(signals.departure[row, variable] < 0)
    record = signals.baseline.record[signals.rows.slot[row], side, variable]
    return smaller(
        largest_known(SHARE_OF_RECORD * record / (units * signals.unit[row, variable]), 1.0), MOST_FLASHINESS
    )
