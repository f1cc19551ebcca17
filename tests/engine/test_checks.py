"""Each check tells of something that the others miss, or tell later. Faults come in many sizes, to suit any weights."""

from functools import cache

import numpy as np
import pytest

from kmwatch.engine.checks import CHECKS, Checks
from kmwatch.times import DAY, HOUR, MINUTE
from tests.engine.driving import NOW, Run, batch
from tests.engine.rivers import A_DAY, ramp
from tests.engine.test_profiles import DEPTHS, float_record

SIZES = np.geomspace(0.03, 30, 18)
VARIABLES = {"a": {"valid_max": 900}, "b": {"min": -500}}
PAST, FLOATS_PAST = 40 * A_DAY, 25


def healthy(start, stop, noise=0.02):
    rows = np.arange(start, stop)
    day = np.sin(2 * np.pi * rows / A_DAY)[:, None]
    return day + np.array([10, 10, 100, 0]) + np.random.default_rng(start).normal(0, noise, (len(rows), 4))


def series(values, start, station="s"):
    values[:, 3] = np.where(values[:, 3] > 2, values[:, 3], 0)
    return batch((start + np.arange(len(values))) * 15 * MINUTE, values.round(2), ("a", "b", "cond", "oil"), station)


def profiles(record, start, station="s"):
    time = (start + np.arange(len(record))).repeat(len(DEPTHS)) * 10 * DAY
    return batch(time, record.reshape(-1, 3), ("PRES", "TEMP", "PSAL"), station, depth="PRES")


@cache
def past(kind):
    if kind == "float":
        return Run().give(profiles(float_record()[:FLOATS_PAST], 0)).finish().engine.dump("s")
    values = healthy(0, PAST, 0.25 if kind == "rough" else 0.02)
    if kind == "floods":
        for day in (20, 25):
            values[day * A_DAY : (day + 1) * A_DAY, 0] += 8 * np.hanning(A_DAY)
    if kind == "fouled":
        values[: -2 * A_DAY : 40, 0] += 3
    return Run().give(series(values, 0)).engine.dump("s")


def added(shape, to="plain", column=0, sizes=SIZES):
    def futures():
        for size in sizes:
            values = healthy(PAST, PAST + len(shape))
            values[:, column] += size * np.asarray(shape)
            yield series(values, PAST)

    return to, futures


def changed(rows, change, to="plain"):
    def futures():
        change(values := healthy(PAST, PAST + rows, 0.25 if to == "rough" else 0.02))
        yield series(values, PAST)

    return to, futures


def put(cells, value):
    return lambda values: values.__setitem__(cells, value)


def turn_over(values):
    values[:, 1] -= 2 * np.sin(2 * np.pi * np.arange(len(values)) / A_DAY) * ramp(len(values), 12)


def freeze(values):
    values[2:] = values[1]


def sunk(cells, sizes, count=1, to="float"):
    def futures():
        for size in sizes:
            record = float_record()[FLOATS_PAST : FLOATS_PAST + count]
            record[cells] += size
            yield profiles(record, FLOATS_PAST)

    return to, futures


def unbalanced():
    for size in np.geomspace(0.002, 0.05, 8):
        record = float_record()[FLOATS_PAST : FLOATS_PAST + 1]
        record[0, 45, 1:] += -0.05, size
        yield profiles(record, FLOATS_PAST)


def fresh(given):
    return None, lambda: [given]


STEP, SPIKE = [0] * 24 + [1] * 3, [0] * 24 + [1, 0]
FAULTS = {
    "invalid": fresh(batch([0], [901])),
    "impossible": fresh(batch([0], [15], ["ph"])),
    "limit": fresh(batch([0], [-501], ["b"])),
    "clock": fresh(batch([0, NOW + 900 * DAY], [1, 2])),
    "dead_probe": changed(40, put(np.s_[:, 0], np.nan)),
    "dry": fresh(batch(np.arange(801) * HOUR, [*(550 + 300 * np.sin(np.arange(800) / 2)), 3.87], ["cond"])),
    "jump": added(STEP[:-2]),
    "step": added(STEP, "floods"),
    "spike": added(SPIKE, "fouled"),
    "blip": added(SPIKE, "floods"),
    "noise": added((-1) ** np.arange(24) * ramp(24, 12), sizes=SIZES[:9]),
    "stuck": changed(2 * A_DAY, put(np.s_[:, 0], 10)),
    "frozen": changed(6, freeze, "rough"),
    "drift": added(ramp(14 * A_DAY, 14 * A_DAY), sizes=[8]),
    "cycle": changed(3 * A_DAY, turn_over, "rough"),
    "mismatch": changed(A_DAY, turn_over),
    "gross": added(ramp(A_DAY, A_DAY), sizes=[30]),
    "awakening": changed(3, put(np.s_[:, 3], 5.2)),
    "surge": added([0] * 24 + [1, 1.5, 2, 2.5], "floods"),
    "level": added(ramp(60, 50), "floods", sizes=SIZES[10:]),
    "rare": added(ramp(60, 50), sizes=SIZES[7:]),
    "warm_up": fresh(series(healthy(0, 220) + 50 * (np.arange(220) // 10 == 5)[:, None] * [1, 0, 0, 0], 0)),
    "pressure": sunk((0, 50, 0), [-120]),
    "argo_spike": sunk((0, 50, 1), [2.5], to=None),
    "unbalanced": ("float", unbalanced),
    "outlier": sunk((0, 30, 1), np.geomspace(0.1, 5, 8)),
    "density": sunk(np.s_[0, 60:, 2], [-0.08], to=None),
    "offset": sunk(np.s_[:, :, 2], [0.02], count=4),
}


def first_told(checks, check):
    """For each size, the time of the first incident that this check could have opened."""
    (kind, futures), run = FAULTS[check.name], Run(checks, variables=VARIABLES)
    stations = []
    for number, future in enumerate(futures()):
        stations.append(station := str(number))
        if kind:
            run.engine.load(station, past(kind))
        future.series[0] = future.series[0]._replace(station=station)
        run.give(future)
    alike = (check.reason, check.kind, check.severity)
    fired = run.finish().fired("station", "time", "reason", "kind", "severity")
    return [next((each[1] for each in fired if each[0] == own and each[2:] == alike), "never") for own in stations]


@pytest.mark.parametrize("name", FAULTS)
def test_each_check_is_needed(name):
    (check,) = (each for each in CHECKS.every() if each.name == name)
    others = Checks(*([each for each in group if each is not check] for group in CHECKS))
    assert any(ours < theirs for ours, theirs in zip(first_told(CHECKS, check), first_told(others, check), strict=True))


def test_every_check_has_a_fault_here():
    """A tick finds silence, in `test_silence`, and `distance` is never used beside the others."""
    assert {check.name for check in CHECKS.every()} == {*FAULTS, "silence", "distance"}


def test_as_printed_every_anomaly_is_an_alert():
    values = healthy(PAST, PAST + A_DAY)
    values[10::20, 0] += SIZES[2:12:2]
    run = Run(detection={"alerts": "anomalies"})
    run.engine.load("s", past("plain"))
    assert set(run.give(series(values, PAST)).fired("reason")) == {("distance",)}
    assert (run.column("alert") == (run.column("score") >= 3)).all()
