"""A conductivity cell that has come out of the water."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from kmcore.stream.columns import Array, Column
from kmcore.stream.compiling import compiled
from kmcore.stream.signals import SeriesSignals
from kmwatch.engine.checks.check import Cell, Finding, Named, Notes, Readings, Scanning
from kmwatch.engine.checks.evidence import Found, report
from kmwatch.engine.checks.quantities import quantity_of


@dataclass(eq=False)
class Dry(Scanning[SeriesSignals]):
    """
    >>> alerts_on(cond=[*150 * wave(3000) - 1100, 3.87])
    ['cond fell to 3.87 from 550, as if its probe were out of the water']
    """

    name, reason = "dry", "jump"
    sentence = "{variable} fell to {observed} from {expected}, as if its probe were out of the water"
    meaning = "Conductivity or salinity fell at once to a small part of anything that the site has shown."
    teachable = False
    departs = gross = of_steps = jumps = True

    share: float = 0.1
    """Of the last value, and of the low end of the long range."""

    salty: Array = field(init=False)

    def columns(self, width: int) -> dict[str, Column]:
        return {"salty": Column(False, (width,), np.bool_)}

    def configure(self, slot: int, variables: Sequence[Named]) -> None:
        self.salty[slot, : len(variables)] = [
            quantity_of(each.name) in ("conductivity", "salinity") for each in variables
        ]

    @compiled
    def scan(self, readings: Readings, signals: SeriesSignals, found: Found) -> None:
        for row, slot in enumerate(signals.rows.slot):
            for variable in range(signals.values.shape[1]):
                own, cell, value = (slot, variable), (row, variable), signals.values[row, variable]
                before = signals.stepped.before[cell]
                if self.salty[own] and value < self.share * before:
                    low = signals.baseline.long_middle[own] - signals.baseline.long_down[own]
                    if low > 0 and value < self.share * low and signals.judged[row]:
                        report(found, cell, 1.0, before, value, True)

    def note(self, finding: Finding, cell: Cell[SeriesSignals]) -> Notes:
        return {"wet": finding.expected}

    def goes_on(self, notes: Notes, cell: Cell[SeriesSignals]) -> bool:
        return cell.value < 2 * self.share * notes["wet"]
