"""A logger that repeats its last reading whole, as many do while the sonde is out of the water."""

from dataclasses import dataclass, field
from math import isnan, log

import numpy as np

from kmcore.stream.columns import Array, Column
from kmcore.stream.compiling import compiled
from kmcore.stream.signals import SeriesSignals
from kmcore.stream.statistics import known_or, larger, smaller
from kmcore.stream.steps import look_back
from kmwatch.engine.checks.check import Cell, Finding, Notes, Readings, Weighed
from kmwatch.engine.checks.evidence import Evidence, Found, report
from kmwatch.engine.checks.stuck import Stuck


@dataclass(eq=False)
class Frozen(Weighed[SeriesSignals]):
    """Its size is the logarithm of the odds against one repeat, and its variable is the liveliest.

    >>> lively = {name: [*wave(577), *[wave(577)[-1]] * 2] for name in "abc"}
    >>> alerts_on(**lively)
    ['a is stuck at 10, and was expected to move']
    """

    name, reason, sentence = "frozen", Stuck.reason, Stuck.sentence
    meaning = "A lively station has repeated a whole reading."
    calm = 1

    repeats: int = 2
    lively: int = 4
    """The steps before the repeats, which show how fast the values were moving."""

    run: Array = field(init=False)

    def columns(self, width: int) -> dict[str, Column]:
        return {"run": Column(0, (), np.int64)}

    def find(self, readings: Readings, signals: SeriesSignals) -> Evidence | None:
        self._scan(signals, readings.found, np.empty(self.repeats + self.lively), np.empty(signals.values.shape[1]))
        return readings.found.collect()

    @compiled
    def _scan(self, signals: SeriesSignals, found: Found, steps: Array, odds: Array) -> None:
        for row, slot in enumerate(signals.rows.slot):
            moved = flat = False
            for variable in range(len(odds)):
                flat |= signals.stepped.step[row, variable] == 0
                moved |= signals.stepped.step[row, variable] != 0 and not isnan(signals.values[row, variable])
            self.run[slot] = 0 if moved else self.run[slot] + flat
            if flat and self.run[slot] == self.repeats and signals.judged[row]:
                _weigh(self, signals, found, row, steps, odds)

    def note(self, finding: Finding, cell: Cell[SeriesSignals]) -> Notes:
        return {"value": finding.observed}

    def goes_on(self, notes: Notes, cell: Cell[SeriesSignals]) -> bool:
        return cell.value == notes.get("value")


def _weigh(check: Frozen, signals: SeriesSignals, found: Found, row: int, steps: Array, odds: Array) -> None:
    """`steps` and `odds` are spare room."""
    slot, size, best, moved_at = signals.rows.slot[row], 0.0, 0.0, 0
    for variable in range(len(odds)):
        total, least, most = 0.0, np.inf, 0.0
        if signals.stepped.step[row, variable] == 0:
            look_back(signals.steps, slot, variable, signals.stepped.number[row, variable], steps)
            for age in range(check.lively):
                counts = known_or(abs(steps[check.repeats + age]) / signals.baseline.resolution[slot, variable], 0.0)
                total, least, most = total + counts, smaller(least, counts), larger(most, counts)
                moved_at |= int(counts > 0) << age
        # A value that has been moving by n counts stays where it is about one time in 2n.
        odds[variable] = log(larger(2 * (total - least - most) / (check.lively - 2), 1.0)) if total else 0.0
        size, best = size + odds[variable], larger(best, odds[variable])
    # Of those that tie, the finest sensor, so that the order of the variables does not decide.
    liveliest, finest = 0, -1.0
    for variable in range(len(odds)):
        fineness = known_or(signals.unit[row, variable] / signals.baseline.resolution[slot, variable], 0.0)
        if odds[variable] > best - 1e-3 and fineness > finest:
            liveliest, finest = variable, fineness
    strength = size / check.weight.odds * check.sensitivity[slot, liveliest]
    never_rested = moved_at == (1 << check.lively) - 1
    if never_rested and strength >= check.least:
        report(found, (row, liveliest), strength, np.nan, signals.values[row, liveliest], True)
