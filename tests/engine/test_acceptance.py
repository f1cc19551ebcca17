"""What is taken as normal, by time or by a person, and what never is. Trouble that recurs is one incident."""

import numpy as np
import pytest

from kmwatch.engine.incidents.manners import MANNERS
from kmwatch.times import DAY, HOUR, MINUTE, SECOND
from tests.engine.driving import Run, batch
from tests.engine.rivers import A_DAY, AN_HOUR, RANGES, River, opening_rows, order, ramp


def endings(run):
    return {alert["resolution"] for alert in run.alerts} - {None}


@pytest.mark.parametrize("over", [1, 2 * AN_HOUR])
@pytest.mark.parametrize(("name", "ranges", "days"), [("ph", -6, 3), ("conductivity", 8, 4), ("turbidity", 8, 20)])
def test_a_gross_shift_stays_open_and_the_clean_water_after_it_is_no_alarm(name, ranges, days, over):
    run = River((days + 2) * A_DAY).add(name, ranges, 0, days * A_DAY, over).run()
    assert run.column("incident")[4 * AN_HOUR : days * A_DAY].all()
    assert ("critical",) in run.fired("severity")
    assert max(opening_rows(run, name)) < 4 * AN_HOUR
    assert endings(run) == {"recovered"}
    assert run.summary().state == "normal"


@pytest.mark.parametrize(("left_behind", "news"), [(-1.5, False), (-8, True)])
def test_a_spill_may_end_in_water_that_has_moved_on_a_little(left_behind, news):
    river = River(5 * A_DAY).add("conductivity", 8, 0, 4 * A_DAY, over=8).add("conductivity", left_behind, 4 * A_DAY)
    assert (max(opening_rows(river.run(), "conductivity")) >= 4 * A_DAY) == news


def test_a_long_patience_does_not_let_a_gross_spill_be_learnt():
    run = River(14 * A_DAY).add("turbidity", 8, over=40).run(detection={"rebaseline_after": "8d"})
    assert endings(run) == set()


@pytest.mark.parametrize("reading", [3.87, 1700])
def test_no_value_of_a_broken_probe_is_flagged_good(reading):
    river = River(7 * A_DAY)
    river["conductivity"][:] = reading + (river["conductivity"] - 430) / 100
    run = river.run()
    assert set(river.flags(run, "conductivity")) <= {3, 4}
    assert endings(run) == set()
    assert set(run.fired("kind")) == {("sensor",)}


@pytest.mark.parametrize("days", [2, 8, 25])
def test_a_modest_shift_is_accepted_and_the_way_back_is_no_alarm(days):
    run = River((days + 2) * A_DAY).add("ph", 1.3, 0, days * A_DAY).run()
    assert [ending for _, _, ending in run.story()] == ["firing", "rebaselined"]


def test_what_was_accepted_excuses_nothing_beyond_it():
    river = River(3 * A_DAY).add("ph", 1.3).add("ph", 6, 2 * A_DAY, over=6 * AN_HOUR)
    assert 2 * A_DAY < opening_rows(river.run(), "ph")[-1] < 2 * A_DAY + 6 * AN_HOUR


def test_a_gross_shift_that_eases_must_be_modest_for_a_whole_day():
    run = River(4 * A_DAY).add("ph", 1.3).add("ph", 6, 0, 2 * A_DAY).run(detection={"rebaseline_after": "36h"})
    assert run.column("incident")[1 : 3 * A_DAY].all()


def test_a_clock_that_is_set_back_modestly_delays_acceptance_by_no_more_than_a_day():
    river = River(2 * A_DAY).add("ph", 1.3)
    river.time[10:] -= 5 * DAY + 7 * MINUTE
    assert endings(river.run()) == {"rebaselined"}


