"""`replay` and the library, beside a Half-Space Trees loop over rows in memory."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import polars as pl

from benchmarks.accuracy.records import load_records
from benchmarks.page import Rows
from benchmarks.speed.fleet import record
from benchmarks.speed.peers import TreesPeer, Values
from kmcore import StreamDetector
from tests.records import ABSENT, RECORDS

MILLION = 1_000_000
LIBRARY_ROWS = 200_000
MINI_BATCH = 1000
_ISO = "%Y-%m-%dT%H:%M:%SZ"


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def command(*arguments: object) -> float:
    words = [sys.executable, "-m", "kmwatch", *map(str, arguments)]
    return seconds(lambda: subprocess.run(words, check=True, capture_output=True))


def _table(stations: int, rows: int) -> pl.DataFrame:
    frames = []
    for number in range(stations):
        one = record(number, rows)
        times = pl.Series("time", one.time).cast(pl.Datetime("us"))
        frames.append(
            pl.DataFrame(one.values, schema=list(one.variables))
            .insert_column(0, times)
            .with_columns(station=pl.lit(f"s{number}"))
        )
    return pl.concat(frames).sort("time", maintain_order=True)


def _real() -> Rows:
    """All the labelled records but the profiles, each a station with a model of its own, in one replay."""
    if not RECORDS.is_dir():
        print(f"Skipping the real records: {ABSENT}.", file=sys.stderr)
        return []
    peer, count = 0.0, 0
    with tempfile.TemporaryDirectory() as folder:
        for name, batch, _ in (each for each in load_records() if not each.batch.series[0].depth):
            table = pl.DataFrame(batch.values, schema=list(batch.series[0].variables), nan_to_null=True)
            rows = [{key: value for key, value in row.items() if value is not None} for row in table.to_dicts()]
            peer, count = peer + _loop([*filter(None, rows)]), count + len(rows)
            table.insert_column(0, pl.Series("time", batch.time).cast(pl.Datetime("us")))
            table.write_csv(Path(folder, f"{name}.csv"), datetime_format=_ISO)
        files = sorted(Path(folder).iterdir())
        ours = command("replay", *files, "--out", Path(folder, "verdicts.csv"))
    return [
        [f"Half-Space Trees loop, {count:,} rows of {len(files)} real records in memory", 1e6 * peer / count, 1.0],
        ["`replay --out`, whole process, those records", 1e6 * ours / count, peer / ours],
    ]


def _loop(rows: list[Values]) -> float:
    trees = TreesPeer()
    return seconds(lambda: [trees(x) for x in rows])


def compare() -> Rows:
    single = _table(1, MILLION).drop("station")
    rows = single.drop("time").to_dicts()
    peer = _loop(rows) / MILLION
    found = {"Half-Space Trees loop, a million rows in memory": peer}

    with tempfile.TemporaryDirectory() as folder:
        given, out = Path(folder, "rows.csv"), Path(folder, "verdicts.csv")
        single.head(1000).write_csv(given, datetime_format=_ISO)
        command("replay", given)  # The first run ever compiles the engine.
        for name, table in (("one station", single), ("100 stations", _table(100, MILLION // 100))):
            table.write_csv(given, datetime_format=_ISO)
            found[f"`replay --out`, whole process, a million rows of {name}"] = (
                command("replay", given, "--out", out) / MILLION
            )
        single.head(1000).write_csv(given, datetime_format=_ISO)
        small = [
            [f"`replay` of 1,000 rows takes {command('replay', given):.2f} s in all", "", ""],
            [f"`--help` takes {command('--help'):.2f} s", "", ""],
        ]

    def one_by_one(detector: StreamDetector) -> None:
        for x in rows[:LIBRARY_ROWS]:
            detector.score_one(x)
            detector.learn_one(x)

    def in_batches(detector: StreamDetector) -> None:
        for start in range(0, LIBRARY_ROWS, MINI_BATCH):
            detector.score_learn_many(values[start : start + MINI_BATCH])

    values = single.drop("time").to_numpy()
    found["`StreamDetector`: `score_one`, then `learn_one`"] = (
        seconds(lambda: one_by_one(StreamDetector())) / LIBRARY_ROWS
    )
    found[f"`StreamDetector.score_learn_many`, {MINI_BATCH:,} rows a call"] = (
        seconds(lambda: in_batches(StreamDetector())) / LIBRARY_ROWS
    )
    return [
        ["Work", "µs a row", "Times the loop's speed"],
        *([name, 1e6 * each, peer / each] for name, each in found.items()),
        *_real(),
        *small,
    ]
