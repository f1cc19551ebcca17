"""The daemon's detector for one stream, as a river estimator."""

from collections import deque
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from math import isfinite, nan
from typing import Any, Literal

import numpy as np
from river import base

from kmcore.arrays import Floats
from kmcore.recipe import Seeding, Weights
from kmcore.stream.columns import Array
from kmcore.stream.compiling import compiled
from kmcore.stream.measuring import news_in
from kmcore.stream.models import scaled, score_of
from kmcore.stream.rows import Rows
from kmcore.stream.series import SeriesScorer
from kmcore.stream.statistics import known_or, largest_known, or_zero
from kmcore.stream.steps import clipped
from kmcore.stream.tuning import BLOCK, Tuning

_ROWS_AT_ONCE = 4096


class StreamDetector(base.AnomalyDetector):
    """Scores a reading by its distance to the nearest k-means centre, in the 3σ rule's units.

    One model clusters each variable's change from its last value, and another the values themselves. The score is
    the larger of their (d − mean) / s, so 3 or more is an anomaly by the rule of Jiang et al.'s DMKmeans paper. It is
    0 during warm-up. Variables need no scaling, and may come and go; None, NaN and infinity are missing values.

    Parameters
    ----------
    n_clusters
        K for both models, or "auto".
    warm_up
        Readings before the first score.
    window
        Readings whose changes the model is fitted on.
    value_window
        Readings whose values the model is fitted on.
    refit_every
        Readings between refits. A change of regime brings one forward.
    seeding
        How the first centres are chosen.
    weights
        How the model on values weighs the variables.

    Examples
    --------
    >>> from math import sin
    >>> detector = StreamDetector()
    >>> for n in range(500):
    ...     detector.learn_one({"ph": 7.9 + 0.1 * sin(n / 10), "do": 8.4 + sin(n / 10)})
    >>> detector.score_one({"ph": 7.87, "do": 8.14}) < 3 < detector.score_one({"ph": 6.5, "do": 8.14})
    True
    """

    def __init__(
        self,
        n_clusters: int | Literal["auto"] = 5,
        warm_up: int = 200,
        window: int = 500,
        value_window: int = 500,
        refit_every: int = 4000,
        seeding: Seeding = "density",
        weights: Weights = "miwas",
    ) -> None:
        self.n_clusters, self.seeding, self.weights = n_clusters, seeding, weights
        self.warm_up, self.window, self.value_window, self.refit_every = warm_up, window, value_window, refit_every
        if min(warm_up, window, value_window, refit_every) < 20:
            raise ValueError("warm_up, window, value_window and refit_every must each be at least 20")
        recipe = replace(Tuning().values, n_clusters=n_clusters, seeding=seeding, weights=weights)
        self._tuning = Tuning(
            changes=replace(recipe, weights="equal"),
            values=recipe,
            warm_up=warm_up,
            least_warm_up=warm_up,
            window=window,
            value_window=value_window,
            refit_every=refit_every,
        )
        self._names: dict[Hashable, None] = {}
        self._scorer = self._widened(None)
        # Models change only at checkpoints, so readings wait here and are learnt together.
        self._waiting: list[list[float]] = []
        self._judge()

    def score_one(self, x: Mapping[Any, Any]) -> float:
        last, earlier = [], []
        for recent, ago in zip(self._recent, self._a_block, strict=True):
            last.append(recent[-1])
            earlier.append(recent[-ago])
        return _score(self._scorer, np.array(self._row(x) + last + earlier, np.float64))

    def learn_one(self, x: Mapping[Any, Any]) -> None:
        if not x.keys() <= self._names.keys():
            self._add(x)
        row = self._row(x)
        for recent, value in zip(self._recent, row, strict=True):
            if value == value:
                recent.append(value)
        self._waiting.append(row)
        if len(self._waiting) >= self._room:
            self._judge()

    def score_learn_many(self, X: Any) -> Floats:
        """Score each row of a data frame or array, then learn from it, as the two calls would do row by row."""
        table = np.asarray(X, dtype=np.float64)
        if table.ndim != 2:
            raise ValueError(f"X must have rows and columns, not {table.ndim} dimensions")
        names = list(getattr(X, "columns", range(table.shape[1])))
        if not set(names) <= self._names.keys():
            self._add(names)
        self._judge()
        values = np.full((len(table), self._scorer.width), nan)
        values[:, [list(self._names).index(name) for name in names]] = np.where(np.isfinite(table), table, nan)
        scores = [self._judge(values[start : start + _ROWS_AT_ONCE]) for start in range(0, len(values), _ROWS_AT_ONCE)]
        return np.concatenate([np.empty(0), *scores])

    def learn_many(self, X: Any) -> None:
        self.score_learn_many(X)

    def _row(self, x: Mapping[Any, Any]) -> list[float]:
        return [value if value is not None and isfinite(value) else nan for value in map(x.get, self._names)] or [nan]

    def _judge(self, values: Floats | None = None) -> Floats:
        """Learn these rows, or else those that wait."""
        if values is None:
            values, self._waiting = np.array(self._waiting, np.float64), []
        scores, no_times = np.empty(len(values)), np.zeros(len(values), np.int64)
        if len(values):
            for places, rows in self._scorer.parts(Rows.of_one(len(values)), no_times):
                signals = self._scorer.score(rows, no_times[places], values[places])
                self._scorer.learn(signals, np.ones(signals.values.shape, np.bool_))
                scores[places] = or_zero(signals.score)
        steps, self._room = self._scorer.steps, int(self._scorer.room(0))
        # Each variable's last block of values, which those that wait will join.
        numbers = steps.taken[0] + np.arange(-BLOCK, 0)[:, None]
        recent = np.take_along_axis(steps.history[0], numbers % steps.history.shape[1], axis=0)
        self._recent = [deque(own, BLOCK) for own in np.where(numbers < 0, nan, recent).T.tolist()]
        self._a_block = steps.a_block[0].tolist()
        return scores

    def _add(self, names: Iterable[Hashable]) -> None:
        self._judge()
        self._names |= dict.fromkeys(sorted(names, key=repr))
        self._scorer = self._widened(self._scorer)
        self._judge()

    def _widened(self, narrower: SeriesScorer | None) -> SeriesScorer:
        scorer = SeriesScorer(max(1, len(self._names)), self._tuning)
        scorer.reserve(1)
        scorer.clear(0)
        if narrower is not None:
            scorer.load(0, narrower.dump(0))
            scorer.resume(0, retuned=False)
        return scorer


@compiled
def _score(scorer: SeriesScorer, given: Array) -> float:
    """From a row's values, then the last ones, then those of a block ago. The two latter are overwritten."""
    width = len(given) // 3
    values, steps, news = given[:width], given[width : 2 * width], given[2 * width :]
    for variable in range(width):
        value, middle, unit = clipped(values[variable]), scorer.middle[0, variable], scorer.unit[0, variable]
        steps[variable] = scaled(value - clipped(steps[variable]), scorer.baseline.scale[0, variable])
        news[variable] = news_in(scaled(value - middle, unit), clipped(news[variable]) - middle, unit, True)
    return known_or(largest_known(score_of(scorer.changes, 0, steps)[0], score_of(scorer.values, 0, news)[0]), 0.0)
