"""The rules of one watch that a whole station seldom isolates."""

from types import SimpleNamespace

from kmwatch.engine.checks import CHECKS
from kmwatch.engine.checks.check import Finding
from kmwatch.engine.incidents import acceptance, watching
from kmwatch.engine.incidents.manners import MANNERS
from kmwatch.engine.station import Station, Symptom, Watch
from kmwatch.times import DAY, HOUR

BY_NAME = {check.name: check for check in CHECKS.every()}


def finding(name, expected, observed):
    return Finding(BY_NAME[name], 0, 1.0, expected, observed, True)


def test_a_value_that_jumps_on_keeps_its_first_origin():
    watch = Watch(0, "", 0, 0)
    for expected, observed in ((7, 9), (9, 12)):
        watching.add(watch, finding("jump", expected, observed), "sensor", None, 0)
    assert watch.symptoms["jump"].notes["origin"] == 7


def test_patience_runs_only_from_when_a_value_stops_being_gross():
    watch = Watch(0, "", 0, 0, {name: Symptom("water", None, {}) for name in ("level", "gross")})
    going = {"level": True, "gross": True}
    checks = {
        name: SimpleNamespace(
            goes_on=lambda *_, name=name: going[name], is_gross=BY_NAME[name].is_gross, calm=1, patience=1
        )
        for name in going
    }
    outlasted = []
    for hour in range(100):
        going["gross"] = hour <= 48
        watching.advance(watch, checks, SimpleNamespace(value=1.0), (), hour * HOUR)
        outlasted.append(acceptance.has_outlasted(watch, checks, DAY, hour * HOUR))
    assert outlasted.index(True) == 48 + 24


def test_a_slide_is_not_measured_against_itself():
    watch = Watch(0, "", 0, 0)
    for departure in [5] * (3 * MANNERS.settling - 2) + [9, 11]:
        watching.measure(watch, departure)
    watching.measure(watch, 15)
    assert watching.is_worse(watch, 15)


def test_there_is_one_way_back():
    station, back = Station("s"), finding("jump", 9, 7)
    acceptance.accept(station, Watch(0, "", 0, 0), 9, 7, 0.2, 0)
    assert [acceptance.is_accepted(station, back, now, HOUR) for now in (DAY, DAY + HOUR, 2 * DAY)] == [
        True,
        True,
        False,
    ]


def test_the_old_level_is_no_news_for_a_year_and_the_accepted_one_is_once_it_has_been_gone():
    station, old, new = Station("s"), finding("gross", 9, 7), finding("level", 7, 9)
    acceptance.accept(station, Watch(0, "", 0, 0), 9, 7, 0.2, 0)
    assert [acceptance.is_accepted(station, new, day * DAY, HOUR) for day in (1, 2, 3, 4, 20)] == [True] * 4 + [False]
    assert [acceptance.is_accepted(station, old, day * DAY, HOUR) for day in (100, 400)] == [True, False]
