"""The model on values, which sees a level far outside the usual range and values that do not belong together."""

from typing import NamedTuple

import numpy as np

from kmcore.stream.columns import Array, Column, Columns, Update, newest
from kmcore.stream.days import Today
from kmcore.stream.evidence import Evidence, Finding, by_blame
from kmcore.stream.models import Models, scaled
from kmcore.stream.rows import Rows, write
from kmcore.stream.statistics import mean, one_in, or_else, or_zero, quantiles
from kmcore.stream.tuning import LAG, Tuning

# Features are −1 and 1 at the ends of the usual range.
ORDINARY = 1.5
FAR = 3
FAR_READINGS = 4
DOUBT = 4
"""How much farther a value must be while the range comes from the window alone; twice over before a whole day."""
ODD_SCORE = 2.0
ODD_RATIO = 6
ODD_READINGS = 12
LEAST_S = 0.35
FEWEST_VALUES = 5
FITTED_POINTS = 1000


class Placed(NamedTuple):
    middle: Array
    unit: Array
    features: Array


class Values(Columns):
    count: Array
    stride: Array
    middle: Array
    unit: Array
    far_run: Array
    odd_run: Array
    window: Array

    def __init__(self, width: int, tuning: Tuning) -> None:
        self.tuning = tuning
        points = FITTED_POINTS if tuning.memory else tuning.value_window
        self.models = Models(
            width, tuning.values, pooled=tuning.spread == "pooled", least_s=LEAST_S, most_points=points
        )
        self.declare(
            count=Column(0, (), np.int64),
            stride=Column(1, (), np.int64),
            middle=Column(np.nan, (width,)),
            unit=Column(np.nan, (width,)),
            far_run=Column(0, (width,), np.int64),
            odd_run=Column(0, (), np.int64),
            window=Column(np.nan, (tuning.value_window + LAG, width), counter="count"),
        )

    def place(self, slot: Array, values: Array, low: Array, high: Array, step_scale: Array) -> Placed:
        """Values against the range of the last days, or against the window's where that is not known."""
        middle, unit = (low + high) / 2, np.maximum((high - low) / 2, step_scale.take(slot, axis=0))
        if (unknown := (unit != unit) | (self.tuning.scaling == "z-score")).any():
            np.copyto(middle, self.middle.take(slot, axis=0), where=unknown)
            np.copyto(unit, self.unit.take(slot, axis=0), where=unknown)
        return Placed(middle, unit, scaled(values - middle, unit))

    def expected(self, slot: Array, placed: Placed, nearest: Array, rows: Array) -> tuple[Array, Array]:
        """For some rows, the nearest centre in the sensors' units, and how much each variable adds to the distance."""
        centres = self.models.expected(slot[rows], placed.features[rows], nearest[rows])
        blame = or_zero(np.square(placed.features[rows] - centres)) * self.models.weights[slot[rows]]
        return placed.middle[rows] + centres * placed.unit[rows], blame

    def check(self, evidence: Evidence, placed: Placed, score: Array, nearest: Array, today: Today) -> None:
        """Each fault is found once, when it has lasted long enough."""
        rows, size = evidence.rows, np.abs(placed.features)
        reach = 1 + (FAR - 1) / self.tuning.sensitivity
        settled = today.low == today.low
        far = size > reach
        if far.any():
            far &= settled | (size > reach * np.where(today.numbers > 1, DOUBT, DOUBT**2)[:, None])
        run = rows.streak(far, ~far & (size == size), self.far_run)
        if (begins := far & (run == FAR_READINGS) & (score >= self.tuning.sigmas)[:, None]).any():
            row, variable = by_blame(begins, size)
            expected, _ = self.expected(rows.slot, placed, nearest, row)
            evidence.find(Finding.LEVEL, row, variable, expected[np.arange(len(row)), variable])

        odd = score >= ODD_SCORE / self.tuning.sensitivity
        if odd.any():
            usual, s = self.models.mean[rows.slot, nearest], self.models.s[rows.slot, nearest]
            odd &= score * s >= ODD_RATIO * usual / self.tuning.sensitivity
            odd &= ~((size > ORDINARY) | (~settled & (size == size))).any(axis=1)
        if len(row := (odd & (rows.streak(odd, ~odd, self.odd_run) == ODD_READINGS)).nonzero()[0]):
            expected, blame = self.expected(rows.slot, placed, nearest, row)
            variable = blame.argmax(axis=1)
            evidence.find(Finding.MISMATCH, row, variable, expected[np.arange(len(row)), variable])
        evidence.lasting[Finding.MISMATCH] = np.broadcast_to((score >= self.tuning.sigmas)[:, None], size.shape)

    def learn(self, rows: Rows, numbers: Array, values: Array) -> None:
        chosen = one_in(rows.of(self.stride), numbers)
        write(self.window, *rows.append(self.count, chosen), values[chosen])

    def checkpoint(self, slots: Array, readings: Array, interval: Array) -> None:
        """Thin the window as the station ages, until it spans the memory."""
        if self.tuning.memory:
            wanted = np.fmin(readings, self.tuning.memory / np.fmin.reduce(interval, axis=1))
            self.stride[slots] = np.maximum(1, np.rint(wanted / self.tuning.value_window))

    def fit(self, slot: int, end: int, step_scale: Array, first_centres: Array | None) -> Update:
        values = newest(self.window[slot], end, self.tuning.value_window)
        if not len(values):
            return []
        if self.tuning.scaling == "z-score":
            middle = mean(values, 0)
            unit = np.sqrt(mean(np.square(values - middle), 0))
            unit[~(step_scale > 0) | (unit == 0)] = np.nan
        else:
            low, high = quantiles(values, 0.02, 0.98, fewest=FEWEST_VALUES)
            middle, unit = (low + high) / 2, np.maximum((high - low) / 2, step_scale)
        features = scaled(values - middle, unit)
        if self.tuning.alerts == "evidence":
            features[np.abs(features) > FAR] = np.nan
        return [
            (self, "middle", or_else(middle, self.middle[slot])),
            (self, "unit", or_else(unit, self.unit[slot])),
            *self.models.fit(slot, features, None if first_centres is None else (first_centres - middle) / unit),
        ]
