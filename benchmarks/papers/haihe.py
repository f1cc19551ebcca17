"""The MIWAS paper's Tables 3, 5, 6 and 8."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from scipy.optimize import linear_sum_assignment

from benchmarks.papers.page import Rows
from kmcore.arrays import Floats, nearest, squared_to_centres
from kmcore.recipe import cluster
from kmwatch.classes.classify import standardise
from kmwatch.classes.fit import Fit, fit
from kmwatch.classes.tables import counts, means
from kmwatch.config.classes import Classes
from tests.records import RECORDS

COLUMNS = {"pH": "pH", "DO": "DO", "CODMn": "CODMn", "NH3-N": "NH4N"}
ORDER = [sorted(COLUMNS).index(name) for name in COLUMNS]  # from the model's order to the paper's

PAPER_WEIGHTS = (0.1602, 0.1978, 0.5116, 0.1303)
PAPER_MEANS = (  # readings, then each indicator
    (502, 7.89, 9.43, 1.45, 0.17),
    (700, 8.12, 9.65, 2.38, 0.24),
    (545, 8.12, 8.75, 4.71, 0.54),
    (194, 8.30, 8.49, 8.95, 0.92),
    (137, 7.70, 3.97, 7.20, 1.37),
)
PAPER_AGREEMENT = (97.4, 94.6, 96.9, 92.8, 93.4)
PAPER_SITES = {
    "Gangnanshuiku": (238, 116, 0, 0, 0),
    "Gubeikou": (160, 166, 42, 2, 2),
    "Guoheqiao": (68, 240, 82, 1, 1),
    "Yanhecheng": (32, 150, 155, 14, 2),
    "Bahaoqiao": (4, 19, 163, 23, 29),
    "Sanchakou": (0, 9, 102, 143, 72),
    "Chenggouwan": (0, 0, 1, 11, 31),
}
VARIANTS: dict[str, dict[str, object]] = {
    "Plain k-means": {"weights": "equal"},
    "`miwas`, the default": {},
    "`strong`": {"weights": "strong"},
    "`equation-5`": {"weights": "equation-5"},
    "`equation-7`": {"weights": "equation-7"},
    "Plain k-means, no 3σ cut": {"weights": "equal", "trim": False},
    "`miwas`, no 3σ cut": {"trim": False},
    "Plain k-means, no logarithm": {"weights": "equal", "log": False},
    "`miwas`, no logarithm": {"log": False},
    "`strong`, no logarithm": {"weights": "strong", "log": False},
}


def compare() -> tuple[dict[str, Rows], Figure]:
    record = pl.read_csv(RECORDS / "haihe" / "weekly.csv").filter(pl.col("MonitoringDate") < "2014")
    values = record.select(Classes(columns=COLUMNS).unfitted().columns).to_numpy()
    fits = {name: fit(Classes.model_validate({"columns": COLUMNS} | v), values) for name, v in VARIANTS.items()}
    found = fits["`miwas`, the default"]
    labels, kept = found.clustering.labels, values[found.rows]
    site = np.array([list(PAPER_SITES).index(name) for name in record["station"]])[found.rows]

    cluster_means = means(list(COLUMNS), kept[:, ORDER], labels, 5)
    by_site = counts("Site", list(PAPER_SITES), site, list("12345"), labels)
    agreement = leave_one_out(found, kept)
    tables: dict[str, Rows] = {
        "haihe-weights": [
            ["Method", "Readings", *COLUMNS, "Weighted SSE", "Unweighted SSE", "Iterations"],
            ["The paper: plain k-means", "2,078", *[0.25] * 4, 900, 900, 12],
            ["The paper: MIWAS", "2,078", *PAPER_WEIGHTS, 782, "", 18],
            *(_weights_row(name, each, values) for name, each in fits.items()),
        ],
        "haihe-means": _beside(cluster_means, [[f"{n}", *(f"{v:.2f}" for v in rest)] for n, *rest in PAPER_MEANS]),
        "haihe-agreement": [
            ["Cluster", *"12345"],
            ["The paper", *(f"{share}%" for share in PAPER_AGREEMENT)],
            ["Ours", *(f"{share:.1%}" for share in agreement)],
        ],
        "haihe-sites": _beside(by_site, [[sum(row), *row] for row in PAPER_SITES.values()]),
    }
    return tables, _plot(found, kept[:, ORDER], site)


def leave_one_out(found: Fit, kept: Floats) -> Floats:
    """For each cluster, the share of its readings that a whole new fit without the reading assigns to it again."""
    points, labels = standardise(found.model, kept), found.clustering.labels
    again = np.empty_like(labels)
    for row in range(len(points)):
        without = cluster(np.delete(points, row, axis=0), found.recipe)
        _, same = linear_sum_assignment(squared_to_centres(found.clustering.centres, without.centres, without.weights))
        again[row] = same[nearest(points[[row]], without.centres, without.weights)[0][0]]
    return np.bincount(labels, again == labels) / np.bincount(labels)


def _weights_row(name: str, found: Fit, values: Floats) -> list[object]:
    gaps = standardise(found.model, values[found.rows]) - found.clustering.centres[found.clustering.labels]
    errors = round(found.sse), round(np.square(gaps).sum() / len(COLUMNS))
    return [name, f"{len(found.rows):,}", *found.clustering.weights[ORDER], *errors, found.clustering.n_iter]


def _beside(ours: list[list[str]], paper: Rows) -> Rows:
    header, *body = ours
    pairs = zip(body, paper, strict=True)
    return [header, *([row[0], *(f"{a} ({b})" for a, b in zip(row[1:], its, strict=True))] for row, its in pairs)]


def _plot(found: Fit, kept: Floats, site: np.ndarray) -> Figure:
    figure = Figure(figsize=(12, 4), layout="constrained")
    scatter, *bars = figure.subplots(1, 3)
    labels = found.clustering.labels
    for k in range(5):
        scatter.scatter(*kept[labels == k, 2:].T, s=6, color=f"C{k}", label=f"Cluster {k + 1}")
    scatter.set(xscale="log", yscale="log", xlabel="CODMn (mg/L)", ylabel="NH₃-N (mg/L)", title="Our clusters")
    figure.legend(loc="outside lower center", ncols=5, markerscale=3, frameon=False)
    ours = np.array([np.bincount(labels[site == at], minlength=5) for at in range(len(PAPER_SITES))])
    for axes, title, table in zip(bars, ("Ours", "The paper"), (ours, np.array([*PAPER_SITES.values()])), strict=True):
        shares = table / table.sum(axis=1, keepdims=True)
        for k in range(5):
            axes.barh(list(PAPER_SITES), shares[:, k], left=shares[:, :k].sum(axis=1), color=f"C{k}")
        axes.set(title=f"{title}, by site", xlabel="Share of readings", xlim=(0, 1))
        axes.invert_yaxis()
    return figure
