"""Water beyond what the last year has shown. Pollution often is, while it is only a little beyond a bad month."""

from dataclasses import dataclass, field

import numpy as np

from kmcore.stream.columns import Array, Column
from kmcore.stream.signals import SeriesSignals
from kmwatch.engine.checks.check import Cell, Check, Evidence, Notes, Readings, lasting


@dataclass(eq=False)
class Rare(Check[SeriesSignals]):
    """
    >>> alerts_on(a=wave(20_000) + np.interp(np.arange(20_000), [19_900, 19_940], [0, 1]))
    ['a is 11.83, beyond its usual extreme of 11.01']
    """

    name, reason = "rare", "level"
    sentence = "{variable} is {observed}, beyond its usual extreme of {expected}"
    meaning = "Several values in a row lie beyond what their variable has shown on nearly all days of the last year."
    kind, patience, departs = "water", 1, True
    of_level = True

    reach: float
    """How far beyond the long range, as a share of its side."""
    youth: float = 40.0
    """It must reach this much farther over the station's age in days, since a young one has not seen the seasons."""
    readings: int = 4

    run: Array = field(init=False)

    def columns(self, width: int) -> dict[str, Column]:
        return {"run": Column(0, (width,), np.int64)}

    def find(self, readings: Readings, signals: SeriesSignals) -> Evidence | None:
        rows, baseline = signals.rows, signals.baseline
        enough = self.reach + self.youth / np.maximum(rows.of(baseline.age), 1)
        strength = (signals.rarity - 1) * rows.of(self.sensitivity) / enough[:, None]
        if (evidence := lasting(signals, strength >= 1, self.run, self.readings, signals.values, strength)) is None:
            return None
        cells = rows.slot[evidence.row], evidence.variable
        middle = baseline.long_middle[cells]
        side = np.where(evidence.expected > middle, baseline.long_up[cells], -baseline.long_down[cells])
        return evidence._replace(expected=middle + side)

    def goes_on(self, notes: Notes, cell: Cell[SeriesSignals]) -> bool:
        return bool(cell.signals.rarity.item(cell.row, cell.variable) > 1 + self.reach / 2)
