"""One contract for all four estimators, with scikit-learn as the oracle."""

import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_clusterer
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris, make_blobs
from sklearn.metrics import adjusted_rand_score, davies_bouldin_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import check_estimator

from kmcore import AggregationKMeans, DMKMeans, EvidenceKMeans, MIWASKMeans
from kmcore.lloyd import Terms
from kmcore.recipe import Recipe, Start, cluster

IRIS, SPECIES = load_iris(return_X_y=True)
each_estimator = pytest.mark.parametrize("kind", [DMKMeans, MIWASKMeans, AggregationKMeans, EvidenceKMeans])


@pytest.mark.parametrize(("rows", "columns", "k"), [(200, 2, 3), (2000, 6, 5), (6000, 50, 12), (900, 3, 300)])
@pytest.mark.parametrize("stopping", ["error", "membership", "davies-bouldin"])
def test_plain_loop_matches_scikit_learn_from_the_same_seeds(rows, columns, k, stopping):
    points, _ = make_blobs(rows, columns, cluster_std=3, random_state=rows)
    ours = DMKMeans(k, init=points[:k], tol=0, stopping=stopping).fit(points)
    theirs = KMeans(k, init=points[:k], n_init=1, tol=0).fit(points)
    assert_array_equal(ours.labels_, theirs.labels_)
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-9)
    assert ours.inertia_ == pytest.approx(theirs.inertia_)


def test_an_empty_cluster_takes_the_farthest_point_as_in_scikit_learn():
    start = np.vstack([IRIS[[0, 60]], np.full(4, 1000)])
    ours, theirs = DMKMeans(3, init=start, tol=0).fit(IRIS), KMeans(3, init=start, n_init=1, tol=0).fit(IRIS)
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_)


def test_davies_bouldin_index_is_the_standard_one():
    found, table = cluster(IRIS, Recipe(3, tol=0)), Terms(IRIS)
    index = table.assign(found.centres - table.origin, found.weights).davies_bouldin
    assert index == pytest.approx(davies_bouldin_score(IRIS, found.labels))


@pytest.mark.parametrize(
    "shape",
    [
        {"n_samples": 2000, "centers": 5},
        {"n_samples": [800, 600, 300, 200, 100]},
        {"n_samples": 2000, "centers": 5, "cluster_std": [0.5, 0.75, 1, 1.25, 1.5]},
        {"n_samples": 30_000, "centers": 5},
    ],
)
def test_separated_clusters_are_found(shape):
    for seed in range(5):
        points, truth = make_blobs(n_features=6, center_box=(-30, 30), random_state=seed, **shape)
        assert adjusted_rand_score(truth, DMKMeans(5).fit_predict(points)) > 0.99


def test_the_sample_does_not_fall_in_step_with_a_cycle():
    points = np.tile(100 * np.eye(8), (256, 1)) + np.random.default_rng(0).normal(size=(2048, 8))
    assert np.bincount(DMKMeans(8).fit_predict(points)).tolist() == [256] * 8


@pytest.mark.parametrize("seeding", ["density", "aggregation", "k-means++"])
@pytest.mark.parametrize("k", [2, 3, 6])
def test_automatic_k(seeding, k):
    points, _ = make_blobs(600, centers=20 * np.eye(k), random_state=k)
    assert DMKMeans("auto", seeding=seeding, random_state=0).fit(points).n_clusters_ == k


def test_a_refit_goes_on_from_the_previous_model_unless_that_is_stale():
    recipe = Recipe(3, weights="miwas")
    cold = cluster(IRIS, recipe)
    warm = cluster(IRIS, recipe, Start(cold.centres[::-1], cold.weights))
    assert warm.n_iter < cold.n_iter
    assert_array_equal(warm.labels, 2 - cold.labels)
    for stale in (cold.centres + 1000, cold.centres[:2], cold.centres[:, :3]):
        assert_array_equal(cluster(IRIS, recipe, Start(stale)).centres, cold.centres)


