"""A small spike in salinity that temperature does not balance. Real layers are warmer where they are saltier."""

from dataclasses import dataclass

import numpy as np

from kmwatch.engine.checks.check import Readings, Weighed
from kmwatch.engine.checks.evidence import Evidence
from kmwatch.engine.checks.profiles.argo_spike import ArgoSpike
from kmwatch.engine.checks.profiles.seawater import OnSeawater
from kmwatch.engine.profiles import ProfileSignals


@dataclass(eq=False)
class Unbalanced(OnSeawater, Weighed[ProfileSignals]):
    name, reason, sentence, meaning = "unbalanced", ArgoSpike.reason, ArgoSpike.sentence, ArgoSpike.meaning

    seasonal: float = 100
    """Decibars, above which weather and seasons make layers of any kind."""

    def find(self, readings: Readings, signals: ProfileSignals) -> Evidence | None:
        (temperature, salinity), profile = self.roles[signals.slot].tolist(), signals.profile
        if temperature < 0 or salinity < 0:
            return None
        size = np.abs(signals.protrusion[:, salinity])
        unbalanced = profile.beyond[:, salinity] * profile.bends[:, temperature] < 0
        level = (unbalanced & (profile.depth > self.seasonal) & (size > 0)).nonzero()[0]
        strength = size[level] / self.weight.roughness * self.sensitivity[signals.slot, salinity]
        return Evidence(profile.levels[level], np.full(len(level), salinity), strength, profile.smooth[level, salinity])
