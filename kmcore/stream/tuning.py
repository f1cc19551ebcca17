"""Every number that shapes the signals. The checks that read the signals have their own."""

from dataclasses import dataclass, field
from typing import Literal

from kmcore.recipe import Recipe
from kmcore.rule import SIGMAS

HOUR = 3_600_000_000
DAY = 24 * HOUR
"""Times are in microseconds."""

PERIOD = 480
"""The most readings between two checkpoints. A station's baseline and models change only at a checkpoint."""
BLOCK = 96
"""The most readings that one summary of steps covers."""
SHORTEST_DAY = 12
"""Readings. A station that sends fewer in 24 hours has longer "days"."""
LARGEST_VALUE = 1e30
"""Values are clipped to this, so that their squares and differences stay finite."""


@dataclass(frozen=True, slots=True)
class Memory:
    """How a baseline is drawn from summaries. Each share is that of the highest entries that are ignored."""

    blocks: int = 100
    habit_share: float = 0.1
    """What a variable does in more than this share of its blocks is a habit, as spring tides are."""
    week: int = 7
    season: int = 30
    """Days, as are `spell` and `year`."""
    season_share: float = 0.15
    spell: int = 5
    """A range that has not seen a whole year takes in what most of this many last days reached, to keep up with it."""
    year: int = 365
    year_share: float = 0.1
    youth: float = 2.0
    """A range drawn from n days is 1 + youth / n times as wide as they were."""
    gross: float = 12.0
    """In warm-up, a value is left out if it lies this many times the spread of the others away from them."""


@dataclass(frozen=True, slots=True)
class Tuning:
    changes: Recipe | None = field(default=Recipe(tol=0.01))
    values: Recipe = field(default=Recipe(weights="miwas", tol=0.01))
    scaling: Literal["range", "z-score"] = "range"
    """Values are measured against their usual range, or by the window's mean and deviation."""
    spread: Literal["pooled", "cluster"] = "pooled"
    """One mean and s over all clusters, with a floor on s; or one for each cluster, as printed."""
    least_s: tuple[float, float] = (0.45, 0.6)
    """That floor, for the models on changes and on values."""
    trim: float = 4.0
    """Larger features are left out of a fit, since a few would ruin its s."""
    sigmas: float = SIGMAS
    suspect: float = 1.5
    """The score on changes from which a large step gets a close look."""
    suspect_jitter: float = 10.5
    """So does a step of this many times the mean one."""
    warm_up: int = 200
    least_warm_up: int = 52
    longest_warm_up: int = 90 * DAY
    """A station that would take longer is judged after this long, or from `least_warm_up` readings if that is later."""
    window: int = 500
    """Readings whose changes the model is fitted on."""
    value_window: int = 500
    """Readings whose values the model is fitted on."""
    span: int | None = 14 * DAY
    """The windows are thinned to span this much time. With None they take every reading."""
    refit_every: int = 4000
    refit_after: int = 14 * DAY
    memory: Memory = Memory()
