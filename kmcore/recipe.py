"""The papers differ in seeding, distance, weights and stopping rule. A recipe names one of each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from numbers import Integral, Real
from typing import Literal, NamedTuple, get_args

import numpy as np

from kmcore import seeding
from kmcore.arrays import Floats, first_largest, spread_rows, squared_from
from kmcore.evidence import FocalSets, embed
from kmcore.lloyd import Clustering, Terms, iterate
from kmcore.seeding import Seeding
from kmcore.stopping import CHANGES, Assignment, Stopping
from kmcore.weights import MARGINS, Weights

__all__ = ["Clustering", "Distance", "Recipe", "Seeding", "Start", "Stopping", "Weights", "cluster"]

Distance = Literal["euclidean", "weighted", "evidence"]

EXACT_ROWS = 512
"""Seedings that compare all pairs see every row of an input up to this size, and a sample of a larger one."""
SAMPLE_ROWS = 256
SAMPLE_ROWS_PER_CLUSTER = 24
MOST_SAMPLE_ROWS = 4096
MOST_AUTOMATIC_CLUSTERS = 10
ROWS_TO_CHOOSE_K = 4096
ROWS_TO_CONVERGE = 10_000
"""A larger input converges on a sample first, since the iterations needed grow with the rows."""


@dataclass(frozen=True, slots=True)
class Recipe:
    n_clusters: int | Literal["auto"] = 5
    seeding: Seeding = "density"
    distance: Distance = "weighted"
    """With equal weights, "weighted" is "euclidean"; "euclidean" ignores `weights`."""
    weights: Weights = "equal"
    stopping: Stopping = "error"
    delta: float | None = None
    """The density seeding's radius δ. None takes it from the data."""
    tol: float = 1e-4
    """Iterations end when the stopping rule's measure changes by no more than `eta` plus this share of itself."""
    eta: float = 0.0
    """DMKmeans's η, in the measure's own units."""
    max_iter: int = 300
    random_state: int | np.random.Generator | np.random.RandomState | None = 0
    init: Floats | Sequence[Sequence[float]] | None = None
    """First centres, in the points' units, in place of a seeding; "given" and "grades" need them. NaN stands for the
    column's mean, as for an indicator that has no grade boundaries."""
    focal_sets: FocalSets | None = None
    sample: int | None = None
    """The most rows that the density and aggregation seedings see, in place of the default."""

    def __post_init__(self) -> None:
        for name, kind in (("seeding", Seeding), ("distance", Distance), ("weights", Weights), ("stopping", Stopping)):
            if not isinstance(value := getattr(self, name), str) or value not in get_args(kind):
                raise ValueError(f"{name} must be one of {', '.join(map(repr, get_args(kind)))}, not {value!r}")
        if self.n_clusters != "auto":
            _require(self.n_clusters, Integral, 1, 'n_clusters must be "auto" or a whole number from 1')
        _require(self.max_iter, Integral, 1, "max_iter must be a whole number from 1")
        _require(self.tol, Real, 0, "tol must be a number from 0")
        _require(self.eta, Real, 0, "eta must be a number from 0")
        if self.delta is not None:
            _require(self.delta, Real, 1e-100, "delta must be None or a positive number")
        if self.sample is not None:
            _require(self.sample, Integral, 1, f"sample must be from 1 to {MOST_SAMPLE_ROWS}", MOST_SAMPLE_ROWS)

    def embed(self, points: Floats) -> Floats:
        """The points in the space where the centres lie: unchanged, except under the evidence distance."""
        return embed(points, self.focal_sets) if self.distance == "evidence" else points


def _require(value: object, kind: type, least: float, demand: str, most: float = 1e100) -> None:
    if isinstance(value, bool) or not isinstance(value, kind) or not least <= value <= most:  # type: ignore[operator]
        raise ValueError(f"{demand}, not {value!r}")


class Start(NamedTuple):
    """A previous model, in the space of `Recipe.embed`."""

    centres: Floats
    weights: Floats | None = None


