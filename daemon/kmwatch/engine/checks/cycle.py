"""A regular daily cycle that has turned upside down, against the clock and against the other variables."""

from dataclasses import dataclass, field

import numpy as np

from kmcore.stream.columns import Array, Column
from kmcore.stream.rows import look_back, write
from kmcore.stream.signals import SeriesSignals
from kmcore.stream.statistics import mean, or_zero
from kmwatch.engine.checks.check import Cell, Check, Evidence, Finding, Notes, Readings
from kmwatch.times import DAY, HOUR

_SAMPLES = 12
"""In a day."""
_DAYS = 12
_BETWEEN_CHECKPOINTS = 72
"""The most samples taken. The ring has that much to spare, so no batch overwrites what its first rows look back on."""
_TREND = np.linspace(-1, 1, _SAMPLES) / np.linalg.norm(np.linspace(-1, 1, _SAMPLES))


@dataclass(eq=False)
class Cycle(Check[SeriesSignals]):
    """It looks twice a day.

    >>> turned = 10 + (wave(2100) - 10) * np.interp(np.arange(2100), [1920, 1930], [1, -1])
    >>> noise = np.random.default_rng(0).normal(0, 0.25, (2, 2100)).round(2)
    >>> alerts_on(a=wave(2100) + noise[0], b=turned + noise[1])
    ["b's daily cycle has turned upside down: 10.23 in place of 9.847"]
    """

    name = reason = "cycle"
    sentence = "{variable}'s daily cycle has turned upside down: {observed} in place of {expected}"
    meaning = "A regular daily cycle has turned upside down, against the clock and against the other variables."
    calm, patience = 1, 3
    of_steps = True

    regularity: float = 0.8
    """The least likeness of earlier days to their mean."""
    inversion: float = 0.6
    """The least likeness of the last day to the usual one turned over."""
    against_others: float = 0.5
    swelling: float = 2.0
    """A day that swings this many times more than usual has had an event, and says nothing of the cycle."""

    count: Array = field(init=False)
    mark: Array = field(init=False)
    tick: Array = field(init=False)
    ticks: Array = field(init=False)
    samples: Array = field(init=False)

    def columns(self, width: int) -> dict[str, Column]:
        length = _DAYS * _SAMPLES + _BETWEEN_CHECKPOINTS
        return {
            **dict.fromkeys(("count", "mark"), Column(0, (), np.int64)),
            "tick": Column(np.nan),
            "ticks": Column(np.nan, (length,), counter="count"),
            "samples": Column(np.nan, (length, width), np.float32, "count"),
        }

    def find(self, readings: Readings, signals: SeriesSignals) -> Evidence | None:
        rows, renewed = signals.rows, signals.rows.slot[signals.renewed]
        self.mark[renewed] = self.count[renewed]
        tick = (readings.time // (DAY // _SAMPLES)).astype(np.float64)
        if not (sampled := tick != rows.shift(tick, self.tick)).any():
            return None
        sampled &= rows.count(sampled, self.count) <= rows.of(self.mark) + _BETWEEN_CHECKPOINTS
        slot, number = rows.append(self.count, sampled)
        write(self.ticks, slot, number, tick[sampled])
        write(self.samples, slot, number, signals.stepped.current[sampled])
        due = (tick[sampled] % (_SAMPLES // 2) == 0) & (number >= _DAYS * _SAMPLES)
        return self._compare(sampled.nonzero()[0][due], slot[due], number[due], signals) if due.any() else None

    def _compare(self, row: Array, slot: Array, number: Array, signals: SeriesSignals) -> Evidence:
        ticks, samples = (look_back(ring, slot, number, _DAYS * _SAMPLES) for ring in (self.ticks, self.samples))
        age = (ticks[:, :1] - ticks).astype(np.intp)
        place, entry = ((age >= 0) & (age < _DAYS * _SAMPLES)).nonzero()
        grid = np.full(samples.shape, np.nan)
        grid[place, age[place, entry]] = samples[place, entry]
        days = np.ascontiguousarray(grid.reshape(len(row), _DAYS, _SAMPLES, -1).transpose(0, 1, 3, 2))
        means = mean(days, 3)
        shapes = or_zero(days - means[..., None])
        shapes -= np.einsum("ndvh,h->ndv", shapes, _TREND)[..., None] * _TREND
        sizes = np.sqrt(np.einsum("ndvh,ndvh->ndv", shapes, shapes))
        shapes /= np.where(sizes > 1e-6 * np.abs(means), sizes, np.inf)[..., None]

        # The day before the last is left out of the usual shape, as the fault may have begun in it.
        last, earlier = shapes[:, 0], shapes[:, 2:]
        usual = earlier.mean(axis=1)
        regularity = np.sqrt(np.einsum("nvh,nvh->nv", usual, usual))
        strength = -np.einsum("nvh,nvh->nv", last, usual) / np.maximum(regularity, 1e-9) / self.inversion
        strength *= self.sensitivity[slot] * (regularity > self.regularity)
        strength *= sizes[:, 0] < self.swelling * sizes[:, 2:].mean(axis=1)
        cells = place, variable = (strength >= 1).nonzero()
        for at, own in zip(place, variable, strict=True):
            usually = np.einsum("dvh,dh->v", earlier[at], earlier[at, :, own]) / len(earlier[at])
            usually[own] = 0
            strength[at, own] *= -(last[at] @ last[at, own]) @ usually > self.against_others * max(
                usually @ usually, 0.5
            )
        mirrored = 2 * means[:, 0][cells] - signals.values[row[place], variable]
        return Evidence(row[place], variable, strength[cells], mirrored)

    def note(self, finding: Finding, cell: Cell[SeriesSignals]) -> Notes:
        return {"seen": cell.readings.latest.item(cell.row)}

    def goes_on(self, notes: Notes, cell: Cell[SeriesSignals]) -> bool:
        return bool(abs(cell.readings.latest.item(cell.row) - notes.get("seen", 0)) <= DAY + HOUR)
