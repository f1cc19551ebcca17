"""A logger that repeats its last reading whole, as many do while the sonde is out of the water."""

from dataclasses import dataclass, field

import numpy as np

from kmcore.stream.columns import Array, Column
from kmcore.stream.signals import SeriesSignals
from kmcore.stream.statistics import or_zero
from kmwatch.engine.checks.check import Cell, Finding, Measured, Notes, Readings, Weighed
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

    def measure(self, readings: Readings, signals: SeriesSignals) -> Measured | None:
        rows, stepped = signals.rows, signals.stepped
        flat = stepped.step == 0
        moved = (stepped.present & ~flat).any(axis=1)
        repeated = ~moved if moved.all() else ~moved & flat.any(axis=1)
        if not len(row := (repeated & (rows.streak(repeated, moved, self.run) == self.repeats)).nonzero()[0]):
            return None
        slot, (cell, variable) = rows.slot[row], flat[row].nonzero()
        steps = np.zeros((*flat[row].shape, self.lively))
        steps[cell, variable] = signals.steps.look_back(
            slot[cell], variable, stepped.number[row[cell], variable], self.repeats + self.lively
        )[:, self.repeats :]
        counts = or_zero(np.abs(steps) / signals.baseline.resolution[slot, :, None])
        # A value that has been moving by n counts stays where it is about one time in 2n.
        odds = np.log(np.maximum(1, 2 * np.sort(counts, axis=2)[:, :, 1:-1].mean(axis=2)))
        size = odds.sum(axis=1) * (counts.max(axis=1).min(axis=1) > 0) * signals.judged[row]
        # Of those that tie, the finest sensor, so that the order of the variables does not decide.
        fineness = or_zero(signals.unit[row] / signals.baseline.resolution[slot])
        liveliest = np.where(odds > odds.max(axis=1, keepdims=True) - 1e-3, fineness, -1).argmax(axis=1)
        return Measured(row, liveliest, size, {"odds": np.ones(len(row))}, np.full(len(row), np.nan))

    def note(self, finding: Finding, cell: Cell[SeriesSignals]) -> Notes:
        return {"value": finding.observed}

    def goes_on(self, notes: Notes, cell: Cell[SeriesSignals]) -> bool:
        return cell.value == notes.get("value")
