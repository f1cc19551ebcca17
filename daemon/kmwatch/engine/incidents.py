"""Turns evidence into incidents. It visits only rows with evidence, and those of stations with an incident open.

- Evidence joins the latest incident of its kind that watches its variable, or else one that has only just opened.
- Evidence that is graver than that incident, or far beyond its worst, opens a new one, which follows it.
- An incident closes with its last watch; see `watching`. If the variable that it names ends first, and another is
  still wrong, that one gets an incident of its own.
"""

from bisect import bisect_right
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from kmcore.stream.columns import Array
from kmcore.stream.signals import ORDINARY, SeriesSignals
from kmcore.stream.tuning import SHORTEST_DAY
from kmwatch.config.rules import Variable
from kmwatch.engine import alerts, ids, watching
from kmwatch.engine.checks.check import WHOLE_STATION, Cell, Check, Finding
from kmwatch.engine.detector import Detector, Examination
from kmwatch.engine.station import Incident, Station, Watch, Worst
from kmwatch.engine.watching import MANNERS
from kmwatch.events import FAIL, SUSPECT, Alert, Kind, Resolution, Severity
from kmwatch.times import DAY, micros

YOUTH = 14
"""Days. A younger baseline has too few to outvote a fault, so it learns nothing that is under a watch."""


class Decision(NamedTuple):
    """What a row is evidence of."""

    incident: str | None
    """None if the variable pages nobody."""
    kind: Kind
    variable: int
    reason: str
    expected: float


class Review(NamedTuple):
    alerts: list[Alert]
    decisions: dict[int, Decision]
    """By row."""
    incident: Array
    """For each row, the id of an incident that is open, or None."""
    flags: Array
    """[row, variable]: the QARTOD flag of a value that is thought wrong, and zero elsewhere."""
    learnable: Array
    visited: list[int]
    """The slots in which an incident may have opened or closed."""


def review(detector: Detector, examination: Examination, stations: Sequence[Station], troubled: Array) -> Review:
    """`troubled` tells, by slot, whether an incident is open."""
    rows, shape = examination.signals.rows, examination.doubted.shape
    flags = examination.doubted * np.uint8(SUSPECT)
    result = Review([], {}, np.empty(shape[0], object), flags, np.ones(shape, np.bool_), [])
    marks = [*sorted(examination.findings), shape[0]]
    chosen = troubled[rows.stations]
    chosen[rows.starts.searchsorted(marks[:-1], "right") - 1] = True
    for slot, start, end in zip(*(a[chosen].tolist() for a in (rows.stations, rows.starts, rows.ends)), strict=True):
        visit, row = _Visit(detector, examination, result, stations[slot], slot), start - 1
        while (row := row + 1 if visit.station.incidents else marks[bisect_right(marks, row)]) <= end:
            visit.take(row)
        result.visited.append(slot)
    return result


