"""A level with a very high score, in any variable."""

from dataclasses import dataclass

from kmcore.rule import SIGMAS
from kmwatch.engine.checks.check import Readings, Weighed
from kmwatch.engine.checks.evidence import Evidence
from kmwatch.engine.profiles import ProfileSignals


@dataclass(eq=False)
class Outlier(Weighed[ProfileSignals]):
    name, reason = "outlier", "spike"
    sentence = "{variable} is {observed}{depth}; about {expected} was expected"
    meaning = "One level of a profile lies far from its neighbours, or from the earlier profiles at that depth."
    calm, learnt = 3, False

    def find(self, readings: Readings, signals: ProfileSignals) -> Evidence:
        row = (signals.score >= SIGMAS).nonzero()[0]
        variable = signals.culprit[row]
        strength = signals.score[row] / self.weight.s * self.sensitivity[signals.slot, variable]
        return Evidence(row, variable, strength, signals.expected[row, variable])
