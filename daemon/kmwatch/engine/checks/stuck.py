"""A sensor that has stopped moving."""

from dataclasses import dataclass, field

import numpy as np

from kmcore.stream.columns import Array, Column
from kmcore.stream.signals import ORDINARY, SeriesSignals
from kmwatch.engine.checks.check import Cell, Check, Evidence, Finding, Notes, Readings, evidence_at
from kmwatch.times import HOUR


@dataclass(eq=False)
class Stuck(Check[SeriesSignals]):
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

    def find(self, readings: Readings, signals: SeriesSignals) -> Evidence | None:
        rows, stepped = signals.rows, signals.stepped
        if len(signals.renewed):
            self._learn(rows.slot[signals.renewed], signals)
        flat = signals.values == stepped.before
        moved = stepped.present & ~flat
        carried = self.run.take(rows.stations, axis=0)
        run = rows.streak(flat, moved, self.run)
        ended = np.roll(run, 1, axis=0)
        ended[rows.starts] = carried
        # A run that was told counts only as far as it was allowed, so one fault does not excuse the next.
        longest = np.minimum(np.maximum.reduceat(ended * moved, rows.starts), self.allowed[rows.stations])
        self.longest[rows.stations] = np.maximum(self.longest[rows.stations], longest)
        stuck = (run * rows.of(self.sensitivity) >= rows.of(self.allowed)) & signals.judged[:, None]
        stuck = rows.fill(stuck, stepped.present, rows.of(self.told))
        return evidence_at(stuck & ~rows.shift(stuck, self.told))

    def _learn(self, slots: Array, signals: SeriesSignals) -> None:
        longest, steps, baseline = self.longest[slots] + 1, signals.steps, signals.baseline
        in_long = self.long / steps.interval[slots, None] / steps.stride[slots]
        allowed = np.maximum(np.maximum(self.fewest, 2 * longest), np.fmin(in_long, 10 * longest))
        moves = (baseline.resolution[slots] > 0) & ~baseline.still[slots]
        self.allowed[slots] = np.where(moves, allowed, np.inf)
        self.longest[slots] *= self.forgetting

    def note(self, finding: Finding, cell: Cell[SeriesSignals]) -> Notes:
        return {"value": finding.observed}

    def goes_on(self, notes: Notes, cell: Cell[SeriesSignals]) -> bool:
        return cell.value == notes.get("value")

    def explains_steps(self, notes: Notes, cell: Cell[SeriesSignals], *, wrong: bool) -> bool:
        """A sensor that comes free must catch up with the water."""
        return bool(abs(cell.signals.departure.item(cell.row, cell.variable)) <= ORDINARY)
