"""The demo's stations and what goes wrong with them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle
from typing import NamedTuple

from kmwatch.demo.simulation import INTERVAL, START, Fault, Kind, Record, simulate
from kmwatch.times import DAY

HISTORY_ROWS = 16 * DAY // INTERVAL
"""Enough for the slow checks, which need about two weeks."""

_ROWS = 400 * DAY // INTERVAL
_HEAD_START = 380 * DAY
_ROWS_BETWEEN_FAULTS = 20
_KINDS: dict[str, Kind] = {
    "sim-river-headwater": "river",
    "sim-river-mill": "river",
    "sim-river-outfall": "river",
    "sim-river-weir": "river",
    "sim-river-bridge": "river",
    "sim-buoy-harbour": "buoy",
    "sim-buoy-estuary": "buoy",
    "sim-buoy-offshore": "buoy",
}
GROUPS = ("sim-river-*", "sim-buoy-*")
_RIVER = tuple(station for station, kind in _KINDS.items() if kind == "river")


class Mishap(NamedTuple):
    story: str
    fault: Fault
    stations: tuple[str, ...]
    """Each meets it a reading after the one before."""


_MISHAPS = (
    Mishap("a spill raises conductivity", Fault("pulse", "conductivity", 0, 60, size=10), ("sim-river-outfall",)),
    Mishap("weed catches on the turbidity probe", Fault("step", "turbidity", 0, 12, size=12), ("sim-buoy-harbour",)),
    Mishap("a storm starts to muddy the whole river", Fault("pulse", "turbidity", 0, 60, size=20), _RIVER),
    Mishap("oxygen collapses", Fault("pulse", "do", 0, 60, size=-7), ("sim-buoy-estuary",)),
    Mishap("a loose cable makes pH noisy", Fault("noise", "ph", 0, 20, size=2), ("sim-river-mill",)),
    Mishap(
        "fresh water gets into the salinity cell", Fault("step", "salinity", 0, 24, size=-5), ("sim-buoy-offshore",)
    ),
    Mishap("the oxygen probe sticks", Fault("stuck", "do", 0, 90), ("sim-river-weir",)),
)


def _schedule() -> Iterator[Mishap]:
    starts = range(HISTORY_ROWS + 2, _ROWS, _ROWS_BETWEEN_FAULTS)
    # Each round of faults is followed by a longer calm, or they would be what is normal.
    for start, mishap in zip(starts, cycle([*_MISHAPS, *[None] * 3 * len(_MISHAPS)]), strict=False):
        if mishap:
            yield mishap._replace(fault=mishap.fault._replace(start=start))


def simulate_stations(now: int) -> tuple[dict[str, Record], dict[int, Mishap]]:
    """Records that start long enough ago to be played fast for hours, and the faults in them by first row."""
    # Moving the times alone keeps the values the same on whatever day the demo is run.
    shift = (now - _HEAD_START - START) // DAY * DAY
    mishaps = {mishap.fault.start: mishap for mishap in _schedule()}
    records = {}
    for seed, (station, kind) in enumerate(_KINDS.items()):
        faults = [
            mishap.fault._replace(start=start + mishap.stations.index(station))
            for start, mishap in mishaps.items()
            if station in mishap.stations
        ]
        record = simulate(kind, _ROWS, seed=seed, faults=faults)
        records[station] = replace(record, time=record.time + shift)
    return records, mishaps
