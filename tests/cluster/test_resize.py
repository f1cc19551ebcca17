"""Changing the number of workers, on folders alone."""

import io
import shutil
from contextlib import closing
from functools import cache
from itertools import count

import orjson
import pytest

from kmwatch.cluster.folder import LOG, POSITIONS, SHARE, Share
from kmwatch.cluster.partitions import Partitions
from kmwatch.cluster.resize import resize
from kmwatch.config import load
from kmwatch.demo.simulation import simulate
from kmwatch.errors import UserError
from kmwatch.outputs.mqtt import Topics, station_of
from kmwatch.store import Store
from kmwatch.store.database import Database
from tests.cluster.nodes import kmwatch
from tests.servers import free_port

STATIONS = [f"weir {number}/a" for number in range(12)]
RECORD = simulate("river", 5)


@cache
def settings(workers):
    cluster = {"servers": ["127.0.0.1"], "partitions": 6, "workers": workers}
    return load(None, cluster=cluster, variables={"ph": {"max": 1}})


def opened(folder):
    return closing(Store(settings(1).state.model_copy(update={"dir": folder}), settings(1).rules))


def fill(folders):
    """As killed workers leave them, each station with an open incident that nobody has been told of."""
    partitions = Partitions(settings(len(folders)))
    for worker, folder in enumerate(folders):
        with opened(folder) as store:
            store.set_note(SHARE, Share(worker, len(folders), 6).note)
            store.set_note(LOG, "the log")
            store.advance({POSITIONS + partition: 100 + partition for partition in partitions.share(worker)})
            for station in (name for name in STATIONS if partitions.worker_of(name) == worker):
                outcome = store.apply(RECORD.batch(station))
                Topics(settings(1).outputs.mqtt).post(outcome, store.outbox)
                store.outbox.webhook.put([orjson.dumps(alert) for alert in outcome.alerts])
                store.commit()
            store.commit()


def contents(folders, workers):
    """All that the folders hold, having checked that each thing is with its worker, and only there."""
    partitions, stations, positions = Partitions(settings(workers)), {}, {}
    for worker, folder in enumerate(folders):
        with opened(folder) as store:
            assert (store.note(SHARE), store.note(LOG)) == (Share(worker, workers, 6).note, "the log")
            own = {key - POSITIONS: position for key, position in store.positions.items() if position}
            assert sorted(own) == partitions.share(worker)
            positions |= own
            unsent = [(station_of(each), each) for queue in store.outbox.queues[:3] for each in queue.waiting()]
            unsent += [(orjson.loads(each)["station"], each) for each in store.outbox.webhook.waiting()]
            assert {name for name, _ in unsent} == set(store.engine.stations())
            assert store.records.stations() == sorted(store.engine.stations())
            assert store.records.export([], None, None, "json")(io.BytesIO()) == len(RECORD.time) * len(store.engine)
            for summary in store.engine.fleet():
                name = summary.station
                assert partitions.worker_of(name) == worker
                messages = [message for whose, message in unsent if whose == name]
                assert summary.incidents
                stations[name] = summary.readings, summary.incidents, store.incidents.latest(name), messages
    assert sorted(stations) == sorted(STATIONS)
    return stations, positions


@pytest.mark.parametrize(("before", "after"), [(2, 3), (3, 1)])
def test_a_resize_that_stops_at_any_commit_is_finished_by_running_it_again(tmp_path, monkeypatch, before, after):
    def folders(name):
        return [tmp_path / name / str(worker) for worker in range(max(before, after))]

    fill(folders("first")[:before])
    expected, commit = contents(folders("first")[:before], before), Database.commit
    for survived in count():
        shutil.copytree(tmp_path / "first", tmp_path / str(survived))
        commits = iter(range(survived))

        def failing(database, commits=commits):
            if next(commits, None) is None:
                raise KeyboardInterrupt
            commit(database)

        with monkeypatch.context() as patch:
            patch.setattr(Database, "commit", failing)
            try:
                moves = list(resize(settings(after), folders(str(survived))))
            except KeyboardInterrupt:
                moves = None
        again = list(resize(settings(after), folders(str(survived))))
        assert contents(folders(str(survived)), after) == expected
        if moves:
            assert again == []
            break


@pytest.mark.parametrize(
    ("names", "complaint"),
    [
        ("102", "in order"),
        ("01", "give 3 folders"),
        ("0x2", "holds no worker's state"),
        ("011", "twice"),
        ("xyz", "none"),
    ],
)
def test_wrong_folders_are_refused_and_nothing_is_changed(tmp_path, names, complaint):
    fill(folders := [tmp_path / "0", tmp_path / "1"])
    with pytest.raises(UserError, match=complaint):
        list(resize(settings(3), [tmp_path / name for name in names]))
    assert sorted(tmp_path.iterdir()) == folders
    contents(folders, 2)


def test_a_running_worker_stops_a_resize(tmp_path):
    fill(folders := [tmp_path / "0", tmp_path / "1"])
    with opened(folders[1]), pytest.raises(UserError, match="another kmwatch is using"):
        list(resize(settings(1), folders))
    contents(folders, 2)


def test_a_lone_daemons_folder_becomes_a_clusters(tmp_path):
    with opened(tmp_path / "0") as store:
        for station in STATIONS:
            store.apply(RECORD.batch(station))
            store.advance({1: 12345})
            store.commit()
    list(resize(settings(2), [tmp_path / "0", tmp_path / "1"]))
    with opened(tmp_path / "1") as store:
        assert set(store.engine.stations()) == {name for name in STATIONS if Partitions(settings(2)).worker_of(name)}
        assert not any(store.positions.values())


def test_a_worker_refuses_a_folder_of_another_size_or_in_the_middle_of_a_resize(tmp_path):
    fill([tmp_path / "0", tmp_path / "1"])
    (config := tmp_path / "kmwatch.toml").write_text(
        f'[cluster]\nservers = ["127.0.0.1:{free_port()}"]\npartitions = 6\nworkers = 3'
    )
    start = ("run", "--config", config, "--worker=0", "--state", tmp_path / "0", "--listen=127.0.0.1:0")
    assert "belongs to worker 0 of 2" in kmwatch(*start).stderr
    with closing(resize(settings(3), [tmp_path / name for name in "012"])) as moves:
        next(moves)
    assert "in the middle of a resize" in kmwatch(*start).stderr