class _Visit:
    """One station's rows."""

    def __init__(
        self, detector: Detector, examination: Examination, result: Review, station: Station, slot: int
    ) -> None:
        self.checks, self.policy, self.result, self.station = detector.checks, detector.policy, result, station
        self.readings, self.signals, self.findings = examination.readings, examination.signals, examination.findings
        self.patience = micros(self.policy.detection.rebaseline_after)
        self.interval, self.young = 0.0, False
        if isinstance(self.signals, SeriesSignals):
            self.interval = float(np.fmax(self.signals.steps.interval[slot], 0))
            self.young = self.signals.baseline.age.item(slot) * max(DAY, SHORTEST_DAY * self.interval) < YOUTH * DAY

    def take(self, row: int) -> None:
        station, self.row, self.now = self.station, row, self.readings.latest.item(row)
        self.values = [*self.readings.values[row].tolist(), 0.0]  # the last is for the whole station
        self.opened: list[Incident] = []
        findings = self.findings.get(row, [])
        if findings and station.accepted:
            findings = [each for each in findings if not watching.is_accepted(station, each, self.now, self.interval)]
        findings = [each for each in findings if not self._is_aftermath(each)]
        for incident in station.incidents:
            incident.readings += 1
            for watch in incident.watches:
                found = {each.check.name for each in findings if each.variable == watch.variable}
                watching.advance(watch, self.checks, self._cell(watch.variable), found, self.now)
        for finding in sorted(findings, key=lambda finding: -_gravity(finding.check)):
            self._take_evidence(finding)
        self.taken_over: set[int] = set()
        for incident in station.incidents[::-1]:
            self._follow(incident)
            self.taken_over.update(watch.variable for watch in incident.watches if watch.symptoms)
        for incident in self.opened:
            incident.opening = alerts.so_far(incident)
        self.result.alerts.extend(incident.opening for incident in self.opened if not incident.quiet)
        told = (incident.opening["id"] for incident in reversed(station.incidents) if not incident.quiet)
        decision = self.result.decisions.get(row)
        self.result.incident[row] = (decision and decision.incident) or next(told, None)

    def _cell(self, variable: int) -> Cell[Any]:
        return Cell(self.readings, self.signals, self.row, variable, self.values[variable])

    def _departure(self, variable: int) -> float:
        return alerts.NAN if variable == WHOLE_STATION else self.signals.departure.item(self.row, variable)

    def _is_aftermath(self, finding: Finding) -> bool:
        """Whether this is a sudden change that a symptom which is already known explains.

        A variable that is grossly out of range moves on another scale, and one that was stuck must catch up.
        """
        if finding.check.reason not in ("jump", "spike", "noise"):
            return False
        for watch in (watch for incident in self.station.incidents for watch in incident.watches):
            if watch.variable == finding.variable and watch.readings > MANNERS.just_opened:
                if "gross" in watch.symptoms and not watch.symptoms["gross"].calm:
                    return True
                if "stuck" in watch.symptoms and abs(self._departure(watch.variable)) <= ORDINARY:
                    return True
        return False

    def _take_evidence(self, finding: Finding) -> None:
        check, variable, kind = finding.check, finding.variable, self._kind_of(finding)
        quiet = variable != WHOLE_STATION and not self._settings(variable).page and check.name != "limit"
        incident, watch = self._home_of(finding, kind, quiet)
        follows = incident
        if check.name == "dead_probe" and incident is None:
            follows = self._lose(variable)
        worse = watch and check.reason == "level" and watching.is_worse(watch, self._departure(variable))
        if incident is None or worse or _gravity(check) > incident.gravity:
            # A row opens one incident. What else it shows is listed there, and gets its own if it goes on.
            sharing = [each for each in self.opened if each.quiet == quiet and not self.checks[each.check].alone]
            incident = sharing[0] if sharing and not check.alone else self._open(finding, kind, quiet, follows)
            watch = next((each for each in incident.watches if each.variable == variable), None)
        elif finding.fresh and not (check.once and watch and check.name in watch.symptoms):
            self._decide(incident, finding, kind, overrule=check.once and not self.opened and not quiet)
        if watch is None:
            incident.watches.append(watch := watching.begin(self.station, finding, kind, self.now))
        watching.add(watch, finding, kind, self._cell(variable), self.now)
        if finding.observed == finding.observed and check.reason != "drift":
            self._note_worst(incident, watch, finding.observed)
        # A finding may be about an earlier value, as a spike's is.
        if (
            kind == "sensor"
            and variable != WHOLE_STATION
            and finding.observed == self.readings.given[self.row, variable]
        ):
            flag = FAIL if check.kind == "sensor" else SUSPECT
            self.result.flags[self.row, variable] = max(flag, self.result.flags[self.row, variable])

    def _kind_of(self, finding: Finding) -> Kind:
        """A level is the sensor's doing while the jump that took it there is."""
        if finding.check.reason == "level":
            for incident in self.station.incidents:
                for watch in incident.watches:
                    for name, symptom in watch.symptoms.items() if watch.variable == finding.variable else ():
                        if symptom.kind == "sensor" and not symptom.calm and self.checks[name].reason == "jump":
                            return "sensor"
        elif finding.check.kind == "water" and finding.check.reason == "jump":
            return self._kind_of(finding._replace(check=self.checks["level"]))
        return finding.check.kind

    def _home_of(self, finding: Finding, kind: Kind, quiet: bool) -> tuple[Incident | None, Watch | None]:
        """The incident that this evidence would join, and its watch on the variable if it has one."""
        check, just_opened = finding.check, None
        for incident in reversed(self.station.incidents):
            apart = self.checks[incident.check].alone if incident.check in self.checks else False
            if incident.quiet != quiet or (check.alone and incident.check != check.name):
                continue
            for watch in incident.watches:
                welcome = check.alone or not apart or incident.check == "limit"
                if welcome and watch.variable == finding.variable and incident.opening["kind"] == kind:
                    return incident, watch
            if incident.readings <= MANNERS.just_opened and apart == check.alone and check.name != "limit":
                # The people who hear of the sensors are not those who hear of the water.
                just_opened = just_opened or (incident if incident.opening["kind"] == kind else None)
        return just_opened, None

    def _open(self, finding: Finding, kind: Kind, quiet: bool, follows: Incident | None) -> Incident:
        station, readings, row, (check, variable, *_) = self.station, self.readings, self.row, finding
        time, given = readings.time.item(row), readings.given[row].tolist()
        blamed = None if variable == WHOLE_STATION else variable
        severity: Severity | None = None if blamed is None else self._settings(variable).severity
        opening = alerts.opening(
            station,
            check,
            time,
            variable,
            id=ids.of_reading(station, f"{check.name} {len(self.opened)}", blamed, readings.claimed.item(row), given),
            kind=kind,
            severity=severity,
            observed=finding.observed,
            expected=finding.expected,
            score=self.signals.score.item(row),
            depth=next((given[column] for column in station.columns(station.depth or "")), alerts.NAN),
            detail=check.detail(self._cell(variable)),
            follows=follows.opening["id"] if follows and not follows.quiet else None,
        )
        station.incidents.append(incident := Incident(opening, time, check.name, _gravity(check), quiet=quiet))
        if not any(not earlier.quiet for earlier in self.opened):
            self._decide(incident, finding, kind, overrule=not quiet)
        self.opened.append(incident)
        return incident

    def _decide(self, incident: Incident, finding: Finding, kind: Kind, *, overrule: bool = False) -> None:
        earlier = self.result.decisions.get(self.row)
        if overrule or earlier is None or (earlier.incident is None and not incident.quiet):
            told = None if incident.quiet else incident.opening["id"]
            self.result.decisions[self.row] = Decision(
                told, kind, finding.variable, finding.check.reason, finding.expected
            )

    def _follow(self, incident: Incident) -> None:
        """Take the row's values into an incident's watches, and end those that are over."""
        named = incident.opening["variable"]
        for watch in tuple(incident.watches):
            variable, value = watch.variable, self.values[watch.variable]
            if variable != WHOLE_STATION:
                watching.measure(watch, self._departure(variable))
                self._mark(incident, watch, value)
            is_named = variable == WHOLE_STATION or self.station.variables[variable] == named
            ending: Resolution | None = None
            if incident.check == "clock" and self.readings.adopted[self.row]:
                ending = "rebaselined"
            elif (
                variable in self.taken_over
                and variable != WHOLE_STATION
                and incident.check not in ("limit", "dead_probe")
            ):
                continue  # it has not recovered, nor become normal, while a later incident says otherwise
            elif value == value and watching.has_outlasted(watch, self.checks, self.patience, self.now):
                middle, unit = (array.item(self.row, variable) for array in (self.signals.middle, self.signals.unit))
                watching.accept(self.station, watch, value, middle, unit, self.now)
                ending = "rebaselined"
            elif watching.is_over(watch, self.now) or not (is_named or watch.symptoms):
                watching.end(self.station, watch)
                ending = "recovered"
            if ending:
                incident.watches.remove(watch)
                incident.ending = ending if is_named else incident.ending
        self._hand_over(incident)
        if not incident.watches and incident not in self.opened:
            observed = alerts.NAN if named is None else self.values[self.station.variables.index(named)]
            self.result.alerts.extend(close(self.station, incident, self.readings.time.item(self.row), observed))

    def _mark(self, incident: Incident, watch: Watch, value: float) -> None:
        """Flag the value, and keep it from being learnt, as the watch's symptoms ask."""
        wrong = [(self.checks[name], symptom) for name, symptom in watch.symptoms.items() if not symptom.calm]
        if not wrong or value != value:
            return
        cell, overdue = (self.row, watch.variable), abs(self.now - watch.since) > self.patience
        if any(check.reason != "spike" or not check.departs for check, _ in wrong):
            self._note_worst(incident, watch, value)
            if any(symptom.kind == "sensor" for _, symptom in wrong):
                self.result.flags[cell] = max(SUSPECT, self.result.flags[cell])
        for check, symptom in wrong:
            gross = check.is_gross(symptom.notes) and (overdue or symptom.kind == "sensor")
            if not check.learnt or gross or (self.young and check.departs):
                self.result.learnable[cell] = False

    def _note_worst(self, incident: Incident, watch: Watch, value: float) -> None:
        name, opening = self.station.variables[watch.variable], incident.opening
        if name != opening["variable"]:
            size = abs(self._departure(watch.variable))
            incident.others[name] = max(incident.others.get(name, 0), size if size == size else 0)
        elif (worst := incident.worst) is None or _is_farther(value, worst.value, opening):
            incident.worst = Worst(value, self.readings.time.item(self.row))

    def _hand_over(self, incident: Incident) -> None:
        """Variables that are still wrong once the named one is not go on in an incident of their own."""
        named, names = incident.opening["variable"], self.station.variables
        others = [watch for watch in incident.watches if watch.variable >= 0 and names[watch.variable] != named]
        if not others or any(watch.symptoms for watch in incident.watches if watch not in others):
            return
        wrong = [(watch, name) for watch in others for name, symptom in watch.symptoms.items() if not symptom.calm]
        wrong = [
            each
            for each in wrong
            if each[1] == "dead_probe" or self.values[each[0].variable] == self.values[each[0].variable]
        ]
        if not wrong or any(not other.quiet for other in self.opened):
            return
        watch, name = max(wrong, key=lambda each: _gravity(self.checks[each[1]]))
        symptom, value = watch.symptoms[name], self.values[watch.variable]
        expected = alerts.NAN if symptom.expected is None else symptom.expected
        finding = Finding(self.checks[name], watch.variable, symptom.strength, expected, value, True)
        heir = self._open(finding, symptom.kind, incident.quiet, incident)
        heir.watches, heir.readings = others, MANNERS.just_opened + 1
        incident.watches = [watch for watch in incident.watches if watch not in others]
        for watch in others:
            self._mark(heir, watch, self.values[watch.variable])

    def _lose(self, variable: int) -> Incident | None:
        """End the watches on a probe that has died, and give the latest incident that had one."""
        latest = None
        for incident in self.station.incidents:
            if end_watches(self.station, incident, [variable], "lost"):
                latest = incident
        return latest

    def _settings(self, variable: int) -> Variable:
        return self.policy.settings_of(self.station.variables[variable])


