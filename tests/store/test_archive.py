import io
import json
import os
import shutil
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kmwatch.config.service import State
from kmwatch.demo.simulation import simulate
from kmwatch.engine import Engine
from kmwatch.errors import NotFoundError, UserError
from kmwatch.inputs import Command
from kmwatch.store import Store, archivist, drafts, move_stations, open_records, parcels, warm_start
from kmwatch.store.archive import moving, reader, spread, upkeep
from kmwatch.times import DAY, HOUR, MINUTE
from tests.engine.driving import NOW, batch
from tests.service.messages import spill
from tests.store.test_store import RECORDS, RULES, STATIONS, feed, opened, query, rows

WIDTH = len(RECORDS[0].variables)


@pytest.fixture(autouse=True, scope="module")
def small_files():
    with pytest.MonkeyPatch.context() as patch:
        for module in (parcels, reader):
            patch.setattr(module, "VALUES_A_FILE", 3000)
        patch.setattr(reader, "VALUES_AT_ONCE", 2500)
        patch.setattr(spread, "_CELLS_AT_ONCE", 1500)
        yield


def exported(records, *stations, start=None, end=None):
    records.export(stations, start, end, "parquet")(stream := io.BytesIO())
    return pl.read_parquet(stream.getvalue())


def as_csv(records, *stations):
    records.export(stations, None, None, "csv")(stream := io.BytesIO())
    return stream.getvalue().decode()


def in_place(folder, sql="count(*), count(DISTINCT (station, time, tiebreak, variable))"):
    with duckdb.connect() as connection:
        return connection.sql(f"SELECT {sql} FROM '{folder}/archive/*.parquet'").fetchall()[0]


def files(folder):
    return sorted((folder / "archive").glob("*.parquet"))


def column(parts, name):
    return np.concatenate([getattr(part, name) for part in parts])


@pytest.mark.parametrize("filed", [False, True])
def test_a_reading_comes_back_as_it_was_judged(tmp_path, filed):
    with opened(tmp_path) as store:
        judged = [
            each
            for cut in (slice(400), slice(400, None))
            for each in feed(store, spill().batch("a").take(cut)).verdicts
        ]
        if filed:
            store.file_readings()
        kept = list(store.records.readings("a"))
        assert store.records.span("a") == (spill().time[0], spill().time[-1])
        assert (store.records.stations(), store.records.span("b"), list(store.records.readings("b"))) == (
            ["a"],
            None,
            [],
        )
    assert len(kept) > 1
    assert column(judged, "alert").any()
    for name in ("time", "values", "flags", "anomaly", "alert", "late", "incident", "kind", "variable", "reason"):
        np.testing.assert_array_equal(column(kept, name), column(judged, name), err_msg=name)
    np.testing.assert_allclose(column(kept, "score"), column(judged, "score"), atol=1e-3, rtol=1e-6)
    np.testing.assert_allclose(column(kept, "expected"), column(judged, "expected"), rtol=1e-6)
    width = column(judged, "high") - column(judged, "low")
    for name in ("low", "high"):
        np.testing.assert_array_equal(np.isnan(column(kept, name)), np.isnan(column(judged, name)))
        assert not (np.abs(column(kept, name) - column(judged, name)) > 0.051 * width).any()


@settings(max_examples=10)
@given(
    st.lists(
        st.integers(1, 150) | st.sampled_from(["crash", "file", "file and crash", "uncommitted"]),
        min_size=8,
        max_size=16,
    )
)
def test_every_reading_is_kept_once_whenever_the_process_dies(tmp_path_factory, steps):
    folder, row = tmp_path_factory.mktemp("state"), 0
    store = Store(State(dir=folder), RULES)
    for step in [20, *steps]:
        if isinstance(step, int):
            feed(store, rows(max(row - 3, 0), row := row + step))  # the broker repeats a few
        elif step == "file":
            store.file_readings()
        else:
            if step == "uncommitted":
                store.apply(rows(row, row + 5))
            elif step == "file and crash":
                store.archivist.file_all(store.settings.archive)
            store.close()
            store = Store(State(dir=folder), RULES)
    table = exported(store.records)
    store.file_readings()
    assert exported(store.records).equals(table)
    store.close()
    everything = rows(0, row)
    np.testing.assert_array_equal(table["time"].to_physical(), everything.time)
    np.testing.assert_array_equal(table.select(RECORDS[0].variables), everything.values)
    assert in_place(folder) == (everything.values.size,) * 2
    assert query(folder, "SELECT count(*) FROM unfiled") == [(0,)]


