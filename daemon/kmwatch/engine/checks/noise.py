"""Readings that zigzag."""

from dataclasses import dataclass

import numpy as np

from kmcore.stream.signals import SeriesSignals
from kmwatch.engine.checks.check import Measured, Readings, Weighed


@dataclass(eq=False)
class Noise(Weighed[SeriesSignals]):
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
    ignored: int = 1
    """Its size is the mean of so many turns, less the largest, which one spike would give."""

    def measure(self, readings: Readings, signals: SeriesSignals) -> Measured | None:
        if not len((moves := signals.moves).row):
            return None
        steps, sizes = moves.steps[:, : self.turns + 1], moves.sizes[:, : self.turns + 1]
        turns = np.minimum(sizes[:, :-1], sizes[:, 1:]) * (steps[:, :-1] * np.sign(steps[:, 1:]) < 0)
        size = np.sort(turns, axis=1)[:, : -self.ignored].mean(axis=1) * (turns[:, 0] > 0)
        yardsticks = {"scale": moves.usual(signals.baseline.scale), "habit": moves.usual(signals.baseline.habit)}
        return Measured(moves.row, moves.variable, size, yardsticks, moves.values[:, 1:3].mean(axis=1))