def cluster(points: Floats, recipe: Recipe, start: Start | Clustering | None = None) -> Clustering:
    """Cluster finite points, which are not checked. With fewer distinct points than K, some centres have no points.

    A `start` replaces the seeding, unless K is automatic, its shape is wrong, or one of its centres attracts no point.

    >>> points = np.array([[0.0], [1.0], [10.0], [11.0]])
    >>> cluster(points, Recipe(n_clusters=2)).centres.ravel().tolist()
    [0.5, 10.5]
    """
    embedded = recipe.embed(points)
    table = Terms(embedded)
    if start is not None and start.centres.shape == (recipe.n_clusters, table.width):
        assignment = _begin(table, recipe, start.centres, start.weights)
        if assignment.filled:
            return _finish(table, recipe, assignment)
    if recipe.init is not None or recipe.seeding in ("given", "grades"):
        return _finish(table, recipe, _begin(table, recipe, recipe.embed(_given(points, recipe))))
    if recipe.n_clusters == "auto":
        centres = _best_prefix(embedded, recipe)
    else:
        centres = seeding.take(_seeds(embedded, recipe, recipe.n_clusters), recipe.n_clusters, embedded)
    if len(points) > ROWS_TO_CONVERGE and recipe.tol > 0 and recipe.max_iter > 1:
        sample = Terms(embedded[spread_rows(len(points), ROWS_TO_CONVERGE)])
        if (assignment := _begin(sample, recipe, centres)).filled:
            return _refine(table, recipe, _finish(sample, replace(recipe, max_iter=recipe.max_iter - 1), assignment))
    return _finish(table, recipe, _begin(table, recipe, centres))


def _refine(table: Terms, recipe: Recipe, rough: Clustering) -> Clustering:
    """Among very many points a few change sides for ever, so whatever the rule, these passes watch the error."""
    rest = replace(recipe, stopping="error", max_iter=recipe.max_iter - rough.n_iter)
    found = _finish(table, rest, _begin(table, rest, rough.centres, rough.weights))
    return replace(found, n_iter=rough.n_iter + found.n_iter)


def _begin(table: Terms, recipe: Recipe, centres: Floats, weights: Floats | None = None) -> Assignment:
    if weights is None or _weighting(recipe) == "equal":
        weights = np.full(table.width, 1 / table.width)
    return table.assign(centres - table.origin, weights)


def _finish(table: Terms, recipe: Recipe, assignment: Assignment) -> Clustering:
    def settled(before: Assignment, after: Assignment) -> bool:
        change, size = CHANGES[recipe.stopping](before, after)
        return change <= recipe.eta + recipe.tol * size

    return iterate(table, assignment, MARGINS[_weighting(recipe)], settled, recipe.max_iter)


def _weighting(recipe: Recipe) -> Weights:
    return "equal" if recipe.distance == "euclidean" else recipe.weights


def _given(points: Floats, recipe: Recipe) -> Floats:
    if recipe.init is None:
        raise ValueError(f"the {recipe.seeding!r} seeding needs `init`: a row of values for each cluster")
    centres = np.asarray(recipe.init, dtype=np.float64)
    if centres.shape[1:] != points.shape[1:] or recipe.n_clusters not in ("auto", len(centres)):
        raise ValueError(f"init has shape {centres.shape}, and must have ({recipe.n_clusters}, {points.shape[1]})")
    return np.where(np.isnan(centres), points.mean(axis=0), centres)


def _seeds(points: Floats, recipe: Recipe, count: int) -> Iterator[Floats]:
    if recipe.seeding == "random":
        return seeding.at_random(points, np.random.default_rng(recipe.random_state))
    if recipe.seeding == "k-means++":
        return seeding.by_squared_distance(points, np.random.default_rng(recipe.random_state))
    usual = max(len(points) if len(points) <= EXACT_ROWS else SAMPLE_ROWS, SAMPLE_ROWS_PER_CLUSTER * count)
    sample = points[spread_rows(len(points), recipe.sample or min(usual, MOST_SAMPLE_ROWS))]
    return seeding.by_density(sample, recipe.delta) if recipe.seeding == "density" else seeding.by_aggregation(sample)


def _best_prefix(points: Floats, recipe: Recipe) -> Floats:
    """The first K seeds, for the K whose clusters have the highest Calinski-Harabasz index."""
    most = min(MOST_AUTOMATIC_CLUSTERS, max(2, round(len(points) ** 0.5)))
    seeds = np.array(list(islice(_seeds(points, recipe, most), most)))
    sample = points[spread_rows(len(points), ROWS_TO_CHOOSE_K)]
    table, total = Terms(sample), squared_from(sample, sample.mean(axis=0)).sum()
    if len(seeds) == 1 or (sample == sample[0]).all() or total == 0:
        return seeds[:1]
    indices = []
    for count in range(2, len(seeds) + 1):
        found = _finish(table, recipe, _begin(table, recipe, seeds[:count]))
        unexplained = max(np.square(sample - found.centres[found.labels]).sum() / total, 1e-20)
        indices.append((1 - unexplained) / (count - 1) * (len(sample) - count) / unexplained)
    return seeds[: 2 + first_largest(np.array(indices))]
