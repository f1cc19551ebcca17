"""Fit the checks' weights to labelled records.

python -m benchmarks.accuracy.fit [--records FOLDER]     # on all of them, and write the weights that ship
"""

import argparse
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from benchmarks.accuracy.measure import COVER, FALSE, NEITHER, counted, judge, result_of, worth
from benchmarks.accuracy.records import FOLDER, Record, load_records
from benchmarks.page import REPOSITORY
from kmwatch.engine.checks import FITTED, Checks, Fitted, checks_with
from kmwatch.engine.profiles import ProfileSignals

SHIPPED = REPOSITORY / "daemon" / "kmwatch" / "engine" / "checks" / "fitted.json"
WEIGHED = tuple(name for name in FITTED if name != "water")
WATER_FACTORS = (1.0, 1.15)
"""At 0.85, plain seasons raise alerts, which a test forbids."""
WATER_LOAD = 2.6
"""The water checks get the lowest factor at which the checks that are not fitted open no more incidents a month."""

SHARPNESS = 8
"""The chance of an alert is taken as s⁸ / (1 + s⁸) for a strength s, which gives F1 a slope to climb."""
FEW_EVENTS = 40
"""A family with this many events counts half."""
_FAINTEST = 1e-300
STEPS, RATE, PULL = 60, 0.15, 0.002


class Candidates(NamedTuple):
    """Of one check. Each lies in a group: an event, or a stretch that one false alarm would cover."""

    group: np.ndarray
    shares: np.ndarray
    """[candidate, yardstick]: the yardstick over the size."""


class Lesson(NamedTuple):
    """All that a fit needs of one record. None of it depends on the weights that ship."""

    family: str
    events: int
    groups: int
    """The events come first."""
    candidates: dict[str, Candidates]
    alerted: np.ndarray
    """The groups in which a check that is not fitted alerts."""
    loads: list[float]
    """For each of the water factors."""


def _listening(water: float, heard: dict[str, list[Any]]) -> Checks:
    """The checks, with those that are to be fitted noting their candidates in place of finding anything."""

    def listener(check: Any) -> Any:
        if check.name not in WEIGHED:
            return check

        def find(own: Any, readings: Any, signals: Any) -> None:
            """With one weight of 1 and the others 0, a strength is the size over that yardstick."""
            found = []
            for name in own.weights:
                own.weight = SimpleNamespace(**{other: float(other == name) for other in own.weights})
                found.append(type(check).find(own, readings, signals))
            if found[0]:
                strengths = np.stack([each.strength for each in found], axis=1)
                row = found[0].row[keep := strengths[:, 0] > 0]
                offset = row * isinstance(signals, ProfileSignals)
                heard[own.name].append((readings.claimed[row], offset, 1 / strengths[keep]))

        return type("Listener", (type(check),), {"find": find})(check.weights, least=_FAINTEST)

    checks = checks_with({**FITTED, "water": {"factor": water}})
    return Checks(*([listener(check) for check in group] for group in checks))