def test_readers_elsewhere_never_miss_a_reading_nor_see_one_twice(tmp_path):
    def write():
        for row in range(10, 400, 15):
            feed(store, rows(row, row + 15))
            committed.append(row + 15)
            store.file_readings()

    with opened(tmp_path) as store, open_records(store.settings) as records, ThreadPoolExecutor() as pool:
        feed(store, rows(0, 10))
        store.file_readings()
        committed, writer = [10], pool.submit(write)
        while not writer.done():
            least, times = committed[-1], column(list(records.readings("b")), "time")
            assert len(times) >= least
            np.testing.assert_array_equal(times, RECORDS[1].time[: len(times)])
            seen = pl.concat(pl.read_parquet(file.read_bytes()) for file in files(tmp_path))
            assert not seen.select("station", "time", "variable").is_duplicated().any()
        writer.result()
    assert committed[-1] == 400
    assert len(files(tmp_path)) <= 400 * len(STATIONS) * WIDTH / 3000 + 1


def test_pandas_reads_stations_with_different_variables_in_place(tmp_path):
    with opened(tmp_path) as store:
        feed(store, rows(0, 300))
        store.file_readings()
        feed(store, batch([NOW, NOW + HOUR], [4.5, np.nan], ["溶解氧"], "raft", units=("mg/L",)))
        store.file_readings()
        raft = pd.read_parquet(tmp_path / "archive", filters=[("station", "==", "raft")])
    assert len(files(tmp_path)) == 2
    assert raft[["variable", "unit"]].drop_duplicates().to_numpy().tolist() == [["溶解氧", "mg/L"]]
    assert (raft["value"].isna().tolist(), raft["flag"][1]) == ([False, True], 9)
    assert raft["time"][0] == pd.Timestamp(NOW, unit="us", tz="UTC")


def test_an_exports_columns_do_not_depend_on_when_readings_were_filed(tmp_path):
    with opened(tmp_path) as store:
        feed(store, batch([NOW], [[1, 2]], ["ph", "do"], "weir"))
        store.file_readings()
        feed(store, batch([NOW], [[1, 2]], ["salinity", "do"], "buoy"))
        waiting = as_csv(store.records)
        store.file_readings()
        assert as_csv(store.records) == waiting


def test_late_readings_take_their_place_and_those_of_one_time_stay_apart(tmp_path):
    with opened(tmp_path) as store:
        for times, values in (([3, 3, 3], [1, 2, 3]), ([3, 1], [4, 0]), ([5, 3], [6, 5])):
            store.file_readings()
            feed(store, batch(NOW - HOUR + np.array(times) * MINUTE, np.column_stack([values, values])))
        assert exported(store.records)["a"].to_list() == [0, 1, 2, 3, 4, 5, 6]
        middle = exported(store.records, "s", start=NOW - 57 * MINUTE, end=NOW - 55 * MINUTE)
        assert middle["b"].to_list() == [1, 2, 3, 4, 5]
        store.file_readings()
    assert in_place(tmp_path) == (14, 14)


