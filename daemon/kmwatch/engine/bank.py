"""Stations of one kind, with the same settings and number of variables, whose rows are judged together."""

from collections.abc import Iterable
from hashlib import blake2b
from math import isnan

import numpy as np

from kmcore.stream.columns import Array, Column, Columns
from kmcore.stream.compiling import compiled
from kmwatch.classes.classify import grade_centres
from kmwatch.config.classes import Grading
from kmwatch.config.rules import Policy
from kmwatch.engine.checks import Checks
from kmwatch.engine.detector import Detector
from kmwatch.engine.silence import Pace
from kmwatch.engine.station import Station
from kmwatch.engine.timeline import Timeline
from kmwatch.events import MISSING, Outcome, State, Verdicts, status

_VACANT = Station("")


class Bank(Columns):
    occupied: Array
    troubled: Array
    """An incident is open. This and the next two mirror the `Station`, so that a batch need not look at each."""
    maintained: Array
    warming: Array
    indicators: Array
    """The column of each indicator of the water-quality classes, or −1."""
    anomalies: Array
    score: Array
    flags: Array
    low: Array
    high: Array
    """These four are of the last reading."""

    def __init__(
        self, policy: Policy, grading: Grading | None, variable_count: int, checks: Checks, *, profiles: bool
    ) -> None:
        self.policy, self.grading, self.variable_count = policy, grading, variable_count
        self.width = width = max(1, variable_count)
        """A station with no variables yet has one column, of missing values."""
        shaping = policy.detection.model_dump_json(include={"scaling", "spread", "changes", "values"})
        self.digest = blake2b(shaping.encode(), digest_size=8).hexdigest()
        self.timeline = Timeline(width)
        self.pace = Pace(policy.silence)
        self.detector = Detector(width, policy, checks, profiles=profiles)
        self.scorer = self.detector.scorer
        self.scorer.first_centres = self._first_centres
        self.include(self.timeline, self.pace, self.detector)
        self.declare(
            "bank",
            occupied=Column(False, (), np.bool_),
            troubled=Column(False, (), np.bool_),
            maintained=Column(False, (), np.bool_),
            warming=Column(True, (), np.bool_),
            indicators=Column(-1, (len(grading.columns) if grading else 0,), np.int16),
            anomalies=Column(0, (), np.int64),
            score=Column(np.nan),
            flags=Column(MISSING, (width,), np.uint8),
            **dict.fromkeys(("low", "high"), Column(np.nan, (width,))),
        )
        self.stations: list[Station] = []
        self.names, self.variable_names = np.empty(0, object), np.empty(0, object)
        """The stations' own, by slot, as arrays from which verdicts take a column at once."""
        self._vacant: list[int] = []

    def admit(self, station: Station) -> int:
        if not self._vacant:
            size = len(self.stations)
            more = max(8, size)
            self.reserve(size + more)
            self.stations += [_VACANT] * more
            self.names, self.variable_names = (np.resize(a, size + more) for a in (self.names, self.variable_names))
            self._vacant = list(range(size + more - 1, size - 1, -1))
        slot = self._vacant.pop()
        self.clear(slot)
        self.stations[slot], self.names[slot] = station, station.name
        return slot

    def release(self, slot: int) -> None:
        self.stations[slot], self.occupied[slot] = _VACANT, False
        self.scorer.release(slot)
        self._vacant.append(slot)

    def configure(self, slot: int) -> None:
        """Set the columns that follow from the station's names and the configuration."""
        station = self.stations[slot]
        self.occupied[slot], self.variable_names[slot] = True, station.variables
        self.detector.configure(slot, station)
        if self.grading:
            names = station.variables
            self.indicators[slot] = [names.index(name) if name in names else -1 for name in self.grading.columns]

    def _first_centres(self, slot: int) -> Array | None:
        model, variables = self.policy.detection.values, self.stations[slot].variables
        if model.seeding == "grades" and self.grading:
            return grade_centres(self.grading, variables)
        if model.seeding == "given":
            unknown = (np.nan,) * int(model.n_clusters)
            return np.array([model.centres.get(name, unknown) for name in variables]).T
        return None

    @compiled
    def keep(self, slots: Array, numbers: Array, values: Array, verdicts: Verdicts) -> None:
        """Flag the missing values, and note what the pages show. `numbers` are the rows' in the timeline."""
        for row, slot in enumerate(slots):
            self.anomalies[slot] += verdicts.anomaly[row]
            self.score[slot], entry = verdicts.score[row], numbers[row] % self.timeline.flags.shape[1]
            for variable in range(values.shape[1]):
                own, cell = (slot, variable), (row, variable)
                if isnan(values[cell]):
                    verdicts.flags[cell] = MISSING
                self.flags[own] = self.timeline.flags[slot, entry, variable] = verdicts.flags[cell]
                self.low[own], self.high[own] = verdicts.low[cell], verdicts.high[cell]

    def state_of(self, slot: int) -> State:
        station = self.stations[slot]
        if station.maintenance and None in station.maintained():
            return "maintenance"
        if station.told():
            return "silent" if self.pace.silent[slot] else "alerting"
        return "normal" if self.scorer.fitted[slot] else "warming"

    def announce(
        self, slots: Iterable[int], outcome: Outcome, reclassed: Iterable[int] = (), now: int | None = None
    ) -> None:
        """Give a status for each of `slots` whose state has changed, and for all that are `reclassed`."""
        regardless = dict.fromkeys(slots, False) | dict.fromkeys(reclassed, True)
        for slot, forced in regardless.items():
            station, state = self.stations[slot], self.state_of(slot)
            if state != station.state or forced:
                time = self.timeline.last_time(slot) if now is None else now
                station.state = state
                note = self.timeline.note(slot)
                outcome.statuses.append(status(station.name, state, time, station.cluster, station.grade, note))
                self.warming[slot] = state == "warming"
