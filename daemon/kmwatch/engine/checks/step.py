"""A step to a new level, where the value then rests. Water seldom does that; a moved or recalibrated probe does."""

from dataclasses import dataclass

from kmcore.stream.compiling import compiled
from kmcore.stream.moves import Moves, size_of
from kmcore.stream.signals import SeriesSignals
from kmcore.stream.statistics import larger
from kmwatch.engine.checks.check import Readings
from kmwatch.engine.checks.on_moves import weigh
from kmwatch.engine.checks.sudden import Sudden, held


@dataclass(eq=False)
class Step(Sudden):
    """
    >>> alerts_on(a=wave(600) + 1.2 * (np.arange(600) >= 598))
    ['a jumped to 12.2; about 10.98 was expected']
    """

    name = "step"
    meaning = "A value stepped to a new level and rested there, as after a probe is moved or recalibrated."

    @compiled
    def scan(self, readings: Readings, signals: SeriesSignals, moves: Moves) -> None:
        for move in range(len(moves.row)):
            own = moves.slot[move], moves.variable[move]
            beside = larger(size_of(moves.steps[move, 0]), size_of(moves.steps[move, 2]))
            enough = (
                self.weight.habit * signals.baseline.habit[own]
                + self.weight.today * moves.today[move]
                + self.weight.beside * (beside + signals.baseline.jitter[own])
            )
            ratio = held(signals, moves, move) / enough
            weigh(self, readings.found, moves, move, ratio, moves.values[move, 2], moves.values[move, 0])
