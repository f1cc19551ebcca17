"""Memory follows what stations have sent, and the limit on them follows the machine."""

import subprocess
import sys

import numpy as np
import pytest

from kmcore.stream.columns import Column, Columns
from kmwatch import memory
from kmwatch.config.rules import Rules
from kmwatch.engine.timeline import RECENT, Timeline
from kmwatch.times import MINUTE
from tests.engine.driving import NOW, Run, batch
from tests.store.test_store import feed, opened

PRELUDE = """
import json, sys
from kmwatch.config import load
from kmwatch.service.feed import Delivery
from kmwatch.service.pipeline import Pipeline
from kmwatch.store import Store
settings = load(None, state={"dir": sys.argv[1]})
store = Store(settings.state, settings.rules)
pipeline = Pipeline(settings, store, lambda: None)
def send(*messages):
    sent = [(f"stations/{name}/readings".encode(), json.dumps(body).encode(), False, 10**15) for name, body in messages]
    pipeline.receive(Delivery(sent, {}), 10**15, 0)
    store.commit()
def peak():
    return next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith("VmHWM")) / 1000
send(("first", {"a": 1}))
before = peak()
"""


def growth(folder, program):
    """Of the peak, in MB, and the readings accepted."""
    code = f"{PRELUDE}{program}\nprint(peak() - before, store.ledger.readings - 1)"
    done = subprocess.run([sys.executable, "-c", code, folder], capture_output=True, text=True, check=True)
    return tuple(map(float, done.stdout.split()))


@pytest.mark.skipif(sys.platform != "linux", reason="the peak is read from /proc")
def test_a_long_array_of_one_variable_for_a_wide_station(tmp_path):
    wide = 'send(("s", {f"v{n}": n for n in range(127)}))\n'
    megabytes, readings = growth(tmp_path, wide + 'send(("s", [{"v0": n} for n in range(20_000)]))')
    assert readings == 20_001
    assert megabytes < 100


@pytest.mark.skipif(sys.platform != "linux", reason="the peak is read from /proc")
def test_many_names_with_one_reading_each(tmp_path):
    program = 'for start in range(0, 4000, 500): send(*((start + n, {"ph": 7}) for n in range(500)))'
    megabytes, readings = growth(tmp_path, program)
    assert readings == 4000
    assert megabytes * 1000 / readings < 12


def test_the_timeline_is_small_and_serves_its_last_readings_as_they_were_sent():
    assert Timeline(6).full_size() < 50_000
    values = np.random.default_rng(0).uniform(0, 1000, (1500, 2)).round(3)
    detail = Run().give(batch(NOW + np.arange(-1500, 0) * MINUTE, values), [2, 30, 200]).engine.detail("s")
    assert detail.values.tolist() == values[-RECENT:].tolist()


def test_a_full_grown_station_of_six_variables_keeps_within_150_kb():
    run = Run()
    run.engine.limit_memory(150_000 * 20)
    for station in range(30):
        run.give(batch([1], [[1] * 6], station=str(station)))
    assert 20 < len(run.engine) < 30


def test_a_bank_that_stations_have_left_is_given_up():
    run = Run()
    for width in (1, 2):
        for station in range(width - 1, 70):
            run.give(batch([width], [[1] * width], station=str(station)))
    assert sorted(len(bank.stations) for bank in run.engine._directory.banks.values()) == [32, 128]
    assert run.summary("0").values == [1]


def test_wide_stations_use_up_the_memory_sooner_and_a_restart_refuses_none_that_it_had(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "for_stations", lambda: 2_000_000)
    kept = []
    for width in (2, 8):
        with opened(tmp_path / str(width)) as store:
            outcomes = [feed(store, batch([1], [[1] * width], station=str(name))) for name in range(60)]
            kept.append(len(store.engine))
        assert outcomes[-1].refused == {("too_many_stations", "59"): 1}
    assert kept[0] > 2 * kept[1] > 0
    monkeypatch.setattr(memory, "for_stations", lambda: 1)
    with opened(tmp_path / "2") as store:
        assert len(store.engine) == kept[0]
    with opened(tmp_path / "2", Rules(limits={"stations_memory_mb": 100})) as store:
        assert feed(store, batch([1], [1], station="more")).accepted == 1


@pytest.mark.parametrize(
    ("listing", "caps"),
    [
        ("0::/", {"memory.max": 450_000_000}),
        (
            "0::/system.slice/kmwatch",
            {"system.slice/memory.max": 450_000_000, "system.slice/kmwatch/memory.max": "max"},
        ),
        ("0::/a", {"a/memory.high": 450_000_000, "a/memory.max": 900_000_000}),
        ("5:cpu,cpuacct:/x\n4:memory:/docker/abc\n0::/", {"memory/memory.limit_in_bytes": 450_000_000}),
    ],
)
def test_the_memory_for_stations_keeps_within_a_control_groups_cap(tmp_path, listing, caps):
    for name, text in {"proc/self/cgroup": listing, **{f"sys/fs/cgroup/{k}": cap for k, cap in caps.items()}}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert (
        memory.for_stations(tmp_path)
        == (450_000_000 - memory._OWN_BYTES) // 2
        < memory.for_stations(tmp_path / "no groups")
    )


def test_a_ring_that_is_new_to_a_snapshot_loads_as_its_fill():
    old, new = Columns(), Columns()
    columns = {"count": Column(0, (), np.int64), "kept": Column(np.nan, (8,), counter="count")}
    old.declare("test", **columns)
    new.declare("test", **columns, added=Column(-1, (8,), counter="count"))
    for table in (old, new):
        table.reserve(1)
        table.clear(0)
    old.kept[0, :3], old.count[0] = np.arange(3), 3
    new.load(0, old.dump(0))
    assert (new.dump(0)["test.kept"].tolist(), new.dump(0)["test.added"].tolist()) == ([0, 1, 2], [-1] * 3)
