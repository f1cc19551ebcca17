"""A quick change that holds, but is not so abrupt that the probe must be at fault."""

from dataclasses import dataclass

from kmcore.stream.signals import SeriesSignals
from kmwatch.engine.checks.check import Measured, Readings
from kmwatch.engine.checks.sudden import Sudden, held


@dataclass(eq=False)
class Surge(Sudden):
    """
    >>> alerts_on(a=wave(600) + 0.6 * (np.arange(600) >= 598))
    ['a jumped to 11.6; about 10.98 was expected']
    """

    name, kind = "surge", "water"

    def measure(self, readings: Readings, signals: SeriesSignals) -> Measured | None:
        if not len((moves := signals.moves).row):
            return None
        baseline = signals.baseline
        yardsticks = {"scale": moves.usual(baseline.scale), "habit": moves.usual(baseline.habit), "today": moves.today}
        return Measured(moves.row, moves.variable, held(signals), yardsticks, moves.values[:, 2])
