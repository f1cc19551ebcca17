"""State that was stored in any format opens whole. If this fails, write a migration; do not touch the samples."""

import io
import json
import lzma
import sqlite3
import tarfile
from contextlib import closing

import numpy as np
import pytest

from kmwatch.config import Settings
from kmwatch.config.rules import Rules
from kmwatch.config.service import State
from kmwatch.engine import Snapshot, format_1
from kmwatch.engine.snapshots import unpack
from kmwatch.store import Store, open_records
from kmwatch.store.database import FILE, FORMAT
from tests.store import incident_sample
from tests.store.sample import HERE, SETTINGS, VETERAN, contents, readings


@pytest.fixture(params=range(1, FORMAT + 1))
def sample(request, tmp_path):
    """A folder in that format, and what it held when it was written."""
    if request.param == 1:
        (tmp_path / FILE).write_bytes(lzma.decompress((HERE / "format-1.sqlite.xz").read_bytes()))
    else:
        with tarfile.open(HERE / f"format-{request.param}.tar.xz") as tar:
            tar.extractall(tmp_path)
    return tmp_path, json.loads((HERE / f"format-{request.param}.json").read_text())


def opened(folder):
    return closing(Store(State(dir=folder), Settings(**SETTINGS).rules))


def within(old, new):
    """Whether `new` has all of `old`. It may have more fields."""
    if isinstance(old, dict):
        return all(key in new and within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(within, old, new, strict=True))
    return old == new


def test_everything_is_found_and_is_still_there_after_saving(sample):
    folder, held = sample
    for _ in range(2):
        with opened(folder) as store:
            found = contents(store)
            store.save()
        assert [key for key in held if not within(held[key], found[key])] == []


def snapshots_in(folder, held):
    with closing(sqlite3.connect(folder / FILE)) as connection, connection:
        stored = connection.execute("SELECT station, head, window FROM heads JOIN windows USING (station)").fetchall()
        connection.execute("UPDATE heads SET covers = (SELECT max(seq) FROM log)")  # so that nothing is replayed
        connection.execute("DELETE FROM incidents WHERE station = 'buoy'")  # its silence began in the log's tail
    assert {station for station, *_ in stored} == held["stations"].keys()
    return stored


@pytest.mark.parametrize("sample", [2], indirect=True)
def test_no_field_or_array_of_a_snapshot_is_dropped(sample):
    stored = snapshots_in(*sample)
    with opened(sample[0]) as store:
        for station, head, window in stored:
            again, fields = store.engine.dump(station), json.loads(head)
            fields["held"] = [[-1, *rest] for _, *rest in fields["held"]]  # a row's number lasts only for its process
            assert within(fields, json.loads(again.head))
            new = unpack(again)[1]
            for name, array in unpack(Snapshot(head, window))[1].items():
                np.testing.assert_array_equal(new[name], array, err_msg=f"{station}: {name}")


@pytest.mark.parametrize("sample", [2], indirect=True)
def test_old_readings_are_known_again(sample):
    with opened(sample[0]) as store:
        assert store.apply(readings("veteran", -VETERAN, 410)).duplicates == VETERAN + 400


@pytest.mark.parametrize("sample", [1], indirect=True)
def test_no_field_or_array_of_format_1_is_dropped(sample):
    folder, stored = sample[0], snapshots_in(*sample)
    with closing(sqlite3.connect(folder / FILE)) as connection:
        rules = Rules.model_validate_json(*connection.execute("SELECT value FROM meta WHERE key = 'rules'").fetchone())
    with opened(folder) as store:
        for station, head, window in stored:
            again, fields = store.engine.dump(station), json.loads(head)
            fields["silent_after"] = fields.pop("last_opened")[0]
            # A row's number lasts only for its process, and a series of format 1 had no `by_exception`.
            fields["held"] = [[-1, [*series, []][:8], *rest] for _, series, *rest in fields["held"]]
            fields["maintenance"] = [[*period, True][:5] for period in fields["maintenance"]]  # all had begun
            fields["incidents"] = [{"opening": incident["opening"]} for incident in fields["incidents"]]
            assert fields.pop("settling") == {}
            assert within(fields, json.loads(again.head))
            old, new = unpack(format_1.snapshot(Snapshot(head, window), rules))[1], unpack(again)[1]
            for name, array in old.items():
                np.testing.assert_array_equal(new[name], array, err_msg=f"{station}: {name}")


def test_a_station_goes_on_where_it_was(sample):
    folder, held = sample
    spill = {(incident["id"], "recovered") for incident in held["stations"]["weir"]["incidents"]}
    with opened(folder) as store:
        outcome = store.apply(readings("weir", 400, 500))
    assert outcome.duplicates == 50
    assert np.isfinite(outcome.verdicts[0].score).all()
    assert sorted((alert["id"], alert["resolution"]) for alert in outcome.alerts) == sorted(spill) != []


def test_the_archive_begins_with_the_readings_that_were_remembered(sample):
    folder, _ = sample
    for _ in range(2):
        with opened(folder) as store:
            kept = list(store.records.readings("weir"))
        np.testing.assert_array_equal(np.concatenate([part.values for part in kept]), readings("weir", 0, 450).values)
        np.testing.assert_array_equal(np.concatenate([part.time for part in kept]), readings("weir", 0, 450).time)


def test_it_can_be_backed_up_before_it_is_converted(sample, tmp_path_factory):
    (folder, held), restored = sample, tmp_path_factory.mktemp("restored")
    before = (folder / FILE).read_bytes()
    with open_records(State(dir=folder), any_format=True) as records:
        records.back_up(stream := io.BytesIO())
    assert (folder / FILE).read_bytes() == before
    with tarfile.open(fileobj=io.BytesIO(stream.getvalue())) as tar:
        tar.extractall(restored, filter="data")
    with opened(restored) as store:
        assert within(held["ledger"], contents(store)["ledger"])


@pytest.mark.parametrize("stop", ["clean", "crash"])
def test_each_sort_of_incident_stays_open_until_its_fault_is_mended(stop, tmp_path):
    (tmp_path / FILE).write_bytes(lzma.decompress((HERE / f"{stop}-1.sqlite.xz").read_bytes()))
    held, at = json.loads((HERE / f"{stop}-1.json").read_text()), incident_sample.STOP
    with closing(Store(State(dir=tmp_path), incident_sample.RULES)) as store:
        for station, (count, incidents) in incident_sample.contents(store).items():
            # In the log's tail, today's checks may name a second variable that format 1 kept quiet about.
            assert within(held.pop(station), [count, incidents[:1] if station == "pair" else incidents])
            if station in incident_sample.FLOATS:
                later = [incident_sample.profile(station, incident_sample.PROFILES + n) for n in range(5)]
            else:
                outcome = store.apply(incident_sample.readings(station, at, at + 6, mended=at + 6))
                assert bool(outcome.alerts) == (station == "silence"), station
                assert (outcome.verdicts[0].flags != 2).all(), station
                later = [incident_sample.readings(station, at + 6, at + 150)]
            told = [(alert["id"], alert["resolution"]) for given in later for alert in store.apply(given).alerts]
            assert set(told) == {(each["id"], "recovered") for each in incidents if station != "silence"}, station
    assert not held
