"""The tables of scores: kmwatch's, with each record left out of its fit, and the baselines'."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np

from benchmarks.accuracy.fit import fit, lesson_of
from benchmarks.accuracy.measure import Counts, Result, count, judge, mean_f1, pooled, result_of
from benchmarks.accuracy.records import Record
from benchmarks.page import Rows, publish
from kmwatch.config.rules import Rules
from kmwatch.engine.checks import Fitted, checks_with

SHARES_FLAGGED = np.geomspace(0.0002, 0.05, 25)
RUNS: dict[str, dict[str, float | bool]] = {
    "**kmwatch**": {},
    "With verdicts": {"verdicts": True},
    "`sensitivity = 0.7`": {"sensitivity": 0.7},
    "`sensitivity = 1.4`": {"sensitivity": 1.4},
}


def _f1_columns(families: Mapping[str, Counts]) -> dict[str, object]:
    each = {family.title(): counts.f1 for family, counts in families.items() if family != "spill"}
    return {"Mean F1": f"{mean_f1(families):.3f}", **each}


def _cost_columns(results: Mapping[str, Result]) -> dict[str, str]:
    loads = [result.load for name, result in results.items() if not name.startswith("argo-")]
    spills = pooled({name: result.counts for name, result in results.items()}).get("spill", Counts(0, 0, 0))
    return {
        "Spills caught": f"{spills.caught} of {spills.caught + spills.missed}",
        "Load": f"{np.mean(loads):.1f}",
        "Worst load": f"{max(loads):.1f}",
        "Under an incident": f"{np.mean([result.under_incident for result in results.values()]):.1%}",
        "In doubt": f"{np.mean([result.doubted for result in results.values()]):.1%}",
    }


def _table(rows: Mapping[str, Mapping[str, object]]) -> Rows:
    return [["", *next(iter(rows.values()))], *([name, *row.values()] for name, row in rows.items())]


def _result(record: Record, fitted: Fitted, sensitivity: float = 1, verdicts: bool = False) -> Result:
    rules = Rules(detection={"sensitivity": sensitivity})
    return result_of(record, judge(record, checks_with(fitted), rules, verdicts=verdicts))


def left_out(records: Sequence[Record], write: bool) -> None:
    """Each record is judged under weights that were fitted on the others."""
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        lessons = list(pool.map(lesson_of, records))
        fits = list(pool.map(fit, ([*lessons[:place], *lessons[place + 1 :]] for place in range(len(records)))))
        names = [record.name for record in records]
        runs = {
            run: dict(zip(names, pool.map(partial(_result, **options), records, fits), strict=True))
            for run, options in RUNS.items()
        }
    scores = {run: _f1_columns(pooled({name: each.counts for name, each in runs[run].items()})) for run in runs}
    publish("accuracy.md", "left-out", _table(scores), write)
    publish("accuracy.md", "costs", _table({run: _cost_columns(results) for run, results in runs.items()}), write)


def beside(records: Sequence[Record], write: bool) -> None:
    from benchmarks.accuracy import baselines

    records = [record for record in records if record.family != "spill"]

    def families(alerts: Sequence[np.ndarray]) -> dict[str, Counts]:
        return pooled({record.name: count(record, each) for record, each in zip(records, alerts, strict=True)})

    best = {}
    for name, score in baselines.SCORES.items():
        scores = [np.nan_to_num(score(record), posinf=0) for record in records]
        thresholds = np.quantile(np.concatenate(scores), 1 - SHARES_FLAGGED)
        best[name] = max((families([each >= threshold for each in scores]) for threshold in thresholds), key=mean_f1)
        if score is baselines.printed_rule:
            best[f"{name}, at 3σ"] = families([each >= 3 for each in scores])
    tried = (families([baselines.ioos_qc(record, reach) for record in records]) for reach in (4, 6, 8, 12, 16, 24))
    best["ioos_qc's range and spike tests"] = max(tried, key=mean_f1)
    ranked = sorted(best, key=lambda name: -mean_f1(best[name]))
    publish("accuracy.md", "baselines", _table({name: _f1_columns(best[name]) for name in ranked}), write)
