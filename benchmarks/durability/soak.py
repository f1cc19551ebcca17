"""Show that memory, disk and the time to recover from `kill -9` do not grow with uptime.

python -m benchmarks.durability.soak [--write]
"""

import argparse
import shutil
import sys
import tempfile
import time
from pathlib import Path

import orjson
import psutil

from benchmarks.durability.traffic import records
from benchmarks.page import hardware, publish
from tests.servers import Kmwatch, Mosquitto, wait_for

STAGES = 10
MOST_GROWTH = 1.15


def stage_messages(fleet, rows, size):
    for start in rows[::size]:
        for station, record in fleet:
            readings = [record.message(row) for row in range(start, min(start + size, rows.stop))]
            yield f"stations/{station}/readings", orjson.dumps(readings)


def recovery_seconds(daemon, folder):
    """Start another daemon on a copy of the folder, which is as a crash would leave it. The first runs on."""
    shutil.copytree(daemon.state, folder / "state")
    with Mosquitto(folder / "broker") as broker:
        started = time.monotonic()
        with Kmwatch(folder, broker.url):
            seconds = time.monotonic() - started
    shutil.rmtree(folder)
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for option, default in {"readings": 5_000_000, "stations": 100, "readings-a-message": 20}.items():
        parser.add_argument(f"--{option}", type=int, default=default)
    parser.add_argument("--write", action="store_true", help="put the table in docs/reliability.md")
    options = parser.parse_args()
    rows = options.readings // options.stations // STAGES
    fleet, stages, written = list(records(options.stations, rows * STAGES)), [], 0
    table = [["Readings", "Memory, MB", "State on disk, MB", "Recovery from `kill -9`, s", "Bytes written for each"]]
    with (
        tempfile.TemporaryDirectory() as folder,
        Mosquitto(Path(folder, "broker")) as broker,
        # Incidents and fingerprints are bounded too, but at their defaults they would take a far longer run to fill.
        Kmwatch(
            Path(folder, "daemon"), broker.url, "[state]\nclosed_incidents = 1000\nfingerprints = 1000000"
        ) as daemon,
    ):
        process = psutil.Process(daemon.process.pid)
        for stage in range(1, STAGES + 1):
            broker.publish(stage_messages(fleet, range((stage - 1) * rows, stage * rows), options.readings_a_message))
            daemon.wait_for_readings(readings := stage * rows * options.stations, timeout=1200)
            daemon.wait_until_sent()
            # Filing takes memory while it lasts, and the commit that empties the outbox is still to come.
            wait_for(lambda: process.cpu_percent(2) < 5, "the daemon to be idle", 1200)
            memory, disk = process.memory_info().rss / 1e6, daemon.metric("kmwatch_state_bytes") / 1e6
            before, written = written, process.io_counters().write_bytes
            recovery, each = recovery_seconds(daemon, Path(folder, "copy")), (written - before) * stage / readings
            table.append([f"{readings:,}", f"{memory:.0f}", f"{disk:.0f}", f"{recovery:.1f}", f"{each:.0f}"])
            stages.append((memory, disk))
    growth = [last / middle for middle, last in zip(stages[STAGES // 2 - 1], stages[-1], strict=True)]
    note = "Over the second half, memory changed by {:+.1%} and disk by {:+.1%}.".format(*(each - 1 for each in growth))
    publish("reliability.md", "soak", table[::2], options.write, f"{note} On {hardware()}.")
    sys.exit(max(growth) > MOST_GROWTH)


if __name__ == "__main__":
    main()
