"""Resent history counts once at any length and age, and history that never came counts in full."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kmwatch.inputs import Batch, Command, Series
from kmwatch.times import DAY, HOUR, MINUTE
from tests.engine.driving import NOW, Run, batch

LIMIT = {"variables": {"a": {"min": 5}}}


def history(rows, interval=15 * MINUTE, spill=100):
    values = 8 + np.sin(np.arange(rows) / 15).round(2) / 10
    values[spill : spill + 3] = 4
    return batch(NOW - np.arange(rows)[::-1] * interval, values)


def test_only_the_same_time_and_values_are_a_repeat():
    run = Run().give(
        batch([5, 5, 5, 5, 6, 5], [[1, np.nan], [1, np.nan], [2, np.nan], [1, 0], [1, np.nan], [2, np.nan]])
    )
    assert (run.summary().readings, run.duplicates) == (4, 2)


@pytest.mark.parametrize(("rows", "interval"), [(1920, 15 * MINUTE), (5000, DAY)])
def test_history_sent_twice_counts_once_and_pages_nobody(rows, interval):
    sent = history(rows, interval)
    run = Run(**LIMIT).give(sent, range(300, rows, 300)).restart()
    told = len(run.alerts)
    run.give(sent, range(70, rows, 70)).give(sent.take(slice(None, None, -1)))
    assert (run.summary().readings, run.duplicates, len(run.alerts)) == (rows, 2 * rows, told)
    assert len(run.opened("limit")) == 1


@pytest.mark.parametrize("missed", [np.r_[90:200], np.r_[1:6000:2], np.r_[101]])
def test_what_never_came_is_counted_and_alerts_however_old_and_is_no_clock_fault(missed):
    sent = history(6000)
    run = Run(**LIMIT).give(sent.take(np.setdiff1d(np.arange(6000), missed)))
    run.alerts.clear()
    run.give(sent)
    assert (run.summary().readings, run.duplicates) == (6000, 6000 - len(missed))
    assert run.opened("limit")
    assert not run.opened("clock")


def test_new_readings_at_old_times_are_no_repeats():
    """As when a clock is set back by a whole number of intervals."""
    sent = history(3000)
    run = Run().give(sent).give(replace(sent, values=sent.values + 0.001))
    assert (run.summary().readings, run.duplicates) == (6000, 0)


@settings(max_examples=20)
@given(st.integers(0, 999), st.lists(st.integers(1, 3999), max_size=8))
def test_the_count_is_of_distinct_readings(seed, cuts):
    rng = np.random.default_rng(seed)
    time, values = NOW + rng.integers(-1500, 30, 4000) * 7 * HOUR, rng.choice([1, 2, np.nan], 4000)
    run = Run(detection={"warm_up": 10_000}).give(batch(time, values), cuts)
    assert run.summary().readings == len({*zip(time, np.nan_to_num(values), strict=True)}) == 4000 - run.duplicates


@pytest.mark.parametrize("cuts", [(), (1,), (2,), (1, 2, 3, 4, 5)])
def test_a_retained_value_without_a_time_counts_once_however_it_is_batched(cuts):
    series = [Series("s", ("a",)), Series("s", ("a",), stale=True)]
    index, values = np.array([1, 1, 0, 1, 1, 1], np.int32), np.array([[8.0], [8], [9], [9], [8], [8]])
    run = Run().give(Batch(series, index, NOW + np.arange(6), values, NOW), cuts)
    assert (run.column("values").ravel().tolist(), run.duplicates) == ([8, 9, 8], 3)


def ids(run):
    return [alert["id"] for alert in run.alerts if alert["status"] == "firing"]


def test_an_id_does_not_recur_when_a_time_and_a_value_do():
    run, time = Run(**LIMIT), NOW + np.arange(20) * MINUTE
    for other in range(3):
        run.give(batch(time, np.c_[np.tile([8, 4, *[8] * 8], 2), np.full(20, other)]))
        run.engine.station("s").recurrences.clear()  # or they would be one standing incident
    assert len(run.opened("limit")) == 6
    assert len(set(ids(run))) == len(ids(run))


def test_an_id_is_the_same_wherever_the_history_starts_and_whatever_the_order_of_columns():
    time, values = NOW + np.arange(20) * MINUTE, np.c_[np.tile([8, 4, *[8] * 8], 2), np.arange(20)]
    whole, part = Run(**LIMIT).give(batch(time, values)), Run(**LIMIT).give(batch(time[9:], values[9:, ::-1], "ba"))
    assert ids(whole)[1:] == ids(part) != []


def test_a_forgotten_stations_old_readings_get_new_ids_and_its_new_ones_the_usual():
    old, new = batch([NOW], [4]), batch(NOW + np.arange(1, 12) * HOUR, [*[8] * 10, 4], arrival=NOW + DAY)
    run = Run(**LIMIT).give(old)
    for moment in range(2):
        run.give(Command("forget", "s", NOW + moment)).give(old)
    assert len(set(ids(run))) == 3
    assert ids(run.give(new))[3:] == ids(Run(**LIMIT).give(new)) != []


def test_a_clock_that_resets_to_the_same_time_has_a_new_id_each_time():
    time, values = NOW - DAY + np.arange(30) * MINUTE, np.arange(30)
    time[[5, 20]] = DAY
    first, second = (Run().give(batch(time, values, arrival=at)) for at in (NOW, NOW + DAY))
    assert len({alert["id"] for alert in first.opened("clock")}) == 2
    assert ids(first) == ids(second)


def test_each_silence_has_a_new_id_though_no_later_reading_has_come():
    run = Run(silence={"interval": "1m"}).give(batch([NOW], [1]))
    for hour in range(1, 4):
        run.tick(NOW + hour * HOUR, hour * HOUR)
        run.give(Command("maintenance", "s", NOW + hour * HOUR, until=NOW + hour * HOUR + MINUTE))
        run.tick(NOW + hour * HOUR + MINUTE, hour * HOUR + MINUTE)
    assert len(set(ids(run))) == 3
