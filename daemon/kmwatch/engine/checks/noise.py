"""Readings that zigzag."""

from dataclasses import dataclass

from kmcore.stream.compiling import compiled
from kmcore.stream.moves import Moves
from kmcore.stream.signals import SeriesSignals
from kmcore.stream.statistics import larger, sign, smaller
from kmwatch.engine.checks.check import Readings
from kmwatch.engine.checks.on_moves import OnMoves, weigh


@dataclass(eq=False)
class Noise(OnMoves):
    """
    >>> alerts_on(a=wave(600) + 0.2 * (-1) ** np.arange(600) * (np.arange(600) > 580))
    ['a is swinging about 10.53, and now reads 10.81']
    """

    name = reason = "noise"
    sentence = "{variable} is swinging about {expected}, and now reads {observed}"
    meaning = "The last few readings zigzag far more than their variable usually does."
    calm, patience, once = 24, 3, True
    of_steps = True

    turns: int = 8
    """Its size is the mean of so many turns, less the largest, which one spike would give."""

    @compiled
    def scan(self, readings: Readings, signals: SeriesSignals, moves: Moves) -> None:
        for move in range(len(moves.row)):
            own, steps, values = (moves.slot[move], moves.variable[move]), moves.steps[move], moves.values[move]
            total = largest = 0.0
            for age in range(self.turns):
                turn = smaller(abs(steps[age]), abs(steps[age + 1])) if steps[age] * sign(steps[age + 1]) < 0 else 0.0
                total, largest = total + turn, larger(largest, turn)
            enough = self.weight.scale * signals.baseline.scale[own] + self.weight.habit * signals.baseline.habit[own]
            if steps[0] * sign(steps[1]) < 0:
                ratio = (total - largest) / (self.turns - 1) / enough
                weigh(self, readings.found, moves, move, ratio, (values[1] + values[2]) / 2, values[0])
