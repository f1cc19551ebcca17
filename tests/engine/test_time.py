"""Late readings, joins, limits and operators' commands."""

import numpy as np
import pytest

from kmwatch.demo.simulation import Fault, simulate
from kmwatch.errors import UserError
from kmwatch.inputs import Command
from kmwatch.times import DAY, HOUR, MINUTE, SECOND
from tests.engine.driving import NOW, Run, batch, of, report


def test_a_late_reading_is_scored_and_makes_no_step():
    rows = of(simulate("river", 1500))
    order = np.r_[:1000, 1001:1048, 1000, 1048:1500]
    run = Run().give(rows.take(order))
    assert run.column("late").nonzero()[0].tolist() == [1047]
    assert np.isfinite(run.column("score")[1047])
    assert run.story() == []


@pytest.mark.parametrize("wrong", [NOW + 70 * 365 * DAY, 0])
def test_a_bad_clock_is_an_incident_and_blocks_nothing(wrong):
    rows = of(simulate("river", 1500, faults=[Fault("step", "ph", 1200)]))
    rows.time[1000] = wrong
    run = Run().give(rows)
    assert [(reason, status) for reason, _, status in run.story()] == [
        ("clock", "firing"),
        ("clock", "recovered"),
        ("jump", "firing"),
        ("jump", "recovered"),
    ]
    assert not run.column("late").any()


def test_parts_are_joined_into_one_reading():
    run = Run()
    for second, name, value in [(0, "ph", 8), (1, "do", 9), (60, "do", 7), (62, "ph", 6), (120, "ph", 5)]:
        run.give(batch([second * SECOND], [value], [name], join=10 * SECOND, listened=second * SECOND)).restart()
    assert [reading["values"] for reading in run.readings()] == [{"ph": 8, "do": 9}, {"ph": 6, "do": 7}]
    assert run.tick(NOW, 131 * SECOND).readings()[-1]["values"] == {"ph": 5, "do": None}


def test_limits_refuse_only_what_is_past_them():
    run = Run(limits={"stations": 2, "variables": 2})
    for station in "stu":
        run.give(batch([1, 2], [[1, 2, np.nan], [1, 2, 3]], station=station))
    assert run.engine.stations() == ["s", "t"]
    assert (run.summary().variables, run.summary().readings) == (("a", "b"), 2)
    assert run.refused == [("too_many_variables", "s"), ("too_many_variables", "t"), *[("too_many_stations", "u")] * 2]


def test_a_reading_with_no_values_still_counts():
    run = Run().give(batch([1, 2], [np.nan, 3]))
    assert [reading["values"] for reading in run.readings()] == [{}, {"a": 3}]


def live(record, rows):
    return of(record, arrival=record.time.item(rows.stop - 1)).take(rows)


@pytest.mark.parametrize("variable", [None, "ph"])
def test_maintenance_stops_alerts_and_learning_and_expires(variable):
    faults = [Fault("step", "ph", 1000, 20, size=30), Fault("step", "do", 1010), Fault("step", "ph", 1100)]
    record = simulate("river", 1200, faults=faults)
    run = Run().give(live(record, slice(1000)))
    run.give(Command("maintenance", "s", record.time.item(999) + 1, variable, until=record.time.item(1030))).restart()
    run.give(live(record, slice(1000, 1015))).give(live(record, slice(1015, 1200)))
    fired = [name for _, name, status in run.story() if status == "firing"]
    assert fired == (["ph"] if variable is None else ["do", "ph"])
    assert run.column("flags")[1005, 1] == 2
    assert ("maintenance" in run.states, run.summary().maintenance) == (variable is None, {})


def test_a_station_under_maintenance_is_not_silent():
    run = report(Run(silence={"interval": "1m"}), 0).give(Command("maintenance", "s", NOW, until=NOW + HOUR))
    for listened in (50 * MINUTE, 61 * MINUTE, 63 * MINUTE):
        assert run.tick(NOW + listened, listened).story() == []
    assert run.tick(NOW + 70 * MINUTE, 70 * MINUTE).states == ["warming", "maintenance", "warming", "silent"]


def test_rebaseline_closes_the_incident_and_accepts_the_level():
    record = simulate("river", 3000, faults=[Fault("step", "ph", 2000, 9999, size=8), Fault("step", "ph", 2100)])
    run = Run().give(live(record, slice(2010))).give(Command("rebaseline", "s", record.time.item(2010), "ph"))
    run.give(live(record, slice(2010, 3000)))
    assert [status for *_, status in run.story()] == ["firing"] * 2 + ["rebaselined"] * 2 + ["firing", "recovered"]
    assert run.column("anomaly")[2010:].mean() < 0.05


def test_rebaselining_one_variable_leaves_the_others_late_readings_late():
    record = simulate("river", 1500, faults=[Fault("step", "do", 900, 1, size=30)])
    run = Run().give(of(record).take(np.r_[:900, 901:1500]))
    run.give(Command("rebaseline", "s", NOW, "ph")).give(of(record).take(slice(900, 901)))
    assert run.story() == []


def test_a_level_accepted_under_the_old_clock_hides_nothing_under_the_new():
    before = of(simulate("river", 3300, seed=1, faults=[Fault("step", "ph", 3000, 9999, size=8)]))
    after = of(simulate("river", 4500, seed=1, faults=[Fault("drift", "ph", 3000, 1400, size=6)]))
    after.time[:] -= 400 * DAY
    run = Run().give(before).give(after.take(slice(1))).give(Command("rebaseline", "s", NOW))
    run.alerts.clear()
    assert ("drift", "ph", "firing") in run.give(after.take(slice(1, None))).story()


def test_new_rules_straight_after_a_rebaseline_leave_the_fleet_readable():
    rows = of(simulate("river", 600))
    run = Run().give(rows).give(Command("rebaseline", "s", NOW)).restart(detection={"spread": "cluster"})
    assert run.summary().fitted_at in rows.time


def test_forget_closes_incidents_and_frees_the_name():
    run = Run(variables={"a": {"max": 0}}).give(batch([1], [5])).give(Command("forget", "s", NOW))
    assert run.story() == [("limit", "a", "firing"), ("limit", "a", "forgotten")]
    with pytest.raises(UserError, match="no station 's'"):
        run.engine.check(Command("forget", "s", NOW))
    assert run.give(batch([1], [-5])).summary().readings == 1


@pytest.mark.parametrize(
    ("interval", "setting", "readings"),
    [(HOUR, "auto", 200), (DAY, "auto", 90), (7 * DAY, "auto", 52), (7 * DAY, 200, 200), (HOUR, 30, 30)],
)
def test_a_station_that_seldom_reports_is_judged_from_fewer_readings(interval, setting, readings):
    values = np.random.default_rng(0).normal(8, 0.1, (260, 2))
    values[readings + 5, 0] = 13
    run = Run(detection={"warm_up": setting}).give(batch(NOW + np.arange(-260, 0) * interval, values), [10, 45])
    assert np.isnan(run.column("score")).sum() == readings
    assert run.column("alert").nonzero()[0][0] == readings + 5
