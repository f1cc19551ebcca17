"""A daemon whose state is whatever a test needs, for fleets and states that would take long to bring about."""

import math
import time
from dataclasses import dataclass, field, replace

import numpy as np

from kmwatch.config.rules import Rules
from kmwatch.demo.simulation import START, simulate
from kmwatch.events import Alert
from kmwatch.times import HOUR, iso
from kmwatch.views import Action, ArchiveStats, Detail, ServiceStats, Summary, Timing
from kmwatch.web.render import period
from tests.web.judged import Shelf, judged, rows_of

AWKWARD = '<img src=x> "a/b\\c" &?#+%2F\n溶解氧'
_TIMING = Timing([(0.1, 3), (math.inf, 4)], 1.5)
STATS = ServiceStats(
    [], True, False, 9, 8, 1, 0, 0, 1, {"json": 1}, 0.5, _TIMING, _TIMING, {"mqtt": 0}, {}, {}, 0, 4096
)


def alert(station, started=START, **changes):
    opening = Alert(
        id=f"{station}-{started}",
        status="firing",
        station=station,
        time=iso(started),
        started=iso(started),
        severity="warning",
        kind="sensor",
        variable="ph",
        variables=["ph"],
        reason="jump",
        checks={"jump": 2.5},
        observed=8.5,
        expected=7.7,
        unit=None,
        score=25.0,
        worst=8.5,
        worst_time=iso(started),
        depth=None,
        depth_unit=None,
        follows=None,
        resolution=None,
        message=f"ph at {station} jumped to 8.5, where 7.7 was expected.",
    )
    return opening | changes


def resolved(opening, ended):
    name = f"{opening['station']}: "
    message = f"{name}recovered. At its start, {opening['message'].removeprefix(name)}"
    return opening | {"status": "resolved", "time": iso(ended), "resolution": "recovered", "message": message}


def summary(station, state="normal", **changes):
    return Summary(
        station=station,
        state=state,
        readings=1000,
        anomalies=3,
        score=0.4,
        last_time=START,
        last_arrival=time.time_ns() // 1000 - HOUR,
        fitted_at=START,
        variables=("temperature", "ph", "do", "conductivity", "turbidity"),
        units=("°C", "", "mg/L", "µS/cm", "NTU"),
        values=[14.2, 7.7, 9.1, 431.0, math.nan],
        weights=[0.3, 0.25, 0.2, 0.15, 0.1],
        incidents=(alert(station),) if state == "alerting" else (),
        maintenance={},
        cluster=None,
        grade=None,
    )._replace(**changes)


def action(verb, station, start, until=None, *, variable=None, incident=None, note=""):
    return Action(start, verb, station, variable, incident, "ann", note, start, until or start)


def river(station, rows=1000, faults=(), seed=0):
    """Simulated readings, with those that the faults have changed flagged as failed."""
    clean, record = (simulate("river", rows, seed=seed, faults=each) for each in ((), faults))
    flags = np.where(record.values == clean.values, 1, 4)
    values = dict(zip(record.variables, record.values.T, strict=True))
    return judged(station, record.time, values, flags=flags, low=clean.values * 0.98, high=clean.values * 1.02)


@dataclass
class Canned:
    summaries: list = field(default_factory=list)
    history: list = field(default_factory=list)
    problems: list = field(default_factory=list)
    done: list = field(default_factory=list)
    shelf: Shelf = field(default_factory=Shelf)
    rules: Rules = field(default_factory=Rules)
    depth: str | None = None
    recent: object = None

    def __getattr__(self, name):
        return getattr(self.shelf, name)

    def stats(self):
        return replace(STATS, archive=ArchiveStats(START, 1, 2048), problems=self.problems)

    def damaged(self):
        return []

    def fleet(self):
        return iter(self.summaries)

    def detail(self, station):
        if found := next((each for each in self.summaries if each.station == station), None):
            recent = rows_of(self.recent or river(station, 1), slice(None if self.recent else 0))
            model = np.tile(found.values, (3, 1)), np.array([0.5, 0.3, 0.2])
            return Detail(found, recent.time, recent.values, recent.flags, recent.low, recent.high, *model, self.depth)
        return None

    @property
    def records(self):
        return self

    def actions(self, station=None, *, incident=None, start=None, end=None, limit=-1):
        chosen = (each for each in self.done if station in (None, each.station) and incident in (None, each.incident))
        return [each for each in chosen if _overlaps(each.start, each.until, start, end)]

    def incident(self, id):
        return next((each for each in self.history if each["id"] == id), None)

    def incidents(self, station=None, *, open_only=False, start=None, end=None, limit=1000):
        chosen = (each for each in self.history if station in (None, each["station"]))
        return [each for each in chosen if _overlaps(*period(each), start, end)][: None if limit < 0 else limit]


def _overlaps(first, last, start, end):
    return (start is None or last is None or last >= start) and (end is None or first < end)
