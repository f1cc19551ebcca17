"""The model on changes, which sees jumps and bursts of noise."""

import numpy as np

from kmcore.recipe import Recipe
from kmcore.stream.columns import Array, Column, Columns, Update, newest
from kmcore.stream.evidence import Evidence, Finding, by_blame
from kmcore.stream.models import Models, scaled
from kmcore.stream.rows import Rows, look_back, write
from kmcore.stream.statistics import one_in, or_else, or_zero, quantiles
from kmcore.stream.steps import Stepped
from kmcore.stream.tuning import LAG, Tuning

# Sizes are in units of the variable's scale: the 99th percentile of its absolute step.
LARGE = 1.5
FAULTY = 4
"""A larger step is left out of scales and fits, unless most recent steps are: that is a new normal."""
LONE_SCORE = 24.0
HELD_SCORE = 20.0
SHARED_SCORE = 10.0
"""The scores that call people: of one step, of one that the next reading confirms, and of that in two variables."""
SPIKY = 1.5
"""A variable whose 99.9th percentile step is larger than this often has spikes."""
MOST_SPIKINESS = 2.0
LONE_UNREST = 2
HELD_UNREST = 4
"""A step is measured against this many times the mean of the last few, if that is more than the scale."""
MOST_UNREST = 2
"""No step counts for more in that mean, so that one spike does not hide the next."""
FEW = 8
THINNING = 5
"""Once the window is full it takes one reading in so many, which makes its memory that much longer."""
SEARCHED = 48
"""The rows in which to look for a variable's last few steps, since it may be sampled less often than the others."""
LEAST_S = 0.2
FEWEST_STEPS = 20
FITTED_POINTS = 1000


class Changes(Columns):
    count: Array
    scale: Array
    resolution: Array
    spikiness: Array
    """How much more a lone spike must show, in a variable that often has them."""
    was_large: Array
    window: Array

    def __init__(self, width: int, tuning: Tuning) -> None:
        self.tuning = tuning
        pooled = tuning.spread == "pooled"
        self.models = Models(
            width, tuning.changes or Recipe(), pooled=pooled, least_s=LEAST_S, most_points=FITTED_POINTS
        )
        self.declare(
            count=Column(0, (), np.int64),
            scale=Column(np.nan, (width,)),
            resolution=Column(np.nan, (width,)),
            spikiness=Column(1, (width,), np.float32),
            was_large=Column(False, (width,), np.bool_),
            window=Column(np.nan, (tuning.window + LAG, width), np.float32, "count"),
        )

    def features(self, slot: Array, step: Array) -> Array:
        return scaled(step, self.scale.take(slot, axis=0))

    def check(self, evidence: Evidence, stepped: Stepped, features: Array, recent: Array) -> None:
        """Look closely at the few rows with a large step, and at each variable's next."""
        rows = evidence.rows
        large = np.abs(features) > LARGE / self.tuning.sensitivity
        was_large = rows.shift(rows.fill(large, stepped.present, rows.of(self.was_large)), self.was_large)
        suspects = ((large | was_large) & (features == features)).any(axis=1).nonzero()[0]
        if not len(suspects):
            return
        slot = rows.slot[suspects]
        steps = _last_steps(look_back(recent, slot, stepped.numbers[suspects], SEARCHED))
        z = scaled(steps, self.scale[slot]) * np.float32(self.tuning.sensitivity)
        size, before = np.abs(z), stepped.before[suspects]
        unrest = np.minimum(size, MOST_UNREST)

        zigzag = np.minimum(size[:FEW], size[1 : FEW + 1]) * (z[:FEW] * z[1 : FEW + 1] < 0)
        noisy = (zigzag[0] > LARGE) & (np.minimum(zigzag, 2 * LARGE).sum(axis=0) > FEW * LARGE)
        if noisy.any():
            row, variable = by_blame(noisy, zigzag[0])
            evidence.find(Finding.NOISE, suspects[row], variable, (before - steps[1] / 2)[row, variable])

        # A step that only undoes the one before is that one's echo.
        lone = np.minimum(size[0], np.abs(z[0] + z[1]))
        lone /= np.maximum(self.spikiness[slot], unrest[1 : FEW + 1].sum(axis=0) * (LONE_UNREST / FEW))
        self._find_jumps(evidence, suspects, np.copysign(lone, z[0]), LONE_SCORE, before)

        held = np.minimum(size[1], np.maximum(0, (z[1] + z[0]) * np.sign(z[1])))
        held = np.minimum(held, np.minimum(np.abs(z[1] + z[2]), np.abs(z[1] + z[2] + z[3])))
        held /= np.maximum(1, unrest[2 : FEW + 2].sum(axis=0) * (HELD_UNREST / FEW))
        least = np.where((held > LARGE).sum(axis=1) > 1, SHARED_SCORE, HELD_SCORE)
        self._find_jumps(evidence, suspects, np.copysign(held, z[1]), least, before - steps[1])

    def _find_jumps(
        self, evidence: Evidence, suspects: Array, jumps: Array, least: Array | float, origin: Array
    ) -> None:
        size = np.abs(jumps)
        if (guilty := size > LARGE).any():
            score, _ = self.models.score(evidence.rows.slot[suspects], jumps)
            guilty &= (score >= least)[:, None] & (2 * size >= np.fmax.reduce(size, axis=1, keepdims=True))
        if guilty.any():
            row, variable = by_blame(guilty, size)
            evidence.find(Finding.JUMP, suspects[row], variable, origin[row, variable])

    def learn(self, rows: Rows, numbers: Array, step: Array) -> None:
        chosen = (numbers < self.tuning.window) | one_in(THINNING, numbers)
        write(self.window, *rows.append(self.count, chosen), step[chosen])

    def fit(self, slot: int, end: int) -> tuple[Array, Update]:
        """Gives the new scale too, since the model on values needs it."""
        steps = newest(self.window[slot], end, self.tuning.window)
        size = np.abs(steps)
        (rarest,) = quantiles(size, 0.999)
        faulty = scaled(size, self.scale[slot]) > FAULTY
        faulty &= 2 * faulty[-LAG:].sum(axis=0) < (size[-LAG:] > 0).sum(axis=0)
        steps[faulty] = size[faulty] = np.nan
        (tail,) = quantiles(size, 0.99, fewest=FEWEST_STEPS)
        (resolution,) = quantiles(np.where(size > 0, size, np.nan), 0.02)
        scale = or_else(np.maximum(tail, 2 * resolution), self.scale[slot])
        update: Update = [
            (self, "scale", scale),
            (self, "resolution", or_else(resolution, self.resolution[slot])),
            (self, "spikiness", np.clip(or_zero(scaled(rarest, SPIKY * scale)), 1, MOST_SPIKINESS)),
        ]
        return scale, update + self.models.fit(slot, scaled(steps, scale)) if self.tuning.changes else update


def _last_steps(recent: Array) -> Array:
    """Each variable's own last steps, as [how far back, row, variable]; NaN where it has none in the row itself."""
    missing = recent != recent
    if missing[:, : FEW + 2].any():
        missing[:, 0] = False
        recent = np.take_along_axis(recent, missing.argsort(axis=1, kind="stable")[:, : FEW + 2], axis=1)
        recent[:, 1:] = or_zero(recent[:, 1:])
    return np.ascontiguousarray(recent[:, : FEW + 2].transpose(1, 0, 2))
