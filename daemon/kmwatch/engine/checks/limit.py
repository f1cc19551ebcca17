"""Water beyond a limit in the settings."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import isnan

import numpy as np

from kmcore.stream.columns import Array, Column
from kmcore.stream.compiling import compiled
from kmcore.stream.signals import Signals
from kmwatch.engine.checks.check import Cell, Named, Notes, Readings, Scanning
from kmwatch.engine.checks.evidence import Evidence, Found, report
from kmwatch.times import micros


@dataclass(eq=False)
class Limit(Scanning[Signals]):
    """
    >>> alerts_on({"do": {"min": 4, "duration": "30m"}}, do=[5, 3.9, 3.8, 5, 3.9, 3.8, 3.7])
    ['do is 3.7, beyond its limit of 4']
    """

    name = reason = "limit"
    sentence = "{variable} is {observed}, beyond its limit of {expected}"
    meaning = "A value is beyond a limit in the settings."
    kind, severity, calm = "water", "critical", 3
    departs, alone, learnt = True, True, False
    binding, excusable, teachable = True, False, False

    settings: Array = field(init=False)
    was_beyond: Array = field(init=False)
    since: Array = field(init=False)

    def columns(self, width: int) -> dict[str, Column]:
        return {
            "settings": Column(np.nan, (4, width)),
            "was_beyond": Column(False, (width,), np.bool_),
            "since": Column(np.nan, (width,)),
        }

    def configure(self, slot: int, variables: Sequence[Named]) -> None:
        for column, (_, _, given) in enumerate(variables):
            duration = micros(given.duration) if given.duration else 0
            self.settings[slot, :, column] = np.array([given.min, given.max, given.margin, duration], np.float64)

    def find(self, readings: Readings, signals: Signals) -> Evidence | None:
        return super().find(readings, signals) if self.policy.variables else None

    @compiled
    def scan(self, readings: Readings, signals: Signals, found: Found) -> None:
        for row, slot in enumerate(readings.rows.slot):
            for variable in range(readings.values.shape[1]):
                own, value, settings = (
                    (slot, variable),
                    readings.values[row, variable],
                    self.settings[slot, :, variable],
                )
                least, most, duration = settings[0], settings[1], settings[3]
                beyond = value < least or value > most
                if beyond:
                    if not self.was_beyond[own]:
                        self.since[own] = readings.time[row]
                    if abs(readings.time[row] - self.since[own]) >= duration:
                        report(found, (row, variable), 1.0, least if value < least else most, value, True)
                if not isnan(value):
                    self.was_beyond[own] = beyond

    def goes_on(self, notes: Notes, cell: Cell[Signals]) -> bool:
        least, most, margin, _ = self.settings[cell.readings.rows.slot[cell.row], :, cell.variable].tolist()
        return bool(cell.value < least + margin or cell.value > most - margin)
