"""When a station is missed: by its pace, and by what else is heard of it."""

from dataclasses import replace

import numpy as np
import pytest

from kmwatch.inputs import OFFLINE, Lapse
from kmwatch.times import DAY, HOUR, MINUTE, SECOND
from tests.engine.driving import NOW, Run, batch, report

STEP = 15 * MINUTE


def send(run, moments, readings=1, **series):
    for moment in map(int, moments):
        report(run.tick(NOW + moment, moment), moment, readings, **series)
    return run


def missed_after(run, last):
    """To the next five minutes."""
    return next(wait for wait in range(0, 400 * HOUR, 5 * MINUTE) if run.engine.overdue(NOW, last + wait))


def spells(lengths, outages):
    waits = np.concatenate([[outage, *[STEP] * (length - 1)] for length, outage in zip(lengths, outages, strict=True)])
    return waits.cumsum()


def test_silence_is_one_incident_and_the_daemons_outages_do_not_count():
    run = send(Run(), np.arange(10) * MINUTE)
    assert run.tick(NOW + 5 * DAY, 12 * MINUTE).story() == []
    run.tick(NOW + 14 * MINUTE, 14 * MINUTE).tick(NOW + DAY, DAY)
    assert (run.summary().state, np.isnan(run.summary().values).all()) == ("silent", True)
    assert report(run, DAY).story() == [("silence", None, "firing"), ("silence", None, "recovered")]
    assert run.states == ["warming", "silent", "warming"]
    assert len(run.tick(NOW + DAY + 5 * MINUTE, DAY + 5 * MINUTE).alerts) == 3


@pytest.mark.parametrize(
    ("lengths", "outages"),
    [
        ((20, 20, 20), (0, 3 * DAY, 3 * DAY)),
        ((20, 10, 10, 10, 10, 1), (0, *[3 * DAY] * 5)),
        ((20, 20, 2), (0, 6 * HOUR, 6 * HOUR)),
        ((20, 1, 12), (0, 3 * DAY, 3 * DAY)),
        ((1, 12), (0, 3 * DAY)),
        ((20, 8, 8, 8, 20), (0, 2 * HOUR, 2 * HOUR, 2 * HOUR, 2 * HOUR)),
    ],
)
def test_a_death_is_reported_as_promptly_after_outages_as_without(lengths, outages):
    moments = spells(lengths, outages)
    assert missed_after(send(Run(), moments), moments[-1]) == 65 * MINUTE


def test_a_station_that_sends_in_bursts_is_learnt():
    run = send(Run(), np.arange(12) * HOUR, readings=60)
    assert len(run.alerts) == 4
    assert missed_after(run, 11 * HOUR) == 245 * MINUTE


def test_a_station_whose_bursts_take_many_messages_is_learnt():
    run = send(Run(), (np.arange(6)[:, None] * 6 * HOUR + np.arange(12) * MINUTE).ravel())
    assert len(run.opened("silence")) == 2


def test_a_station_that_keeps_daylight_hours_is_learnt():
    run = send(Run(), (np.arange(7)[:, None] * DAY + np.arange(12) * HOUR).ravel())
    assert len(run.opened("silence")) == 3


def test_a_station_that_sends_at_random_is_seldom_missed():
    run = send(Run(), np.random.default_rng(1).exponential(STEP, 300).cumsum())
    assert len(run.opened("silence")) <= 3


@pytest.mark.parametrize("stopped_at", [NOW, NOW + 9000 * DAY])
def test_a_station_whose_clock_has_always_been_stopped_is_missed_too(stopped_at):
    run = Run()
    for moment in range(0, 20 * STEP, STEP):
        run.tick(NOW + moment, moment).give(batch([stopped_at], [moment], arrival=NOW + moment, listened=moment))
    assert (run.opened("silence"), missed_after(run, 19 * STEP)) == ([], 65 * MINUTE)


def test_a_configured_interval_holds_from_the_first_reading():
    run = report(Run(silence={"interval": "2s"}), 0)
    assert run.tick(NOW, 7 * SECOND).story() == []
    assert run.tick(NOW, 9 * SECOND).story() == [("silence", None, "firing")]


def test_a_station_that_sends_only_changes_may_be_quiet_for_hours():
    assert missed_after(send(Run(), np.arange(9) * MINUTE, by_exception=("a",)), 8 * MINUTE) == 365 * MINUTE


def lapse(run, listened, reason="not_json", messages=1):
    nothing = batch([0], [0], arrival=NOW + listened, listened=listened).take(slice(0))
    return run.give(replace(nothing, lapses=(Lapse("s", reason, messages),)))


@pytest.mark.parametrize(("messages", "wait"), [(3, 30 * SECOND), (1, HOUR)])
def test_a_station_that_has_only_ever_been_rejected_is_told_of(messages, wait):
    run = Run()
    for _ in range(messages):
        lapse(run, 0).restart()
    assert (run.tick(NOW, wait - 1).alerts, list(run.engine.fleet())) == ([], [])
    (alert,) = run.tick(NOW, wait).alerts
    assert "rejected" in alert["message"]
    assert "not_json" in alert["message"]
    assert (run.summary().state, run.summary().readings) == ("silent", 0)
    assert report(run, 2 * HOUR).alerts[-1]["resolution"] == "recovered"
    assert len(run.tick(NOW, 4 * HOUR).alerts) == 2


def test_rejections_between_good_readings_are_no_incident_and_in_their_place_are():
    run = lapse(send(Run(), np.arange(9) * STEP), 8 * STEP, messages=1001)
    assert send(run, [9 * STEP]).alerts == []
    (alert,) = lapse(run, 10 * STEP, messages=4).tick(NOW, 14 * STEP).alerts
    assert "4 messages that were rejected" in alert["message"]


def test_a_station_that_was_first_rejected_may_still_turn_out_to_send_profiles():
    run = lapse(Run(), 0).give(batch([NOW, NOW], [[1, 9], [2, 8]], ("pres", "temp"), depth="pres")).finish()
    assert run.engine.detail("s").depth == "pres"


@pytest.mark.parametrize("join", [0, SECOND])
def test_a_death_is_silence_at_once_unless_a_reading_has_followed(join):
    run = report(lapse(report(Run(), 0, join=join), 0, OFFLINE), MINUTE, join=join)
    assert run.tick(NOW, 2 * MINUTE).alerts == []
    lapse(report(run, 3 * MINUTE, join=join), 3 * MINUTE, OFFLINE)
    (alert,) = run.tick(NOW, 3 * MINUTE + join).tick(NOW, 3 * MINUTE + join).alerts
    assert "offline" in alert["message"]
