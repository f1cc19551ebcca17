"""Turns evidence into incidents. It visits only rows with evidence, and those of stations with an incident open.

- Evidence about a variable joins the incident that already watches that variable.
- Otherwise it joins one that has only just opened, since one event often upsets several sensors.
- Otherwise it opens an incident. A broken limit and a bad clock always open their own.
- A watch ends after enough good readings in a row, or when its patience runs out; see `reasons`.
- An incident closes with its last watch. Until then, the variables that it watches are not learnt.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from kmcore.stream.columns import Array
from kmcore.stream.days import FEWEST_DAYS
from kmcore.stream.evidence import Evidence
from kmwatch.engine import alerts, ids
from kmwatch.engine.reasons import FINDINGS, NAMES, OF_LEVEL, REASONS
from kmwatch.engine.station import Incident, Station, Watch
from kmwatch.events import Alert, Resolution, number
from kmwatch.times import DAY, iso

JUST_OPENED = 3
"""Readings."""
_TIE = 1e-5  # a coarse sensor often lands exactly on a boundary, and rounding must not decide the side
FEWEST_TIMES = 12
"""A level is not taken as normal on fewer readings or profiles, however far apart they are."""


class Context(NamedTuple):
    """What the engine knows of the same rows as the evidence."""

    time: Array
    claimed: Array
    """The time that the reading gave, which differs from `time` if its clock is bad."""
    latest: Array
    values: Array
    late: Array
    bad_clock: Array
    breached: Array | None
    """The limit that each value is beyond, or NaN; None if there are no limits."""


class Decisions(NamedTuple):
    """For each row: the incident that it falls under, whether it is evidence, the column to blame or −1, and why."""

    incident: Array
    alert: Array
    variable: Array
    reason: Array


class Review:
    """One pass over some evidence. It writes its decisions at the evidence's places."""

    def __init__(
        self, evidence: Evidence, context: Context, decisions: Decisions, patience: int, raised: list[Alert]
    ) -> None:
        self.evidence, self.context, self.decisions = evidence, context, decisions
        self.patience, self.raised = patience, raised

    def run(self, stations: Sequence[Station], troubled: Array) -> Iterator[int]:
        """`troubled` tells, by slot, whether an incident is open. Yields the slots in which one opened or closed."""
        evidence, context, rows = self.evidence, self.context, self.evidence.rows
        cells = evidence.findings > 0
        if context.breached is not None:
            cells |= ~np.isnan(context.breached.take(evidence.places, axis=0))
        flagged = context.bad_clock[evidence.places]
        flagged[cells.ravel().nonzero()[0] // cells.shape[1]] = True
        visited = np.logical_or.reduceat(flagged, rows.starts) | troubled[rows.stations]
        if not visited.any():
            return
        marks = [*flagged.nonzero()[0].tolist(), len(flagged)]
        for slot, start, end in zip(
            *(a[visited].tolist() for a in (rows.stations, rows.starts, rows.ends)), strict=True
        ):
            station, row, raised = stations[slot], start - 1, len(self.raised)
            while (row := row + 1 if station.incidents else marks[bisect_right(marks, row)]) <= end:
                self._visit(station, row, evidence.places.item(row), flagged.item(row))
            if len(self.raised) > raised:
                yield slot

    def _visit(self, station: Station, row: int, place: int, flagged: bool) -> None:
        upset: set[int | None] = set()
        if flagged:
            self._take_evidence(station, row, place, upset)
        time, values = self.context.time.item(place), self.context.values[place].tolist()
        late = self.context.late.item(place)
        for incident in tuple(station.incidents):
            incident.readings += 1
            for watch in tuple(incident.watches):
                if watch.reason == "silence" or not late:
                    value = 0.0 if watch.variable is None else values[watch.variable]
                    self._advance(station, incident, watch, row, time, value, watch.variable in upset)
                if watch.variable is not None:
                    self.evidence.distrusted[row, watch.variable] = True
            if not incident.watches and self.decisions.incident[place] != incident.opening["id"]:
                name = incident.opening["variable"]
                observed = alerts.NAN if name is None else values[station.variables.index(name)]
                resolution: Resolution = "rebaselined" if incident.rebaselined else "recovered"
                self.raised.append(alerts.closing(incident, resolution, time, observed))
                station.incidents.remove(incident)
        if station.incidents and not self.decisions.alert[place]:
            self.decisions.incident[place] = station.incidents[0].opening["id"]

    def _take_evidence(self, station: Station, row: int, place: int, upset: set[int | None]) -> None:
        evidence, context, time = self.evidence, self.context, self.context.time.item(place)
        found: list[tuple[Watch, float]] = []
        for variable, limit in enumerate([] if context.breached is None else context.breached[place].tolist()):
            if limit == limit:
                found.append((Watch("limit", variable, time), limit))
                evidence.expected[row, variable] = limit
        findings, culprit = evidence.findings[row].tolist(), evidence.culprit.item(row)
        for variable in sorted(range(len(findings)), key=lambda variable: variable != culprit):
            if findings[variable]:
                reason = NAMES[findings[variable]]
                if self._is_settling(station, reason, row, variable, time):
                    evidence.findings[row, variable] = 0
                else:
                    found.append((self._watch(reason, row, variable, time), evidence.expected.item(row, variable)))
        if context.bad_clock[place]:
            found.append((Watch("clock", None, time), alerts.NAN))

        for watch, expected in found:
            upset.add(watch.variable)
            incident = _join(station, watch) or self._open(station, watch, row, place, expected)
            if not self.decisions.alert[place]:
                self.decisions.alert[place], self.decisions.incident[place] = True, incident.opening["id"]
                self.decisions.reason[place] = watch.reason
                self.decisions.variable[place] = -1 if watch.variable is None else watch.variable

    def _watch(self, reason: str, row: int, variable: int, time: int) -> Watch:
        if not REASONS[reason].ranged:
            return Watch(reason, variable, time)
        low, high = self.evidence.low.item(row, variable), self.evidence.high.item(row, variable)
        low, high = low - (high - low) * _TIE, high + (high - low) * _TIE
        watch = Watch(reason, variable, time, number(low), number(high))
        if reason == "jump":
            origin, observed = self.evidence.expected.item(row, variable), self.evidence.observed.item(row, variable)
            if low <= observed <= high and not low <= origin <= high:
                return watch  # it has jumped back into its range
            watch.origin, watch.tolerance = number(origin), abs(observed - origin) * (0.5 - _TIE)
            watch.yesterday = number(self.evidence.yesterday(row, variable))
            if watch.low is not None and origin == origin:
                margin = (high - low) / 8
                watch.low, watch.high = min(low, origin - margin), max(high, origin + margin)
        return watch

    def _open(self, station: Station, watch: Watch, row: int, place: int, expected: float) -> Incident:
        claimed = self.context.claimed.item(place)
        key = ids.of_reading(station, watch.reason, watch.variable, claimed, self.context.values[place].tolist())
        if watch.variable is None:
            detail = f"{iso(claimed)}, at about {iso(watch.since)}"
            alert = alerts.opening(station, watch.reason, watch.since, detail=detail, id=key)
        else:
            observed, score = self.evidence.observed.item(row, watch.variable), self.evidence.score.item(row)
            alert = alerts.opening(
                station,
                watch.reason,
                watch.since,
                watch.variable,
                observed=observed,
                expected=expected,
                score=score,
                id=key,
            )
        self.raised.append(alert)
        station.incidents.append(Incident(alert, watch.since, [watch]))
        return station.incidents[-1]

    def _advance(
        self, station: Station, incident: Incident, watch: Watch, row: int, time: int, value: float, upset: bool
    ) -> None:
        reason, variable = REASONS[watch.reason], watch.variable
        watch.times, watch.latest = watch.times + (time != watch.latest), time
        if value == value:
            if variable is not None and self._has_come_back(watch, row, variable, value):
                watch.origin = None
            watch.last = value
            lasting = self.evidence.lasting.get(FINDINGS[watch.reason]) if watch.reason in FINDINGS else None
            wrong = (
                (upset and watch.reason != "silence")
                or watch.origin is not None
                or (watch.low is not None and watch.high is not None and not watch.low <= value <= watch.high)
                or (lasting is not None and lasting[row, variable])
            )
            watch.calm = 0 if wrong else watch.calm + 1
        if watch.calm >= reason.calm:
            incident.watches.remove(watch)
        elif (
            reason.patience
            and variable is not None
            and time - watch.since >= reason.patience * self.patience
            and watch.times > FEWEST_TIMES
            and value == value
            and not watch.calm
        ):
            incident.watches.remove(watch)
            incident.rebaselined = True
            self.evidence.rebaselined.append(variable)
            station.settling[variable] = time + max(FEWEST_DAYS * DAY, time - watch.since), value

    def _has_come_back(self, watch: Watch, row: int, variable: int, value: float) -> bool:
        if watch.origin is None or abs(value - watch.origin) > watch.tolerance:
            return False
        if watch.yesterday is None or watch.last is None or abs(value - watch.last) > watch.tolerance / 2:
            return True
        cycle = self.evidence.yesterday(row, variable) - watch.yesterday
        return not abs(value - cycle - watch.origin) > watch.tolerance

    def _is_settling(self, station: Station, reason: str, row: int, variable: int, time: int) -> bool:
        """A level that has just been accepted goes on looking odd until it is learnt. A further one is news."""
        until, level = station.settling.get(variable, (time, 0.0))
        width = self.evidence.high.item(row, variable) - self.evidence.low.item(row, variable)
        further = reason == "level" and abs(self.evidence.observed.item(row, variable) - level) > width
        return reason in OF_LEVEL and time < until and not further


def _join(station: Station, new: Watch) -> Incident | None:
    """The incident that takes this watch, if any does."""
    for incident in station.incidents:
        if any(watch.reason == new.reason and watch.variable == new.variable for watch in incident.watches):
            return incident
    if new.reason in ("limit", "clock"):
        return None
    for incident in station.incidents:
        if earlier := [watch.since for watch in incident.watches if watch.variable == new.variable]:
            new.since = min(earlier) if new.reason == "level" else new.since
            # The way back from a fault is often a jump too, and must not become a level to come back to.
            if new.reason != "jump":
                incident.watches.append(new)
            return incident
    for incident in station.incidents:
        if incident.readings <= JUST_OPENED and incident.opening["variable"] is not None:
            incident.watches.append(new)
            return incident
    return None


def dismiss(station: Station, variable: str | None, resolution: Resolution, time: int) -> list[Alert]:
    """End the watches on one variable, or all, on an operator's word. No new normal excuses a broken limit."""
    columns, closed = station.columns(variable), []
    for incident in tuple(station.incidents):
        incident.watches = [
            watch
            for watch in incident.watches
            if (variable is not None and watch.variable not in columns)
            or (resolution == "rebaselined" and watch.reason in ("limit", "silence"))
        ]
        if not incident.watches:
            closed.append(alerts.closing(incident, resolution, time))
            station.incidents.remove(incident)
    return closed
