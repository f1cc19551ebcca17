"""A station with a past still tells of trouble: nothing is swallowed by an open incident, or learnt from an old one."""

import numpy as np
import pytest

from kmwatch.inputs import Command
from kmwatch.times import DAY, HOUR, MINUTE, SECOND, iso
from tests.engine.driving import NOW, Run, batch
from tests.engine.rivers import A_DAY, AN_HOUR, RANGES, River, opening_rows

INTERVALS = [SECOND, MINUTE, 15 * MINUTE, DAY]


def opened_from(run, variable, start, rows):
    return any(start <= row < start + rows for row in opening_rows(run, variable))


def test_a_noisy_probe_that_then_falls_is_told_again():
    river = River(200)
    river["ph"][:] += 0.15 * (-1) ** np.arange(200)
    river["ph"][100:] -= 4
    run = river.run()
    assert run.column("incident")[99]
    assert opened_from(run, "ph", 100, 2)
    assert run.fired("severity", "follows")[-1][0] == "critical"
    assert run.fired("follows")[-1] != (None,)


def test_a_drifting_probe_that_then_collapses_is_told_again():
    river = River(15 * A_DAY).add("do", -2, over=13 * A_DAY)
    collapse = river.run().column("reason").tolist().index("drift") + 10
    river["do"][collapse:] = 0.3
    run = river.run()
    assert run.column("incident")[collapse - 1]
    assert opened_from(run, "do", collapse, AN_HOUR)


def test_cleaning_a_drifting_probe_ends_its_incident_and_is_no_alarm():
    drifting = River(15 * A_DAY).add("ph", 2, over=13 * A_DAY).run()
    cleaned = drifting.column("reason").tolist().index("drift") + 10
    run = River(cleaned + 50).add("ph", 2, 0, cleaned, over=13 * A_DAY).run()
    assert run.story()[-1] == ("drift", "ph", "recovered")
    assert max(opening_rows(run, "ph")) < cleaned


@pytest.mark.parametrize("over", [1, 2 * AN_HOUR])
def test_a_rise_after_a_storms_dip_is_told(over):
    river = River(A_DAY).add("conductivity", -3, over=2 * AN_HOUR)
    river.add("conductivity", 500 / RANGES["conductivity"], 8 * AN_HOUR, over=over)
    run = river.run()
    assert run.column("incident")[8 * AN_HOUR - 1]
    assert opened_from(run, "conductivity", 8 * AN_HOUR, 3 * AN_HOUR)


@pytest.mark.parametrize("interval", INTERVALS)
def test_a_step_that_becomes_ten_times_worse_is_news(interval):
    run = River(40, interval).add("conductivity", 2).add("conductivity", 20, 10).run()
    first, *later = run.fired("id", "follows", "severity")
    assert later[0][1] == first[0] != later[0][0]
    assert later[-1][2] == "critical"
    assert opened_from(run, "conductivity", 10, 4)


def test_a_step_that_becomes_impossible_is_news():
    assert opened_from(River(40).add("ph", 2).add("ph", 20, 10).run(), "ph", 10, 1)


def test_a_gross_spill_that_becomes_far_worse_is_news_but_one_that_slides_on_is_not():
    assert opened_from(River(A_DAY).add("turbidity", 8, over=4).add("turbidity", 80, 60).run(), "turbidity", 60, 4)
    run = River(A_DAY).add("turbidity", 8, over=4).add("turbidity", 3, 4, over=80).run()
    assert max(opening_rows(run, "turbidity")) < 8


def test_a_slow_slide_is_no_news_however_far_it_goes_but_a_quick_one_is():
    slow, quick = (
        River(300).add("turbidity", 8, over=4).add("turbidity", 30, 44, over=over).run() for over in (250, 16)
    )
    assert max(opening_rows(slow, "turbidity")) < 8
    assert opened_from(quick, "turbidity", 44, 16)


def test_a_value_that_jumps_on_must_come_back_to_where_it_first_left():
    run = River(A_DAY).add("ph", 1.3).add("ph", 1, 10, 30).add("ph", -1.3, 60).run()
    assert run.column("incident")[1:60].all()


def test_a_spike_in_a_spill_is_no_news():
    run = River(A_DAY).add("turbidity", 8, over=4).add("turbidity", 80, 60, 61).run()
    assert max(opening_rows(run, "turbidity")) < 8


def test_a_probe_that_comes_free_catches_up_without_an_alarm():
    river = River(3 * A_DAY)
    river["do"][12:250] = river["do"][12]
    assert river.run().story() == [("stuck", "do", "firing"), ("stuck", "do", "recovered")]


def dip_then_collapse(interval=15 * MINUTE):
    river = River(A_DAY, interval).add("ph", -2, 0, AN_HOUR)
    river["do"][1:] -= 5
    return river


@pytest.mark.parametrize("interval", INTERVALS)
def test_a_variable_that_outlasts_the_named_one_gets_its_own_incident(interval):
    run = dip_then_collapse(interval).run()
    assert run.alerts[0]["variable"] == "ph"
    assert {alert["variable"] for alert in run.summary().incidents} == {"do"}
    closed = next(alert for alert in run.alerts if alert["resolution"] and alert["id"] == run.alerts[0]["id"])
    assert (closed["variables"], closed["resolution"]) == (["ph", "do"], "recovered")


