"""A variable that always reads the same, as an oil sensor does, comes to life. It has no scale to be measured by."""

from dataclasses import dataclass, field
from math import isnan

import numpy as np

from kmcore.stream.columns import Array, Column
from kmcore.stream.compiling import compiled
from kmcore.stream.signals import SeriesSignals
from kmcore.stream.statistics import larger
from kmwatch.engine.checks.check import Cell, Finding, Notes, Readings, Scanning
from kmwatch.engine.checks.evidence import Found, count_run, report

_MOST_DECIMALS = 6


@dataclass(eq=False)
class Awakening(Scanning[SeriesSignals]):
    """
    >>> alerts_on(oil=[0] * 300 + [5.2]), alerts_on(ph=[7.0] * 300 + [7.01] * 9)
    (['oil is 5.2, after always reading 0'], [])
    """

    name, reason = "awakening", "level"
    sentence = "{variable} is {observed}, after always reading {expected}"
    meaning = "A variable that nearly always holds one value has left it."
    teachable = False
    kind, departs, gross = "water", True, True
    of_level = True

    share: float = 0.05
    """The least change, as a share of the value."""
    counts: float = 2.5
    """A first movement of more counts than this, going by its decimals, is told at once."""
    readings: int = 4
    """Any other must last this long, and change the value by half."""

    run: Array = field(init=False)

    def columns(self, width: int) -> dict[str, Column]:
        return {"run": Column(0, (width,), np.int64)}

    @compiled
    def scan(self, readings: Readings, signals: SeriesSignals, found: Found) -> None:
        for row, slot in enumerate(signals.rows.slot):
            for variable in range(signals.values.shape[1]):
                own, cell, value = (slot, variable), (row, variable), signals.values[row, variable]
                if not signals.baseline.still[own]:
                    self.run[own] = 0
                    continue
                usual = signals.middle[cell]
                change, size = abs(value - usual), larger(abs(value), abs(usual))
                run = count_run(self.run, own, value, change > self.share * size and signals.judged[row])
                lasts = run == self.readings and 2 * change >= size
                first = (run == 1 or run == self.readings) and isnan(signals.baseline.scale[own])
                if lasts or (first and change / _last_decimal(value, usual) > self.counts):
                    report(found, cell, 1.0, usual, value, True)

    def note(self, finding: Finding, cell: Cell[SeriesSignals]) -> Notes:
        return {"usual": finding.expected, "change": abs(finding.observed - finding.expected)}

    def goes_on(self, notes: Notes, cell: Cell[SeriesSignals]) -> bool:
        return abs(cell.value - notes["usual"]) > notes["change"] / 2


def _last_decimal(a: float, b: float) -> float:
    """The size of one count, going by how the two are written."""
    count = 1.0
    for _ in range(_MOST_DECIMALS):
        if _is_whole(a / count) and _is_whole(b / count):
            break
        count /= 10
    return count


def _is_whole(number: float) -> bool:
    return bool(abs(number - np.rint(number)) <= 1e-6 * abs(np.rint(number)))
