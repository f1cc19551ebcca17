"""The comparisons of the aggregation-distance and evidence-distance papers."""

from collections.abc import Callable

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from sklearn import datasets, metrics

from benchmarks.papers.baselines import Result, canopy, mixture, plain, run
from benchmarks.papers.page import Rows, timed
from kmcore import AggregationKMeans, DMKMeans, EvidenceKMeans, MIWASKMeans
from kmcore.arrays import Floats, Labels
from tests.records import RECORDS

RUNS = 10  # as in the evidence paper
Method = Callable[[Floats, int, int], Result]


def aggregation(points: Floats, k: int | None, seed: int) -> Result:
    return run(AggregationKMeans(k or "auto", sample=len(points)), points)


METHODS: dict[str, tuple[Method, int]] = {
    "Plain": (plain, RUNS),
    "Gaussian mixture": (mixture, RUNS),
    "Aggregation": (aggregation, 1),
    "Evidence": (lambda x, k, seed: run(EvidenceKMeans(k, tol=0, random_state=seed), x), RUNS),
    "DMKmeans": (lambda x, k, seed: run(DMKMeans(k), x), 1),
    "MIWAS": (lambda x, k, seed: run(MIWASKMeans(k), x), 1),
}


def load() -> dict[str, tuple[Floats, Labels]]:
    """Unscaled, since neither paper mentions scaling. The toy sets are shifted to start at zero, as masses need."""
    folder = RECORDS / "uci"
    cancer = pl.read_csv(folder / "breast-cancer-wisconsin.data", has_header=False, null_values="?").drop_nulls()
    pima = np.loadtxt(folder / "pima-indians-diabetes.csv", delimiter=",")
    lines = [line for end in ("data", "test") for line in (folder / f"segmentation.{end}").read_text().splitlines()]
    segments = np.array([line.split(",") for line in lines if line.count(",") == 19])  # two rows are cut short
    round_blobs, classes = datasets.make_blobs(1500, random_state=170)
    toys = {
        "Noisy moons": datasets.make_moons(1500, noise=0.05, random_state=0),
        "Blobs": datasets.make_blobs(1500, random_state=8),
        "Stretched blobs": (round_blobs @ [[0.6, -0.6], [-0.4, 0.8]], classes),
        "Varied blobs": datasets.make_blobs(1500, cluster_std=[1.0, 2.5, 0.5], random_state=170),
    }
    return {
        "Iris": datasets.load_iris(return_X_y=True),
        "Wine": datasets.load_wine(return_X_y=True),
        "Breast cancer": (cancer.to_numpy()[:, 1:-1].astype(float), cancer.to_numpy()[:, -1]),
        "Digits": datasets.load_digits(return_X_y=True),
        "Pima": (pima[:, :-1], pima[:, -1].astype(int)),
        "Segmentation": (segments[:, 1:].astype(float), np.unique(segments[:, 0], return_inverse=True)[1]),
    } | {name: (points - points.min(axis=0), truth) for name, (points, truth) in toys.items()}


def measure(method: Method, runs: int, points: Floats, truth: Labels) -> Floats:
    """Mean ARI, silhouette, iterations and time."""
    rows = []
    for seed in range(runs):
        found, time = timed(lambda seed=seed: method(points, len(set(truth)), seed))
        silhouette = metrics.silhouette_score(points, found.labels)
        rows.append((metrics.adjusted_rand_score(truth, found.labels), silhouette, found.n_iter, time))
    return np.mean(rows, axis=0)


def compare() -> tuple[dict[str, Rows], Figure]:
    sets = load()
    of_evidence = [name for name in sets if name != "Segmentation"]  # that one is signed
    scores = np.array([[measure(*method, *sets[name]) for method in METHODS.values()] for name in of_evidence])
    tables: dict[str, Rows] = {}
    for at, (name, form) in enumerate({"ari": ".2f", "silhouette": ".2f", "iterations": ".1f", "times": ".1f"}.items()):
        body = ([data, *(f"{v:{form}}" for v in row)] for data, row in zip(of_evidence, scores[..., at], strict=True))
        tables[f"uci-{name}"] = [["Data", *METHODS], *body]
    iris = dict(zip(METHODS, scores[0], strict=True))
    tables["evidence-iris"] = [
        ["On Iris", "ARI", "Silhouette", "Iterations"],
        ["The paper: plain", "0.603", "0.537", "8.8"],
        ["The paper: evidence", "0.719", "0.551", "8.3"],
        *(
            [f"Ours: {n.lower()}", *map(format, iris[n], (".3f", ".3f", ".1f"), strict=True)]
            for n in ("Plain", "Evidence")
        ),
    ]
    tables["aggregation"] = _aggregation_table(sets)
    tables["aggregation-blobs"] = _aggregation_blobs()
    return tables, _plot(of_evidence, scores)


def _aggregation_table(sets: dict[str, tuple[Floats, Labels]]) -> Rows:
    indices = {
        "ARI": metrics.adjusted_rand_score,
        "Mutual information": metrics.adjusted_mutual_info_score,
        "Fowlkes-Mallows": metrics.fowlkes_mallows_score,
        "Homogeneity": metrics.homogeneity_score,
        "Completeness": metrics.completeness_score,
    }
    rows: list[list[object]] = [["Data", "Method", "K", *indices, "ARI over plain", "The paper"]]
    for name, claim in (("Iris", "+83.7%"), ("Segmentation", "+71.0%")):
        points, truth = sets[name]
        k = len(set(truth))
        results = {
            "Plain": [plain(points, k, seed) for seed in range(RUNS)],
            "Canopy": [canopy(points, seed) for seed in range(RUNS)],
            "Aggregation, K given": [aggregation(points, k, 0)],
            "Aggregation, K automatic": [aggregation(points, None, 0)],
        }
        means = {
            method: np.mean([[len(r.centres), *(f(truth, r.labels) for f in indices.values())] for r in runs], axis=0)
            for method, runs in results.items()
        }
        for method, (clusters, *values) in means.items():
            gain = "" if method == "Plain" else f"{values[0] / means['Plain'][1] - 1:+.1%}"
            rows.append([name, method, f"{clusters:g}", *values, gain, claim if "Aggregation" in method else ""])
    return rows


def _aggregation_blobs() -> Rows:
    rows: list[list[object]] = [["Points", "Blobs", "Right K, of 10 layouts", "Mean ARI", "Plain, K given"]]
    for size, k in ((200, 2), (200, 3), (10_000, 4)):
        outcomes = []
        for seed in range(10):
            points, truth = datasets.make_blobs(size, centers=k, cluster_std=0.6, random_state=seed)
            found = AggregationKMeans().fit(points)
            both = found.labels_, plain(points, k, seed).labels
            outcomes.append([found.n_clusters_ == k, *(metrics.adjusted_rand_score(truth, each) for each in both)])
        rows.append([f"{size:,}", k, sum(right for right, *_ in outcomes), *np.mean(outcomes, axis=0)[1:]])
    return rows


def _plot(names: list[str], scores: Floats) -> Figure:
    figure = Figure(figsize=(12, 5.5), layout="constrained")
    for at, (axes, title) in enumerate(zip(figure.subplots(2, sharex=True), ("ARI", "Silhouette"), strict=True)):
        for place, method in enumerate(METHODS):
            axes.bar(np.arange(len(names)) + (place - 2.5) * 0.14, scores[:, place, at], 0.14, label=method)
        axes.set(ylabel=title, xticks=range(len(names)), xticklabels=names)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=len(METHODS), frameon=False)
    return figure
