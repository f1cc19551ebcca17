"""What is worked out once about some rows, for every check to read."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kmcore.stream.baseline import Baseline
from kmcore.stream.columns import Array
from kmcore.stream.moves import Moves
from kmcore.stream.rows import Rows
from kmcore.stream.statistics import or_zero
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

    @cached_property
    def moves(self) -> Moves:
        row, variable = self.suspect.nonzero()
        slot = self.rows.slot[row]
        steps = self.steps.look_back(slot, variable, self.stepped.number[row, variable])
        others = or_zero(np.abs(self.step_size[row]))
        others[np.arange(len(row)), variable] = 0
        return Moves(self.baseline, row, variable, slot, self.values[row, variable], steps, others.max(axis=1))
