"""Axes: where a value falls on a plot, and which round values to label."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kmwatch.times import DAY, MINUTE, SECOND, iso
from kmwatch.web.render import figure

GRID = 10_000
"""Plots are drawn on a square of this side, which the page stretches to fit."""
WEEK = 7 * DAY
A_MONDAY = 4 * DAY

_MOST_TIME_TICKS = 8
_STEPS = (
    *(count * SECOND for count in (1, 2, 5, 15, 30)),
    *(count * MINUTE for count in (1, 2, 5, 15, 30, 60, 120, 180, 360, 720)),
    *(count * DAY for count in (1, 2, 4, 7, 14)),
)
_MONTH_STEPS = (1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 1200, 2400, 6000, 12000, 24000)
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_LARGEST = 1e300


class Tick(NamedTuple):
    percent: float
    label: str
    spare: bool
    """A narrow plot leaves this label out."""


@dataclass(frozen=True, slots=True)
class Axis:
    """`start` is at the left or the top. Values beyond either end are drawn at that end."""

    start: float
    end: float
    labels: dict[Any, str]

    def place(self, values: ArrayLike) -> NDArray[np.int64]:
        inside = np.clip(np.asarray(values, np.float64), min(self.start, self.end), max(self.start, self.end))
        return np.asarray(np.rint((inside - self.start) / (self.end - self.start) * GRID), np.int64)

    def percent(self, value: float) -> float:
        return int(self.place(value)) * 100 / GRID

    @property
    def ticks(self) -> list[Tick]:
        # Years are the ones to keep among months, and dates among times of day.
        kinds = [(not label.isdigit(), ":" in label) for label in self.labels.values()]
        kept = kinds.index(min(kinds)) if kinds else 0
        return [
            Tick(self.percent(value), label, len(self.labels) > 4 and (place - kept) % 2 == 1)
            for place, (value, label) in enumerate(self.labels.items())
        ]

    def flipped(self) -> Axis:
        return Axis(self.end, self.start, self.labels)


def number_axis(low: float, high: float, margin: float = 0.06, least_step: float = 0) -> Axis:
    low, high = (min(max(float(end), -_LARGEST), _LARGEST) for end in (low, high))
    size = max(abs(low), abs(high))
    pad = (high - low) * margin if high - low > max(size * 1e-9, 1 / _LARGEST) else max(size * 0.01, 0.5)
    low, high = low - pad, high + pad
    power = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = max(least_step, next(power * round_ for round_ in (1, 2, 5, 10) if power * round_ >= (high - low) / 5))
    marks = (step * count for count in range(math.ceil(low / step), math.floor(high / step) + 1))
    return Axis(low, high, {mark: figure(mark, 10) for mark in marks})


def time_axis(start: int, end: int) -> Axis:
    if end - start < 2 * SECOND:
        start, end = start - SECOND, end + SECOND
    least = (end - start) / _MOST_TIME_TICKS
    if step := next((step for step in _STEPS if step >= least), None):
        marks = range(start + (A_MONDAY - start) % step, end + 1, step)
        return Axis(start, end, {mark: _day(mark) if mark % DAY == 0 else _clock(mark, step) for mark in marks})
    months = next(step for step in _MONTH_STEPS if step * 31 * DAY >= least)
    first, last = np.array([start, end], "datetime64[us]").astype("datetime64[M]").astype(int).tolist()
    labels = {}
    for month in range(first + 1 + (-first - 1) % months, last + 1, months):
        mark = np.datetime64(month, "M").astype("datetime64[us]").astype(int).item()
        labels[mark] = _MONTHS[month % 12] if month % 12 else str(1970 + month // 12)
    if labels and not any(label.isdigit() for label in labels.values()):
        labels[min(labels)] += f" {iso(min(labels))[:4]}"
    return Axis(start, end, labels)


def _day(time: int) -> str:
    text = iso(time)
    return f"{int(text[8:10])} {_MONTHS[int(text[5:7]) - 1]}"


def _clock(time: int, step: int) -> str:
    return iso(time)[11 : 19 if step < MINUTE else 16]
