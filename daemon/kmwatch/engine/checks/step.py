"""A step to a new level, where the value then rests. Water seldom does that; a moved or recalibrated probe does."""

from dataclasses import dataclass

import numpy as np

from kmcore.stream.signals import SeriesSignals
from kmwatch.engine.checks.check import Measured, Readings
from kmwatch.engine.checks.sudden import Sudden, held


@dataclass(eq=False)
class Step(Sudden):
    """
    >>> alerts_on(a=wave(600) + 1.2 * (np.arange(600) >= 598))
    ['a jumped to 12.2; about 10.98 was expected']
    """

    name = "step"

    def measure(self, readings: Readings, signals: SeriesSignals) -> Measured | None:
        if not len((moves := signals.moves).row):
            return None
        yardsticks = {
            "habit": moves.usual(signals.baseline.habit),
            "today": moves.today,
            "beside": np.maximum(moves.sizes[:, 0], moves.sizes[:, 2]) + moves.usual(signals.baseline.jitter),
        }
        return Measured(moves.row, moves.variable, held(signals), yardsticks, moves.values[:, 2])
