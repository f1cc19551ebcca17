"""Bad data and bad water: their kinds, flags and severities, at any interval and from the first reading."""

import numpy as np
import pytest

from kmwatch.times import DAY, MINUTE, SECOND
from tests.engine.driving import Run, batch
from tests.engine.rivers import A_DAY, AN_HOUR, River, opening_rows


@pytest.mark.parametrize("hours", [2, 4, 12])
@pytest.mark.parametrize("variables", [{}, {"do": {"min": 4}}])
def test_real_hypoxia_is_critical_water_and_good_data(hours, variables):
    river = River(3 * A_DAY)
    edges = np.cumsum([0, hours * AN_HOUR, A_DAY, hours * AN_HOUR])
    share = (1 - np.cos(np.pi * np.interp(np.arange(3 * A_DAY), edges, [0, 1, 1, 0]))) / 2
    river["do"][:] *= 1 - 0.97 * share
    run = river.run(variables=variables)
    assert set(run.fired("kind", "variable")) == {("water", "do")}
    assert ("critical",) in run.fired("severity")
    assert set(run.column("kind")[run.column("alert")]) == {"water"}
    assert (run.column("flags") == 1).all()


def test_a_probe_that_is_swapped_for_one_far_off_is_the_sensors_doing():
    values = np.r_[np.random.default_rng(0).normal(3.08, 0.005, 1000), 0.2, [np.nan] * 6, np.linspace(4.09, 4.1, 20)]
    first, second = Run().give(batch(np.arange(len(values)) * 5 * MINUTE, values)).fired("id", "kind", "follows")
    assert second[1:] == ("sensor", first[0])


def test_water_that_has_no_oxygen_left_is_not_a_stuck_probe():
    river = River(3 * A_DAY).add("do", -5, over=12 * AN_HOUR)
    river["do"].clip(0, out=river["do"])
    assert (river.run().column("flags") == 1).all()


@pytest.mark.parametrize("interval", [SECOND, MINUTE, 15 * MINUTE, DAY])
def test_a_lone_spike_is_a_warning_about_the_sensor_however_large(interval):
    river = River(40, interval).add("conductivity", 100, 10, 11)
    run = river.run()
    assert run.fired("kind", "severity") == [("sensor", "warning")]
    assert run.alerts[-1]["resolution"] == "recovered"
    assert river.flags(run, "conductivity").tolist() == [1] * 10 + [4] + [1] * 29


@pytest.mark.parametrize("interval", [SECOND, MINUTE, 15 * MINUTE, DAY])
@pytest.mark.parametrize(("over", "kind"), [(1, "sensor"), (40, "water")])
def test_a_large_lasting_departure_is_critical_whichever_its_kind(interval, over, kind):
    run = River(80, interval).add("conductivity", 10, over=over).run()
    assert run.fired("kind", "severity")[-1] == (kind, "critical")


@pytest.mark.parametrize(("name", "good", "bad"), [("pH", 7.5, 14.75), ("DO_mgL", 9, -99), ("x", 400, 7999)])
def test_impossible_values_fail_from_the_first_reading_and_are_never_learnt(name, good, bad):
    values = np.random.default_rng(0).normal(good, good / 100, 1500)
    wrong = np.arange(1500) % 500 < 200
    run = Run().give(batch(np.arange(1500) * 15 * MINUTE, np.where(wrong, bad, values), [name]))
    assert set(run.fired("reason", "kind")) == {("impossible", "sensor")}
    assert ((run.column("flags")[:, 0] == 4) == wrong).all()
    assert 0.9 * good < run.column("low")[-1, 0] < run.column("high")[-1, 0] < 1.1 * good


@pytest.mark.parametrize(("name", "unit", "value"), [("ph", "mV", -40), ("phase", "", 30), ("do_delta", "", -20)])
def test_a_name_that_leaves_doubt_makes_nothing_impossible(name, unit, value):
    assert Run().give(batch([0], [value], [name], units=(unit,))).story() == []


@pytest.mark.parametrize("interval", [SECOND, 15 * MINUTE, DAY])
@pytest.mark.parametrize("fault", [slice(0, 20), slice(60, 100), slice(160, 190)])
def test_a_gross_fault_in_warm_up_is_told_once_judged_and_hides_nothing_later(interval, fault):
    values = np.random.default_rng(0).normal(10, 0.1, 320)
    values[fault] += 50
    values[300:] += np.minimum(np.arange(20) / 2, 4)
    run = Run(detection={"warm_up": 200}).give(batch(np.arange(320) * interval, values))
    first, second, *_ = opening_rows(run, "a")
    assert (first, run.alerts[0]["worst"]) == (200, pytest.approx(60, abs=1))
    assert 300 <= second < 315


def test_a_gross_fault_that_outlasts_the_warm_up_is_critical_and_its_end_no_alarm():
    values = np.random.default_rng(0).normal(10, 0.1, 600)
    values[170:400] += 50
    run = Run().give(batch(np.arange(600) * 15 * MINUTE, values))
    assert ("critical",) in run.fired("severity")
    assert run.column("incident")[200:400].all()
    assert max(opening_rows(run, "a")) < 210


def test_weekly_readings_that_are_coarse_and_clean_raise_nothing_and_a_spill_is_told():
    rng, week = np.random.default_rng(0), np.arange(400)
    season = np.sin(2 * np.pi * week / 52)
    values = np.c_[rng.normal(2.1, 0.06, 400).round(1), (9 + 2 * season + rng.normal(0, 0.4, 400)).round(2)]
    values[390:, 0] = 12 + rng.random(10).round(1)
    run = Run(detection={"warm_up": 52}).give(batch(week * 7 * DAY, values, ("CODMn", "DO")))
    assert run.column("alert").argmax() == 390


def test_a_gap_that_was_filled_with_a_line_is_not_learnt_as_a_fine_sensor():
    values = np.r_[1.5, 1.5, np.linspace(1.6, 1.7, 62), np.random.default_rng(0).normal(1.7, 0.07, 100).round(1)]
    assert Run(detection={"warm_up": 52}).give(batch(np.arange(len(values)) * 7 * DAY, values)).story() == []


def test_directions_take_effect_when_set_later():
    heading = np.interp(np.arange(2000), [1000, 2000], [340, 380]) + np.random.default_rng(0).normal(0, 1, 2000)
    time = np.arange(2000) * 15 * MINUTE
    for directions, quiet in (((), False), (("a",), True)):
        run = Run().give(batch(time[:900], heading[:900])).restart()
        assert (run.give(batch(time[900:], heading[900:] % 360, directions=directions)).story() == []) == quiet


def test_units_take_effect_when_set_later():
    run = Run().give(batch([0], [150], ["temp"])).restart().give(batch([MINUTE], [150.5], ["temp"], units=("°C",)))
    assert run.fired("reason", "unit", "observed") == [("impossible", "°C", 150.5)]
    assert run.summary().units == ("°C",)
