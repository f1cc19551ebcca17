"""One value that sticks out, and is gone with the next. It is suspect at once, and told a reading later."""

from dataclasses import dataclass

import numpy as np

from kmcore.stream.columns import Array
from kmcore.stream.moves import Moves
from kmcore.stream.signals import SeriesSignals
from kmcore.stream.statistics import or_zero
from kmwatch.engine.checks.check import Measured, Readings, Weighed


@dataclass(eq=False)
class Spike(Weighed[SeriesSignals]):
    """Measured against lasting movement and not against other spikes, so that fouling is never learnt as a habit.

    >>> fouled = wave(600) + 1.0 * (np.arange(600) % 20 == 5) * (np.arange(600) < 590)
    >>> alerts_on(a=[*fouled, 14, 11])
    ['a spiked to 14, between readings of about 11']
    """

    name = reason = "spike"
    sentence = "{variable} spiked to {observed}, between readings of about {expected}"
    meaning = "One value stuck far out from those on both sides of it."
    departs, calm = True, 3
    of_steps = in_hindsight = True

    def yardsticks(self, moves: Moves) -> dict[str, Array]:
        baseline = moves.baseline
        return {
            "unrest": moves.unrest,
            "resolution": moves.usual(baseline.resolution),
            "range": or_zero(moves.usual(baseline.unit)),
            # A flashy variable's peaks are real if the others move with them.
            "sweep": moves.usual(baseline.sweep) * moves.others.clip(0.1, 3),
        }

    def measure(self, readings: Readings, signals: SeriesSignals) -> Measured | None:
        if not len((moves := signals.moves).row):
            return None
        size = np.minimum(moves.leap(1), -moves.steps[:, 0] * np.sign(moves.steps[:, 1]))
        observed = signals.stepped.before[moves.row, moves.variable]
        expected = (moves.values[:, 0] + moves.values[:, 2]) / 2
        return Measured(moves.row, moves.variable, size, self.yardsticks(moves), expected, observed)

    def doubt(self, readings: Readings, signals: SeriesSignals) -> tuple[Array, Array] | None:
        """The values that will be spikes if the next comes back."""
        if not len((moves := signals.moves).row):
            return None
        size = moves.onset
        odd = self.strength(Measured(moves.row, moves.variable, size, self.yardsticks(moves), size), signals) >= 1
        return moves.row[odd], moves.variable[odd]
