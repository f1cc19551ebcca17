"""Stray times, clocks that are set back, and clocks in the wrong zone."""

import numpy as np
import pytest

from kmwatch.inputs import Command, Tick
from kmwatch.times import DAY, HOUR, MINUTE, SECOND
from tests.engine.driving import NOW, Run, batch

STEP = 15 * MINUTE
TRUE = NOW + np.arange(60) * STEP


def live(claimed, arrivals=TRUE, run=None, each=1):
    """`each` readings a message, which is sent when the last of them is taken."""
    run = run or Run()
    for start in range(0, len(claimed), each):
        own, arrival = slice(start, start + each), int(arrivals[start + each - 1])
        run.give(batch(claimed[own], (arrivals[own] - NOW) / HOUR, arrival=arrival, listened=arrival - NOW))
    return run


def at_once(claimed):
    return Run().give(batch(claimed, np.arange(len(claimed)), arrival=NOW + 90 * DAY))


def moved(rows, by):
    claimed = TRUE.copy()
    claimed[rows] += by
    return claimed


def late(run):
    return run.column("late").nonzero()[0].tolist()


@pytest.mark.parametrize("feed", [live, at_once])
@pytest.mark.parametrize("rows", [slice(20, 21), slice(20, 23)])
def test_stray_times_ahead_leave_no_later_reading_late(feed, rows):
    run = feed(moved(rows, 20 * HOUR))
    assert (late(run), run.opened("clock"), run.summary().last_time) == ([], [], TRUE[-1])


@pytest.mark.parametrize("feed", [live, at_once])
def test_a_clock_that_is_set_back_is_followed_from_its_third_reading(feed):
    run = feed(moved(slice(30, None), -5 * HOUR))
    assert (late(run), run.opened("clock"), run.summary().last_time) == ([30, 31], [], TRUE[-1] - 5 * HOUR)


@pytest.mark.parametrize("each", [1, 5])
@pytest.mark.parametrize(("by", "faults"), [(-20 * DAY, 0), (-400 * DAY, 1), (-9000 * DAY, 1), (9000 * DAY, 1)])
def test_no_clock_stays_late_or_bad_for_good(by, faults, each):
    claimed = moved(slice(10, None), by)
    run = live(claimed, each=each)
    assert max(late(run), default=0) < 15
    assert len(run.opened("clock")) == faults
    assert "clock" not in [alert["reason"] for alert in run.summary().incidents]
    assert run.summary().last_time == claimed[-1]
    assert f"{abs(by) // DAY} days" in run.summary().note


@pytest.mark.parametrize("by", [-9000 * DAY, 9000 * DAY])
def test_a_bad_clock_that_is_put_right_is_believed_at_once(by):
    run = live(moved(slice(10, 40), by))
    assert (late(run), len(run.opened("clock"))) == ([], 1)
    assert (run.summary().last_time, run.summary().note) == (TRUE[-1], None)


def test_a_clock_that_has_stopped_at_a_wrong_time_stays_bad():
    run = live(np.where(np.arange(60) < 10, TRUE, 0))
    assert "clock" in [alert["reason"] for alert in run.summary().incidents]


@pytest.mark.parametrize("order", [1, -1])
def test_a_backlog_after_a_live_reading_is_late_and_leaves_the_present_alone(order):
    run = live(TRUE[:10]).give(batch(TRUE[-1:], [1], arrival=TRUE[-1]))
    live(TRUE[10:-1][::order], TRUE[-1] + np.arange(49) * SECOND, run)
    assert (late(run), run.summary().last_time, run.summary().note) == ([*range(11, 60)], TRUE[-1], None)


@pytest.mark.parametrize("by", [HOUR, 3 * DAY, 9000 * DAY])
@pytest.mark.parametrize("timed", [True, False])
def test_the_daemons_clock_being_set_back_upsets_no_reading(by, timed):
    arrivals = moved(slice(30, None), -by)
    claimed, run = TRUE if timed else arrivals, live(TRUE[:30])
    run.give(Tick(("s",), int(TRUE[29] - by), 29 * STEP, set_back=by))
    assert run.summary().last_arrival == TRUE[29] - by
    live(claimed[30:], arrivals[30:], run)
    assert (late(run), run.opened("clock"), run.summary().last_time) == ([], [], claimed[-1])


def test_maintenance_lasts_as_long_as_it_was_meant_to_when_the_daemons_clock_is_set_back():
    run = live(TRUE[:1]).give(Command("maintenance", "s", NOW, until=NOW + 2 * HOUR))
    run.give(Tick(("s",), NOW + HOUR - DAY, HOUR, set_back=DAY))
    assert run.tick(NOW + 119 * MINUTE - DAY, 119 * MINUTE).summary().state == "maintenance"
    assert run.tick(NOW + 121 * MINUTE - DAY, 121 * MINUTE).summary().state == "warming"


@pytest.mark.parametrize("each", [1, 5])
@pytest.mark.parametrize(
    ("by", "words"), [(-HOUR, "1 hour behind"), (8 * HOUR, "8 hours ahead"), (330 * MINUTE, "5.5 hours ahead")]
)
def test_a_steady_gap_of_whole_hours_is_noted_until_it_is_mended(by, words, each):
    jitter = np.random.default_rng(0).integers(0, 90, 60) * SECOND
    run = live(TRUE + by - jitter, each=each).restart()
    assert words in run.summary().note
    assert [status.get("note") for status in run.statuses] == [None, run.summary().note]
    live(TRUE + DAY, TRUE + DAY, run)
    assert (run.summary().note, run.statuses[-1].get("note"), len(run.statuses)) == (None, None, 3)


def test_neither_another_delay_nor_a_backlog_that_is_being_worked_through_is_noted():
    assert live(TRUE - 100 * MINUTE).summary().note is None
    seconds = NOW + np.arange(60) * SECOND
    assert live(seconds - 2 * HOUR, NOW + np.arange(60) * 1000).summary().note is None
