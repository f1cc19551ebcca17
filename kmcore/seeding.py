"""Where the centres start. Each seeding yields points, best first, so that any K is a prefix."""

from collections.abc import Iterator
from itertools import islice
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from kmcore.arrays import TIE, Floats, blocks, first_largest, spread_rows, squared_from, squared_pairs

Seeding = Literal["density", "aggregation", "grades", "given", "k-means++", "random"]

_NEIGHBOURS = 0.03  # the share of pairs that a δ taken from the data makes neighbours
_PROBES = 32  # the points whose pairs are looked at for that
_SMALLEST_GROUP = 5
_RADIUS_EXPONENT = 0.13


def densities(pairs: Floats, delta: float | None) -> Floats:
    """Σ exp(−d² / 2δ²) over each point's neighbours within δ, itself included. `pairs` holds squared distances."""
    reach = _squared_delta(pairs) if delta is None else delta * delta
    near = np.flatnonzero(pairs <= reach * (1 + TIE))
    return np.bincount(near // len(pairs), np.exp(pairs.take(near) / (-2 * reach)), len(pairs)).astype(np.float64)


def _squared_delta(pairs: Floats) -> float:
    probed = pairs[spread_rows(len(pairs), _PROBES)]
    apart = probed[probed > 0]
    if not len(apart):
        return 1.0
    rank = min(int(len(apart) * max(_NEIGHBOURS, 2 / len(pairs))), len(apart) - 1)
    return float(np.partition(apart, rank)[rank])


def _in_overlooked_groups(pairs: Floats, dense: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """A small or wide cluster can lie wholly below the mean density, and would get no seed.

    Unlike an outlier, a point of such a cluster has many others within half its distance from any dense point.
    """
    company = (pairs < pairs[dense].min(axis=0) / 4).sum(axis=0, dtype=np.uint16)
    overlooked: NDArray[np.bool_] = company > max(_SMALLEST_GROUP, _NEIGHBOURS * len(pairs))
    return overlooked


def by_density(points: Floats, delta: float | None) -> Iterator[Floats]:
    """DMKmeans: the densest point, then each time the dense point farthest from those chosen.

    If the dense points run out, as they do when most points are equal, the sparse ones follow, densest first.
    """
    pairs = squared_pairs(points)
    density = densities(pairs, delta)
    dense = density >= density.mean() * (1 - TIE)
    if delta is None:
        dense |= _in_overlooked_groups(pairs, dense)
    gaps = np.full(len(points), np.inf)
    merit = density
    while merit.any():
        row = first_largest(merit)
        yield points[row]
        np.minimum(gaps, pairs[row], out=gaps)
        merit = gaps * dense
        if not merit.any():
            merit = density * (gaps > 0)


def aggregation_scores(distances: Floats) -> tuple[Floats, float]:
    """Each point's ω = Deg · G / Cavgd, and the radius R.

    Cavgd is undefined for a lone point, whose ω is then 0, and zero among equal points, which take the least Cavgd
    found elsewhere.
    """
    count = len(distances)
    radius = float(distances.sum() / max(count * (count - 1), 1) / count**_RADIUS_EXPONENT)
    near = (distances <= radius).astype(np.float64)
    degree = near.sum(axis=1)
    among = np.concatenate([(near[rows] @ distances * near[rows]).sum(axis=1) for rows in blocks(count, 4 * count)])
    closeness = among / np.maximum(degree * (degree - 1), 1)
    closeness[closeness == 0] = closeness[closeness > 0].min(initial=radius or 1)
    to_higher = distances.min(axis=1, where=degree > degree[:, None], initial=np.inf)
    gap = np.where(degree < degree.max(), to_higher, distances.max(axis=1))
    return (degree > 1) * degree * gap / closeness, radius


def by_aggregation(points: Floats) -> Iterator[Floats]:
    """The point of highest ω, again and again, each time removing all within R of it."""
    distances = np.sqrt(squared_pairs(points))
    scores, radius = aggregation_scores(distances)
    while scores.max() >= 0:
        row = first_largest(scores)
        yield points[row]
        scores[distances[row] <= radius] = -1


def by_squared_distance(points: Floats, random: np.random.Generator) -> Iterator[Floats]:
    """Greedy k-means++: of a few points drawn in proportion to squared distance, the one that lowers the error most."""
    gaps = squared_from(points, first := points[random.integers(len(points))])
    yield first
    while gaps.any():
        drawn = points[random.choice(len(points), 4, p=gaps / gaps.sum())]
        outcomes = [np.minimum(gaps, squared_from(points, point)) for point in drawn]
        best = first_largest(-np.sum(outcomes, axis=1))
        yield drawn[best]
        gaps = outcomes[best]


def at_random(points: Floats, random: np.random.Generator) -> Iterator[Floats]:
    return (points[row] for row in random.permutation(len(points)))


def take(seeds: Iterator[Floats], count: int, points: Floats) -> Floats:
    """Exactly `count` centres. Where the seeding runs out, each next is the point farthest from those chosen."""
    chosen = list(islice(seeds, count))
    if len(chosen) < count:
        gaps = np.minimum.reduce([squared_from(points, centre) for centre in chosen])
        while len(chosen) < count:
            chosen.append(points[first_largest(gaps)])
            np.minimum(gaps, squared_from(points, chosen[-1]), out=gaps)
    return np.array(chosen)
