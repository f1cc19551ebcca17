"""A departure so large that it is critical whatever its cause. No setting of sensitivity, and no verdict, mutes it."""

from dataclasses import dataclass, field

import numpy as np

from kmcore.stream.columns import Array, Column
from kmcore.stream.signals import SeriesSignals
from kmwatch.engine.checks.check import Cell, Check, Evidence, Notes, Readings, lasting
from kmwatch.engine.checks.level import Level, flashiness, tempered


@dataclass(eq=False)
class Gross(Check[SeriesSignals]):
    """
    >>> alerts_on(a=wave(1200) + np.interp(np.arange(1200), [1100, 1140], [0, 12]))[-1]
    'a is 16.52, far from its usual 10'
    """

    name, reason, sentence, meaning = "gross", Level.reason, Level.sentence, Level.meaning
    kind, severity = "water", "critical"
    departs = gross = of_level = True

    units: float = 5.0
    """From the middle of the usual range, so two whole ranges outside it. It must be outside the long range too."""
    readings: int = 3
    easing: float = 0.8
    """It goes on down to this share of that."""

    run: Array = field(init=False)

    def columns(self, width: int) -> dict[str, Column]:
        return {"run": Column(0, (width,), np.int64)}

    def find(self, readings: Readings, signals: SeriesSignals) -> Evidence | None:
        strength = tempered(signals, np.abs(signals.departure) / self.units, self.units)
        far = (strength >= 1) & (signals.rarity > 1)
        return lasting(signals, far, self.run, self.readings, signals.middle, strength)

    def goes_on(self, notes: Notes, cell: Cell[SeriesSignals]) -> bool:
        signals, at = cell.signals, (cell.row, cell.variable)
        enough = self.easing * self.units * flashiness(signals, *at, self.units)
        return bool(abs(signals.departure.item(at)) > enough and signals.rarity.item(at) > 1)

    def explains_steps(self, cell: Cell[SeriesSignals], *, wrong: bool) -> bool:
        """So far out of range, a variable moves on another scale."""
        return wrong