def test_a_reading_with_few_of_many_variables_or_none_takes_one_row(tmp_path):
    names = [f"v{number}" for number in range(40)]
    values = np.where(np.eye(41, 40), 7.0, np.nan)
    with opened(tmp_path) as store:
        feed(store, batch([NOW - DAY], np.ones(40), names))
        feed(store, batch(NOW - HOUR + np.arange(41) * MINUTE, values, names))
        feed(store, batch([NOW], [np.nan], station="empty"))
        store.file_readings()
        np.testing.assert_array_equal(column(list(store.records.readings("s")), "values")[1:], values)
        assert exported(store.records, "empty")["station"].to_list() == ["empty"]
    assert in_place(tmp_path)[0] == 40 + 41 + 1


def test_an_export_keeps_text_as_text_and_its_columns_apart(tmp_path):
    with opened(tmp_path) as store:
        feed(store, batch([NOW + 1], [[-1, 2, 3, 4, 5]], ["Score", "ph", "flag_ph", "=1+1", "^.*$"], "@buoy"))
        feed(store, batch([NOW], [6], ["do"], "weir"))
        header, weir, buoy = as_csv(store.records).splitlines()
        table = exported(store.records)
        store.records.export([], None, None, "json")(stream := io.BytesIO())
        assert [(row["station"], row["do"]) for row in json.loads(stream.getvalue())] == [("weir", 6), ("@buoy", None)]
        with pytest.raises(NotFoundError, match="'wier'"):
            exported(store.records, "weir", "wier")
        assert exported(store.records, "weir", start=NOW + DAY).is_empty()
    assert header.startswith("time,station,value_Score,ph,value_flag_ph,'=1+1,^.*$,do,flag_Score,flag_ph,flag_flag_ph,")
    assert weir.startswith("2024-10-04T00:00:00Z,weir,,,,,,6.0,,,,,,2,")
    assert buoy.startswith("2024-10-04T00:00:00.000001Z,'@buoy,-1.0,2.0,3.0,4.0,5.0,,2,")
    assert (table["station"][1], table["=1+1"][1]) == ("@buoy", 4)


def test_maintenance_is_marked_whether_it_is_entered_before_or_afterwards(tmp_path):
    time = RECORDS[0].time.tolist()
    with opened(tmp_path) as store:
        feed(store, rows(0, 300))
        store.file_readings()
        feed(store, Command("maintenance", "a", time[299], "ph", start=time[310], until=time[315]))
        for row in range(300, 320):
            feed(store, rows(row, row + 1))
        feed(store, Command("maintenance", "b", time[320], start=time[10], until=time[20]))
        for _ in range(2):
            a, b, c = (exported(store.records, name) for name in STATIONS)
            assert a["maintenance_ph"].arg_true().to_list() == list(range(310, 315))
            assert not a["maintenance_do"].any()
            assert b["maintenance"].arg_true().to_list() == b["maintenance_do"].arg_true().to_list() == [*range(10, 20)]
            assert not c["maintenance"].any()
            store.file_readings()
    assert in_place(tmp_path, "count(*) FILTER (maintenance)") == (5 + 10 * WIDTH,)


def fill(store, start, stop):
    for row in range(start, stop, 200):
        feed(store, rows(row, row + 200))
        store.file_readings()


@pytest.mark.parametrize("leapt", [False, True])
def test_old_files_expire_by_when_they_were_written_but_not_because_the_clock_leapt(tmp_path, monkeypatch, leapt):
    now, uptime = upkeep.time.time_ns(), archivist.monotonic()
    for row, days in ((0, 0), (200, 400), (400, 740)):
        with opened(tmp_path) as store:
            for module in (upkeep.time, archivist):
                monkeypatch.setattr(module, "time_ns", lambda days=days: now + days * DAY * 1000)
            monkeypatch.setattr(archivist, "monotonic", lambda days=days: uptime + (not leapt) * days * 86_400)
            fill(store, row, row + 200)
            first = 200 if days > 731 and not leapt else 0
            assert store.archivist.stats.since == RECORDS[0].time[first]
            assert len(exported(store.records, "a")) == row + 200 - first


