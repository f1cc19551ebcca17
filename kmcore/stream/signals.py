"""What is worked out once about some rows, for every check to read."""

from dataclasses import dataclass

import numpy as np

from kmcore.stream.baseline import Baseline
from kmcore.stream.columns import Array
from kmcore.stream.moves import Moves
from kmcore.stream.rows import Rows
from kmcore.stream.steps import Stepped, Steps

ORDINARY = 1.5
"""A value is in range within this many units of the middle."""


@dataclass
class Signals:
    """Arrays are [row, variable], unless they say otherwise. NaN is unknown."""

    rows: Rows
    score: Array
    """For each row, the 3σ rule's (d − mean) / s: the larger of the two models'."""
    culprit: Array
    """For each row that is an anomaly, or a unit from every centre of values, the variable most to blame."""
    values: Array
    expected: Array
    middle: Array
    unit: Array
    departure: Array
    """From the middle, in units. The usual range runs from −1 to 1."""
    evaluated: Array
    renewed: Array
    """The rows that are their stations' first since a checkpoint."""


@dataclass
class SeriesSignals(Signals):
    """Of readings that follow one another in time."""

    stepped: Stepped
    step_size: Array
    """Each step, in units of its variable's scale."""
    suspect: Array
    """This step or the variable's last is a large one, in a row that broke the 3σ rule on changes."""
    value_score: Array
    distance: Array
    usual_distance: Array
    """For each row: its score on values, its distance from the nearest centre there, and the mean such distance."""
    rarity: Array
    """How far the value lies from the middle of the long range, which ends at 1."""
    judged: Array
    """For each row: its station's warm-up is over."""
    steps: Steps
    baseline: Baseline
    moves: Moves | None = None
    """None if no value is suspect."""

    @classmethod
    def blank(cls, rows: Rows, renewed: Array, stepped: Stepped, steps: Steps, baseline: Baseline) -> SeriesSignals:
        size, width = stepped.values.shape
        expected, middle, unit, departure, step_size, rarity = np.empty((6, size, width))
        evaluated, suspect = np.empty((2, size, width), np.bool_)
        score, value_score, distance, usual_distance = np.empty((4, size))
        return cls(
            *(rows, score, np.empty(size, np.intp), stepped.values, expected, middle, unit, departure, evaluated),
            *(renewed, stepped, step_size, suspect, value_score, distance, usual_distance, rarity),
            *(np.empty(size, np.bool_), steps, baseline),
        )
