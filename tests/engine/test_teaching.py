"""What people's verdicts and a variable's settings change, and what they cannot."""

import numpy as np
import pytest

from kmwatch.engine.checks import CHECKS
from kmwatch.times import MINUTE
from tests.engine.driving import Run, batch
from tests.engine.rivers import A_DAY, River, order

SIZES = np.geomspace(0.04, 4, 16)


def alert(number, checks=("blip", "spike", "jump"), variable="ph"):
    return {"id": f"{checks[0]}-{number}", "variable": variable, "checks": dict.fromkeys(checks, 1.1)}


def teach(run, action, times, **fields):
    for number in range(times):
        order(run, action, alert=alert(number, **fields))
    return run


def spikes_flagged(run, name="ph"):
    """How many of some ever larger spikes, each from the same past, are evidence."""
    stations = [f"s{number}" for number in range(len(SIZES))]
    for station, size in zip(stations, SIZES, strict=True):
        run.engine.load(station, run.engine.dump("s"))
        run.give(River(8).add(name, size, 4, 5).rows(station=station))
    return len({station for station, kind in run.fired("station", "kind") if kind == "sensor"})


def start(**settings):
    return River(0).start(**settings)


@pytest.fixture(scope="module")
def untaught():
    return spikes_flagged(start())


def test_false_verdicts_make_an_alert_less_likely_and_real_ones_more(untaught):
    assert spikes_flagged(teach(start(), "false", 3)) < untaught < spikes_flagged(teach(start(), "real", 3))


@pytest.mark.parametrize("other", [{"variable": "do"}, {"checks": ["level"]}, {"checks": ["impossible"]}])
def test_a_verdict_teaches_nothing_of_another_variable_or_check_or_of_a_hard_rule(untaught, other):
    assert spikes_flagged(teach(start(), "false", 5, **other)) == untaught


def test_lessons_survive_a_restart_and_can_be_undone(untaught):
    run = teach(start(), "false", 3)
    assert spikes_flagged(teach(start(), "false", 3).restart()) == spikes_flagged(teach(start(), "false", 3))
    taught = [(each.variable, each.check, each.kind, each.false) for each in run.summary().lessons]
    assert taught == [("ph", check, "sensor", 3) for check in ("blip", "spike", "jump")]
    assert spikes_flagged(teach(run, "unlearn", 3)) == untaught
    assert not order(teach(start(), "false", 3), "unlearn", "ph").summary().lessons


def test_a_false_verdict_on_an_open_incident_teaches_every_check_that_has_found_it_so_far():
    run = start().give(River(8).add("ph", 1.5, 4, 9).rows())
    (incident,) = run.summary().incidents
    assert len(incident["checks"]) > 1
    order(run, "false", alert=run.alerts[0])
    assert {each.check for each in run.summary().lessons} == set(incident["checks"])


def test_a_later_verdict_on_an_incident_replaces_the_earlier():
    (lesson,) = teach(teach(start(), "false", 2), "real", 2).summary().lessons
    assert (lesson.real, lesson.false) == (2, 0)


@pytest.mark.parametrize(
    ("ranges", "over", "settings", "reason"),
    [(-1, 30, {"min": 7.4}, "limit"), (30, 1, {}, "impossible"), (8, 1, {}, "level"), (-8, 24, {}, "level")],
)
def test_twenty_false_verdicts_mute_no_limit_impossible_value_or_gross_spill(ranges, over, settings, reason):
    river = River(A_DAY).add("ph", ranges, over=over)
    run = river.start(variables={"ph": settings | {"sensitivity": 0.25}})
    teach(run, "false", 20, checks=[check.name for check in CHECKS.every()])
    assert run.give(river.rows()).opened(reason)


