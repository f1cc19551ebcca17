"""Old readings are known again from the disk."""

from dataclasses import replace

import numpy as np
import pytest

from kmwatch.config.rules import Rules
from kmwatch.inputs import Command, Lapse, Tick
from kmwatch.store import move_stations
from kmwatch.times import HOUR, MINUTE
from tests.engine.driving import NOW, batch
from tests.store.test_store import feed, opened, query

RULES = Rules(variables={"a": {"max": 1.5}}, detection={"warm_up": 100_000})
HISTORY = batch(NOW - np.arange(4000)[::-1] * HOUR, np.r_[2, np.sin(np.arange(3999))])


def learn(store):
    return [feed(store, HISTORY.take(slice(start, start + 600))) for start in range(0, 4000, 600)]


@pytest.mark.parametrize("saved", [False, True])
def test_history_is_known_after_a_restart_and_in_another_folder(tmp_path, saved):
    with opened(tmp_path / "old", RULES) as store:
        learn(store)
        if saved:
            store.save()
    with opened(tmp_path / "old", RULES) as store, opened(tmp_path / "new", RULES) as target:
        assert sum(outcome.duplicates for outcome in learn(store)) == 4000
        move_stations(["s"], store, target)
        assert feed(target, HISTORY).duplicates == 4000
    assert query(tmp_path / "old", "SELECT * FROM fingerprints") == []


def test_a_forgotten_station_takes_its_history_again_under_new_ids(tmp_path):
    with opened(tmp_path, RULES) as store:
        first = learn(store)[0].alerts[0]
        store.save()
        feed(store, Command("forget", "s", NOW))
    with opened(tmp_path, RULES) as store:
        again = feed(store, HISTORY)
    assert (again.duplicates, again.alerts[0]["started"]) == (0, first["started"])
    assert again.alerts[0]["id"] != first["id"]


def test_only_the_oldest_are_dropped_at_the_bound(tmp_path):
    with opened(tmp_path, RULES, fingerprints=2000) as store:
        learn(store)
        store.save()
        assert feed(store, HISTORY).duplicates == 4000 - 1200


def test_lapses_and_a_clock_that_was_set_back_are_replayed(tmp_path):
    with opened(tmp_path, RULES) as store:
        feed(store, replace(HISTORY.take(slice(0)), lapses=(Lapse("t", "not_json", 3),)))
        feed(store, Tick(("t",), NOW - HOUR, 0, set_back=HOUR))
    with opened(tmp_path, RULES) as store:
        assert "3 messages" in feed(store, Tick(("t",), NOW, MINUTE)).alerts[0]["message"]
        assert store.engine.detail("t").summary.last_arrival == NOW - HOUR
