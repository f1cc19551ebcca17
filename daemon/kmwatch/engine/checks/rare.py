"""Water beyond what the last year has shown. Pollution often is, while it is only a little beyond a bad month."""

from dataclasses import dataclass, field

import numpy as np

from kmcore.stream.columns import Array, Column
from kmcore.stream.compiling import compiled
from kmcore.stream.signals import SeriesSignals
from kmcore.stream.statistics import larger
from kmwatch.engine.checks.check import Cell, Notes, Readings, Scanning
from kmwatch.engine.checks.evidence import Found, count_run, report


@dataclass(eq=False)
class Rare(Scanning[SeriesSignals]):
    """
    >>> alerts_on(a=wave(20_000) + np.interp(np.arange(20_000), [19_900, 19_940], [0, 1]))
    ['a is 11.83, beyond its usual extreme of 11.01']
    """

    name, reason = "rare", "level"
    sentence = "{variable} is {observed}, beyond its usual extreme of {expected}"
    meaning = "Several values in a row lie beyond what their variable has shown on nearly all days of the last year."
    kind, patience, departs = "water", 1, True
    of_level = True

    reach: float
    """How far beyond the long range, as a share of its side."""
    youth: float = 40.0
    """It must reach this much farther over the station's age in days, since a young one has not seen the seasons."""
    readings: int = 4

    run: Array = field(init=False)

    def columns(self, width: int) -> dict[str, Column]:
        return {"run": Column(0, (width,), np.int64)}

    @compiled
    def scan(self, readings: Readings, signals: SeriesSignals, found: Found) -> None:
        for row, slot in enumerate(signals.rows.slot):
            enough = self.reach + self.youth / larger(signals.baseline.summaries.age[slot], 1.0)
            for variable in range(signals.values.shape[1]):
                own, cell, value = (slot, variable), (row, variable), signals.values[row, variable]
                strength = (signals.rarity[cell] - 1) * self.sensitivity[own] / enough
                run = count_run(self.run, own, value, strength >= 1)
                if run >= self.readings:
                    middle, up = signals.baseline.long_middle[own], signals.baseline.long_up[own]
                    extreme = middle + up if value > middle else middle - signals.baseline.long_down[own]
                    report(found, cell, strength, extreme, value, run == self.readings)

    def goes_on(self, notes: Notes, cell: Cell[SeriesSignals]) -> bool:
        return bool(cell.signals.rarity.item(cell.row, cell.variable) > 1 + self.reach / 2)
