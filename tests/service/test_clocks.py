import logging
from contextlib import closing

from kmwatch.config import load
from kmwatch.inputs import Command
from kmwatch.service import clocks, logs
from kmwatch.service.clocks import Histogram, Listening, Load, WallClock
from kmwatch.service.pipeline import Pipeline
from kmwatch.store import Store
from kmwatch.times import DAY, HOUR, SECOND
from tests.engine.driving import NOW, batch


def set_clocks(monkeypatch, wall, steady):
    monkeypatch.setattr(clocks, "time_ns", lambda: wall * 1000)
    monkeypatch.setattr(clocks, "monotonic_ns", lambda: steady * 1000)


def test_only_a_step_back_is_reported_and_only_once(monkeypatch):
    set_clocks(monkeypatch, NOW, 0)
    clock, steps = WallClock(0), []
    for wall, steady in [(0, 0), (HOUR, HOUR), (DAY, HOUR), (DAY, 2 * HOUR), (DAY + SECOND, 2 * HOUR + SECOND)]:
        set_clocks(monkeypatch, NOW + wall, steady)
        steps.append(clock.read()[1])
    assert steps == [0, 0, 0, HOUR, 0]


def test_a_clock_that_was_set_back_while_the_daemon_was_down_lengthens_no_maintenance(tmp_path, monkeypatch):
    settings = load(None, state={"dir": tmp_path})
    for start, now in enumerate([NOW, NOW - DAY, NOW - DAY]):
        set_clocks(monkeypatch, now, 0)
        with closing(Store(settings.state, settings.rules)) as store:
            pipeline = Pipeline(settings, store, lambda: None)
            if not start:
                pipeline.apply(batch([NOW], [7]))
                pipeline.apply(Command("maintenance", "s", NOW, until=NOW + HOUR))
            store.commit()
            assert store.engine.detail("s").summary.maintenance == {None: now + HOUR}
            assert [(each.start, each.until) for each in store.records.actions()] == [(now, now + HOUR)]


def test_time_counts_only_once_the_broker_is_heard_after_it():
    clock = Listening(0, now=0)
    for now in range(1, 11):
        clock.advance(now, listening=True, heard=-1)
    assert (clock.confirmed, clock.unconfirmed) == (0, 10 * SECOND)
    clock.advance(11, listening=True, heard=10.5)
    assert clock.confirmed == 11 * SECOND


def test_a_dead_connection_and_a_sleeping_machine_count_for_nothing():
    clock = Listening(5, now=0)
    clock.advance(1, listening=True, heard=-1)
    clock.advance(2, listening=False, heard=-1)
    clock.advance(3600, listening=True, heard=3600)
    assert (clock.confirmed, clock.unconfirmed) == (5, 5)


def test_behind_while_busy_for_whole_seconds():
    load, seen = Load(0), []
    for now, busy in enumerate([0.4, 0.9, 1.0, 0.1], 1):
        load.work(busy)
        load.advance(now)
        seen.append(load.behind)
    assert seen == [0, 1, 2, 0]


def test_histogram_buckets_are_cumulative():
    histogram = Histogram()
    histogram.observe(0.001, 3)
    histogram.observe(100)
    buckets = dict(histogram.timing().buckets)
    assert (buckets[0.0005], buckets[0.001], buckets[10.0], buckets[float("inf")]) == (0, 3, 3, 4)


def test_the_log_says_how_much_it_left_out(monkeypatch):
    limit = logs.RateLimit()
    monkeypatch.setattr(logs, "monotonic", lambda: 0)
    assert sum(limit.filter(logging.makeLogRecord({"msg": "bad"})) for _ in range(100)) == 20
    monkeypatch.setattr(logs, "monotonic", lambda: 61)
    assert limit.filter(record := logging.makeLogRecord({"msg": "bad"}))
    assert "80 lines" in record.getMessage()
