"""Levels out of order. The signals leave them out, so they are found there."""

from dataclasses import dataclass

import numpy as np

from kmwatch.engine.checks.check import Check, Readings
from kmwatch.engine.checks.evidence import Evidence
from kmwatch.engine.profiles import ProfileSignals


@dataclass(eq=False)
class Pressure(Check[ProfileSignals]):
    """
    >>> alerts_on_profile(pres=[10, 50, 100, 150, 200, 170])
    ['pres is out of order: 170 after 200']
    """

    name = reason = "pressure"
    sentence = "{variable} is out of order: {observed} after {expected}"
    meaning = "A level of a profile turns back by 20 dbar or more."
    teachable = False
    calm, learnt = 3, False

    def find(self, readings: Readings, signals: ProfileSignals) -> Evidence:
        row, column = signals.disordered, signals.depth_column
        return Evidence(row, np.full(len(row), column), np.ones(len(row)), signals.values[row - 1, column])