def test_noise_that_was_accepted_is_news_again_after_days_without_it():
    river, rows = River(9 * A_DAY), np.arange(9 * A_DAY)
    river["do"][:] += 0.25 * (-1) ** rows * ((rows < A_DAY // 2) | (rows > 8 * A_DAY))
    run = river.run(detection={"rebaseline_after": "2h"})
    assert not any(24 < row < 8 * A_DAY for row in opening_rows(run, "do"))
    assert opening_rows(run, "do")[-1] > 8 * A_DAY


def test_only_the_first_way_back_is_excused():
    river = River(4 * A_DAY).add("ph", 1.3, 0, 2 * A_DAY).add("ph", -1.3, 3 * A_DAY)
    assert opening_rows(river.run(), "ph")[-1] >= 3 * A_DAY


def test_a_few_readings_are_not_accepted_however_far_apart():
    river = River(30).add("ph", 1.3, 0, 8)
    river.time[2:] += np.arange(28) * DAY
    run = river.run()
    assert run.column("incident")[1:8].all()
    assert endings(run) == {"recovered"}


def test_a_person_may_accept_a_gross_shift_and_the_way_back_is_no_alarm():
    river = River(14 * A_DAY).add("conductivity", 8, 0, 12 * A_DAY)
    run = order(river.start().give(river.rows(0, 50)), "rebaseline", "conductivity")
    told = len(run.alerts)
    assert endings(run) == {"rebaselined"}
    assert run.give(river.rows(50)).alerts[told:] == []


def test_a_limit_recovers_when_it_is_kept_whatever_else_is_unusual():
    river = River(A_DAY).add("conductivity", 12, over=40).add("conductivity", -4, 50, over=20)
    limits = {"conductivity": {"max": river["conductivity"][70:].max() + 1}}
    run = river.run(variables=limits)
    assert ("limit", "conductivity", "recovered") in run.story()
    assert {alert["reason"] for alert in run.summary().incidents} == {"level"}


def test_a_limit_that_was_broken_first_does_not_stay_open_for_what_came_with_it():
    river = River(A_DAY).add("ph", 6, over=40)
    run = river.start(variables={"ph": {"max": 7.9}}).give(river.rows(0, 60))
    run.restart(variables={"ph": {"max": 13}}).give(river.rows(60))
    assert {alert["reason"] for alert in run.summary().incidents} == {"level"}


def test_a_stuck_probe_is_never_accepted_though_the_noise_after_it_is():
    river = River(12 * A_DAY)
    river["do"][: 4 * A_DAY] = river["do"][0]
    river["do"][4 * A_DAY :] += 0.25 * (-1) ** np.arange(8 * A_DAY)
    run = river.run()
    assert run.column("incident")[A_DAY : 4 * A_DAY].all()
    assert ("stuck", "do", "recovered") in run.story()


@pytest.mark.parametrize(("value", "reason"), [(3, "limit"), (-99, "impossible")])
def test_a_rebaseline_mutes_neither_a_limit_nor_an_impossible_value(value, reason):
    river = River(A_DAY)
    river["do"][:10] = river["do"][50:] = value
    run = order(river.start(variables={"do": {"min": 4}}).give(river.rows(0, 10)), "rebaseline")
    assert ("limit", "do", "rebaselined") not in run.story()
    assert reason in [alert["reason"] for alert in run.give(river.rows(10)).summary().incidents]


def test_an_earlier_incident_has_not_recovered_when_a_later_one_is_accepted():
    river = River(60).add("ph", 3, 5, 6).add("ph", 10, 6, over=15)
    run = order(river.start().give(river.rows()), "rebaseline")
    assert endings(run) == {"rebaselined"}


def test_a_rebaseline_retires_a_dead_probe():
    river = River(8 * A_DAY)
    river["do"][:] = np.nan
    run = order(river.start().give(river.rows(0, 50)), "rebaseline", "do").give(river.rows(50))
    assert run.story() == [("silence", "do", "firing"), ("silence", "do", "rebaselined")]


@pytest.mark.parametrize("interval", [SECOND, MINUTE, HOUR])
def test_trouble_that_keeps_coming_back_is_one_standing_incident_which_ends(interval):
    values = np.where((np.arange(2200) % 20 < 4) & (np.arange(2200) < 2000), 3.0, 5.0)
    run = Run(variables={"a": {"min": 4}}, detection={"warm_up": 9999}).give(batch(np.arange(2200) * interval, values))
    assert [ending for _, _, ending in run.story()] == ["firing", "recovered"] * 3
    assert run.column("incident")[40:1990].all()
    assert not run.column("incident")[2040:].any()


def test_trouble_that_comes_back_seldom_is_told_each_time():
    values = np.where(np.arange(600) % 120 < 4, 3.0, 5.0)
    run = Run(variables={"a": {"min": 4}}, detection={"warm_up": 9999}).give(batch(np.arange(600) * HOUR, values))
    assert len(run.opened("limit")) == 5
    assert np.count_nonzero(run.column("incident")) < 5 * 10


def test_a_standing_incident_waits_through_lulls_that_grow_but_not_for_ever():
    values = np.full(400, 5.0)
    values[np.cumsum([0, 6, 6, 10, 16, 26])] = 3
    run = Run(variables={"a": {"min": 4}}, detection={"warm_up": 9999}).give(batch(np.arange(400) * HOUR, values))
    assert len(run.opened("limit")) == 3
    assert run.column("incident").nonzero()[0][-1] == pytest.approx(64 + MANNERS.longest_hold / HOUR, abs=2)


def test_a_standing_incident_flags_no_good_value_and_swallows_no_spill():
    river = River(4 * A_DAY).add("turbidity", 10, 3 * A_DAY + 20, over=8)
    river["turbidity"][: 3 * A_DAY : 30] += 4 * RANGES["turbidity"]
    run = river.run()
    spikes, spill = ([row for row in opening_rows(run, "turbidity") if (row > 3 * A_DAY) == late] for late in (0, 1))
    assert len(spikes) == 3
    assert spill
    assert set(river.flags(run, "turbidity")[250:270]) == {1}


def test_a_tide_that_begins_to_reach_the_station_is_learnt_within_weeks():
    river = River(56 * A_DAY)
    tide = np.sin(2 * np.pi * river.time / (12.42 * HOUR))
    river["conductivity"][:] += 3 * RANGES["conductivity"] * np.interp(tide, [0.6, 0.9], [0, 1])
    rows = opening_rows(run := river.run(), "conductivity")
    assert 0 < len(rows) <= 8
    assert not run.column("incident")[28 * A_DAY :].any()


def test_a_salt_front_at_spring_tides_is_a_habit():
    time = np.arange(90 * A_DAY) * 15 * MINUTE
    tide = np.sin(2 * np.pi * time / (12.42 * HOUR)) * (1 + 0.3 * np.sin(2 * np.pi * time / (14.77 * DAY)))
    salt = 2 + 20 * np.interp(tide, [1.0, 1.15], [0, 1]) + np.random.default_rng(0).normal(0, 0.05, len(time))
    run = Run().give(batch(time, salt.round(2)))
    assert not run.column("alert")[35 * A_DAY :].any()


def test_a_young_station_does_not_learn_a_modest_spill():
    values = 10 + np.sin(np.arange(700) * 2 * np.pi / A_DAY) + np.random.default_rng(0).normal(0, 0.02, 700)
    for start in (210, 560):
        values[start : start + 90] += 9 * ramp(90, 30) * ramp(90, 30)[::-1]
    rows = opening_rows(Run().give(batch(np.arange(700) * 15 * MINUTE, values)), "a")
    assert rows[0] < 300
    assert rows[-1] > 560


def test_an_incident_outlives_its_check_when_the_settings_change():
    river = River(A_DAY).add("ph", 2, 0, 10)
    river["ph"][10:12] = np.nan
    run = river.start().give(river.rows(0, 10)).restart(detection={"alerts": "anomalies"}).give(river.rows(10))
    assert ("jump", "ph", "recovered") in run.story()
