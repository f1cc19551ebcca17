"""A logger that repeats its last reading whole, as many do while the sonde is out of the water."""

from dataclasses import dataclass, field
from math import isnan

import numpy as np

from kmcore.stream.columns import Array, Column
from kmcore.stream.compiling import compiled
from kmcore.stream.signals import SeriesSignals
from kmcore.stream.statistics import or_zero
from kmcore.stream.steps import look_back
from kmwatch.engine.checks.check import Cell, Finding, Notes, Readings, Weighed
from kmwatch.engine.checks.evidence import Evidence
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
        stepped = signals.stepped
        if not (count := self._count_repeats(signals, row := np.empty(len(signals.values), np.intp))):
            return None
        row = row[:count]
        slot, steps = signals.rows.slot[row], np.zeros((count, signals.values.shape[1], self.repeats + self.lively))
        for at, variable in np.argwhere(stepped.step[row] == 0).tolist():
            look_back(signals.steps, slot[at], variable, stepped.number[row[at], variable], steps[at, variable])
        steps = steps[:, :, self.repeats :]
        counts = or_zero(np.abs(steps) / signals.baseline.resolution[slot, :, None])
        # A value that has been moving by n counts stays where it is about one time in 2n.
        odds = np.log(np.maximum(1, 2 * np.sort(counts, axis=2)[:, :, 1:-1].mean(axis=2)))
        size = odds.sum(axis=1) * (counts.max(axis=1).min(axis=1) > 0) * signals.judged[row]
        # Of those that tie, the finest sensor, so that the order of the variables does not decide.
        fineness = or_zero(signals.unit[row] / signals.baseline.resolution[slot])
        liveliest = np.where(odds > odds.max(axis=1, keepdims=True) - 1e-3, fineness, -1).argmax(axis=1)
        strength = size / self.weight.odds * self.sensitivity[slot, liveliest]
        return Evidence(row, liveliest, strength, np.full(count, np.nan))

    @compiled
    def _count_repeats(self, signals: SeriesSignals, rows: Array) -> int:
        """List the rows with which a run of repeats becomes long enough, and say how many there are."""
        count = 0
        for row, slot in enumerate(signals.rows.slot):
            moved = flat = False
            for variable in range(signals.values.shape[1]):
                flat |= signals.stepped.step[row, variable] == 0
                moved |= signals.stepped.step[row, variable] != 0 and not isnan(signals.values[row, variable])
            self.run[slot] = 0 if moved else self.run[slot] + flat
            if flat and self.run[slot] == self.repeats:
                rows[count], count = row, count + 1
        return count

    def note(self, finding: Finding, cell: Cell[SeriesSignals]) -> Notes:
        return {"value": finding.observed}

    def goes_on(self, notes: Notes, cell: Cell[SeriesSignals]) -> bool:
        return cell.value == notes.get("value")
