"""Values that no water has, and the codes that loggers write when they have none."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import inf, isnan

import numpy as np

from kmcore.stream.columns import Array, Column
from kmcore.stream.compiling import compiled
from kmwatch.engine.checks.check import Named, Readings, Screen
from kmwatch.engine.checks.evidence import Evidence, Found, report
from kmwatch.engine.checks.quantities import Quantity, quantity_of

_POSSIBLE: dict[Quantity | None, tuple[float, float]] = {
    "ph": (0, 14),
    # In any unit. A probe may read a little below zero in clear or airless water.
    "oxygen": (-10, inf),
    "conductivity": (-10, inf),
    "salinity": (-10, inf),
    "turbidity": (-50, inf),
    "temperature": (-90, inf),
}
_HIGHEST: dict[tuple[Quantity | None, str], float] = {("temperature", "°c"): 100, ("oxygen", "mg/l"): 70}
_CODES = (6999.0, 7999.0, 9999.0, 9999.9, 32767.0, 32768.0, 65535.0, 99999.0, 999999.0)


@dataclass(eq=False)
class Impossible(Screen):
    """
    >>> alerts_on(ph=[14.75])
    ['ph is 14.75, which cannot be a true reading']
    >>> alerts_on(cond=[400, 401, 7999]), alerts_on(cond=[7990, 7999])
    (['cond is 7999, which cannot be a true reading'], [])
    """

    name = reason = "impossible"
    sentence = "{variable} is {observed}, which cannot be a true reading"
    meaning = "A value is physically impossible, or is a logger's code for a failed measurement."

    near: float = 0.1
    """A code is believed if the variable's last value was within this share of it."""

    bounds: Array = field(init=False)
    last: Array = field(init=False)

    def columns(self, width: int) -> dict[str, Column]:
        return {"bounds": Column(np.nan, (2, width), np.float32), "last": Column(np.nan, (width,))}

    def configure(self, slot: int, variables: Sequence[Named]) -> None:
        """A valid range in the settings takes the place of what the name suggests."""
        self.bounds[slot] = np.nan
        for column, (name, unit, settings) in enumerate(variables):
            least, most = _POSSIBLE.get(quantity := quantity_of(name), (-inf, inf))
            if not (quantity == "ph" and unit.casefold().endswith("v")):
                self.bounds[slot, 0, column] = least if settings.valid_min is None else -inf
                most = _HIGHEST.get((quantity, unit.casefold()), most)
                self.bounds[slot, 1, column] = most if settings.valid_max is None else inf

    def screen(self, readings: Readings) -> Evidence | None:
        self._scan(readings, readings.found)
        return readings.found.collect()

    @compiled
    def _scan(self, readings: Readings, found: Found) -> None:
        for row, slot in enumerate(readings.rows.slot):
            for variable in range(readings.values.shape[1]):
                value, last = readings.values[row, variable], self.last[slot, variable]
                coded = abs(value) >= _CODES[0] and abs(value) in _CODES
                outside = value < self.bounds[slot, 0, variable] or value > self.bounds[slot, 1, variable]
                if outside or (coded and not abs(value - last) <= self.near * abs(value)):
                    report(found, (row, variable), 1.0, last, value, True)
                elif not (coded or isnan(value)):
                    self.last[slot, variable] = value
