"""One fitted k-means model for each station, and the distance rule's score."""

from dataclasses import replace

import numpy as np

from kmcore.arrays import spread_rows
from kmcore.evidence import masses_at
from kmcore.recipe import MOST_AUTOMATIC_CLUSTERS, Recipe, Start, cluster
from kmcore.rule import fit_rule
from kmcore.stream.columns import Array, Column, Columns, Update
from kmcore.stream.statistics import or_zero

_GRID = 1024
_FARTHEST = 1e6
_MOST_POINTS = 2000


def scaled(array: Array, unit: Array) -> Array:
    """Features, on a grid coarse enough that a change of units, which rounds differently, gives the same ones."""
    steps = array / (unit / _GRID)
    features: Array = np.rint(steps, out=steps).clip(-_FARTHEST * _GRID, _FARTHEST * _GRID).astype(np.float32) / _GRID
    return features


class Models(Columns):
    centres: Array
    weights: Array
    """They have a mean of 1 over the variables in the model, and are 0 for the others."""
    shares: Array
    mean: Array
    s: Array

    def __init__(self, key: str, width: int, recipe: Recipe, *, pooled: bool, least_s: float) -> None:
        """A pooled s is at least `least_s`, or a quiet window would make every flicker an anomaly."""
        self.recipe, self.pooled, self.least_s = recipe, pooled, least_s
        self.size = MOST_AUTOMATIC_CLUSTERS if recipe.n_clusters == "auto" else recipe.n_clusters
        self.declare(
            key,
            centres=Column(0, (self.size, width), np.float32),
            weights=Column(0, (width,), np.float32),
            shares=Column(0, (self.size,), np.float32),
            mean=Column(np.nan, (self.size,), np.float32),
            s=Column(np.nan, (self.size,), np.float32),
        )

    def score(self, slot: Array, features: Array) -> tuple[Array, Array]:
        """Each row's (d − mean) / s over the variables that it has, and its nearest centre."""
        known = features == features
        weights = self.weights.take(slot, axis=0) * known
        points = self.recipe.embed(np.where(known, features, 0)).astype(np.float32, copy=False)
        # A matrix product would be quicker, but rounds differently at different batch sizes.
        gaps = self.centres.take(slot, axis=0)
        gaps -= points[:, None].repeat(self.size, axis=1)
        squared = np.einsum("nkv,nv->nk", np.square(gaps, out=gaps), weights)
        nearest = squared.argmin(axis=1)
        cell = slot * self.size + nearest
        distance = np.sqrt(squared.take(np.arange(0, squared.size, self.size) + nearest))
        score = (distance - self.mean.take(cell)) / self.s.take(cell)
        if not weights.all():
            score[~weights.any(axis=1)] = np.nan
        return score, nearest

    def expected(self, slot: Array, features: Array, nearest: Array) -> Array:
        """The nearest centres, as features."""
        centres: Array = self.centres[slot, nearest]
        if self.recipe.distance == "evidence":
            centres = masses_at(centres) * np.abs(or_zero(features)).sum(axis=1, keepdims=True)
        return centres

    def fit(self, slot: int, features: Array, init: Array | None = None) -> Update:
        """A model of the variables that the window has, begun from the last one. Missing features count as zero."""
        features = features[spread_rows(len(features), _MOST_POINTS)]
        known = features == features
        live, heard = known.any(axis=0), known.any(axis=1)
        if not live.any():
            return []
        recipe = self.recipe if init is None else replace(self.recipe, init=init[:, live])
        start = None
        if np.array_equal(live, self.weights[slot] > 0) and init is None:
            weights = self.weights[slot, live].astype(np.float64)
            start = Start(self.centres[slot][:, live].astype(np.float64), weights / weights.sum())
        points = features if known.all() else or_zero(features[heard][:, live])
        found = cluster(points.astype(np.float64), recipe, start)
        count = len(found.centres)
        rule = fit_rule(found.distances, found.labels, count, pooled=self.pooled, floor=self.pooled * self.least_s)

        repeated = np.arange(self.size) % count
        centres, metric = np.zeros(self.centres.shape[1:]), np.zeros(len(live))
        centres[:, live], metric[live] = found.centres[repeated], found.metric
        return [
            (self, "centres", centres),
            (self, "weights", metric),
            (self, "shares", np.bincount(found.labels, minlength=self.size) / len(points)),
            (self, "mean", rule.mean[repeated]),
            (self, "s", np.maximum(rule.s[repeated], 1 / _GRID)),
        ]
