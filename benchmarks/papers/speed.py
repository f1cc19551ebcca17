"""Measure kmcore's speed and memory, and fail if they have regressed: python -m benchmarks.papers.speed"""

import argparse
import resource
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.papers.page import machine, publish, timed
from kmcore import AggregationKMeans, DMKMeans, EvidenceKMeans, MIWASKMeans
from kmcore.arrays import Floats
from kmcore.estimator import Estimator
from kmcore.recipe import Recipe, cluster

K = 5
LAYOUTS = 10
SLIDE = 500
"""New readings between one fit and the next."""


def blobs(rows: int, columns: int, seed: int, apart: float = 40) -> Floats:
    """K clusters of unit deviation and unequal sizes, with centres in a cube of side `apart`. No value is negative."""
    random = np.random.default_rng(seed)
    centres = 10 + random.uniform(0, apart, (K, columns))
    return centres[random.choice(K, rows, p=random.dirichlet([8] * K))] + random.normal(size=(rows, columns))


def best_times(*works: Callable[[], object], repeats: int) -> Floats:
    """Taken in turn, so that a busy moment slows each alike."""
    return np.min([[timed(work)[1] for work in works] for _ in range(repeats)], axis=0)


def beside_scikit_learn(apart: float) -> tuple[Floats, float]:
    """Mean times of scikit-learn's fit, ours, and our refits without and with weights; and our worst error ratio."""
    from sklearn.cluster import KMeans

    times, errors = [], []
    with threadpool_limits(1):
        for seed in range(LAYOUTS):
            stream = blobs(2000 + SLIDE, 6, seed, apart)
            earlier, points = stream[:2000], stream[SLIDE:]
            peer, ours = KMeans(K, n_init=1, random_state=seed), DMKMeans(K)
            refits = [partial(cluster, points, r, cluster(earlier, r)) for r in (Recipe(K), Recipe(K, weights="miwas"))]
            times.append(best_times(partial(peer.fit, points), partial(ours.fit, points), *refits, repeats=15))
            errors.append(ours.inertia_ / peer.inertia_)
    return np.mean(times, axis=0), max(errors)


def scaling(kind: type[Estimator]) -> tuple[float, float, float]:
    """Mean times for 10,000 and 100,000 rows, and the whole process's peak memory in MB."""
    times = []
    with threadpool_limits(1):
        for seed in range(LAYOUTS):
            points, fit = blobs(100_000, 10, seed), kind(random_state=seed).fit
            times.append(best_times(partial(fit, points[:10_000]), partial(fit, points), repeats=2))
    small, large = np.mean(times, axis=0)
    return small, large, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="update docs/papers.md; use a quiet machine")
    write = parser.parse_args().write
    rows: list[list[object]] = [["Measure", "Found", "Figure"]]
    regressions = []

    def check(name: str, found: str, figure: float, most: float | None) -> None:
        rows.append([name, found, figure])
        if most is not None and figure > most:
            regressions.append(f"{name} is over {most:g}")

    for kind in (DMKMeans, MIWASKMeans, AggregationKMeans, EvidenceKMeans):
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            small, large, memory = fresh.submit(scaling, kind).result()
        check(f"{kind.__name__}: time, 100,000 ÷ 10,000 rows", f"{large:.1f} ÷ {small:.1f} ms", large / small, 15)
        check(f"{kind.__name__}: peak MB of the process", "", round(memory), 500)
    for shape, apart, most_error in (("Separated", 40, 1.05), ("Overlapping", 4, None)):
        (peer, *times), error = beside_scikit_learn(apart)
        for name, time, most in zip(("fit", "refit", "refit with MIWAS"), times, (1, 0.5, 0.5), strict=True):
            check(f"{shape}: {name} ÷ scikit-learn's fit", f"{time:.2f} ÷ {peer:.2f} ms", time / peer, most)
        check(f"{shape}: worst squared error ÷ scikit-learn's", "", error, most_error)
    publish("speed", rows, write, machine())
    sys.exit("\n".join(regressions) or None)


if __name__ == "__main__":
    main()
