"""What long histories cost: the pages, export, the report, workbooks, and a replay of ten million rows.

python -m benchmarks.web.history [--stations 20] [--rows 10000000] [--write] [history | commands | long]...
"""

import argparse
import statistics
import tempfile
import time
from functools import cache
from pathlib import Path

import polars as pl

from benchmarks.page import hardware, publish
from benchmarks.web.usage import run
from kmwatch.demo.simulation import INTERVAL, Fault, simulate
from kmwatch.times import DAY, MINUTE, iso
from tests.servers import Kmwatch, Mosquitto

YEAR = 365 * DAY // INTERVAL
REQUESTS = 5
WORKBOOK_ROWS = (1000, 100_000)
TABLES = ("history", "commands", "long")


def record(rows, interval=INTERVAL, seed=0):
    """It ends now, so that the archive keeps it, and has a dozen faults."""
    faults = [Fault("step", "do", rows * month // 13, 20, size=-6) for month in range(1, 13)]
    start = time.time_ns() // 1000 // interval * interval - rows * interval
    found = simulate("buoy", rows, seed=seed, start=start, interval=interval, faults=faults)
    times = pl.Series(found.time).cast(pl.Datetime("us"))
    return pl.DataFrame({"time": times, **dict(zip(found.variables, found.values.T, strict=True))})


def save(table, path):
    table.write_csv(path, datetime_format="%FT%TZ")
    return path


def ago(days):
    return iso(time.time_ns() // 1000 - days * DAY)


@cache
def filled(scratch, stations):
    """A state folder with a year of each station."""
    files = [save(record(YEAR, seed=n), scratch / f"buoy-{n}.csv") for n in range(stations)]
    run("replay", *files, "--state", scratch / "state")
    return scratch / "state"


def ask(daemon, path):
    times = [daemon.get(path).raise_for_status().elapsed.total_seconds() for _ in range(REQUESTS)]
    return statistics.median(times), max(times)


def pages(scratch, stations):
    filled(scratch, stations)
    with Mosquitto(scratch / "broker") as broker, Kmwatch(scratch, broker.url) as daemon:
        incident = daemon.incidents("buoy-0")[0]["id"]
        paths = {
            "A station's page, over a week": "/station?name=buoy-0",
            "A station's page, over a year": "/station?name=buoy-0&span=year",
            "An incident's page, with eight neighbours": f"/incident?id={incident}",
            "That, over a year": f"/incident?id={incident}&from={ago(365)}",
            "One station's report on a year": "/report?station=buoy-0",
        }
        return [["Request", "Median, s", "Worst, s"], *([name, *ask(daemon, path)] for name, path in paths.items())]


def commands(scratch, stations):
    state = filled(scratch, stations)
    sizes = {"A station's week": ("buoy-0", "--from", ago(7)), "A station's year": ("buoy-0",)}
    sizes[f"{stations} stations' year"] = ()
    outputs = {"`export` to CSV": "export out.csv", "`export` to Parquet": "export out.parquet"}
    rows = [["Whole process", *sizes]]
    for name, words in (outputs | {"`report`": "report out.html"}).items():
        command, out = words.split()
        rows.append([name, *(run(command, *size, "--state", state, "--out", scratch / out) for size in sizes.values())])
    return rows


def workbooks(scratch):
    found = []
    for rows in WORKBOOK_ROWS:
        record(rows).write_excel(path := scratch / "buoy.xlsx")
        found.append(f"{rows:,} rows: {run('replay', path, '--out', scratch / 'out.csv')}")
    return f"`replay --out` of an Excel workbook of {'; of '.join(found)}."


def long(scratch, rows):
    table, outputs = record(rows, MINUTE), ("--out", scratch / "out.csv", "--report", scratch / "out.html")
    orders = {"In time order": table, "Shuffled": table.sample(fraction=1, shuffle=True, seed=0)}
    return [
        [f"`replay --out --report` of {rows:,} rows", "Whole process"],
        *([name, run("replay", save(each, scratch / "long.csv"), *outputs)] for name, each in orders.items()),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", choices=TABLES, help="by default, all")
    parser.add_argument("--stations", type=int, default=20)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--write", action="store_true", help="put the tables in docs/speed.md")
    given = parser.parse_args()
    wanted, machine = given.tables or TABLES, f"On {hardware()}."
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        run("replay", save(record(1000), scratch / "first.csv"))  # The first run ever compiles the engine.
        if "history" in wanted:
            publish("speed.md", "history", pages(scratch, given.stations), given.write)
        if "commands" in wanted:
            publish("speed.md", "commands", commands(scratch, given.stations), given.write, workbooks(scratch))
        if "long" in wanted:
            publish("speed.md", "long", long(scratch, given.rows), given.write, machine)


if __name__ == "__main__":
    main()
