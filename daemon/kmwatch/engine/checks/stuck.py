"""A sensor that has stopped moving."""

from dataclasses import dataclass, field
from math import isnan

import numpy as np

from kmcore.stream.columns import Array, Column
from kmcore.stream.compiling import compiled
from kmcore.stream.signals import ORDINARY, SeriesSignals
from kmcore.stream.statistics import larger, least_known, smaller
from kmwatch.engine.checks.check import Cell, Finding, Notes, Readings, Scanning
from kmwatch.engine.checks.evidence import Found, report
from kmwatch.times import HOUR


@dataclass(eq=False)
class Stuck(Scanning[SeriesSignals]):
    """
    >>> alerts_on(a=[*wave(600), *[11] * 80])
    ['a is stuck at 11, and was expected to move']
    """

    name = reason = "stuck"
    sentence = "{variable} is stuck at {observed}, and was expected to move"
    meaning = "A value has not changed for far longer than its variable ever rests."
    calm, of_steps = 2, True

    fewest: int = 48
    """Readings."""
    long: int = 18 * HOUR
    """A run of this duration is stuck at twice the longest known. A shorter one must be ten times that."""
    forgetting: float = 0.995
    """What is left of the longest known run at each checkpoint."""

    run: Array = field(init=False)
    longest: Array = field(init=False)
    allowed: Array = field(init=False)
    told: Array = field(init=False)

    def columns(self, width: int) -> dict[str, Column]:
        return {
            "run": Column(0, (width,), np.int64),
            "longest": Column(0, (width,), np.float32),
            "allowed": Column(np.inf, (width,), np.float32),
            "told": Column(False, (width,), np.bool_),
        }

    @compiled
    def scan(self, readings: Readings, signals: SeriesSignals, found: Found) -> None:
        for row in signals.renewed:
            _learn(self, signals.rows.slot[row], signals)
        for row, slot in enumerate(signals.rows.slot):
            for variable in range(signals.values.shape[1]):
                own, cell, value = (slot, variable), (row, variable), signals.values[row, variable]
                if value == signals.stepped.before[cell]:
                    self.run[own] += 1
                elif isnan(value):
                    continue
                elif self.run[own]:
                    # A run that was told counts only as far as it was allowed, so one fault does not excuse the next.
                    self.longest[own] = larger(self.longest[own], smaller(float(self.run[own]), self.allowed[own]))
                    self.run[own] = 0
                stuck = self.run[own] * self.sensitivity[own] >= self.allowed[own] and signals.judged[row]
                if stuck and not self.told[own]:
                    report(found, cell, 1.0, np.nan, value, True)
                self.told[own] = stuck

    def note(self, finding: Finding, cell: Cell[SeriesSignals]) -> Notes:
        return {"value": finding.observed}

    def goes_on(self, notes: Notes, cell: Cell[SeriesSignals]) -> bool:
        return cell.value == notes.get("value")

    def explains_steps(self, notes: Notes, cell: Cell[SeriesSignals], *, wrong: bool) -> bool:
        """A sensor that comes free must catch up with the water."""
        return bool(abs(cell.signals.departure.item(cell.row, cell.variable)) <= ORDINARY)


def _learn(check: Stuck, slot: int, signals: SeriesSignals) -> None:
    for variable in range(signals.values.shape[1]):
        own, longest = (slot, variable), check.longest[slot, variable] + 1
        in_long = check.long / signals.steps.interval[slot] / signals.steps.stride[own]
        allowed = larger(larger(float(check.fewest), 2 * longest), least_known(in_long, 10 * longest))
        moves = signals.baseline.resolution[own] > 0 and not signals.baseline.still[own]
        check.allowed[own] = allowed if moves else np.inf
        check.longest[own] *= check.forgetting
