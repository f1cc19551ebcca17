"""Values that are each ordinary, but do not belong together."""

from dataclasses import dataclass, field

import numpy as np

from kmcore.stream.columns import Array, Column
from kmcore.stream.signals import ORDINARY, SeriesSignals
from kmwatch.engine.checks.check import Cell, Check, Evidence, Notes, Readings


@dataclass(eq=False)
class Mismatch(Check[SeriesSignals]):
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

    def find(self, readings: Readings, signals: SeriesSignals) -> Evidence | None:
        rows = signals.rows
        strength = signals.distance / self._enough(signals.usual_distance)
        strength = strength * self.sensitivity[rows.slot, signals.culprit]
        if (odd := (strength >= 1) & (signals.distance >= 1)).any():
            odd &= ~(np.abs(signals.departure) > ORDINARY).any(axis=1) & (rows.of(signals.baseline.age) >= self.days)
        if not len(row := (odd & (rows.streak(odd, ~odd, self.run) == self.readings)).nonzero()[0]):
            return None
        return Evidence(row, signals.culprit[row], strength[row], signals.expected[row, signals.culprit[row]])

    def goes_on(self, notes: Notes, cell: Cell[SeriesSignals]) -> bool:
        return bool(cell.signals.distance[cell.row] > self._enough(cell.signals.usual_distance[cell.row]))

    def _enough(self, usual: Array) -> Array:
        enough: Array = np.maximum(self.distance * usual, 1)
        return enough
