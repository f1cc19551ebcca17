"""Values that are each ordinary, but do not belong together."""

from dataclasses import dataclass, field

import numpy as np

from kmcore.stream.columns import Array, Column
from kmcore.stream.compiling import compiled
from kmcore.stream.signals import ORDINARY, SeriesSignals
from kmcore.stream.statistics import larger
from kmwatch.engine.checks.check import Cell, Notes, Readings, Scanning
from kmwatch.engine.checks.evidence import Found, report


@dataclass(eq=False)
class Mismatch(Scanning[SeriesSignals]):
    """
    >>> turned = 10 + (wave(2000) - 10) * np.interp(np.arange(2000), [1920, 1930], [1, -1])
    >>> alerts_on(a=wave(2000), b=wave(2000), c=turned)[0]
    'c is 9, but the other variables suggest about 10.42'
    """

    name = reason = "mismatch"
    sentence = "{variable} is {observed}, but the other variables suggest about {expected}"
    meaning = "Each value is ordinary, but together they lie far from every cluster."
    calm, patience = 24, 1

    distance: float = 7.0
    """From the nearest centre, in multiples of the usual distance. It must be a whole unit too."""
    readings: int = 12
    days: float = 7
    """A younger station has not yet shown what goes together."""

    run: Array = field(init=False)

    def columns(self, width: int) -> dict[str, Column]:
        return {"run": Column(0, (), np.int64)}

    @compiled
    def scan(self, readings: Readings, signals: SeriesSignals, found: Found) -> None:
        for row, slot in enumerate(signals.rows.slot):
            cell, distance = (row, signals.culprit[row]), signals.distance[row]
            strength = distance / _enough(self, signals, row) * self.sensitivity[slot, signals.culprit[row]]
            odd = strength >= 1 and distance >= 1 and signals.baseline.summaries.age[slot] >= self.days
            for variable in range(signals.values.shape[1]):
                odd = odd and not abs(signals.departure[row, variable]) > ORDINARY
            self.run[slot] = self.run[slot] + 1 if odd else 0
            if self.run[slot] == self.readings:
                report(found, cell, strength, signals.expected[cell], signals.values[cell], True)

    def goes_on(self, notes: Notes, cell: Cell[SeriesSignals]) -> bool:
        return bool(cell.signals.distance[cell.row] > _enough(self, cell.signals, cell.row))


def _enough(check: Mismatch, signals: SeriesSignals, row: int) -> float:
    return larger(check.distance * signals.usual_distance[row], 1.0)
