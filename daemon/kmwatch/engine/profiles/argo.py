"""The Argo real-time tests that need only one profile: pressure order (8), spike (9) and density inversion (14).

The last two need temperature in °C and practical salinity, which are known by their names.
"""

import re
from collections.abc import Sequence

import numpy as np

from kmcore.stream.columns import Array

_TEMPERATURE = re.compile(r"(water|sea_?water)?_?(temp|temperature)(_adjusted|_?(deg)?_?c)?")
_SALINITY = re.compile(r"(sea_?water_?)?(practical_?)?(psal|sal|salinity)(_adjusted|_?psu)?")

SEASONAL = 100
"""Decibars, above which weather and seasons make layers of any kind."""
DEEP = 500
"""Decibars, from which spikes have the smaller of their limits."""
TEMPERATURE_SPIKES = (6.0, 2.0)
SALINITY_SPIKES = (0.9, 0.3)
INVERSION = 0.03
"""kg/m³."""
_PLAUSIBLE_TEMPERATURE = (-2.5, 40)


def roles(variables: Sequence[str], depth: str | None) -> list[int]:
    """The columns of depth, temperature and salinity, or −1."""
    names = [re.sub(r"[\W_]+", "_", name.casefold()).strip("_") for name in variables]
    found = [
        next((n for n, name in enumerate(names) if kind.fullmatch(name)), -1) for kind in (_TEMPERATURE, _SALINITY)
    ]
    return [variables.index(depth) if depth in variables else -1, *found]


def out_of_order(depth: Array) -> Array:
    """Levels that do not go beyond all before them. Floats measure on the way up, so either direction will do."""
    if len(depth) < 2:
        return np.zeros(len(depth), np.bool_)
    onward = depth * (-1 if np.median(np.diff(depth)) < 0 else 1)
    # One wild pressure must not condemn all that follow it.
    wild = np.zeros(len(depth), np.bool_)
    wild[1:-2] = (onward[1:-2] > onward[3:]) & (onward[2:-1] > onward[:-3]) & (onward[3:] > onward[2:-1])
    reached = np.maximum.accumulate(np.where(wild, -np.inf, onward))
    wild[1:] |= onward[1:] <= reached[:-1]
    return wild


def spikes(depth: Array, beyond: Array, limits: tuple[float, float]) -> Array:
    found: Array = np.abs(beyond) > np.where(depth < DEEP, *limits)
    return found


def inversions(depth: Array, temperature: Array, salinity: Array) -> tuple[Array, Array]:
    """The upper and lower levels of each pair whose upper water is the denser at the pair's middle pressure."""
    import gsw

    least, most = _PLAUSIBLE_TEMPERATURE
    levels = ((least <= temperature) & (temperature <= most) & (salinity >= 0) & (salinity < 100)).nonzero()[0]
    pressure, absolute = depth[levels].clip(0, 12_000), gsw.SR_from_SP(salinity[levels])
    conservative = gsw.CT_from_t(absolute, temperature[levels], pressure)
    middle = (pressure[:-1] + pressure[1:]) / 2
    upper, lower = gsw.rho(absolute[:-1], conservative[:-1], middle), gsw.rho(absolute[1:], conservative[1:], middle)
    inverted = upper - lower > INVERSION
    return levels[:-1][inverted], levels[1:][inverted]
