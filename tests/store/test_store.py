import sqlite3
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kmwatch.config import load
from kmwatch.config.service import State
from kmwatch.demo.simulation import Fault, simulate
from kmwatch.engine import Engine
from kmwatch.errors import UserError
from kmwatch.inputs import Batch, Command, Series, Tick, station_note
from kmwatch.store import Store, move_stations, state, warm_start
from kmwatch.times import DAY, SECOND
from kmwatch.views import Rejected
from tests.service.messages import spill

RULES = load(None).rules
STATIONS = ("a", "b", "c")
FAULTS = [Fault("step", "ph", start, 15, size=8) for start in range(400, 4000, 300)]
RECORDS = [simulate("river", 4000, seed=seed, faults=FAULTS) for seed in range(len(STATIONS))]


def opened(folder, rules=RULES, **limits):
    """Closing a store saves nothing, so it is left as a crash would leave it."""
    return closing(Store(State(dir=folder, **limits), rules))


def rows(start, stop, stations=STATIONS):
    records = RECORDS[: len(stations)]
    time = np.stack([record.time[start:stop] for record in records], axis=1).ravel()
    values = np.stack([record.values[start:stop] for record in records], axis=1).reshape(len(time), -1)
    series = [Series(name, record.variables, record.units) for name, record in zip(stations, records, strict=True)]
    index = np.tile(np.arange(len(stations), dtype=np.int32), stop - start)
    return Batch(series, index, time, values, int(time[-1]), stop * SECOND)


def feed(store, given):
    outcome = store.apply(given)
    store.commit()
    return outcome


def described(engine):
    return sorted(repr((*each[:10], *map(list, each[10:12]), *each[12:])) for each in engine.fleet())


def query(folder, sql):
    with closing(sqlite3.connect(folder / "state.sqlite")) as connection, connection:
        return connection.execute(sql).fetchall()


@pytest.fixture(autouse=True, scope="module")
def short_segments():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(state, "SEGMENT_BYTES", 40_000)
        patch.setattr(state, "SEGMENT_BYTES_A_STATION", 1)
        yield


@settings(max_examples=12)
@given(
    st.lists(
        st.integers(1, 150) | st.sampled_from(["crash", "stop", "tick", "forget", "rebaseline"]),
        min_size=12,
        max_size=24,
    )
)
def test_restarts_at_any_moment_change_no_verdict(tmp_path_factory, steps):
    settings, undisturbed, row = State(dir=tmp_path_factory.mktemp("state")), Engine(RULES), 0
    store = Store(settings, RULES)
    for step in [350, *steps, "crash", 320]:
        if step in ("crash", "stop"):
            if step == "stop":
                store.save()
            store.close()
            store = Store(settings, RULES)
            assert described(store.engine) == described(undisturbed)
            continue
        now = RECORDS[0].time.item(row)
        if isinstance(step, int):
            given = rows(row, row := min(row + step, 4000))
        elif "b" in undisturbed:
            given = Tick(("b",), now + DAY, 10 * DAY) if step == "tick" else Command(step, "b", now)
        else:
            continue
        ours, theirs = feed(store, given), undisturbed.apply(given)
        assert sorted(ours.alerts, key=repr) == sorted(theirs.alerts, key=repr)
    assert described(store.engine) == described(undisturbed)
    assert store.ledger.readings == row * len(STATIONS)
    store.close()


def test_the_log_is_bounded_though_a_station_goes_quiet(tmp_path):
    with opened(tmp_path) as store:
        feed(store, rows(0, 10))
        sizes = []
        for row in range(10, 3000, 10):
            store.advance({row % 7: row**5})
            feed(store, rows(row, row + 10, STATIONS[:2]))
            sizes.append(query(tmp_path, "SELECT sum(length(body)) FROM log")[0][0])
        positions, client_id = dict(store.positions), store.client_id
    assert max(sizes) < 2 * state.SEGMENT_BYTES
    with opened(tmp_path) as store:
        assert {each.station: each.readings for each in store.engine.fleet()} == {"a": 3000, "b": 3000, "c": 10}
        assert (store.positions, store.client_id) == (positions, client_id)


def test_the_log_is_replayed_under_the_rules_that_it_was_written_under(tmp_path):
    with opened(tmp_path) as store:
        feed(store, rows(0, 50))
    strict = load(None, variables={"ph": {"max": 1}}).rules
    with opened(tmp_path, strict) as store:
        assert not any(each.incidents for each in store.engine.fleet())
        assert len(feed(store, rows(50, 60)).alerts) == len(STATIONS)
    with opened(tmp_path, strict) as store:
        assert all(each.incidents for each in store.engine.fleet())


def test_a_refused_station_stays_refused_in_a_replay(tmp_path):
    rules = load(None, limits={"stations": 2}).rules
    with opened(tmp_path, rules) as store:
        assert feed(store, rows(0, 5)).refused
        feed(store, Command("forget", "a", 0))
    with opened(tmp_path, rules) as store:
        assert store.engine.stations() == ["b"]


def test_queues_are_bounded_and_keep_their_order_across_a_restart(tmp_path):
    messages = [b"%d" % number for number in range(450)]
    with opened(tmp_path, outbox_messages=300) as store:
        store.outbox.readings.put(messages)
        store.outbox.alerts.put([b"alert"])
        assert store.outbox.alerts.read(0, 10) == []
        store.commit()
        waiting = store.outbox.readings.read(0, 1000)
        assert [message for _, message in waiting] == messages[150:]
        store.outbox.readings.deliver(waiting[49][0])
        store.commit()
    with opened(tmp_path) as store:
        assert [message for _, message in store.outbox.readings.read(0, 1000)] == messages[200:]
        assert (len(store.outbox.alerts), store.ledger.outbox_dropped) == (1, {"mqtt": 150})