def test_the_cap_drops_the_oldest_readings_and_says_so(tmp_path, caplog):
    with opened(tmp_path) as store:
        fill(store, 0, 200)
        cap = int(files(tmp_path)[0].stat().st_size * 2.9)
        store.settings = store.settings.model_copy(
            update={"archive": store.settings.archive.model_copy(update={"max_size": cap})}
        )
        fill(store, 200, 1000)
        stats, kept = store.archivist.stats, exported(store.records, "a")["time"].to_physical()
    assert 0 < stats.size == sum(file.stat().st_size for file in files(tmp_path)) <= cap
    assert (stats.since, kept[-1]) == (kept[0], RECORDS[0].time[999])
    assert "max_size" in caplog.text


def test_on_a_nearly_full_disk_the_archive_stops_growing_but_is_not_emptied(tmp_path, monkeypatch):
    with opened(tmp_path) as store:
        fill(store, 0, 800)
        before, usage = store.archivist.stats.size, shutil.disk_usage(tmp_path)
        monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=10**6))
        fill(store, 800, 2000)
        assert before / 2 < store.archivist.stats.size <= before


def test_readings_wait_while_they_cannot_be_filed(tmp_path):
    with opened(tmp_path) as store:
        feed(store, rows(0, 10))
        (tmp_path / "archive").touch()
        with pytest.raises(UserError, match="cannot be brought up to date"):
            store.file_readings()
        assert store.archivist.stats.problems
        assert len(exported(store.records)) == 30
        (tmp_path / "archive").unlink()
        store.file_readings()
        assert not store.archivist.stats.problems
    assert in_place(tmp_path)[0] == 30 * WIDTH


@pytest.mark.parametrize("damage", [lambda data: data[:100], lambda data: data[:4] + bytes(500) + data[504:]])
def test_a_damaged_file_is_named_and_new_readings_are_still_filed(tmp_path, damage):
    with opened(tmp_path) as store:
        fill(store, 0, 400)
    files(tmp_path)[0].write_bytes(damage(files(tmp_path)[0].read_bytes()))
    with opened(tmp_path) as store:
        fill(store, 400, 600)
        assert len(exported(store.records, "a")) == 400
        assert [files(tmp_path)[0].name in sentence for sentence in store.records.damaged()] == [True]
        files(tmp_path)[0].unlink()
        assert (len(exported(store.records, "a")), store.records.damaged()) == (400, [])


def test_a_newest_file_that_is_damaged_within_does_not_stop_the_filing(tmp_path):
    with opened(tmp_path) as store:
        feed(store, rows(0, 50))
        store.file_readings()
        data = files(tmp_path)[0].read_bytes()
        files(tmp_path)[0].write_bytes(data[:4] + bytes(500) + data[504:])
        feed(store, rows(50, 60))
        with pytest.raises(UserError):
            store.file_readings()
        store.file_readings()
    assert len(pl.read_parquet(files(tmp_path)[1])) == 30 * WIDTH


def test_it_can_be_switched_off(tmp_path):
    with opened(tmp_path, archive={"enabled": False}) as store:
        fill(store, 0, 200)
        assert store.records.stations() == []
    assert not (tmp_path / "archive").exists()


def test_a_warm_start_fills_the_archive_and_the_history_of_incidents(tmp_path, monkeypatch):
    history = rows(0, 1500)
    closed = [alert for alert in Engine(RULES).apply(history).alerts if alert["resolution"]]

    def interrupted(step):
        with monkeypatch.context() as patch:
            patch.setattr(*step, lambda *_: 1 / 0)
            with pytest.raises(ZeroDivisionError), warm_start(State(dir=tmp_path), RULES) as engine:
                engine.apply(history)

    interrupted((archivist.Archivist, "promise"))  # every station is written, and none committed
    with opened(tmp_path) as store:
        assert (len(store.engine), store.records.stations(), store.records.incidents()) == (0, [], [])
    assert not list((tmp_path / "archive").iterdir())
    (tmp_path / "archive").rmdir()
    interrupted((drafts, "publish"))  # just after the commit
    with opened(tmp_path) as store:
        assert len(exported(store.records)) == len(history)
        assert sorted(store.records.incidents(), key=repr) == sorted(closed, key=repr)
        assert len(closed) > 5
        assert not any(len(queue) for queue in store.outbox.queues)


