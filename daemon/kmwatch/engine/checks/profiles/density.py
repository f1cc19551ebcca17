"""Test 14 of the Argo quality control manual: denser water cannot rest on lighter."""

from dataclasses import dataclass

import numpy as np

from kmcore.stream.columns import Array
from kmcore.stream.statistics import or_zero
from kmwatch.engine.checks.check import Readings
from kmwatch.engine.checks.evidence import Evidence
from kmwatch.engine.checks.profiles.seawater import OnSeawater
from kmwatch.engine.profiles import ProfileSignals

_WHERE_THE_EQUATION_HOLDS = (-2.5, 40)
"""°C."""


@dataclass(eq=False)
class Density(OnSeawater):
    """
    >>> alerts_on_profile(pres=[10, 20, 30, 40], temp=[12] * 4, psal=[35, 35, 34.9, 34.9])
    ['denser water lies above lighter, where psal is 34.9 at pres 30']
    """

    name = reason = "density"
    sentence = "denser water lies above lighter, where {variable} is {observed}{depth}"
    meaning = "A level of a profile is denser than the one below it."
    teachable = False

    inversion: float = 0.03
    """kg/m³, at the pair's middle pressure."""
    sticking_out: float = 2.5
    """The upper level is blamed if it is a spike of this many times the usual roughness, and otherwise the lower."""

    def find(self, readings: Readings, signals: ProfileSignals) -> Evidence | None:
        if ((roles := self.roles[signals.slot]) < 0).any():
            return None
        profile = signals.profile
        upper, lower, excess = self._inversions(profile.depth, *profile.values[:, roles].T)
        # Either level of a pair, and either variable, may be the wrong one.
        readings.doubted[np.ix_(profile.levels[np.r_[upper, lower]], roles)] = True
        oddness = np.abs(or_zero(signals.protrusion[:, roles]))
        level = np.where(oddness[upper].max(axis=1) > oddness[lower].max(axis=1).clip(self.sticking_out), upper, lower)
        variable = np.where(oddness[level, 0] > oddness[level, 1], *roles)
        return Evidence(profile.levels[level], variable, excess / self.inversion, profile.smooth[level, variable])

    def _inversions(self, depth: Array, temperature: Array, salinity: Array) -> tuple[Array, Array, Array]:
        import gsw

        least, most = _WHERE_THE_EQUATION_HOLDS
        levels = ((least <= temperature) & (temperature <= most) & (salinity >= 0) & (salinity < 100)).nonzero()[0]
        pressure, absolute = depth[levels].clip(0, 12_000), gsw.SR_from_SP(salinity[levels])
        conservative = gsw.CT_from_t(absolute, temperature[levels], pressure)
        middle = (pressure[:-1] + pressure[1:]) / 2
        excess = gsw.rho(absolute[:-1], conservative[:-1], middle) - gsw.rho(absolute[1:], conservative[1:], middle)
        inverted = excess > self.inversion
        return levels[:-1][inverted], levels[1:][inverted], excess[inverted]
