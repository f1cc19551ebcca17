"""What an incident's page shows: its variables, and the same one at the other stations of its group."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kmwatch.events import Alert
from kmwatch.times import parse_iso
from kmwatch.views import Daemon
from kmwatch.web.marks import Mark, marks_of
from kmwatch.web.plots import Plot, plot_track
from kmwatch.web.render import period
from kmwatch.web.stations import Period, StationRecord
from kmwatch.web.tracks import Track

MOST_NEIGHBOURS = 8
_NEIGHBOUR_SLICES = 250
_READINGS_APART = 24
"""Trouble at two stations is at the same time if no more than this many readings lie between."""


class Worst(NamedTuple):
    """A variable's value at its farthest from what was expected, with the range that was expected then."""

    value: float
    time: int
    low: float
    high: float


class Neighbour(NamedTuple):
    station: str
    plot: Plot | None
    unit: str
    incidents: list[Alert]
    """Those at the same time. Any that is like ours comes first."""
    alike: bool
    lag: int
    """How long after ours its first incident began."""


class Elsewhere(NamedTuple):
    stations: int
    """The others in the group that measure the variable."""
    alike: int
    """How many of them had an incident in it at the same time."""
    shown: list[Neighbour]


def worst_values(station: StationRecord, incident: Alert) -> dict[str, Worst]:
    tracks = station.tracks(station.during(incident), incident["variables"])
    return {name: _worst(track, incident) for name, track in tracks.items() if len(track.readings)}


def _worst(track: Track, incident: Alert) -> Worst:
    """An alert gives the worst value only of the variable that it names."""
    readings, own = track.readings, track.variable == incident["variable"]
    values, normal = readings["value"], (readings["low"] + readings["high"]) / 2
    point = readings[np.abs(values - np.where(np.isfinite(normal), normal, values[0])).argmax()]
    value, time = point["value"].item(), point["time"].item()
    if own and incident["worst"] is not None and incident["worst_time"]:
        value, time = incident["worst"], parse_iso(incident["worst_time"])
        point = readings[np.lexsort((np.abs(values - value), np.abs(readings["time"] - time)))[0]]
    return Worst(value, time, point["low"].item(), point["high"].item())


def elsewhere(
    daemon: Daemon, station: StationRecord, incident: Alert, shown: Period, interval: int, ours: Plot | None
) -> Elsewhere:
    """Stations that alerted come first, and then those whose names are nearest, as a river's often are."""
    variable, rules = incident["variable"], daemon.rules
    group = rules.policy_of(station.name)
    names = sorted(
        summary.station
        for summary in daemon.fleet()
        if summary.station != station.name
        and (variable is None or _spelt_as(variable, summary.variables))
        and rules.policy_of(summary.station) == group
    )
    (started, ended), apart = station.during(incident), _READINGS_APART * interval
    at_the_time: dict[str, list[Alert]] = defaultdict(list)
    for other in reversed(daemon.records.incidents(start=started - apart, end=ended + apart, limit=-1)):
        at_the_time[other["station"]].append(other)

    def is_alike(other: Alert) -> bool:
        return bool(_spelt_as(variable, other["variables"])) if variable else other["reason"] == incident["reason"]

    def neighbour(name: str) -> Neighbour:
        incidents = sorted(at_the_time[name], key=lambda other: not is_alike(other))
        lag = period(incidents[0])[0] - started if incidents else 0
        record = StationRecord.live(name, daemon)
        column = _spelt_as(variable or "", list(record.units))
        # On a scale no finer than ours, a quiet station looks quiet.
        same_scale = ours and not station.depth and record.units.get(column or "") == station.units.get(variable or "")
        least_range = abs(ours.y.end - ours.y.start) if ours and same_scale else 0
        plot = None
        if column:
            ours_began = Mark("onset", f"When it began at {station.name}", started, started, ())
            marks = [*marks_of(incidents, daemon.records.actions(name, start=shown.start, end=shown.end)), ours_began]
            track = record.tracks(shown, [column], _NEIGHBOUR_SLICES).get(column)
            plot = plot_track(track, marks, focus=(started - apart, ended + apart), least_range=least_range)
        return Neighbour(name, plot, record.units.get(column or "", ""), incidents, name in alike, lag)

    alike = {name for name in names if any(map(is_alike, at_the_time[name]))}
    place = bisect_left(names, station.name) - 0.5
    ranked = sorted((name not in alike, not at_the_time[name], abs(n - place), name) for n, name in enumerate(names))
    chosen = [neighbour(name) for *_, name in ranked[:MOST_NEIGHBOURS]]
    chosen.sort(key=lambda each: each.lag if each.alike else math.inf)  # a wave is then seen to travel
    return Elsewhere(len(names), len(alike), chosen)


def _spelt_as(variable: str, names: Sequence[str]) -> str | None:
    """One station's "pH" is another's "ph"."""
    return variable if variable in names else next((n for n in names if n.casefold() == variable.casefold()), None)