def test_a_variable_that_already_has_its_own_incident_gets_no_second():
    run = River(A_DAY).add("ph", -1.5, 0, 10).add("conductivity", 10, 2).run()
    assert run.fired("variable") == [("ph",), ("conductivity",)]
    assert run.story()[-1] == ("jump", "ph", "recovered")


def test_maintenance_of_the_named_variable_hides_no_other():
    river = dip_then_collapse()
    run = river.start().give(river.rows(0, 3))
    run.give(Command("maintenance", "s", int(river.time[3]), "ph", NOW + DAY)).give(river.rows(3, 6))
    assert ("jump", "ph", "maintenance") in run.story()
    assert {alert["variable"] for alert in run.summary().incidents} == {"do"}


def test_a_closing_message_gives_the_worst_value_and_its_time():
    river = River(A_DAY).add("ph", -2, 0, 20)
    river["ph"][10:12] -= 0.1, 0.2
    closed = river.run().alerts[-1]
    assert (closed["worst"], closed["worst_time"]) == (river["ph"][11].round(3), iso(int(river.time[11])))
    assert f"its worst was {closed['worst']:g}" in closed["message"]


def test_a_spike_is_seen_twelve_days_after_a_fouled_probe_is_cleaned():
    river = River(33 * A_DAY).add("turbidity", 3, 32 * A_DAY, 32 * A_DAY + 1)
    fouling = np.geomspace(0.05, 10, 20 * A_DAY) * np.random.default_rng(0).random(20 * A_DAY)
    river["turbidity"][: 20 * A_DAY] += RANGES["turbidity"] * fouling
    assert opened_from(river.run(), "turbidity", 32 * A_DAY, 3)


@pytest.mark.parametrize("over", [1, 2 * AN_HOUR])
def test_a_second_spill_is_seen_ten_days_after_a_long_one(over):
    river = River(14 * A_DAY).add("conductivity", 6, 0, 3 * A_DAY, over)
    river.add("conductivity", 6, 13 * A_DAY, over=6 * AN_HOUR)
    assert opened_from(river.run(), "conductivity", 13 * A_DAY, 9 * AN_HOUR)


@pytest.mark.parametrize("interval", INTERVALS)
def test_a_variable_that_has_always_read_zero_comes_to_life(interval):
    values = np.c_[np.random.default_rng(0).normal(8, 0.1, 1010), np.zeros(1010)]
    values[1000:, 1] = 5.3
    run = Run().give(batch(np.arange(1010) * interval, values, ("ph", "oil")))
    assert opening_rows(run, "oil") == [1000]


@pytest.mark.parametrize("interval", INTERVALS)
@pytest.mark.parametrize("dead", [["do"], ["temperature", "ph", "do", "conductivity", "turbidity"]])
def test_probes_that_send_nothing_are_a_silence_that_names_them(interval, dead):
    river = River(1400, interval)
    for name in dead:
        river[name][:1350] = np.nan
    run = river.start().give(river.rows(0, 1350))
    assert run.fired("reason", "kind", "variables") == [("silence", "sensor", dead)]
    assert opening_rows(run, dead[0])[0] < 48
    assert run.summary().state == "alerting"
    assert run.give(river.rows(1350)).story()[1] == ("silence", dead[0], "recovered")


def test_a_slow_probe_is_missed_at_its_own_rate():
    values = np.random.default_rng(0).normal(8, 0.1, (3000, 2))
    values[np.arange(3000) % 48 > 0, 1] = values[2400:, 1] = np.nan
    run = Run().give(batch(np.arange(3000) * 15 * MINUTE, values))
    assert run.story() == [("silence", "b", "firing")]
    assert 2400 + 48 < opening_rows(run, "b")[0] < 2400 + 6 * 48


@pytest.mark.parametrize("dead", [["do"], ["ph", "do"]])
def test_an_incident_whose_probe_dies_is_lost_and_not_recovered(dead):
    river = River(3 * A_DAY).add("do", -1.5)
    for name in dead:
        river[name][20:] = np.nan
    story = river.run().story()
    assert {ending for _, _, ending in story} == {"firing", "lost"}
    assert ("jump", "do", "lost") in story


def test_a_probe_that_stays_dead_when_another_comes_back_is_named():
    river = River(A_DAY)
    river["ph"][:40] = river["do"][:] = np.nan
    assert [(alert["reason"], alert["variable"]) for alert in river.run().summary().incidents] == [("silence", "do")]


def test_a_probe_that_stays_impossible_when_another_comes_back_is_named():
    river = River(A_DAY)
    river["ph"][:10], river["do"][1:] = 14.75, -99
    assert [(each["variable"], each["observed"]) for each in river.run().summary().incidents] == [("do", -99)]


def stray(river):
    river.time[5] += 20 * HOUR


def set_back(river):
    river.time[5:] -= 3 * HOUR


def newest_first(river):
    river.time, river.values = river.time[::-1], river.values[::-1]


@pytest.mark.parametrize("each", [1, 1000])
@pytest.mark.parametrize("upset", [stray, set_back, newest_first])
@pytest.mark.parametrize(("interval", "start"), [(15 * MINUTE, 6), (15 * MINUTE, 20), (MINUTE, 20)])
def test_a_drop_of_45_minutes_alerts_whatever_the_times_do(upset, each, interval, start):
    river = River(start + 45 * MINUTE // interval + 10, interval)
    river["ph"][start:-10] -= 3
    upset(river)
    run = river.start().give(river.rows(), range(each, len(river.time), each))
    assert run.fired("variable")[0] == ("ph",)
    assert run.alerts[0]["observed"] < 5.5
