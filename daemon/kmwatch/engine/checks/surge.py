"""A quick change that holds, but is not so abrupt that the probe must be at fault."""

from dataclasses import dataclass

import numpy as np

from kmcore.stream.signals import SeriesSignals
from kmcore.stream.statistics import or_zero
from kmwatch.engine.checks.check import Measured, Readings
from kmwatch.engine.checks.sudden import Sudden, held


@dataclass(eq=False)
class Surge(Sudden):
    """
    >>> alerts_on(a=wave(600) + 0.9 * (np.arange(600) >= 598))
    ['a jumped to 11.9; about 10.98 was expected']
    """

    name, kind = "surge", "water"

    left_to_level: float = 5.0
    """From so many units, the next reading tells of it as a gross departure, and one incident is enough."""

    def measure(self, readings: Readings, signals: SeriesSignals) -> Measured | None:
        if not len((moves := signals.moves).row):
            return None
        baseline = signals.baseline
        yardsticks = {
            "scale": moves.usual(baseline.scale),
            "habit": moves.usual(baseline.habit),
            "today": moves.today,
            "range": or_zero(moves.usual(baseline.unit)),
        }
        size = held(signals) * ~(np.abs(signals.departure[moves.row, moves.variable]) >= self.left_to_level)
        return Measured(moves.row, moves.variable, size, yardsticks, moves.values[:, 2])
