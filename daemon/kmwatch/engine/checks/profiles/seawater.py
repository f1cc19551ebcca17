"""What the checks that use the physics of seawater share."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from kmcore.stream.columns import Array, Column
from kmwatch.engine.checks.check import Check, Named
from kmwatch.engine.checks.quantities import quantity_of
from kmwatch.engine.profiles import ProfileSignals


@dataclass(eq=False)
class OnSeawater(Check[ProfileSignals]):
    """It needs temperature in °C and practical salinity, which are known by their names."""

    calm, learnt = 3, False

    roles: Array = field(init=False)
    """The columns of temperature and salinity, or −1."""

    def columns(self, width: int) -> dict[str, Column]:
        return {"roles": Column(-1, (2,), np.int16)}

    def configure(self, slot: int, variables: Sequence[Named]) -> None:
        found = [quantity_of(each.name) for each in variables]
        self.roles[slot] = [found.index(role) if role in found else -1 for role in ("temperature", "salinity")]