def lesson_of(record: Record) -> Lesson:
    (found, events), loads = worth(record), []
    group = np.where(found == FALSE, events + np.arange(len(found)) // COVER, found)
    for water in sorted(WATER_FACTORS, key=lambda water: water == 1) if record.family != "argo" else (1,):
        heard: dict[str, list[Any]] = {name: [] for name in WEIGHED}
        judged = judge(record, _listening(water, heard))
        loads.append((water, result_of(record, judged).load))
    candidates = {}
    for name, parts in heard.items():
        if parts:
            time, offset, shares = map(np.concatenate, zip(*parts, strict=True))
            own = group[record.batch.time.searchsorted(time) + offset]
            keep = (own != NEITHER) & np.isfinite(shares).all(axis=1)
            candidates[name] = Candidates(own[keep], shares[keep])
    alerted = np.unique(group[counted(record, judged.kind) & (group != NEITHER)])
    return Lesson(
        record.family, events, events + len(found) // COVER + 1, candidates, alerted, [x for _, x in sorted(loads)]
    )


def fit(lessons: Sequence[Lesson]) -> Fitted:
    loads = np.mean([lesson.loads for lesson in lessons if lesson.family != "argo"], axis=0)
    water = next(
        (factor for factor, load in zip(WATER_FACTORS, loads, strict=True) if load <= WATER_LOAD), WATER_FACTORS[-1]
    )
    weights = _climb([lesson for lesson in lessons if lesson.family != "spill"])
    named = {name: dict(zip(FITTED[name], map(_rounded, weights[name]), strict=True)) for name in WEIGHED}
    return named | {"water": {"factor": water}}


def _climb(lessons: Sequence[Lesson]) -> Mapping[str, np.ndarray]:
    """Raise the mean of the families' expected F1, by Adam on the logarithms of the weights."""
    starts = np.cumsum([0, *(lesson.groups for lesson in lessons)])
    families = sorted({lesson.family for lesson in lessons})
    family = np.repeat([families.index(lesson.family) for lesson in lessons], np.diff(starts))
    is_event = np.concatenate([np.arange(lesson.groups) < lesson.events for lesson in lessons])
    events = np.bincount(family, is_event)
    importance = events / (events + FEW_EVENTS) / (events / (events + FEW_EVENTS)).sum()
    certain = np.zeros(len(family))
    for start, lesson in zip(starts, lessons, strict=False):
        certain[start + lesson.alerted] = 1e12

    candidates = {}
    for name in WEIGHED:
        own = [
            (start, lesson.candidates[name])
            for start, lesson in zip(starts, lessons, strict=False)
            if name in lesson.candidates
        ]
        candidates[name] = Candidates(
            np.concatenate([start + each.group for start, each in own]),
            np.concatenate([each.shares for _, each in own]),
        )
    records = Counter(name for lesson in lessons for name in lesson.candidates)
    first = {name: _first_guess(each, is_event, records[name]) for name, each in candidates.items()}
    for name, (group, shares) in candidates.items():
        within_reach = shares @ np.exp(first[name]) < 5
        candidates[name] = Candidates(group[within_reach], shares[within_reach])
    logs, slope, spread = dict(first), dict.fromkeys(first, 0.0), dict.fromkeys(first, 0.0)

    for step in range(STEPS):
        weakness = {name: np.maximum(each.shares @ np.exp(logs[name]), 1e-3) for name, each in candidates.items()}
        powers = {name: each ** (-2 * SHARPNESS) for name, each in weakness.items()}
        summed = certain + 1e-40 + sum(np.bincount(candidates[n].group, powers[n], len(family)) for n in WEIGHED)
        chance = 1 / (1 + summed**-0.5)
        both = np.bincount(family, chance) + events
        f1 = 2 * np.bincount(family, chance * is_event) / both
        gain = (2 * importance / both)[family] * (is_event - f1[family] / 2) * chance * (1 - chance) / summed
        for name, (group, shares) in candidates.items():
            downhill = -SHARPNESS * (gain[group] * powers[name] / weakness[name]) @ shares * np.exp(logs[name])
            downhill -= PULL * (logs[name] - first[name])
            slope[name] = 0.7 * slope[name] + 0.3 * downhill
            spread[name] = 0.98 * spread[name] + 0.02 * downhill**2
            size = np.sqrt(spread[name] / (1 - 0.98 ** (step + 1))) + 0.002
            logs[name] = logs[name] + RATE * (1 - 0.9 * step / STEPS) * slope[name] / size
    return {name: np.exp(each) for name, each in logs.items()}


def _first_guess(candidates: Candidates, is_event: np.ndarray, records: int) -> np.ndarray:
    """Each yardstick counts alike among the strongest candidates, and the check has a false alarm for each record."""
    weights = 1 / candidates.shares.mean(axis=0)
    for _ in range(3):
        weakest = np.full(len(is_event), np.inf)
        np.minimum.at(weakest, candidates.group, weakness := candidates.shares @ weights)
        edge = np.sort(weakest[~is_event & (weakest < np.inf)])[:records].max()
        weights = 1 / candidates.shares[weakness <= edge].mean(axis=0)
    np.minimum.at(weakest := np.full(len(is_event), np.inf), candidates.group, candidates.shares @ weights)
    return np.log(weights / np.sort(weakest[~is_event & (weakest < np.inf)])[:records].max())


def _rounded(weight: float) -> float:
    return float(f"{weight:.3g}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=Path, default=FOLDER)
    fitted = fit([lesson_of(record) for record in load_records(parser.parse_args().records)])
    lines = ",\n".join(f"  {json.dumps(name)}: {json.dumps(weights)}" for name, weights in fitted.items())
    SHIPPED.write_text(f"{{\n{lines}\n}}\n")
    print(SHIPPED.read_text())


if __name__ == "__main__":
    main()