def test_sensitivity_is_for_its_variable_alone(untaught):
    low, high, other = ({name: {"sensitivity": to}} for name, to in (("pH", 0.4), ("ph", 2.5), ("do", 0.4)))
    assert spikes_flagged(start(variables=low)) < untaught < spikes_flagged(start(variables=high))
    assert spikes_flagged(start(variables=other)) == untaught


@pytest.mark.parametrize("severity", ["warning", "critical"])
def test_a_variables_severity_is_that_of_all_its_incidents(severity):
    run = River(A_DAY).add("ph", 3, 0, 1).add("ph", 8, 50).run(variables={"ph": {"severity": severity}})
    assert set(run.fired("severity")) == {(severity,)}


def test_a_variable_set_to_warn_does_not_soften_the_alert_of_another():
    run = River(A_DAY).add("turbidity", 40).add("ph", -8).run(variables={"turbidity": {"severity": "warning"}})
    assert ("ph", "critical") in run.fired("variable", "severity")


def test_a_variable_set_to_be_critical_is_so_when_it_fails_with_another():
    river = River(A_DAY).add("turbidity", 40, 5, 6).add("ph", -3, 6, 7)
    assert ("ph", "critical") in river.run(variables={"ph": {"severity": "critical"}}).fired("variable", "severity")


def test_a_variable_that_does_not_page_is_flagged_as_usual():
    river = River(2 * A_DAY).add("turbidity", 9, 5, 6).add("turbidity", 9, 40, 80)
    river["turbidity"][120:] = np.nan
    quiet, usual = river.run(variables={"turbidity": {"page": False}}), river.run()
    assert usual.alerts
    assert (quiet.alerts, quiet.states, quiet.summary().state) == ([], [], "normal")
    assert not quiet.column("alert").any()
    assert not quiet.column("incident").any()
    assert (quiet.column("flags") == usual.column("flags")).all()


def test_a_variable_that_does_not_page_hides_neither_its_limit_nor_another_variable():
    river = River(A_DAY).add("turbidity", 40).add("ph", 2, 1)
    run = river.run(variables={"turbidity": {"page": False, "max": 50}})
    assert run.fired("reason", "variable")[:2] == [("limit", "turbidity"), ("jump", "ph")]


def test_a_variable_that_stops_paging_while_its_incident_is_open_lets_it_close():
    river = River(A_DAY).add("ph", 2, 0, 20)
    run = river.start().give(river.rows(0, 10)).restart(variables={"ph": {"page": False}}).give(river.rows(10))
    assert run.story() == [("jump", "ph", "firing"), ("jump", "ph", "recovered")]


def test_a_valid_range_is_bad_data_and_a_limit_is_real_water():
    river = River(A_DAY)
    river["do"][50:53] = 25
    run = river.run(variables={"do": {"min": 20, "valid_max": 20}})
    assert run.fired("reason", "kind", "severity") == [("limit", "water", "critical"), ("invalid", "sensor", "warning")]
    assert river.flags(run, "do").tolist() == [1] * 50 + [4] * 3 + [1] * 43


def limited(values, **settings):
    return Run(variables={"do": {"min": 4} | settings}).give(batch(np.arange(len(values)) * MINUTE, values, ["do"]))


def test_a_limit_waits_for_its_duration():
    run = limited([5, *[3] * 10, 5, *[3] * 20], duration="10m")
    assert run.column("alert").nonzero()[0].tolist() == list(range(22, 32))


def test_a_limit_closes_only_beyond_its_margin():
    values = [3.9, *[4.3] * 10, 3.8, *[4.3] * 10, *[4.6] * 3]
    assert len(limited(values).alerts) == 4
    opened, closed = limited(values, margin=0.5).alerts
    assert (opened["observed"], closed["observed"], closed["worst"]) == (3.9, 4.6, 3.8)


def test_a_limit_that_is_broken_on_its_other_side_is_news():
    run = limited([3.9] * 10 + [15] * 5, max=12)
    assert run.fired("observed", "expected") == [(3.9, 4), (15, 12)]
