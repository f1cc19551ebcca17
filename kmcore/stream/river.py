"""The daemon's detector for one stream, as a river estimator."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from math import isfinite, nan
from typing import Any, Literal

import numpy as np
from river import base

from kmcore.arrays import Floats
from kmcore.recipe import Seeding, Weights
from kmcore.stream.rows import Rows
from kmcore.stream.series import SeriesScorer
from kmcore.stream.statistics import or_zero
from kmcore.stream.steps import newest_own
from kmcore.stream.tuning import BLOCK, LARGEST_VALUE, Tuning

_SLOT = np.zeros(1, np.intp)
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
            window=window,
            value_window=value_window,
            refit_every=refit_every,
        )
        self._names: dict[Hashable, None] = {}
        self._scorer = self._widened(None)
        # Models change only at checkpoints, so readings wait here and are learnt together.
        self._waiting: list[Floats] = []
        self._judge()

    def score_one(self, x: Mapping[Any, Any]) -> float:
        values = self._row(x)[None]
        scores = self._scorer.measure(
            _SLOT, values - self._last, values, self._earlier(), *self._scorer.range_of(_SLOT)
        )
        score = np.fmax(scores.changes, scores.values).item()
        return score if score == score else 0.0

    def learn_one(self, x: Mapping[Any, Any]) -> None:
        if not x.keys() <= self._names.keys():
            self._add(x)
        row = self._row(x)
        present = (row == row).nonzero()[0]
        self._last[present] = self._recent[self._taken[present] % BLOCK, present] = row[present]
        self._taken[present] += 1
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
        values = np.full((len(table), len(self._last)), nan)
        values[:, [list(self._names).index(name) for name in names]] = np.where(np.isfinite(table), table, nan)
        scores = [self._judge(values[start : start + _ROWS_AT_ONCE]) for start in range(0, len(values), _ROWS_AT_ONCE)]
        return np.concatenate([np.empty(0), *scores])

    def learn_many(self, X: Any) -> None:
        self.score_learn_many(X)

    def _earlier(self) -> Floats:
        """Each variable's value a block of its own values ago, which may be among those that wait."""
        steps = self._scorer.steps
        ago = self._taken - steps.a_block[0]
        return np.where(ago >= 0, self._recent[ago % BLOCK, np.arange(len(ago))], nan)[None]

    def _row(self, x: Mapping[Any, Any]) -> Floats:
        given = [x.get(name) for name in self._names] or [None]
        row = np.array([value if value is not None and isfinite(value) else nan for value in given], np.float64)
        return np.minimum(np.maximum(row, -LARGEST_VALUE), LARGEST_VALUE)

    def _judge(self, values: Floats | None = None) -> Floats:
        """Learn these rows, or else those that wait."""
        if values is None:
            values, self._waiting = np.array(self._waiting), []
        scores, zeros = np.empty(len(values)), np.zeros(len(values), np.intp)
        if len(values):
            for places, rows in self._scorer.parts(Rows(zeros), zeros):
                signals = self._scorer.score(rows, zeros[places], values[places])
                self._scorer.learn(signals, np.ones(signals.values.shape, np.bool_))
                scores[places] = or_zero(signals.score)
        steps, self._room = self._scorer.steps, int(self._scorer.room(0))
        self._last, self._taken = steps.last[0].copy(), steps.taken[0].copy()
        self._recent = np.empty((BLOCK, len(self._last)))
        places = (self._taken + np.arange(BLOCK)[:, None]) % BLOCK
        np.put_along_axis(self._recent, places, newest_own(steps.values[0], self._taken, BLOCK), axis=0)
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
