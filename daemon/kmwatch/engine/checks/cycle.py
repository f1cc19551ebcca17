"""A regular daily cycle that has turned upside down, against the clock and against the other variables."""

from dataclasses import dataclass, field
from math import isnan, sqrt

import numpy as np

from kmcore.stream.columns import Array, Column
from kmcore.stream.compiling import compiled
from kmcore.stream.signals import SeriesSignals
from kmcore.stream.statistics import known_or, larger
from kmwatch.engine.checks.check import Cell, Finding, Notes, Readings, Scanning
from kmwatch.engine.checks.evidence import Found, report
from kmwatch.times import DAY, HOUR

_SAMPLES = 12
"""In a day."""
_DAYS = 12
_EARLIER = 2
"""The usual shape is of the days from this one back, as the fault may have begun in the day before the last."""
_TREND = tuple((np.linspace(-1, 1, _SAMPLES) / np.linalg.norm(np.linspace(-1, 1, _SAMPLES))).tolist())


@dataclass(eq=False)
class Cycle(Scanning[SeriesSignals]):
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
    ticks: Array = field(init=False)
    samples: Array = field(init=False)

    def columns(self, width: int) -> dict[str, Column]:
        self.shapes = np.empty((width, _DAYS, _SAMPLES))
        """Of the station in hand, newest first: each day less its mean and trend, scaled to a size of 1."""
        self.means, self.sizes = np.empty((2, width, _DAYS))
        return {
            "count": Column(0, (), np.int64),
            "ticks": Column(0, (_DAYS * _SAMPLES,), np.int32, "count"),
            "samples": Column(np.nan, (_DAYS * _SAMPLES, width), np.float32, "count"),
        }

    @compiled
    def scan(self, readings: Readings, signals: SeriesSignals, found: Found) -> None:
        length, width = self.ticks.shape[1], signals.values.shape[1]
        for row, slot in enumerate(signals.rows.slot):
            tick, count = readings.time[row] // (DAY // _SAMPLES), self.count[slot]
            if count and tick == self.ticks[slot, (count - 1) % length]:
                continue
            self.ticks[slot, count % length] = tick
            for variable in range(width):
                self.samples[slot, count % length, variable] = signals.stepped.current[row, variable]
            self.count[slot] += 1
            if tick % (_SAMPLES // 2) or count < _DAYS * _SAMPLES:
                continue
            _draw_shapes(self, slot, tick)
            for variable in range(width):
                strength = _inversion(self, variable) * self.sensitivity[slot, variable]
                if strength >= 1 and _is_against_others(self, variable):
                    value = signals.values[row, variable]
                    report(found, (row, variable), strength, 2 * self.means[variable, 0] - value, value, True)

    def note(self, finding: Finding, cell: Cell[SeriesSignals]) -> Notes:
        return {"seen": cell.readings.latest.item(cell.row)}

    def goes_on(self, notes: Notes, cell: Cell[SeriesSignals]) -> bool:
        return bool(abs(cell.readings.latest.item(cell.row) - notes.get("seen", 0)) <= DAY + HOUR)


def _draw_shapes(cycle: Cycle, slot: int, now: int) -> None:
    for variable, days in enumerate(cycle.shapes):
        for age in range(_DAYS * _SAMPLES):
            days[age // _SAMPLES, age % _SAMPLES] = np.nan
        for place, tick in enumerate(cycle.ticks[slot]):
            age = now - tick
            if 0 <= age < _DAYS * _SAMPLES:
                days[age // _SAMPLES, age % _SAMPLES] = cycle.samples[slot, place, variable]
        for day in range(_DAYS):
            cycle.means[variable, day], cycle.sizes[variable, day] = _normalise(days[day])


def _normalise(shape: Array) -> tuple[float, float]:
    """Gives the mean and the size that it took out."""
    total, known, trend = 0.0, 0, 0.0
    for hour in range(_SAMPLES):
        total, known = total + known_or(shape[hour], 0.0), known + (not isnan(shape[hour]))
    mean = total / known
    for hour in range(_SAMPLES):
        shape[hour] = known_or(shape[hour] - mean, 0.0)
        trend += shape[hour] * _TREND[hour]
    for hour in range(_SAMPLES):
        shape[hour] -= trend * _TREND[hour]
    size = sqrt(_likeness(shape, shape))
    factor = 1 / size if size > 1e-6 * abs(mean) else 0.0
    for hour in range(_SAMPLES):
        shape[hour] *= factor
    return mean, size


def _likeness(a: Array, b: Array) -> float:
    total = 0.0
    for hour in range(_SAMPLES):
        total += a[hour] * b[hour]
    return total


def _inversion(cycle: Cycle, variable: int) -> float:
    """The strength of the last day's likeness to the usual shape turned over."""
    days, regularity, likeness, usual_size = cycle.shapes[variable], 0.0, 0.0, 0.0
    for hour in range(_SAMPLES):
        usual = 0.0
        for day in range(_EARLIER, _DAYS):
            usual += days[day, hour] / (_DAYS - _EARLIER)
        regularity, likeness = regularity + usual * usual, likeness + usual * days[0, hour]
    for day in range(_EARLIER, _DAYS):
        usual_size += cycle.sizes[variable, day] / (_DAYS - _EARLIER)
    if sqrt(regularity) > cycle.regularity and cycle.sizes[variable, 0] < cycle.swelling * usual_size:
        return -likeness / sqrt(regularity) / cycle.inversion
    return 0.0


def _is_against_others(cycle: Cycle, variable: int) -> bool:
    """Whether its likenesses to the other variables have turned over too."""
    own, agreement, weight = cycle.shapes[variable], 0.0, 0.0
    for other, days in enumerate(cycle.shapes):
        usually = 0.0
        for day in range(_EARLIER, _DAYS if other != variable else 0):
            usually += _likeness(days[day], own[day]) / (_DAYS - _EARLIER)
        agreement, weight = agreement + _likeness(days[0], own[0]) * usually, weight + usually * usually
    return -agreement > cycle.against_others * larger(weight, 0.5)
