"""A time that cannot be the present. The timeline decides that."""

from dataclasses import dataclass

import numpy as np

from kmcore.stream.signals import Signals
from kmwatch.engine.checks.check import WHOLE_STATION, Cell, Check, Readings
from kmwatch.engine.checks.evidence import Evidence
from kmwatch.times import iso


@dataclass(eq=False)
class Clock(Check[Signals]):
    name = reason = "clock"
    sentence = "the clock says {detail}"
    meaning = "A reading's time cannot be right."
    calm, alone = 3, True

    def find(self, readings: Readings, signals: Signals) -> Evidence | None:
        if not len(row := readings.bad_clock.nonzero()[0]):
            return None
        return Evidence(row, np.full(len(row), WHOLE_STATION), np.ones(len(row)), np.full(len(row), np.nan))

    def detail(self, cell: Cell[Signals]) -> str:
        return f"{iso(cell.readings.claimed.item(cell.row))}, at about {iso(cell.readings.time.item(cell.row))}"

    def is_adopted(self, cell: Cell[Signals]) -> bool:
        return bool(cell.readings.adopted[cell.row])
