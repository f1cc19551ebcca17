"""What people use now. Each gives a score for every row, from earlier rows alone."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl
from ioos_qc import qartod
from krcf import RandomCutForest
from river import anomaly, preprocessing
from sklearn.ensemble import IsolationForest

from benchmarks.accuracy.measure import judge
from benchmarks.accuracy.records import Record
from benchmarks.page import REPOSITORY
from kmwatch.config import load

WARM_UP, WINDOW, REFIT = 200, 2000, 1000


def _blocks(rows: int) -> Iterator[tuple[slice, slice]]:
    """Each window, and the rows that are scored by what is learnt from it."""
    start = WARM_UP
    while start < rows:
        end = start + min(start, REFIT)
        yield slice(max(0, start - WINDOW), start), slice(start, end)
        start = end


def half_space_trees(record: Record) -> np.ndarray:
    """As a share of the running 99th percentile."""
    model, scores = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0), []
    for row in record.measured.tolist():
        scores.append(model.score_one(x := dict(enumerate(row))))
        model.learn_one(x)
    series = pl.Series(scores, dtype=pl.Float64, strict=False)
    return (series / series.rolling_quantile(0.99, window_size=WINDOW, min_samples=2 * WARM_UP).shift()).to_numpy()


def random_cut_forest(record: Record) -> np.ndarray:
    """On shingles of four rows, with each variable scaled by its mean step in the first window."""
    values, scores = record.measured, []
    steps = np.abs(np.diff(values, axis=0, prepend=values[:1]))
    scales = np.cumsum(steps, axis=0) / np.arange(1, len(values) + 1)[:, None]
    scales = np.maximum(scales[np.minimum(np.arange(len(values)), WINDOW)], 1e-9)
    forest = RandomCutForest({"dimensions": values.shape[1], "shingle_size": 4, "num_trees": 30, "random_seed": 0})
    for row in ((values - values[0]) / scales).tolist():
        scores.append(forest.score(row))
        forest.update(row)
    return np.array(scores)


def isolation_forest(record: Record) -> np.ndarray:
    values, scores = record.measured, np.zeros(len(record.batch))
    for window, block in _blocks(len(values)):
        scores[block] = -IsolationForest(random_state=0).fit(values[window]).score_samples(values[block])
    return scores


def _z_scores(values: np.ndarray) -> np.ndarray:
    rolling = {"window_size": WINDOW, "min_samples": WARM_UP}
    z = (pl.all() - pl.all().rolling_mean(**rolling).shift()) / pl.all().rolling_std(**rolling).shift()
    return np.nan_to_num(np.abs(pl.DataFrame(values).select(z).to_numpy()), posinf=0).max(axis=1)


def z_score(record: Record) -> np.ndarray:
    return _z_scores(record.measured)


def z_score_of_differences(record: Record) -> np.ndarray:
    return _z_scores(np.diff(record.measured, axis=0, prepend=record.measured[:1]))


def ioos_qc(record: Record, threshold: float) -> np.ndarray:
    """QARTOD's gross range and spike tests, whose limits an operator would set for each site.

    Here they are `threshold` deviations of the window. The spike test looks one row ahead, which we allow it.
    """
    values, flagged = record.measured, np.zeros(len(record.batch), np.bool_)
    for window, block in _blocks(len(values)):
        for known, column in zip(values[window].T, values[block].T, strict=True):
            if (reach := threshold * known.std()) and len(column) > 2:
                span = qartod.gross_range_test(column, fail_span=(known.mean() - reach, known.mean() + reach))
                spike = qartod.spike_test(column, fail_threshold=threshold * np.diff(known).std())
                flagged[block] |= (np.asarray(span) == qartod.QartodFlags.FAIL) | (spike == qartod.QartodFlags.FAIL)
    return flagged


def printed_rule(record: Record) -> np.ndarray:
    """Levels of a profile are taken as any other readings, as in the paper."""
    plain = replace(record.batch, series=[record.batch.series[0]._replace(depth=None)])
    return judge(record._replace(batch=plain), rules=load(REPOSITORY / "configs" / "paper.toml").rules).score


SCORES: dict[str, Callable[[Record], np.ndarray]] = {
    "river's Half-Space Trees": half_space_trees,
    "Random Cut Forest": random_cut_forest,
    "Isolation Forest": isolation_forest,
    "Rolling z-score": z_score,
    "Rolling z-score of differences": z_score_of_differences,
    "The printed rule": printed_rule,
}
