"""Values outside the range that the settings give for the sensor."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from kmcore.stream.columns import Array, Column
from kmwatch.engine.checks.check import Named, Readings, Screen
from kmwatch.engine.checks.evidence import Evidence, evidence_at


@dataclass(eq=False)
class Invalid(Screen):
    """
    >>> alerts_on({"turb": {"valid_max": 1000}}, turb=[3, 1250])
    ['turb is 1250, beyond the 1000 at which its sensor ends']
    """

    name = reason = "invalid"
    sentence = "{variable} is {observed}, beyond the {expected} at which its sensor ends"
    meaning = "A value is outside the valid range that the settings give for its sensor."

    bounds: Array = field(init=False)

    def columns(self, width: int) -> dict[str, Column]:
        return {"bounds": Column(np.nan, (2, width))}

    def configure(self, slot: int, variables: Sequence[Named]) -> None:
        for column, (_, _, settings) in enumerate(variables):
            self.bounds[slot, :, column] = np.array([settings.valid_min, settings.valid_max], np.float64)

    def screen(self, readings: Readings) -> Evidence | None:
        if not self.policy.variables:
            return None
        values, (least, most) = readings.values, readings.rows.of(self.bounds).transpose(1, 0, 2)
        return evidence_at((values < least) | (values > most), np.where(values < least, least, most))
