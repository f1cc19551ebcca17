"""Test 9 of the Argo quality control manual."""

from dataclasses import dataclass

import numpy as np

from kmwatch.engine.checks.check import Readings
from kmwatch.engine.checks.evidence import Evidence
from kmwatch.engine.checks.profiles.seawater import OnSeawater
from kmwatch.engine.profiles import ProfileSignals


@dataclass(eq=False)
class ArgoSpike(OnSeawater):
    """
    >>> alerts_on_profile(pres=[600, 700, 800], temp=[6, 8.5, 5])
    ['temp is 8.5 at pres 700, between levels that suggest 6']
    """

    name, reason = "argo_spike", "spike"
    sentence = "{variable} is {observed}{depth}, between levels that suggest {expected}"
    meaning = "One level of a profile sticks far out from those above and below it."
    teachable = False

    deep: float = 500
    """Decibars, from which the second of each pair holds."""
    temperature: tuple[float, float] = (6.0, 2.0)
    salinity: tuple[float, float] = (0.9, 0.3)

    def find(self, readings: Readings, signals: ProfileSignals) -> Evidence:
        profile, strength = signals.profile, np.zeros(signals.protrusion.shape)
        for column, limits in zip(self.roles[signals.slot], (self.temperature, self.salinity), strict=True):
            if column >= 0:
                strength[:, column] = np.abs(profile.beyond[:, column]) / np.where(profile.depth < self.deep, *limits)
        cells = level, variable = (strength > 1).nonzero()
        return Evidence(profile.levels[level], variable, strength[cells], profile.smooth[cells])
