"""Weather wanders and seasons are slow. Fouling moves a variable one way, day after day, and far."""

from dataclasses import dataclass

import numpy as np

from kmcore.stream.columns import Array
from kmcore.stream.compiling import compiled
from kmcore.stream.signals import SeriesSignals
from kmcore.stream.statistics import from_top, known_or, larger, sign
from kmcore.stream.summaries import HIGH, LOW
from kmwatch.engine.checks.check import Cell, Finding, Notes, Readings, Scanning
from kmwatch.engine.checks.evidence import Found, report


@dataclass(eq=False)
class Drift(Scanning[SeriesSignals]):
    """It looks at each checkpoint.

    >>> alerts_on(a=wave(4400) + np.interp(np.arange(4400), [3000, 4400], [0, 6]))[-1]
    'a has drifted steadily from 10 to 13.6'
    """

    name = reason = "drift"
    sentence = "{variable} has drifted steadily from {expected} to {observed}"
    meaning = "A variable has moved one way day after day, and far beyond its earlier range."
    patience = 3

    days: int = 10
    days_before: int = 14
    ranges: float = 1.3
    """How far it must move, in the ranges of the days before."""
    steadiness: float = 0.95
    """The net movement, as a share of all movement."""

    def __post_init__(self) -> None:
        self.spare = np.empty(max(self.days, self.days_before))

    @compiled
    def scan(self, readings: Readings, signals: SeriesSignals, found: Found) -> None:
        for row in signals.renewed:
            slot = signals.rows.slot[row]
            count = signals.baseline.summaries.day_count[slot]
            for variable in range(signals.values.shape[1] if count >= self.days + self.days_before else 0):
                days, first = signals.baseline.summaries.days[slot, :, :, variable], count - 1 - self.days
                start, end, all_movement = _middle(days, first), _middle(days, first + self.days), 0.0
                for day in range(self.days):
                    self.spare[day] = (_middle(days, first + day + 1) - _middle(days, first + day)) * sign(end - start)
                    all_movement += abs(self.spare[day])
                if abs(end - start) > self.steadiness * all_movement:
                    # The middle move stands for all, so that one sudden shift is no drift.
                    pace = from_top(self.spare, self.days, (self.days + 1) // 2)
                    width = _reach(self, days, first, HIGH) + _reach(self, days, first, LOW)
                    width = larger(width, 4 * signals.baseline.scale[slot, variable])
                    strength = pace * self.days / width / self.ranges * self.sensitivity[slot, variable]
                    origin = signals.baseline.summaries.origin[slot, variable]
                    report(found, (row, variable), strength, origin + start, origin + end, True)

    def note(self, finding: Finding, cell: Cell[SeriesSignals]) -> Notes:
        return {"origin": finding.expected, "size": finding.observed - finding.expected}

    def goes_on(self, notes: Notes, cell: Cell[SeriesSignals]) -> bool:
        return "origin" in notes and (cell.value - notes["origin"]) / notes["size"] > 0.5

    def explains_steps(self, notes: Notes, cell: Cell[SeriesSignals], *, wrong: bool) -> bool:
        """A probe that is cleaned jumps back to where it began."""
        return "origin" in notes and abs(cell.value - notes["origin"]) < abs(notes["size"]) / 2


def _middle(days: Array, day: int) -> float:
    return (float(days[day % len(days), HIGH]) - float(days[day % len(days), LOW])) / 2


def _reach(check: Drift, days: Array, last: int, side: int) -> float:
    """The second farthest of the days before. One that is unknown may have been the farthest."""
    for age in range(check.days_before):
        check.spare[age] = known_or(days[(last - age) % len(days), side], np.inf)
    return from_top(check.spare, check.days_before, 1)
