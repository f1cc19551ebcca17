"""A step so far beyond the variable's habit that it is told at once."""

from dataclasses import dataclass

from kmcore.stream.signals import SeriesSignals
from kmcore.stream.statistics import or_zero
from kmwatch.engine.checks.check import Measured, Readings
from kmwatch.engine.checks.sudden import Sudden, leaves_range


@dataclass(eq=False)
class Jump(Sudden):
    """
    >>> alerts_on(a=[*wave(600), 40])
    ['a jumped to 40; about 11 was expected']
    """

    name = "jump"

    def measure(self, readings: Readings, signals: SeriesSignals) -> Measured | None:
        if not len((moves := signals.moves).row):
            return None
        origin = signals.stepped.before[moves.row, moves.variable]
        size = moves.onset * leaves_range(signals, origin)
        yardsticks = {
            "habit": moves.usual(signals.baseline.habit),
            "today": moves.today,
            "record": or_zero(signals.baseline.record[moves.slot, 1 * (moves.steps[:, 0] < 0), moves.variable]),
        }
        return Measured(moves.row, moves.variable, size, yardsticks, origin)
