"""What the archive takes on disk, and how fast it is read.

python -m benchmarks.speed.archive [--stations 1000] [--days 365] [--write]
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

from benchmarks.page import Rows, hardware, publish
from benchmarks.speed.fleet import KINDS, record
from kmwatch.config import load
from kmwatch.engine import Engine
from kmwatch.store import Store
from kmwatch.store.archive import Spool
from kmwatch.times import DAY, MINUTE
from tests.servers import Kmwatch, Mosquitto

INTERVAL = 15 * MINUTE
REPEATS = 5


def fill(state: Path, stations: int, days: int) -> int:
    """Day by day, as a daemon would. The first stations are judged, and the rest are copies of those."""
    settings, a_day = load(None, state={"dir": state}), DAY // INTERVAL
    names = [f"station-{number:05}" for number in range(stations)]
    records = [record(kind, days * a_day, interval=INTERVAL) for kind in range(min(KINDS, stations))]
    engine = Engine(settings.rules)
    for name in names[KINDS:]:
        engine.apply(records[0].batch(name).take(slice(1)))
    with closing(Store(settings.state, settings.rules)) as store:
        spool = Spool(store.archivist.path)
        for first in range(0, days * a_day, a_day):
            judged = []
            for kind, each in enumerate(records):
                for verdicts in engine.apply(each.batch(names[kind]).take(slice(first, first + a_day))).verdicts:
                    count = len(verdicts.row)
                    judged += [replace(verdicts, station=np.full(count, name, object)) for name in names[kind::KINDS]]
            spool.add(judged, engine)
        spool.flush()
    return stations * days * a_day


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _export(state: Path, out: Path, *stations: str) -> float:
    """Gives the most memory that it took, in MB."""
    command = [sys.executable, "-m", "kmwatch", "export", *stations, "--state", str(state), "--out", str(out)]
    peak = 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:  # its own count of the peak would start from this process's
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.01)
    if process.returncode:
        raise RuntimeError("the export failed")
    return peak / 1e6


def size(stations: int, days: int) -> Rows:
    with tempfile.TemporaryDirectory() as name:
        folder, station = Path(name), f"station-{stations // 2:05}"
        readings = fill(state := folder / "state", stations, days)
        files = [file.stat().st_size for file in (state / "archive").iterdir()]
        with Mosquitto(folder / "broker") as broker, Kmwatch(folder, broker.url) as daemon:
            url = f"/api/readings?station={station}&format=csv"
            asked = [_seconds(lambda: daemon.get(url).raise_for_status()) for _ in range(REPEATS)]
            if daemon.get(url).text.count("\n") != readings // stations + 1:
                raise RuntimeError("some readings did not come back")
        one = [_seconds(lambda: _export(state, folder / "one.csv", station)) for _ in range(REPEATS)]
        peaks: list[float] = []
        whole = _seconds(lambda: peaks.append(_export(state, folder / "all.parquet")))
    return [
        [f"{stations:,} stations, {days} days of 15-minute readings of six variables", ""],
        ["Readings", f"{readings:,}"],
        ["Files", f"{len(files):,}"],
        ["Bytes for each reading", f"{sum(files) / readings:.1f}"],
        ["One station's whole record as CSV, from `/api/readings`", f"{statistics.median(asked):.2f} s"],
        ["The same by `kmwatch export`, with Python's start", f"{statistics.median(one):.2f} s"],
        ["Every station as Parquet, by `kmwatch export`", f"{whole:.0f} s, in {peaks[0]:,.0f} MB"],
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stations", type=int, default=1000)
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--write", action="store_true", help="put the table in docs/archive.md")
    given = parser.parse_args()
    publish("archive.md", "size", size(given.stations, given.days), given.write, f"On {hardware()}.")


if __name__ == "__main__":
    main()