def _gravity(check: Check[Any]) -> int:
    return 2 if check.severity == "critical" else int(check.departs)


def _is_farther(value: float, worst: float, opening: Alert) -> bool:
    expected, first = opening["expected"], opening["observed"]
    if opening["reason"] == "limit" and expected is not None and first is not None:
        return (value - worst) * (first - expected) > 0
    return expected is not None and abs(value - expected) > abs(worst - expected)


def end_watches(station: Station, incident: Incident, variables: Sequence[int], resolution: Resolution) -> bool:
    """Say whether there were any."""
    ended = [watch for watch in incident.watches if watch.variable in variables]
    incident.watches = [watch for watch in incident.watches if watch.variable not in variables]
    for watch in ended:
        if watch.variable == WHOLE_STATION or station.variables[watch.variable] == incident.opening["variable"]:
            incident.ending = resolution if watch.symptoms else "recovered"
    return bool(ended)


def close(station: Station, incident: Incident, time: int, observed: float = alerts.NAN) -> list[Alert]:
    """Its closing message, unless it was never told."""
    station.incidents.remove(incident)
    return [] if incident.quiet else [alerts.closing(incident, incident.ending, time, observed)]


def dismiss(station: Station, variable: str | None, resolution: Resolution, time: int) -> list[Alert]:
    """End the watches on one variable, or all, on an operator's word. No new normal excuses a broken limit."""
    columns, closed = station.columns(variable) + [WHOLE_STATION] * (variable is None), []
    for incident in tuple(station.incidents):
        if resolution != "rebaselined" or incident.check not in ("limit", "silence"):
            end_watches(station, incident, columns, resolution)
        if not incident.watches:
            closed += close(station, incident, time)
    return closed
