import numpy as np
import pytest

from kmwatch.engine.profiles.order import out_of_order
from kmwatch.times import DAY
from tests.engine.driving import Run, batch

DEPTHS = np.r_[10:400:10, 400:2001:50].astype(float)


def float_record(profiles=40):
    """[profile, level, (pressure, temperature, salinity)] in stable water."""
    rng, fading = np.random.default_rng(0), np.exp(-DEPTHS / 500)
    season = rng.normal(0, 1, (profiles, 1)) * fading**2
    temperature = 3 + 15 * fading + season + rng.normal(0, 0.003, (profiles, len(DEPTHS)))
    salinity = 34.9 + 0.5 * fading + 0.05 * season + rng.normal(0, 0.0007, temperature.shape)
    return np.stack([np.broadcast_to(DEPTHS, salinity.shape), temperature, salinity], axis=2).round(3)


def judged(record):
    time = np.arange(len(record)).repeat(len(DEPTHS)) * 10 * DAY
    return Run().give(batch(time, record.reshape(-1, 3), ("PRES", "TEMP", "PSAL"), depth="PRES")).finish()


@pytest.mark.parametrize("direction", [1, -1])
def test_stable_water_raises_nothing_on_the_way_down_or_up(direction):
    run = judged(float_record()[:, ::direction])
    assert (run.story(), run.summary().state) == ([], "normal")
    assert np.isfinite(run.column("score")[-len(DEPTHS) :]).all()


@pytest.mark.parametrize(
    ("profile", "levels", "column", "change", "reason", "variable"),
    [
        (0, 50, 0, -120, "pressure", "PRES"),
        (0, 50, 1, 2.5, "spike", "TEMP"),
        (0, 50, 2, -0.4, "spike", "PSAL"),
        (0, slice(60, None), 2, -0.08, "density", "PSAL"),
        (30, 60, 2, 0.2, "spike", "PSAL"),
    ],
)
def test_the_argo_checks(profile, levels, column, change, reason, variable):
    record = float_record()
    record[profile, levels, column] += change
    run = judged(record)
    assert run.story() == [(reason, variable, "firing"), (reason, variable, "recovered")]
    assert run.column("alert").argmax() == profile * len(DEPTHS) + getattr(levels, "start", levels)


def test_profiles_under_a_bad_clock_are_still_told_apart():
    time = np.r_[1000:1004, 0:2].repeat(len(DEPTHS)) * 10 * DAY
    rows = batch(time, float_record(6).reshape(-1, 3), ("PRES", "TEMP", "PSAL"), depth="PRES")
    run = Run().give(rows).give(batch([20 * DAY], [[10, 18, 35.4]], ("PRES", "TEMP", "PSAL"), depth="PRES"))
    assert run.story() == [("clock", None, "firing")]


def test_conductivity_drift_is_caught_and_stays_open():
    record = float_record()
    record[25:, :, 2] += 0.005 * np.arange(1, 16)[:, None]
    run = judged(record)
    assert run.story()[0] == ("offset", "PSAL", "firing")
    first = run.column("alert").argmax()
    assert 25 <= first // len(DEPTHS) <= 31
    assert run.column("incident")[first : first + 8 * len(DEPTHS)].all()


@pytest.mark.parametrize(
    ("depths", "wrong"),
    [
        ([1, 2, 2, 3], []),
        ([1, 2, 900, 4, 5, 6], [2]),
        ([10, 30, 50, 70, 90, 71, 110], []),
        ([10, 30, 50, 70, 90, 110, 130, 110, 105, 150], [7, 8]),
        ([75, 70, 50, 60, 80, 100, 120, 140], [0, 1]),
        ([900, 800, 700], []),
        ([1], []),
    ],
)
def test_pressure_order(depths, wrong):
    assert out_of_order(np.array(depths, float)).nonzero()[0].tolist() == wrong
