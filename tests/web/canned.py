"""A daemon whose state is whatever a test needs, for fleets and states that would take long to bring about."""

import math
import time
from dataclasses import dataclass, field, replace

import numpy as np

from kmwatch.demo.simulation import START, Fault, simulate
from kmwatch.events import Alert
from kmwatch.times import HOUR, iso
from kmwatch.views import ArchiveStats, Detail, ServiceStats, Summary, Timing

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
    return opening | {"status": "resolved", "time": iso(ended), "resolution": "recovered"}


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


@dataclass
class Canned:
    summaries: list = field(default_factory=list)
    history: list = field(default_factory=list)
    problems: list = field(default_factory=list)

    def stats(self):
        return replace(STATS, archive=ArchiveStats(START, 1, 2048), problems=self.problems)

    def fleet(self):
        return iter(self.summaries)

    def detail(self, station):
        found = next((each for each in self.summaries if each.station == station), None)
        clean, record = (simulate("river", 1000, faults=faults) for faults in ([], [Fault("step", "ph", 900, 20)]))
        flags = np.where(record.values == clean.values, 1, 4).astype(np.uint8)
        model = record.values[[0, 30, 60]], np.array([0.5, 0.3, 0.2])
        return found and Detail(
            found, record.time, record.values, flags, clean.values * 0.98, clean.values * 1.02, *model, None
        )

    @property
    def records(self):
        return self

    def actions(self, station=None, **_):
        return []

    def incidents(self, station=None, *, open_only=False, start=None, end=None, limit=1000):
        return [each for each in self.history if station in (None, each["station"])][:limit]
