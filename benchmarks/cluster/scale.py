"""One worker against two on the same backlog, and a million stations sized from what they cost.

python -m benchmarks.cluster.scale [--write]
"""

import argparse
import math
import os
import re
import shutil
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import psutil

from benchmarks.page import hardware, publish
from kmwatch.config import load
from kmwatch.config.service import State
from kmwatch.demo.simulation import simulate
from kmwatch.store import warm_start
from tests.cluster.nodes import Cluster, total

HISTORY = 12_000
"""Readings that each station has behind it, which fill its windows."""
KINDS = 8
FLEET, INTERVAL, DAYS = 1_000_000, 900, 7
WORKER_BYTES, HEADROOM = 16e9, 2


class Drain(NamedTuple):
    rate: float
    worker_seconds: float
    node_seconds: float
    memory: int


def cpu(servers):
    return sum(sum(psutil.Process(server.process.pid).cpu_times()[:2]) for server in servers)


def memory(servers):
    return sum(psutil.Process(server.process.pid).memory_info().rss for server in servers)


def seed(folder, names, records):
    rules = load(None).rules
    with warm_start(State(dir=folder), rules) as engine:
        for place, name in enumerate(names):
            if place < KINDS:
                engine.apply(records[place].batch(name).take(slice(HISTORY)))
            else:
                engine.load(name, engine.dump(names[place % KINDS]))


def drain(nats, name, count, messages):
    """From when every worker is reading, which leaves out the time to start."""
    workers = [nats.worker(number, f"{name}-{number}", workers=count) for number in range(count)]
    for worker in workers:
        worker.ready()
    before = total(workers, "readings"), time.monotonic(), cpu(workers), cpu(nats.nodes)
    while total(workers, "readings") < messages:
        time.sleep(0.1)
    after = messages, time.monotonic(), cpu(workers), cpu(nats.nodes)
    done, seconds, theirs, nodes = (end - start for start, end in zip(before, after, strict=True))
    if done < messages / 2:
        raise SystemExit("The backlog was mostly gone before the workers were ready. Give more --rows.")
    result = Drain(done / seconds, theirs / done, nodes / done, memory(workers))
    for worker in workers:
        worker.stop()
    return result


def measure(folder, stations, rows):
    names, messages = [f"station-{number}" for number in range(stations)], stations * rows
    records = [simulate(("river", "buoy")[kind % 2], HISTORY + rows, seed=kind) for kind in range(KINDS)]
    one, two = folder / "one-0" / "state", [folder / f"two-{number}" / "state" for number in range(2)]
    seed(one, names, records)
    shutil.copytree(one, two[0])
    with Cluster(folder, "", "--workers=2") as nats:
        nats.start().run("create")
        empty = nats.worker(0, "empty", workers=1).ready()
        idle = memory([empty])
        empty.stop()
        started = time.monotonic()
        nats.run("resize", *two)
        resizing = time.monotonic() - started
        started = cpu(nats.nodes)
        nats.publish(
            [(f"stations/{name}/readings", records[at % KINDS].message(HISTORY + row)) for at, name in enumerate(names)]
            for row in range(rows)
        )
        storing = (cpu(nats.nodes) - started) / messages
        size = int(re.search(r"messages, ([\d,]+) bytes", nats.run("check"))[1].replace(",", ""))
        drains = drain(nats, "one", 1, messages), drain(nats, "two", 2, messages)
    disk = sum(path.stat().st_size for path in one.iterdir())
    return drains, idle, storing, size / messages, disk / stations, resizing


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--stations", type=int, default=1000)
    parser.add_argument("--rows", type=int, default=256, help="readings from each station")
    parser.add_argument("--write", action="store_true", help="put the tables in docs/cluster.md")
    given = parser.parse_args()
    busy = os.getloadavg()[0]
    with TemporaryDirectory() as folder:
        (one, two), idle, storing, logged, disk, resizing = measure(Path(folder), given.stations, given.rows)
    station = (one.memory - idle) / given.stations

    measured = [
        ["Measured", "One worker", "Two workers"],
        ["Readings a second", *(f"{each.rate:,.0f}" for each in (one, two))],
        ["Workers' CPU for a reading, µs", *(f"{each.worker_seconds * 1e6:.0f}" for each in (one, two))],
        ["Nodes' CPU to deliver it, µs", *(f"{each.node_seconds * 1e6:.0f}" for each in (one, two))],
        ["Workers' memory, MB", *(f"{each.memory / 1e6:.0f}" for each in (one, two))],
    ]
    note = (
        f"A backlog of {given.rows} readings from each of {given.stations} simulated stations with full windows. "
        f"The three nodes and the workers share {hardware()}; the load average was {busy:.1f} at the start. "
        f"Resizing from one worker to two took {resizing:.1f} s."
    )
    publish("cluster.md", "workers", measured, given.write, note)

    rate = FLEET / INTERVAL
    cores, node_cores = rate * one.worker_seconds, rate * (storing + one.node_seconds)
    workers = math.ceil(HEADROOM * max(cores, FLEET * station / (WORKER_BYTES - idle)))
    sized = [
        ["", "Measured cost", "Estimate for a million stations"],
        ["Workers' memory", f"{station / 1e3:,.0f} kB a station", f"{FLEET * station / 1e9:,.0f} GB"],
        ["Workers' disk", f"{disk / 1e3:,.0f} kB a station", f"{FLEET * disk / 1e9:,.0f} GB"],
        ["Workers' CPU", f"{one.worker_seconds * 1e6:.0f} µs a reading", f"{cores:.2f} cores"],
        ["Nodes' CPU, all three", f"{node_cores / rate * 1e6:.0f} µs a reading", f"{node_cores:.2f} cores"],
        ["Each node's disk", f"{logged:.0f} bytes a reading", f"{rate * DAYS * 86400 * logged / 1e9:,.0f} GB"],
    ]
    note = (
        f"At a reading every {INTERVAL // 60} minutes ({rate:,.0f} a second) and a log of {DAYS} days, the estimate is "
        f"**{workers} workers** of {WORKER_BYTES / 1e9:.0f} GB and one core, with room for {HEADROOM} times the load."
    )
    publish("cluster.md", "million", sized, given.write, note)


if __name__ == "__main__":
    main()
