"""A departure so large that it is critical whatever its cause. No setting of sensitivity, and no verdict, mutes it."""

from dataclasses import dataclass, field

import numpy as np

from kmcore.stream.columns import Array, Column
from kmcore.stream.compiling import compiled
from kmcore.stream.signals import SeriesSignals
from kmcore.stream.statistics import largest_known, smaller
from kmwatch.engine.checks.check import Cell, Notes, Readings, Scanning
from kmwatch.engine.checks.evidence import Evidence, Found, count_run, report
from kmwatch.engine.checks.level import Level, flashiness


@dataclass(eq=False)
class Gross(Scanning[SeriesSignals]):
    """
    >>> alerts_on(a=wave(1200) + np.interp(np.arange(1200), [1100, 1140], [0, 12]))[-1]
    'a is 15.95, far from its usual 10'
    """

    name, reason, sentence, meaning = "gross", Level.reason, Level.sentence, Level.meaning
    teachable = False
    kind, severity = "water", "critical"
    departs = gross = of_level = once = True

    units: float = 5.0
    """From the middle of the usual range, so two whole ranges outside it. It must be outside the long range too."""
    readings: int = 3
    approach: float = 0.6
    """It is lasting if so many readings, up to this one, lie at least this share of that away."""
    share_of_peak: float = 0.005
    """Less than this share of a recent lasting departure is the variable settling, as a lifted probe does."""
    fading: float = 0.1
    """What is left of that at each checkpoint."""
    easing: float = 0.8
    """It goes on down to this share of that."""

    run: Array = field(init=False)
    peak: Array = field(init=False)

    def columns(self, width: int) -> dict[str, Column]:
        return {"run": Column(0, (width,), np.int64), "peak": Column(0, (width,))}

    def find(self, readings: Readings, signals: SeriesSignals) -> Evidence | None:
        self.counts = np.empty(signals.values.shape, np.bool_)
        """Whether each value is outside the long range, and is more than the variable settling."""
        return super().find(readings, signals)

    @compiled
    def scan(self, readings: Readings, signals: SeriesSignals, found: Found) -> None:
        for row in signals.renewed:
            for variable in range(signals.values.shape[1]):
                self.peak[signals.rows.slot[row], variable] *= self.fading
        for row, slot in enumerate(signals.rows.slot):
            for variable in range(signals.values.shape[1]):
                own, cell, value = (slot, variable), (row, variable), signals.values[row, variable]
                size, strength = abs(signals.departure[cell]) / self.units, 0.0
                if size >= 1:
                    before = abs(signals.stepped.before[cell] - signals.middle[cell]) / signals.unit[cell] / self.units
                    self.peak[own] = largest_known(self.peak[own], smaller(size, before))
                self.counts[cell] = signals.rarity[cell] > 1 and size >= self.share_of_peak * self.peak[own]
                if count_run(self.run, own, value, size >= self.approach) >= self.readings and self.counts[cell]:
                    strength = size / flashiness(signals, row, variable, self.units)
                if strength >= 1:
                    report(found, cell, strength, signals.middle[cell], value, True)

    def goes_on(self, notes: Notes, cell: Cell[SeriesSignals]) -> bool:
        signals, at = cell.signals, (cell.row, cell.variable)
        enough = self.easing * self.units * flashiness(signals, *at, self.units)
        return bool(abs(signals.departure.item(at)) > enough and self.counts[at])

    def explains_steps(self, notes: Notes, cell: Cell[SeriesSignals], *, wrong: bool) -> bool:
        """So far out of range, a variable moves on another scale, or rests as oxygen does at zero."""
        return wrong
