"""A variable that always reads the same, as an oil sensor does, comes to life. It has no scale to be measured by."""

from dataclasses import dataclass, field

import numpy as np

from kmcore.stream.columns import Array, Column
from kmcore.stream.signals import SeriesSignals
from kmwatch.engine.checks.check import Cell, Check, Evidence, Finding, Notes, Readings

_DECIMALS = 10.0 ** np.arange(7)


@dataclass(eq=False)
class Awakening(Check[SeriesSignals]):
    """
    >>> alerts_on(oil=[0] * 300 + [5.2]), alerts_on(ph=[7.0] * 300 + [7.01] * 9)
    (['oil is 5.2, after always reading 0'], [])
    """

    name, reason = "awakening", "level"
    sentence = "{variable} is {observed}, after always reading {expected}"
    meaning = "A variable that nearly always holds one value has left it."
    teachable = False
    kind, departs, gross = "water", True, True
    of_level = True

    share: float = 0.05
    """The least change, as a share of the value."""
    counts: float = 2.5
    """A first movement of more counts than this, going by its decimals, is told at once."""
    readings: int = 4
    """Any other must last this long, and change the value by half."""

    run: Array = field(init=False)

    def columns(self, width: int) -> dict[str, Column]:
        return {"run": Column(0, (width,), np.int64)}

    def find(self, readings: Readings, signals: SeriesSignals) -> Evidence | None:
        rows, values, usual = signals.rows, signals.values, signals.middle
        if not (still := rows.of(signals.baseline.still)).any():
            self.run[rows.stations] = 0
            return None
        change, size = np.abs(values - usual), np.maximum(np.abs(values), np.abs(usual))
        moved = still & (change > self.share * size) & signals.judged[:, None]
        run = rows.streak(moved, ~moved & (values == values), self.run)
        row, variable = cells = (moved & ((run == 1) | (run == self.readings))).nonzero()
        written = np.stack([values[cells], usual[cells]])[..., None] * _DECIMALS
        whole = np.isclose(written, np.rint(written), rtol=1e-6, atol=0).all(axis=0)
        counts = change[cells] * np.where(whole.any(axis=1), _DECIMALS[whole.argmax(axis=1)], _DECIMALS[-1])
        first = np.isnan(signals.baseline.scale[rows.slot[row], variable]) & (counts > self.counts)
        lasts = (run[cells] == self.readings) & (2 * change[cells] >= size[cells])
        return Evidence(row, variable, 1.0 * (first | lasts), usual[cells])

    def note(self, finding: Finding, cell: Cell[SeriesSignals]) -> Notes:
        return {"usual": finding.expected, "change": abs(finding.observed - finding.expected)}

    def goes_on(self, notes: Notes, cell: Cell[SeriesSignals]) -> bool:
        return abs(cell.value - notes["usual"]) > notes["change"] / 2