@each_estimator
@pytest.mark.filterwarnings("ignore:.*does not inherit from")
def test_scikit_learns_own_checks(kind):
    results = check_estimator(kind(2), on_skip=None, on_fail=None)
    failed = {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"}
    failed.pop("check_estimators_unfitted", None)  # it wants scikit-learn's own class of error
    assert len(results) > 30
    assert not failed


@each_estimator
def test_pipeline_clone_and_grid_search(kind):
    model = kind(random_state=0)
    assert is_clusterer(model)
    assert repr(clone(model)) == f"{kind.__name__}(random_state=0)"
    name = f"{kind.__name__.lower()}__n_clusters"
    pipeline, folds = make_pipeline(MinMaxScaler(clip=True), model), KFold(3, shuffle=True, random_state=0)
    assert GridSearchCV(pipeline, {name: [1, 3]}, cv=folds).fit(IRIS).best_params_ == {name: 3}
    search = GridSearchCV(pipeline, {name: [1, 3]}, cv=folds, scoring="adjusted_rand_score").fit(IRIS, SPECIES)
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict(IRIS), search.best_estimator_[-1].labels_)


@each_estimator
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_data_frames(kind, frame):
    table = frame(dict(zip("abcd", IRIS.T, strict=True)))
    model = kind(3, random_state=0).fit(table)
    assert_array_equal(model.labels_, kind(3, random_state=0).fit_predict(IRIS))
    assert model.feature_names_in_.tolist() == list("abcd")
    with pytest.raises(ValueError, match="in that order"):
        model.predict(table[list("dcba")])
    assert not hasattr(model.fit(IRIS), "feature_names_in_")


@pytest.mark.parametrize(
    ("model", "points", "message"),
    [
        (DMKMeans(5), IRIS[:4], "fewer than n_clusters"),
        (DMKMeans(1), pd.DataFrame({"ph": [7, np.nan]}), "nan in row 1, column 'ph'"),
        (DMKMeans(1), np.ma.masked_equal([[7], [-9999]], -9999), "nan in row 1"),
        (DMKMeans(1), [[1e200]], "rescale"),
        (DMKMeans(1), [[1e-200], [2e-200]], "rescale"),
        (DMKMeans(1), [["river", 1]], "numbers only"),
        (DMKMeans(1), [1, 2], "rows and columns"),
        (DMKMeans(0), IRIS, "n_clusters must"),
        (DMKMeans(2.5), IRIS, "n_clusters must"),
        (DMKMeans(delta=0), IRIS, "delta must"),
        (DMKMeans(tol=np.nan), IRIS, "tol must"),
        (DMKMeans(seeding="dense"), IRIS, "seeding must be one of 'density'"),
        (DMKMeans(seeding="grades"), IRIS, "needs `init`"),
        (DMKMeans(init="random"), IRIS, "pass seeding='random'"),
        (DMKMeans(init=IRIS[:2]), IRIS, r"must have \(5, 4\)"),
        (EvidenceKMeans(), -IRIS, "Negative values"),
        (EvidenceKMeans(focal_sets=["a", "b"]), IRIS, "one for each"),
        (EvidenceKMeans(focal_sets=["a", "b", "c", "c"]), IRIS, "must differ"),
    ],
)
def test_bad_input_is_named(model, points, message):
    with pytest.raises(ValueError, match=message):
        model.fit(points)


def test_use_before_fit_is_named():
    with pytest.raises(ValueError, match="not fitted"):
        DMKMeans().predict(IRIS)


@each_estimator
def test_memory_on_a_large_input(kind):
    points = np.abs(make_blobs(100_000, 10, centers=5, random_state=0)[0])
    tracemalloc.start()
    try:
        kind(random_state=0).fit(points)
        assert tracemalloc.get_traced_memory()[1] < 10 * points.nbytes
    finally:
        tracemalloc.stop()


def test_fitting_imports_nothing_heavy():
    script = "import kmcore, sys; kmcore.DMKMeans(1).fit([[1]]); print({'sklearn', 'scipy', 'river'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