@pytest.mark.parametrize("crash", [None, 0, 1, 2])
def test_the_archive_moves_with_its_stations_even_if_that_is_interrupted(tmp_path, monkeypatch, crash):
    write, written = moving._write, []

    def dying(*arguments):
        if len(written) == crash:
            raise KeyboardInterrupt
        written.append(write(*arguments))

    with opened(tmp_path / "from") as source, opened(tmp_path / "to") as target:
        fill(source, 0, 400)
        feed(source, rows(400, 410))
        feed(source, Command("forget", "b", NOW, by="ana", note="sank"))
        before = exported(source.records)
        if crash is not None:
            with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
                patch.setattr(moving, "_write", dying)
                move_stations(["a", "b"], source, target)
        move_stations(["a", "b"], source, target)
        assert exported(target.records).equals(before.filter(pl.col("station") != "c"))
        assert (source.every_station(), target.every_station()) == (["c"], ["a", "b"])
        assert [action.note for action in target.records.actions()] == ["sank"]
        feed(target, rows(410, 420, ["a"]))
        move_stations(["a", "b"], target, source)
        assert exported(source.records).head(len(before)).equals(before)
        assert (len(exported(source.records)), files(tmp_path / "to")) == (len(before) + 10, [])


def test_a_backup_is_of_one_moment_though_the_daemon_goes_on(tmp_path):
    class Slow(io.BytesIO):
        def write(self, data):
            if not self.tell():
                fill(store, 460, 660)
            return super().write(data)

    with opened(tmp_path / "live") as store, open_records(store.settings) as records:
        fill(store, 0, 400)
        feed(store, rows(400, 450))
        store.file_readings()
        feed(store, rows(450, 460))
        records.back_up(stream := Slow())
    with tarfile.open(fileobj=io.BytesIO(stream.getvalue())) as tar:
        tar.extractall(tmp_path / "restored", filter="data")
    with opened(tmp_path / "restored") as store:
        assert store.ledger.readings == len(exported(store.records)) == 460 * 3
        fill(store, 460, 660)
    assert in_place(tmp_path / "restored") == (660 * 3 * WIDTH,) * 2


def test_new_readings_are_kept_after_the_sqlite_file_alone_is_lost(tmp_path):
    with opened(tmp_path) as store:
        store.save()
    shutil.copy(tmp_path / "state.sqlite", tmp_path / "old")
    with opened(tmp_path) as store:
        fill(store, 0, 400)
    (tmp_path / "old").replace(tmp_path / "state.sqlite")
    with opened(tmp_path) as store:
        feed(store, rows(400, 410))
        assert len(exported(store.records, "a")) == 410


def test_a_reading_of_six_variables_takes_at_most_40_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(parcels, "VALUES_A_FILE", 10**6)
    record = simulate("buoy", 12_000)
    with warm_start(State(dir=tmp_path), RULES) as engine:
        engine.apply(record.batch("buoy"))
    size = sum(file.stat().st_size for file in files(tmp_path))
    assert size / record.values.size * 6 < 40


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux gives each thread a priority of its own")
def test_filing_gives_way_to_the_loop(tmp_path, monkeypatch):
    seen, run, own = [], upkeep.Upkeep.run, os.nice(0)
    monkeypatch.setattr(upkeep.Upkeep, "run", lambda *given: seen.append(os.nice(0)) or run(*given))
    with opened(tmp_path) as store:
        feed(store, batch([NOW], [1]))
        store.archivist.hurry()
        store.archivist.tend(store.settings.archive)
    assert min(seen) > own == os.nice(0)
