"""A level with a very high score, in any variable."""

from dataclasses import dataclass

import numpy as np

from kmcore.rule import SIGMAS
from kmwatch.engine.checks.check import Measured, Readings, Weighed
from kmwatch.engine.profiles import ProfileSignals


@dataclass(eq=False)
class Outlier(Weighed[ProfileSignals]):
    name, reason = "outlier", "spike"
    sentence = "{variable} is {observed}{depth}; about {expected} was expected"
    meaning = "One level of a profile lies far from its neighbours, or from the earlier profiles at that depth."
    calm, learnt = 3, False

    def measure(self, readings: Readings, signals: ProfileSignals) -> Measured:
        row = (signals.score >= SIGMAS).nonzero()[0]
        variable = signals.culprit[row]
        return Measured(row, variable, signals.score[row], {"s": np.ones(len(row))}, signals.expected[row, variable])
