"""A sensor that has stopped moving, and a logger that repeats its last reading."""

import numpy as np

from kmcore.stream.columns import Array, Column, Columns
from kmcore.stream.evidence import Evidence, Finding
from kmcore.stream.rows import Rows, look_back
from kmcore.stream.statistics import or_zero
from kmcore.stream.steps import Stepped
from kmcore.stream.tuning import HOUR

FEWEST_FLAT = 48
FLAT_TIME = 18 * HOUR
"""A run this long is stuck at twice the longest known. A shorter one must be ten times the longest."""
FORGETTING = 0.995
"""What is left of the longest known run at each checkpoint."""
REPEATS = 2
LIVELY = 4
"""The readings before the repeats, which show how fast the values were moving."""
SURPRISE = 12.0
"""The logarithm of the odds against the repeats."""


class Stuck(Columns):
    run: Array
    longest: Array
    limit: Array
    was_stuck: Array
    repeats: Array

    def __init__(self, width: int, sensitivity: float) -> None:
        self.sensitivity = sensitivity
        self.declare(
            run=Column(0, (width,), np.int64),
            longest=Column(0, (width,)),
            limit=Column(np.inf, (width,)),
            was_stuck=Column(False, (width,), np.bool_),
            repeats=Column(0, (), np.int64),
        )

    def check(self, evidence: Evidence, stepped: Stepped, recent: Array, resolution: Array) -> Array:
        """Gives the length of each flat run, where it ends."""
        rows, flat = evidence.rows, stepped.step == 0
        moved = stepped.present & ~flat
        carried = self.run.take(rows.stations, axis=0)
        run = rows.streak(flat, moved, self.run)
        ended = np.empty_like(run)
        ended[1:], ended[rows.starts] = run[:-1], carried

        evidence.lasting[Finding.STUCK] = flat
        stuck = run >= rows.of(self.limit)
        if (begins := stuck & ~rows.shift(stuck, self.was_stuck)).any():
            row, variable = begins.nonzero()
            evidence.find(Finding.STUCK, row, variable, np.full(len(row), np.nan))

        broken = moved.any(axis=1)
        repeated = ~broken if broken.all() else ~broken & flat.any(axis=1)
        suspects = (repeated & (rows.streak(repeated, broken, self.repeats) == REPEATS)).nonzero()[0]
        if len(suspects):
            self._check_repeats(evidence, suspects, stepped, recent, resolution)
        lengths: Array = ended * moved
        return lengths

    def _check_repeats(
        self, evidence: Evidence, suspects: Array, stepped: Stepped, recent: Array, resolution: Array
    ) -> None:
        slot = evidence.rows.slot[suspects]
        sizes = np.abs(look_back(recent, slot, stepped.numbers[suspects], REPEATS + LIVELY)[:, REPEATS:])
        # A value that has been moving by n counts stays where it is about one time in 2n.
        counts = np.sort(or_zero(sizes / resolution[slot, None]), axis=1)[:, 1:-1].mean(axis=1)
        surprise = REPEATS * np.log(np.maximum(1, 2 * counts)) * stepped.present[suspects]
        never_repeats = or_zero(sizes).max(axis=2).min(axis=1) > 0
        if (frozen := never_repeats & (surprise.sum(axis=1) > SURPRISE / self.sensitivity)).any():
            row, liveliest = (frozen[:, None] & (surprise > surprise.max(axis=1, keepdims=True) - 1e-3)).nonzero()
            evidence.find(Finding.STUCK, suspects[row], liveliest, np.full(len(row), np.nan))

    def learn(self, rows: Rows, lengths: Array) -> None:
        longest = np.maximum.reduceat(lengths, rows.starts)
        self.longest[rows.stations] = np.maximum(self.longest.take(rows.stations, axis=0), longest)

    def checkpoint(self, slots: Array, interval: Array, resolution: Array) -> None:
        """A variable that has never moved is not stuck."""
        longest = self.longest[slots] + 1
        limit = np.maximum(np.maximum(FEWEST_FLAT, 2 * longest), np.fmin(FLAT_TIME / interval, 10 * longest))
        self.limit[slots] = np.where(resolution > 0, limit / self.sensitivity, np.inf)
        self.longest[slots] *= FORGETTING
