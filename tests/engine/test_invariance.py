"""Verdicts depend on the readings alone: not on batching, restarts, when fits are done, names, order or units."""

import gc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kmwatch.config.limits import Limits
from kmwatch.config.sources import Source
from kmwatch.demo.simulation import Fault, simulate
from kmwatch.inputs import Batch, Series
from kmwatch.intake.files import FileOptions, read_file
from kmwatch.times import DAY, HOUR, MINUTE, SECOND
from tests.engine.driving import NOW, Run, batch

RULES = {"detection": {"warm_up": 60, "window": 300, "value_window": 200}, "variables": {"do": {"min": 6}}}


def unruly_fleet(seed, rows):
    """Stations of each kind, with faults, holes, late variables, repeats, late readings and bad clocks."""
    rng, series, parts = np.random.default_rng(seed), [], []
    for number, (kind, interval) in enumerate([("river", HOUR), ("buoy", 15 * MINUTE), ("river", 2 * DAY)]):
        kinds = rng.choice(["step", "drift", "noise", "stuck", "missing"], 5)
        faults = [Fault(k, rng.choice(["do", "ph"]), *rng.integers(1, (rows, 120)), rng.normal(0, 6)) for k in kinds]
        record = simulate(kind, rows, seed=seed + number, start=0, interval=interval, faults=faults)
        time, values = record.time.copy(), np.full((rows, 6), np.nan)
        values[:, : len(record.variables)] = record.values
        values[: rng.integers(rows), 0] = values[rng.random(values.shape) < 0.03] = np.nan
        time[rng.integers(rows, size=2)] = NOW + 900 * DAY, -9000 * DAY
        order = (np.arange(rows) + 30 * (rng.random(rows) < 0.02)).argsort(kind="stable")
        order = order.repeat(1 + (rng.random(rows) < 0.02))
        series.append(Series(f"station-{number}", record.variables))
        parts.append((np.full(len(order), number), time[order], values[order]))

    levels = np.arange(rows // 2)
    profiles = np.full((len(levels), 6), np.nan)
    depth = 10.0 + 40 * (levels % 25)
    profiles[:, :3] = np.c_[depth, 20 - depth / 70 + rng.normal(0, 0.1, len(levels)), rng.normal(35, 0.02, len(levels))]
    series.append(Series("float", ("pres", "temp", "psal"), depth="pres"))
    parts.append((np.full(len(levels), 3), levels // 25 * DAY, profiles))

    alone = np.full((len(levels), 6), np.nan)
    alone[:, 0] = rng.normal(8, 0.1, len(levels))
    series += [Series("raft", (name,), join=10 * SECOND) for name in ("ph", "do")]
    parts.append((4 + levels % 2, levels // 2 * HOUR + levels % 2 * SECOND, alone))

    mixed = np.concatenate([np.linspace(0, 1, len(part[0])) for part in parts]).argsort(kind="stable")
    index, time, values = (np.concatenate(column)[mixed] for column in zip(*parts, strict=True))
    return Batch(series, index.astype(np.int32), time, values, NOW)


def told(run):
    return run.readings(), sorted(run.alerts, key=lambda alert: alert["station"]), run.duplicates


@settings(max_examples=12)
@given(st.integers(0, 1000), st.lists(st.integers(1, 3600), min_size=1, max_size=40), st.randoms(use_true_random=False))
def test_batches_restarts_and_early_fits_change_nothing(seed, cuts, random):
    fleet = unruly_fleet(seed, 900)
    whole, pieces = Run(**RULES).give(fleet).finish(), Run(**RULES)
    edges = [0, *sorted(cuts), len(fleet)]
    for start, end in zip(edges, edges[1:], strict=False):  # noqa: RUF007
        pieces.give(fleet.take(slice(start, end)))
        if random.random() < 0.5:
            pieces.engine.fit_ahead()
        if random.random() < 0.3:
            pieces.restart()
    assert told(pieces.finish()) == told(whole)
    assert whole.alerts
    assert whole.duplicates


def test_one_reading_at_a_time_is_the_same_as_all_at_once():
    fleet = unruly_fleet(7, 500)
    singly = Run(**RULES).give(fleet, range(1, len(fleet))).finish()
    assert told(singly) == told(Run(**RULES).give(fleet).finish())


def test_batches_leave_no_garbage_that_waits_for_the_collector():
    fleet, run = unruly_fleet(3, 900), Run(**RULES)
    run.give(fleet.take(slice(1500)))
    gc.collect()
    gc.disable()
    try:
        run.give(fleet.take(slice(1500, None)), range(50, 2000, 50))
        assert gc.collect() == 0
    finally:
        gc.enable()


def disguised(time, values, seed):
    rng, width = np.random.default_rng(seed), values.shape[1]
    order = rng.permutation(width)
    converted = values * 10 ** rng.uniform(-3, 3, width) * 1.8 + np.nanstd(values, axis=0) * rng.uniform(-3, 3, width)
    return batch(time, converted[:, order], [f"x{column}" for column in order], station="other")


def assert_same_verdicts(time, values, seed):
    plain = Run().give(batch(time, values, [f"x{column}" for column in range(values.shape[1])]))
    other = Run().give(disguised(time, values, seed))
    assert plain.column("alert").any()
    assert (plain.column("alert") == other.column("alert")).all()
    assert (plain.column("incident").astype(bool) == other.column("incident").astype(bool)).all()
    assert (plain.column("anomaly") == other.column("anomaly")).all()
    np.testing.assert_allclose(plain.column("score"), other.column("score"), rtol=1e-3, atol=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_names_order_and_units_change_nothing(seed):
    faults = [Fault("step", "ph", 1500, 40), Fault("noise", "do", 2500, 60, 1), Fault("stuck", "ph", 3200, 200)]
    record = simulate("buoy", 4000, seed=seed, faults=faults)
    assert_same_verdicts(record.time, record.values, seed)


def test_names_order_and_units_change_nothing_in_real_records(records):
    for seed, path in enumerate(sorted((records / "labelled").glob("[epr]*.csv.gz"))):
        rows = read_file(path, FileOptions(), Source(), Limits()).batch.take(slice(30_000))
        # A logger's codes are physical checks' business, and stop being codes in other units.
        assert_same_verdicts(rows.time, np.where(np.abs(rows.values) == 7999, np.nan, rows.values), seed)


@settings(max_examples=25)
@given(st.lists(st.floats(allow_infinity=False), min_size=1, max_size=12), st.integers(0, 99), st.booleans())
def test_wild_values_give_finite_scores(pool, seed, profiles):
    rng = np.random.default_rng(seed)
    time = np.arange(400) // (20 if profiles else 1) * HOUR
    rows = batch(time, rng.choice(pool, (400, 3)), ("pres", "temp", "psal"), depth="pres" if profiles else None)
    run = Run(**RULES).give(rows).finish()
    assert not np.isinf(run.column("score")).any()
    assert run.restart().summary().readings + run.duplicates == 400


def test_a_variable_far_from_zero_is_watched_as_closely():
    """Single precision alone would round these values to the nearest 64."""
    record = simulate("buoy", 6000, seed=1, faults=[Fault("drift", "ph", 5000, 300, 12)])
    names = [f"x{column}" for column in range(record.values.shape[1])]
    plain, far = (Run().give(batch(record.time, record.values + offset, names)) for offset in (0, 1e9))
    assert "level" in {alert["reason"] for alert in plain.alerts}
    assert [(each["reason"], each["time"]) for each in far.alerts] == [
        (each["reason"], each["time"]) for each in plain.alerts
    ]
    np.testing.assert_allclose(far.column("score")[3000:], plain.column("score")[3000:], atol=0.5)
