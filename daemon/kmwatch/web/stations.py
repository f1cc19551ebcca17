"""One station's past, as the pages and the report read it."""

from collections.abc import Container
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from kmwatch.config.rules import Rules, Variable
from kmwatch.events import Alert
from kmwatch.times import DAY, HOUR
from kmwatch.views import Daemon, Detail, Readings
from kmwatch.web.fleet import units
from kmwatch.web.recent import WithRecent
from kmwatch.web.render import period, unit_after
from kmwatch.web.tracks import SLICES, Slices, Track, Tracks

_READINGS_BEFORE = 200
_READINGS_AFTER = 50
_PROFILES_BEFORE = 10
_REACHES = (6 * HOUR, 14 * DAY, 700 * DAY)
_ENOUGH_TIMES = 8


class Period(NamedTuple):
    """Both ends are included."""

    start: int
    end: int


@dataclass(frozen=True, slots=True)
class StationRecord:
    name: str
    source: Readings
    detail: Detail | None
    """None for a station that has been forgotten."""
    bounds: dict[str, Variable]
    span: Period | None
    """From its first reading in the archive to its last."""

    @classmethod
    def of(cls, name: str, source: Readings, detail: Detail | None, rules: Rules) -> Self:
        bounds = rules.policies[rules.policy_of(name)].variables
        span = source.span(name)
        return cls(name, source, detail, {key.casefold(): each for key, each in bounds.items()}, span and Period(*span))

    @classmethod
    def live(cls, name: str, daemon: Daemon) -> Self:
        detail = daemon.detail(name)
        return cls.of(name, WithRecent(daemon.records, detail) if detail else daemon.records, detail, daemon.rules)

    @property
    def depth(self) -> str | None:
        return self.detail.depth if self.detail else None

    @property
    def units(self) -> dict[str, str]:
        summary = self.detail and self.detail.summary
        return dict(zip(summary.variables, units(summary), strict=True)) if summary else {}

    def up_to_date(self, incident: Alert) -> Alert:
        """The history has an open incident's first message. The engine knows its variables and its worst since."""
        still_open = self.detail.summary.incidents if self.detail and incident["status"] == "firing" else ()
        return next((each for each in still_open if each["id"] == incident["id"]), incident)

    def limits(self, variable: str) -> dict[str, float]:
        """By the side on which a value breaks them."""
        bounds = self.bounds.get(variable.casefold(), Variable())
        return {side: limit for side, limit in (("below", bounds.min), ("above", bounds.max)) if limit is not None}

    def empty_tracks(self, shown: Period, only: Container[str] | None, slices: int) -> Tracks:
        depth = self.depth or ""
        return Tracks(Slices(*shown, slices), self.depth, only, unit_after(self.units.get(depth), depth))

    def tracks(self, shown: Period, only: Container[str] | None = None, slices: int = SLICES) -> dict[str, Track]:
        tracks = self.empty_tracks(shown, only, slices)
        for part in self.source.readings(self.name, shown.start, shown.end + 1):
            tracks.add(part)
        return tracks.worth_showing()

    def interval_before(self, time: int, variable: str | None = None) -> int:
        """The usual time between readings, of one variable or of the slowest."""
        interval = 0.0
        for reach in _REACHES:
            tracks = self.tracks(Period(time - reach, time), [variable] if variable else None).values()
            interval = max((track.interval for track in tracks), default=0)
            if any(len(np.unique(track.readings["time"])) >= _ENOUGH_TIMES for track in tracks):
                break
        return int(interval) or HOUR

    def during(self, incident: Alert) -> Period:
        """An open incident reaches the last reading. Of profiles, it is the one that raised it."""
        started, ended = period(incident)
        if self.depth and incident["variable"]:
            return Period(started, started)
        return Period(started, max(started, self.span.end if self.span else started) if ended is None else ended)

    def around(self, during: Period, interval: int) -> Period:
        """The times that show an incident, with enough before it to judge it by."""
        (started, ended), (first, last) = during, self.span or during
        if self.depth:
            return Period(min(started, last) - _PROFILES_BEFORE * interval, ended)
        before = max(_READINGS_BEFORE * interval, ended - started)
        after = max(_READINGS_AFTER * interval, (ended - started) // 4)
        return Period(max(min(started, last) - before, min(first, started)), min(ended + after, max(last, ended)))
