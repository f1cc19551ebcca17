"""A departure so large that it is critical whatever its cause. No setting of sensitivity, and no verdict, mutes it."""

from dataclasses import dataclass, field

import numpy as np

from kmcore.stream.columns import Array, Column
from kmcore.stream.signals import SeriesSignals
from kmcore.stream.statistics import or_zero
from kmwatch.engine.checks.check import Cell, Check, Evidence, Notes, Readings, lasting
from kmwatch.engine.checks.level import Level, flashiness, tempered


@dataclass(eq=False)
class Gross(Check[SeriesSignals]):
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
        rows, size = signals.rows, np.abs(signals.departure) / self.units
        self.peak[rows.slot[signals.renewed]] *= self.fading
        self._counts = signals.rarity > 1
        if (size >= self.easing).any():
            before = np.abs(signals.stepped.before - signals.middle) / signals.unit / self.units
            peak = rows.highest(or_zero(np.minimum(size, before)) * (size >= 1), self.peak)
            rows.keep(self.peak, peak)
            self._counts &= size >= self.share_of_peak * peak
        strength = tempered(signals, size * self._counts, self.units)
        evidence = lasting(signals, size >= self.approach, self.run, self.readings, signals.middle, strength)
        return evidence and evidence._replace(fresh=None)

    def goes_on(self, notes: Notes, cell: Cell[SeriesSignals]) -> bool:
        signals, at = cell.signals, (cell.row, cell.variable)
        enough = self.easing * self.units * flashiness(signals, *at, self.units)
        return bool(abs(signals.departure.item(at)) > enough and self._counts[at])

    def explains_steps(self, notes: Notes, cell: Cell[SeriesSignals], *, wrong: bool) -> bool:
        """So far out of range, a variable moves on another scale, or rests as oxygen does at zero."""
        return wrong