def test_history_is_bounded_but_keeps_what_is_open(tmp_path):
    with opened(tmp_path, closed_incidents=4, rejected_messages=3) as store:
        feed(store, spill(710).batch("open"))
        alerts = feed(store, rows(0, 1500)).alerts
        store.reject([Rejected(time, "t", "bad", "", b"") for time in range(10)], {"bad": 10})
        store.commit()
        assert len(alerts) > 10
        assert [each["status"] for each in store.incidents.latest()] == ["resolved"] * 4 + ["firing"] * 2
        assert [each.time for each in store.rejections.latest(100)] == [9, 8, 7]


def truncate(folder):
    (folder / "state.sqlite").write_bytes((folder / "state.sqlite").read_bytes()[:20_000])


DAMAGE = {
    "emptied": lambda folder: (folder / "state.sqlite").write_bytes(b""),
    "overwritten": lambda folder: (folder / "state.sqlite").write_bytes(b"not a database" * 1000),
    "truncated": truncate,
    "another program's": lambda folder: query(folder, "PRAGMA application_id = 0"),
    "altered window": lambda folder: query(folder, "UPDATE windows SET window = zeroblob(length(window))"),
    "altered log": lambda folder: query(folder, "UPDATE log SET body = zeroblob(length(body))"),
    "hole in the log": lambda folder: query(folder, "DELETE FROM log WHERE seq = (SELECT max(seq) - 1 FROM log)"),
    "newer format": lambda folder: query(folder, "PRAGMA user_version = 999"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_file_that_cannot_be_trusted_is_reported_and_left_alone(tmp_path, damage):
    with opened(tmp_path) as store:
        feed(store, rows(0, 100))
        store.save()
        feed(store, rows(100, 110))
    DAMAGE[damage](tmp_path)
    before = (tmp_path / "state.sqlite").read_bytes()
    with pytest.raises(UserError, match="Upgrade" if damage == "newer format" else "is damaged"):
        opened(tmp_path)
    assert (tmp_path / "state.sqlite").read_bytes() == before


def test_a_folder_has_one_user_at_a_time(tmp_path):
    with opened(tmp_path), pytest.raises(UserError, match="another kmwatch"):
        opened(tmp_path)
    with pytest.raises(UserError, match="as the state folder"):
        opened(tmp_path / "state.sqlite")


def test_a_warm_start_saves_all_or_nothing_and_makes_nobody_silent(tmp_path):
    with opened(tmp_path) as store:
        store.ledger.listened = 100 * DAY
        store.commit()

    def interrupted():
        with warm_start(State(dir=tmp_path), RULES) as engine:
            engine.apply(spill().batch("lost"))
            raise KeyError

    with pytest.raises(KeyError):
        interrupted()
    with warm_start(State(dir=tmp_path), RULES) as engine:
        engine.apply(spill().batch("kept"))
    with opened(tmp_path) as store:
        assert store.engine.stations() == ["kept"]
        assert not any(len(queue) for queue in store.outbox.queues)
        assert store.engine.overdue(spill().time.item(-1), 100 * DAY) == ()
        assert store.engine.overdue(spill().time.item(-1), 200 * DAY) == ("kept",)


def test_a_moved_station_ends_its_incident_in_the_other_folder(tmp_path):
    history = spill().batch("a")
    with opened(tmp_path / "from") as source, opened(tmp_path / "to") as target:
        warning, critical = feed(source, history.take(slice(710))).alerts
        source.set_note(station_note("probes", "a"), "inlet")
        move_stations(["a"], source, target)
    with opened(tmp_path / "from") as source, opened(tmp_path / "to") as target:
        assert target.note(station_note("probes", "a")) == "inlet"
        assert (len(source.engine), source.incidents.latest()) == (0, [])
        assert target.incidents.latest(open_only=True) == [critical, warning]
        rest = feed(target, history.take(slice(710, None))).alerts
        assert [warning, critical, *rest] == Engine(RULES).apply(history).alerts


def test_a_lone_reading_writes_little_more_than_one_page(tmp_path):
    with opened(tmp_path) as store, pytest.MonkeyPatch.context() as patch:
        patch.setattr(state, "SEGMENT_BYTES", 10**9)
        feed(store, rows(0, 1, STATIONS[:1]))
        before = (wal := tmp_path / "state.sqlite-wal").stat().st_size
        for row in range(1, 101):
            feed(store, rows(row, row + 1, STATIONS[:1]))
        assert 2048 < (wal.stat().st_size - before) / 100 < 4096


def test_lone_readings_reach_the_archive_though_the_log_is_trimmed_first(tmp_path):
    with opened(tmp_path) as store:
        for start, stop in [(0, 1), (1, 50), (50, 51), (51, 52)]:
            feed(store, rows(start, stop))
        store.save()
        feed(store, rows(52, 53))
    with opened(tmp_path) as store:
        for _ in range(2):
            kept = np.concatenate([part.time for part in store.records.readings("a")])
            np.testing.assert_array_equal(kept, RECORDS[0].time[:53])
            store.file_readings()
    assert query(tmp_path, "SELECT count(*) FROM unfiled") == [(0,)]


def test_a_snapshot_after_a_few_readings_writes_a_part_of_the_station(tmp_path):
    def written_by_saving(stop):
        feed(store, rows(stop - 4, stop, STATIONS[:1]))
        before = wal.stat().st_size
        store.save()
        return wal.stat().st_size - before

    wal = tmp_path / "state.sqlite-wal"
    with opened(tmp_path) as store:
        feed(store, rows(0, 3900, STATIONS[:1]))
        store.save()
        assert 0 < min(map(written_by_saving, (3904, 3908, 3912))) < len(store.engine.dump("a").window) * 0.6
