"""kmwatch beside what a user would write instead.

python -m benchmarks.speed [--write] [TABLE...]
"""

import argparse
import subprocess
from collections.abc import Callable, Iterator

import numpy as np

from benchmarks.page import Rows, hardware, publish
from benchmarks.speed import footprint, latency, offline, stages
from benchmarks.speed.backlog import Lap, Work, race
from benchmarks.speed.dialects import DIALECTS
from benchmarks.speed.fleet import Fleet
from kmwatch.times import MINUTE
from tests.servers import PATH

PEERS = {"kmeans": "paho + KMeans", "trees": "paho + Half-Space Trees", "empty": "paho, empty callback"}


def _total(laps: list[Lap]) -> Lap:
    return Lap(*map(sum, zip(*laps, strict=True)))


def _rate(laps: list[Lap]) -> float:
    return _total(laps).readings / _total(laps).seconds


def _ratio(found: dict[str, list[Lap]]) -> str:
    """Against the faster of the peers that do the work."""
    peer = max((found[kind] for kind in ("kmeans", "trees") if kind in found), key=_rate, default=None)
    if peer is None:
        return ""
    each = [theirs.seconds / ours.seconds for ours, theirs in zip(found["kmwatch"], peer, strict=True)]
    return f"**{_rate(found['kmwatch']) / _rate(peer):.1f}×** ({min(each):.1f}–{max(each):.1f})"


def _costs(laps: list[Lap]) -> list[str]:
    total = _total(laps)
    return [f"{1e6 * total.cpu_seconds / total.readings:.1f}", f"{total.bytes_written / total.readings:,.0f}"]


def backlog() -> Rows:
    """Each run is long enough to hold its share of snapshots."""
    races = {
        "100 stations": (Work(Fleet(100, 9000), ageing=5000), PEERS),
        "That, on a stock Mosquitto": (Work(Fleet(100, 9000), ageing=5000, stock=True), ("kmeans", "trees")),
        "5,000 stations": (Work(Fleet(5000, 1110), ageing=650), ("kmeans", "empty")),
        "100 readings a message": (Work(Fleet(100, 20_000), size=100, ageing=5000), ("kmeans", "trees")),
    }
    rows = [["Readings a second", "kmwatch", *PEERS.values(), "Ratio", "µs of CPU", "Bytes written"]]
    for name, (work, peers) in races.items():
        found = race(work, *peers)
        rates = [f"{_rate(found[kind]):,.0f}" if kind in found else "" for kind in ("kmwatch", *PEERS)]
        rows.append([name, *rates, _ratio(found), *_costs(found["kmwatch"])])
    return rows


def _variations() -> Iterator[tuple[str, Work, tuple[str, ...]]]:
    def usual(rows: int = 900, stations: int = 100, **fleet: object) -> Fleet:
        return Fleet(stations, rows, **fleet)

    young = usual(12, 50_000, history=400, in_step=True, interval=15 * MINUTE)
    yield "None", Work(usual(), 3), ("kmeans",)
    yield "1 variable", Work(usual(variables=1), 3), ("kmeans",)
    yield "40 variables", Work(usual(450, variables=40), 3), ("kmeans",)
    yield "A reading every 15 minutes", Work(usual(interval=15 * MINUTE), 3), ("kmeans",)
    yield "30% of values missing", Work(usual(missing=0.3), 3), ("kmeans",)
    yield "A storm: each 20th reading is a spike, under a standing incident", Work(usual(storm=20), 3), ("kmeans",)
    yield "1,000 stations", Work(usual(210, 1000), 3), ("kmeans",)
    yield "50,000 stations, each four days old", Work(young, 3), ("kmeans",)
    yield "TLS", Work(usual(), 3, tls=True), ()
    for name, encode in DIALECTS.items():
        source = f'[[sources]]\nformat = "{name}"\nqos = 1'
        yield f"Format `{name}`", Work(usual(600), 3, encode=encode, config=source), ()


def variations() -> Rows:
    rows = [["Variation", "Readings a second", "Ratio to paho + KMeans", "µs of CPU", "Bytes written"]]
    for name, work, peers in _variations():
        found = race(work, *peers)
        rows.append([name, f"{_rate(found['kmwatch']):,.0f}", _ratio(found), *_costs(found["kmwatch"])])
    return rows


def waits() -> Rows:
    rows = [["Stations", "Readings a second", "Refits meanwhile", "Alerts", "Median, ms", "p99, ms", "Worst, ms"]]
    for stations in (100, 1000, 5000):
        rate = _rate(race(Work(Fleet(stations, 300_000 // stations), 3))["kmwatch"]) / 2
        found, refits = latency.measure(stations, rate)
        figures = (stations, rate, refits, len(found), *np.quantile(found, [0.5, 0.99, 1]))
        rows.append([f"{figure:,.0f}" for figure in figures])
    return rows


TABLES: dict[str, Callable[[], Rows]] = {
    "backlog": backlog,
    "stages": stages.table,
    "variations": variations,
    "offline": offline.compare,
    "latency": waits,
    "footprint": footprint.table,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"any of {', '.join(TABLES)}; by default, all")
    parser.add_argument("--write", action="store_true", help="put the tables in docs/speed.md")
    given = parser.parse_args()
    if unknown := set(given.tables) - set(TABLES):
        parser.error(f"no table {', '.join(unknown)}")
    usage = subprocess.run(["mosquitto", "-h"], capture_output=True, text=True, env={"PATH": PATH}).stdout
    machine = f"On {hardware()}, with Mosquitto {usage.split()[2]}."
    for name in given.tables or TABLES:
        publish("speed.md", name, TABLES[name](), given.write, machine if name in ("backlog", "variations") else "")


if __name__ == "__main__":
    main()
