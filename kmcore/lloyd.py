"""The one Lloyd loop: assign the points, move the centres, adjust the weights.

A squared distance is N Σ wₙ (xₙ − cₙ)² over N columns, so that equal weights give the Euclidean distance.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kmcore.arrays import ROUNDING, TIE, Floats, Labels, blocks, first_largest, first_true, middle
from kmcore.stopping import Assignment
from kmcore.weights import Margins, separations, shares


@dataclass(frozen=True, slots=True)
class Clustering:
    centres: Floats
    weights: Floats
    """One for each column; they sum to 1."""
    labels: Labels
    distances: Floats
    """Each point's from its centre: √Σ metric · (x − c)²."""
    n_iter: int

    @property
    def metric(self) -> Floats:
        """The weights, scaled to a mean of 1."""
        return self.weights * len(self.weights)


class Terms:
    """Points as rows of x, x² and 1, so that one product gives all distances and another all clusters' moments."""

    def __init__(self, points: Floats) -> None:
        self.length, self.width = points.shape
        self.origin = middle(points)
        self.terms = np.empty((2 * self.width + 1, self.length))
        self.columns = self.terms[: self.width]
        for block in blocks(self.length, 8 * self.width):
            self.columns[:, block] = points[block].T
        self.columns -= self.origin[:, None]
        np.square(self.columns, out=self.terms[self.width : -1])
        self.terms[-1] = 1

    def assign(self, centres: Floats, weights: Floats) -> Assignment:
        """Centres are measured from `origin`."""
        count, width = centres.shape
        metric = weights * width
        scaled = centres * metric
        coefficients = np.zeros((count + 1, len(self.terms)))
        coefficients[:-1, :width] = -2 * scaled
        coefficients[:-1, width:-1] = metric
        coefficients[:-1, -1] = (scaled * centres).sum(axis=1)
        coefficients[-1, width:-1] = ROUNDING * metric  # the last row gives each point's rounding error

        labels, squared = np.empty(self.length, np.intp), np.empty(self.length)
        moments = np.zeros((count, len(self.terms)))
        clusters = np.arange(count)[:, None]
        for block in blocks(self.length, coefficients.size):
            terms = self.terms[:, block]
            products = coefficients @ terms
            to_centres, rounding = products[:-1], products[-1]
            least = np.abs(to_centres.min(axis=0))
            labels[block] = first_true(to_centres <= least * (1 + TIE) + rounding)
            squared[block] = least * (least > rounding)
            moments += (labels[block] == clusters).astype(np.float64) @ terms.T
        return Assignment(centres, weights, labels, squared, moments)

    def means(self, assignment: Assignment) -> tuple[Floats, Floats]:
        """The clusters' means and moments, once each empty one has taken the point farthest from its centre."""
        moments = assignment.moments
        if assignment.filled:
            return moments[:, : self.width] / moments[:, -1:], moments
        moments, squared = moments.copy(), assignment.squared.copy()
        for empty in np.flatnonzero(moments[:, -1] == 0):
            squared[moments[assignment.labels, -1] < 2] = 0
            if squared[row := first_largest(squared)] == 0:
                break
            moments[empty] = self.terms[:, row]
            moments[assignment.labels[row]] -= moments[empty]
            squared[(self.columns == self.columns[:, [row]]).all(axis=0)] = 0
        sizes = moments[:, -1:]
        return np.divide(moments[:, : self.width], sizes, out=assignment.centres.copy(), where=sizes > 0), moments

    def clustering(self, assignment: Assignment, n_iter: int) -> Clustering:
        squared, metric = np.empty(self.length), assignment.weights * self.width
        for block in blocks(self.length, 8 * self.width):
            gaps = assignment.centres.T.take(assignment.labels[block], axis=1)
            gaps -= self.columns[:, block]
            gaps *= gaps
            squared[block] = np.einsum("j,ji->i", metric, gaps)
        centres = assignment.centres + self.origin
        return Clustering(centres, assignment.weights, assignment.labels, np.sqrt(squared), n_iter)


def iterate(
    table: Terms,
    assignment: Assignment,
    margins: Margins | None,
    settled: Callable[[Assignment, Assignment], bool],
    max_iter: int,
) -> Clustering:
    n_iter = 0
    while n_iter < max_iter:
        n_iter += 1
        before, weights = assignment, assignment.weights
        centres, moments = table.means(before)
        if margins is not None:
            weights = (weights + shares(margins(separations(centres, moments)))) / 2
        assignment = table.assign(centres, weights)
        may_fill_a_cluster = not assignment.filled and assignment.error > 0
        if not may_fill_a_cluster and (settled(before, assignment) or (before.labels == assignment.labels).all()):
            break
    return table.clustering(assignment, n_iter)
