"""An input that makes the engine raise is set aside, and leaves all else as if it had never come."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from kmwatch.config import load
from kmwatch.engine import engine, orders
from kmwatch.errors import UserError
from kmwatch.inputs import Command, Tick
from kmwatch.service.feed import Delivery
from kmwatch.service.pipeline import Pipeline
from kmwatch.store import Store, state
from kmwatch.times import MINUTE
from tests.engine.driving import NOW, batch
from tests.service.messages import reading
from tests.store.test_store import described, feed, opened, rows

POISON = 666.0


def poison(monkeypatch, error=ZeroDivisionError):
    """The fault comes only after every station in the bank has been changed."""
    judge = engine.judge

    def failing(*arguments):
        judge(*arguments)
        if any(isinstance(each, np.ndarray) and each.ndim == 2 and POISON in each for each in arguments):
            raise error("poisoned")

    monkeypatch.setattr(engine, "judge", failing)


def counts(store):
    return {each.station: each.readings for each in store.engine.fleet()}


def test_the_rest_is_judged_as_if_it_had_never_come_and_so_after_a_restart(tmp_path, monkeypatch):
    poison(monkeypatch)
    with opened(tmp_path / "poisoned") as store, opened(tmp_path / "clean") as control:
        for start, bad in [(0, [0]), (150, []), (300, [7, 313]), (450, [1, 2])]:
            given = rows(start, start + 150)
            given.values[bad, 0] = POISON
            found, wanted = store.apply(given), feed(control, given.take(np.delete(np.arange(450), bad)))
            if start != 150:  # so that one input is applied, but not yet logged, when the next raises
                store.commit()
            assert sorted(found.alerts, key=repr) == sorted(wanted.alerts, key=repr)
            assert sorted(each.given.time.item() for each in store.take_set_aside()) == given.time[bad].tolist()
        assert store.ledger == control.ledger
        assert store.ledger.incidents
        before = described(control.engine)
        assert described(store.engine) == before
    monkeypatch.undo()
    with opened(tmp_path / "poisoned") as store:
        assert described(store.engine) == before


def test_a_station_that_keeps_raising_is_read_from_the_disk_only_once_and_is_told_of(tmp_path, monkeypatch):
    poison(monkeypatch)
    with opened(tmp_path) as store:
        recover, calls = state.recover, []
        monkeypatch.setattr(state, "recover", lambda *arguments: calls.append(1) or recover(*arguments))
        for start in range(3):
            given = rows(start, start + 1)
            given.values[0, 0] = POISON
            feed(store, given)
        assert (counts(store), len(calls)) == ({"b": 3, "c": 3}, 1)
        (alert,) = feed(store, Tick(("a",), NOW, MINUTE)).alerts
        assert "engine_error" in alert["message"]


def test_a_profile_that_raises_does_not_take_the_next_with_it(tmp_path, monkeypatch):
    poison(monkeypatch)
    with opened(tmp_path) as store:
        for time, temperature in enumerate([POISON, 9, 8]):
            feed(store, batch([time] * 2, [[1, temperature], [2, 7]], ("pres", "temp"), depth="pres"))
        assert (counts(store), [len(each.given) for each in store.take_set_aside()]) == ({"s": 2}, [2])
    monkeypatch.undo()
    with opened(tmp_path) as store:
        assert counts(store) == {"s": 2}


def test_a_logged_input_that_raises_under_a_new_version_does_not_stop_the_start(tmp_path, monkeypatch):
    given = rows(0, 20)
    given.values[30, 0] = POISON
    with opened(tmp_path) as store:
        feed(store, given)
    poison(monkeypatch)
    for reported in (1, 0):
        with opened(tmp_path) as store:
            assert (counts(store), len(store.take_set_aside())) == ({"a": 19, "b": 20, "c": 20}, reported)
            store.commit()


def test_a_command_that_raises_changes_nothing(tmp_path, monkeypatch):
    obey = orders.obey
    monkeypatch.setattr(orders, "obey", lambda *arguments: (obey(*arguments), 1 / 0))
    with opened(tmp_path) as store:
        feed(store, rows(0, 20))
        before = described(store.engine)
        with pytest.raises(UserError, match="not carried out"):
            store.apply(Command("maintenance", "a", NOW, until=NOW + MINUTE))
        assert (described(store.engine), store.uncommitted) == (before, False)


def test_a_fit_that_raises_ahead_of_time_stops_nothing_and_changes_no_verdict(tmp_path):
    with opened(tmp_path / "failing") as store, opened(tmp_path / "clean") as control:
        for each in (store, control):
            feed(each, rows(0, 160))
        assert store.guard.fits_waiting
        store.engine.on_fit = lambda fit: 1 / 0
        store.guard.fit_ahead()
        assert not store.guard.fits_waiting
        store.engine.on_fit = control.engine.on_fit
        for each in (store, control):
            feed(each, rows(160, 230))
        assert described(store.engine) == described(control.engine)


def test_no_reading_is_set_aside_for_a_fault_of_the_disk(tmp_path, monkeypatch):
    poison(monkeypatch, sqlite3.OperationalError)
    with opened(tmp_path) as store, pytest.raises(sqlite3.OperationalError):
        store.apply(batch([1], [POISON]))


def test_what_is_set_aside_is_counted_kept_and_logged(tmp_path, monkeypatch, caplog):
    poison(monkeypatch)
    settings = load(None, state={"dir": tmp_path})
    sent = [reading("weir", number, ph=value) for number, value in enumerate([7.0, POISON, 7.1])]
    messages = [(topic.encode(), json.dumps(body).encode(), False, NOW) for topic, body in sent]
    with closing(Store(settings.state, settings.rules)) as store:
        Pipeline(settings, store, lambda: None).receive(Delivery(messages, {}), NOW + 9000 * 1440 * MINUTE, 0)
        store.commit()
        (rejected,) = store.rejections.latest(9)
        assert (counts(store), store.ledger.rejected) == ({"weir": 2}, {"engine_error": 1})
    assert json.loads(rejected.payload) == {"time": sent[1][1]["time"], "values": {"ph": POISON}}
    assert "weir" in rejected.detail
    assert "ZeroDivisionError: poisoned" in caplog.text
