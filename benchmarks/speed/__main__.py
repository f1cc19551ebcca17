"""kmwatch beside what a user would write instead.

python -m benchmarks.speed [--write] [TABLE...]
"""

import argparse
import shutil
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from benchmarks.page import Rows, hardware, publish
from benchmarks.speed import footprint, latency, offline, stages
from benchmarks.speed.backlog import Lap, Work, our_drain, peer_drain, race
from benchmarks.speed.dialects import DIALECTS, SOURCES
from benchmarks.speed.fleet import Fleet
from benchmarks.speed.stock import PROGRAM
from kmwatch.times import MINUTE
from tests.records import ABSENT, RECORDS
from tests.servers import PATH

PEERS = {"kmeans": "paho + KMeans", "trees": "paho + Half-Space Trees", "empty": "paho, empty callback"}
COLUMNS = "Readings a second", "Ratio to paho + KMeans", "µs of CPU", "Bytes written"


def _total(laps: list[Lap]) -> Lap:
    return Lap(*map(sum, zip(*laps, strict=True)))


def _rate(laps: list[Lap]) -> float:
    return _total(laps).readings / _total(laps).seconds


def _ratio(found: dict[str, list[Lap]]) -> str:
    """Against the faster of the peers that do the work."""
    peer = max((found[kind] for kind in ("kmeans", "trees") if kind in found), key=_rate, default=None)
    if peer is None:
        return ""
    each = [_rate([ours]) / _rate([theirs]) for ours, theirs in zip(found["kmwatch"], peer, strict=True)]
    return f"**{_rate(found['kmwatch']) / _rate(peer):.1f}×** ({min(each):.1f}–{max(each):.1f})"


def _costs(laps: list[Lap]) -> list[str]:
    total = _total(laps)
    return [f"{1e6 * total.cpu_seconds / total.readings:.1f}", f"{total.bytes_written / total.readings:,.0f}"]


def _races() -> Iterator[tuple[str, Work, tuple[str, ...]]]:
    """Each run is long enough to hold its share of snapshots."""
    usual = Fleet(100, 9500)
    yield "100 stations", Work(usual, ageing=5000, peers_part=5), (*PEERS,)
    if shutil.which(PROGRAM, path=PATH):
        name = "That, on Mosquitto 2.0.20 with no configuration"
        yield name, Work(usual, ageing=5000, stock=True, peers_part=5), ("kmeans", "empty")
    else:
        print(f"The stock broker is skipped: no {PROGRAM} is on the PATH. .ci/run installs it.")
    yield "5,000 stations", Work(Fleet(5000, 880), ageing=700, peers_part=6), ("kmeans",)
    yield "100 readings a message", Work(Fleet(100, 20_000), size=100, ageing=5000, peers_part=5), ("kmeans", "trees")
    if RECORDS.is_dir():
        yield (
            "100 stations with real records",
            Work(Fleet(100, 9500, real=True), ageing=5000, peers_part=5),
            ("kmeans",),
        )
    else:
        print(f"Real records are skipped: {ABSENT}.")


def backlog() -> Rows:
    rows = [["Readings a second", "kmwatch", *PEERS.values(), "Ratio", "µs of CPU", "Bytes written"]]
    for name, work, peers in _races():
        found = race(work, *peers)
        rates = [f"{_rate(found[kind]):,.0f}" if kind in found else "" for kind in ("kmwatch", *PEERS)]
        rows.append([name, *rates, _ratio(found), *_costs(found["kmwatch"])])
    return rows


def _variations() -> Iterator[tuple[str, Work]]:
    def usual(rows: int = 600, stations: int = 100, tls: bool = False, **fleet: object) -> Work:
        return Work(Fleet(stations, rows, **fleet), tls=tls, peers_part=2)

    yield "None", usual()
    yield "1 variable", usual(variables=1)
    yield "40 variables", usual(300, variables=40)
    yield "A reading every 15 minutes", usual(interval=15 * MINUTE)
    yield "30% of values missing", usual(missing=0.3)
    yield "A storm: each 20th reading is a spike, under a standing incident", usual(storm=20)
    yield "50,000 stations, each four days old", usual(6, 50_000, history=400, in_step=True, interval=15 * MINUTE)
    yield "TLS", usual(tls=True)


def _row(name: str, found: dict[str, list[Lap]]) -> list[str]:
    return [name, f"{_rate(found['kmwatch']):,.0f}", _ratio(found), *_costs(found["kmwatch"])]


def variations() -> Rows:
    return [
        ["Variation", *COLUMNS],
        *(_row(name, race(work) if work.tls else race(work, "kmeans")) for name, work in _variations()),
    ]


def formats() -> Rows:
    """One daemon reads them all in turn. The peer knows two."""
    rows, laps = [["Format", *COLUMNS]], 3
    work = Work(Fleet(100, 100 * laps * len(DIALECTS)), laps * len(DIALECTS), config=SOURCES)
    with our_drain(work) as ours, peer_drain("kmeans", work) as plain, peer_drain("sparkplug", work) as sparkplug:
        for number, (name, encode) in enumerate(DIALECTS.items()):
            found: dict[str, list[Lap]] = defaultdict(list)
            for lap in range(laps * number, laps * (number + 1)):
                found["kmwatch"].append(ours(sent := work.backlog(lap, encode), encode))
                if peer := {"json": plain, "sparkplug": sparkplug}.get(name):
                    found["kmeans"].append(peer(sent))
            rows.append(_row(f"`{name}`", found))
    return rows


def waits() -> Rows:
    heads = "Stations", "Load", "Readings a second", "Broker's CPU, %", "Refits meanwhile", "Alerts"
    rows = [[*heads, "Median, ms", "p99, ms", "Worst, ms"]]
    for stations in (100, 5000):
        top = _rate(race(Work(Fleet(stations, 300_000 // stations)))["kmwatch"])
        for load, rate in (("¼", top / 4), ("½", top / 2)):
            found, refits, busy = latency.measure(stations, rate)
            figures = (rate, busy, refits, len(found), *np.quantile(found, [0.5, 0.99, 1]))
            rows.append([f"{stations:,}", load, *(f"{figure:,.0f}" for figure in figures)])
    return rows


TABLES: dict[str, Callable[[], Rows]] = {
    "backlog": backlog,
    "stages": stages.table,
    "variations": variations,
    "formats": formats,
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
        started = time.monotonic()
        publish("speed.md", name, TABLES[name](), given.write, machine if name in ("backlog", "variations") else "")
        print(f"\nThat took {time.monotonic() - started:.0f} s.")


if __name__ == "__main__":
    main()
