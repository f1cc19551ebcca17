"""Weather wanders and seasons are slow. Fouling moves a variable one way, day after day, and far."""

from dataclasses import dataclass

import numpy as np

from kmcore.stream.signals import SeriesSignals
from kmwatch.engine.checks.check import Cell, Check, Evidence, Finding, Notes, Readings


@dataclass(eq=False)
class Drift(Check[SeriesSignals]):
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

    def find(self, readings: Readings, signals: SeriesSignals) -> Evidence | None:
        baseline, needed = signals.baseline, self.days + self.days_before
        rows = signals.renewed[baseline.day_count[signals.rows.slot[signals.renewed]] >= needed]
        if not len(rows):
            return None
        slots = signals.rows.slot[rows]
        days = np.stack([baseline.recent_days(slot, needed) for slot in slots.tolist()], axis=1)
        middles = (days[-self.days - 1 :, :, 0] - days[-self.days - 1 :, :, 1]) / 2
        moves, net = np.diff(middles, axis=0), middles[-1] - middles[0]
        # The middle move stands for all, so that one sudden shift is no drift.
        pace = np.sort(moves * np.sign(net), axis=0)[self.days // 2 - 1]
        width = np.maximum(np.sort(days[: -self.days], axis=0)[-2].sum(axis=1), 4 * baseline.scale[slots])
        strength = pace * self.days / width / self.ranges * self.sensitivity[slots]
        cells = place, variable = (np.abs(net) > self.steadiness * np.abs(moves).sum(axis=0)).nonzero()
        return Evidence(rows[place], variable, strength[cells], middles[0][cells], middles[-1][cells])

    def note(self, finding: Finding, cell: Cell[SeriesSignals]) -> Notes:
        return {"origin": finding.expected, "size": finding.observed - finding.expected}

    def goes_on(self, notes: Notes, cell: Cell[SeriesSignals]) -> bool:
        return "origin" in notes and (cell.value - notes["origin"]) / notes["size"] > 0.5

    def explains_steps(self, notes: Notes, cell: Cell[SeriesSignals], *, wrong: bool) -> bool:
        """A probe that is cleaned jumps back to where it began."""
        return "origin" in notes and abs(cell.value - notes["origin"]) < abs(notes["size"]) / 2
