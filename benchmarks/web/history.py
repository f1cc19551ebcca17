"""How long the pages and the report take over a year of readings, and the memory that a long replay's report takes.

python -m benchmarks.web.history [--stations 20] [--rows 10000000] [--write]
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl

from benchmarks.page import hardware, publish
from kmwatch.demo.simulation import INTERVAL, Fault, simulate
from kmwatch.times import DAY, MINUTE
from tests.servers import Kmwatch, Mosquitto

YEAR = 365 * DAY // INTERVAL
REQUESTS = 5


def write_record(path, rows, interval, seed):
    """It ends now, so that the archive keeps it, and has a dozen faults."""
    faults = [Fault("step", "do", rows * month // 13, 20, size=-6) for month in range(1, 13)]
    start = time.time_ns() // 1000 // interval * interval - rows * interval
    record = simulate("buoy", rows, seed=seed, start=start, interval=interval, faults=faults)
    times = pl.Series(record.time).cast(pl.Datetime("us")).dt.to_string("%FT%TZ")
    pl.DataFrame({"time": times, **dict(zip(record.variables, record.values.T, strict=True))}).write_csv(path)
    return path


def run(*words):
    """Seconds, and the peak of memory in MB."""
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, "-m", "kmwatch", *words], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"kmwatch {words[0]} failed")
    return time.perf_counter() - started, usage.ru_maxrss // 1024


def ask(daemon, path):
    times = [daemon.get(path).raise_for_status().elapsed.total_seconds() for _ in range(REQUESTS)]
    return statistics.median(times), max(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stations", type=int, default=20)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--write", action="store_true", help="put the table in docs/speed.md")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Mosquitto(Path(folder, "broker")) as broker:
        scratch = Path(folder)
        files = [write_record(scratch / f"buoy-{n}.csv", YEAR, INTERVAL, n) for n in range(given.stations)]
        run("replay", *files, "--state", scratch / "state")
        with Kmwatch(scratch, broker.url) as daemon:
            incident = daemon.incidents("buoy-0")[0]["id"]
            pages = {
                "A station's page, over a week": "/station?name=buoy-0",
                "A station's page, over a year": "/station?name=buoy-0&span=year",
                "An incident's page": f"/incident?id={incident}",
                "One station's report on a year": "/report?station=buoy-0",
            }
            rows = [["Request", "Median, s", "Worst, s"], *([name, *ask(daemon, path)] for name, path in pages.items())]
        whole = run("report", "--state", scratch / "state", "--out", scratch / "all.html")
        long = write_record(scratch / "long.csv", given.rows, MINUTE, 0)
        alone, reported = run("replay", long), run("replay", long, "--report", scratch / "long.html")
    note = (
        f"`kmwatch report` on all {given.stations} stations took {whole[0]:.1f} s and {whole[1]:,} MB. "
        f"`replay` of {given.rows:,} rows took {alone[0]:.0f} s and {alone[1]:,} MB, and with `--report` "
        f"{reported[0]:.0f} s and {reported[1]:,} MB. {hardware()}."
    )
    publish("speed.md", "history", rows, given.write, note)


if __name__ == "__main__":
    main()
