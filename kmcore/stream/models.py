"""One fitted k-means model for each station, and the distance rule's score."""

from dataclasses import replace
from math import isnan, sqrt

import numpy as np

from kmcore.arrays import spread_rows
from kmcore.recipe import MOST_AUTOMATIC_CLUSTERS, Recipe, Start, cluster
from kmcore.rule import fit_rule
from kmcore.stream.columns import Array, Column, Columns, Update
from kmcore.stream.compiling import compiled
from kmcore.stream.statistics import known_or, or_zero

_GRID = 1024
_FARTHEST = 1e6
_MOST_POINTS = 2000


def scaled[T: (float, Array)](size: T, unit: T) -> T:
    """Features, on a grid coarse enough that a change of units, which rounds differently, gives the same ones."""
    features: T = np.minimum(np.maximum(np.rint(size * _GRID / unit) / _GRID, -_FARTHEST), _FARTHEST)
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
        self.by_evidence = recipe.distance == "evidence"
        self.size = MOST_AUTOMATIC_CLUSTERS if recipe.n_clusters == "auto" else recipe.n_clusters
        self.declare(
            key,
            centres=Column(0, (self.size, width), np.float32),
            weights=Column(0, (width,), np.float32),
            shares=Column(0, (self.size,), np.float32),
            mean=Column(np.nan, (self.size,), np.float32),
            s=Column(np.nan, (self.size,), np.float32),
        )

    @compiled
    def score(self, slot: int, features: Array, scores: Array) -> None:
        """Fill in the score of each of one station's rows."""
        for row in range(len(features)):
            scores[row] = score_of(self, slot, features[row])[0]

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


def score_of(models: Models, slot: int, features: Array) -> tuple[float, int]:
    """A row's (d − mean) / s over the variables that it has, and its nearest centre."""
    least, nearest, shrink, heard = np.inf, 0, embedding(models, features), False
    for centre in range(models.centres.shape[1]):
        squared = 0.0
        for variable in range(len(features)):
            weight = models.weights[slot, variable]
            if weight > 0 and not isnan(features[variable]):
                gap = models.centres[slot, centre, variable] - features[variable] * shrink
                squared, heard = squared + weight * gap * gap, True
        if squared < least:
            least, nearest = squared, centre
    distance = sqrt(least) if heard else np.nan
    return (distance - models.mean[slot, nearest]) / models.s[slot, nearest], nearest


def embedding(models: Models, features: Array) -> float:
    """What `Recipe.embed` multiplies a row by, where no focal sets overlap."""
    if not models.by_evidence:
        return 1.0
    total = 0.0
    for variable in range(len(features)):
        total += abs(known_or(features[variable], 0.0))
    return sqrt(0.5) / total if total else 1.0
