"""Water beyond a limit in the settings."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from kmcore.stream.columns import Array, Column
from kmcore.stream.signals import Signals
from kmwatch.engine.checks.check import Cell, Check, Evidence, Named, Notes, Readings, evidence_at
from kmwatch.times import micros


@dataclass(eq=False)
class Limit(Check[Signals]):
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
        if not self.policy.variables:
            return None
        rows, values = readings.rows, readings.values
        least, most, _, duration = rows.of(self.settings).transpose(1, 0, 2)
        beyond = (values < least) | (values > most)
        was_beyond = rows.shift(rows.fill(beyond, values == values, rows.of(self.was_beyond)), self.was_beyond)
        time = np.broadcast_to(readings.time[:, None].astype(np.float64), values.shape)
        since = rows.fill(time, beyond & ~was_beyond, rows.of(self.since))
        rows.keep(self.since, since)
        return evidence_at(beyond & (np.abs(time - since) >= duration), np.where(values < least, least, most))

    def goes_on(self, notes: Notes, cell: Cell[Signals]) -> bool:
        least, most, margin, _ = self.settings[cell.readings.rows.slot[cell.row], :, cell.variable].tolist()
        return bool(cell.value < least + margin or cell.value > most - margin)
