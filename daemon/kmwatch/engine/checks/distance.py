"""The 3σ rule as the paper prints it: every anomaly is an alert."""

from dataclasses import dataclass

from kmcore.stream.signals import Signals
from kmwatch.engine.checks.check import Check, Readings
from kmwatch.engine.checks.evidence import Evidence


@dataclass(eq=False)
class Distance(Check[Signals]):
    name = reason = "distance"
    sentence = "{variable} is {observed}; about {expected} was expected"
    meaning = "A reading breaks the 3σ rule."
    teachable = False
    calm = 1

    def find(self, readings: Readings, signals: Signals) -> Evidence:
        strength = signals.score / self.policy.detection.sigmas
        row = (strength >= 1).nonzero()[0]
        return Evidence(row, signals.culprit[row], strength[row], signals.expected[row, signals.culprit[row]])
