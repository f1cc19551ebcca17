"""The DMKmeans paper's comparison: five clusters and the 3σ rule on Argo floats, against the data centres' flags."""

from collections.abc import Callable

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from benchmarks.papers.baselines import Result, minmax, plain, run
from benchmarks.papers.page import Rows, timed
from kmcore import DMKMeans
from kmcore.arrays import Floats
from kmcore.rule import SIGMAS, fit_rule
from tests.records import RECORDS

K, DELTA, ETA = 5, 0.5, 0.01
METHODS: dict[str, tuple[Callable[[Floats, int], Result], int]] = {
    "DMKmeans": (lambda points, seed: run(DMKMeans(K, delta=DELTA, eta=ETA, tol=0), points), 1),
    "Plain": (lambda points, seed: plain(points, K, seed, eta=ETA), 10),
    "MinMax": (lambda points, seed: minmax(points, K, seed, ETA), 10),
}


def compare() -> tuple[dict[str, Rows], Figure]:
    header = ["Float", "Levels (bad)", "Method", "Iterations", "SSE", "Flagged", "Detection rate", "Precision"]
    results: list[list[object]] = [[*header, "Accuracy"]]
    times: list[list[object]] = [["Float", *METHODS]]
    paths = sorted((RECORDS / "labelled").glob("argo-*.csv.gz"))
    figure = Figure(figsize=(12, 3.2 * len(paths)), layout="constrained")
    for path, panels in zip(paths, figure.subplots(len(paths), len(METHODS), squeeze=False), strict=True):
        name = path.name.removeprefix("argo-").removesuffix(".csv.gz")
        record = pl.read_csv(path, infer_schema_length=None).drop_nulls()
        values, bad = record.select("pres", "temp", "psal").to_numpy(), record["label"].to_numpy() == 1
        points = (values - values.mean(axis=0)) / values.std(axis=0)
        times.append([name])
        for (method, (work, runs)), axes in zip(METHODS.items(), panels, strict=True):
            outcomes = [timed(lambda w=work, p=points, s=seed: w(p, s)) for seed in range(runs)]
            n_iter, error, flagged, *rates = np.mean([_judge(points, found, bad) for found, _ in outcomes], axis=0)
            sizes = f"{len(bad):,} ({bad.sum():,})", method, f"{n_iter:.0f}", f"{error:,.0f}", f"{flagged:.0f}"
            results.append([name, *sizes, *(f"{rate:.1%}" for rate in rates)])
            times[-1].append(f"{np.mean([time for _, time in outcomes]):.1f}")
            _draw(axes, values, outcomes[0][0], _flags(points, outcomes[0][0]), bad)
            axes.set(title=f"{name}: {method}", xlabel="Salinity", ylabel="Temperature (°C)")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    return {"argo": results, "argo-times": times}, figure


def _flags(points: Floats, found: Result) -> NDArray[np.bool_]:
    distances = np.linalg.norm(points - found.centres[found.labels], axis=1)
    return fit_rule(distances, found.labels, K).score(distances, found.labels) >= SIGMAS


def _judge(points: Floats, found: Result, bad: NDArray[np.bool_]) -> list[float]:
    flags = _flags(points, found)
    caught, error = (flags & bad).sum(), np.square(points - found.centres[found.labels]).sum()
    return [found.n_iter, error, flags.sum(), caught / bad.sum(), caught / max(flags.sum(), 1), (flags == bad).mean()]


def _draw(axes: Axes, values: Floats, found: Result, flags: NDArray[np.bool_], bad: NDArray[np.bool_]) -> None:
    where = values[:, [2, 1]]
    axes.scatter(*where.T, s=3, c=found.labels, cmap="Set2", vmin=0, vmax=8)
    axes.scatter(*where[bad].T, s=22, facecolors="none", edgecolors="C3", linewidths=0.5, label="Marked bad")
    axes.scatter(*where[flags].T, s=18, marker="+", color="black", linewidths=0.6, label="Flagged at 3σ")
