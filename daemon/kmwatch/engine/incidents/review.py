"""Goes through the rows that have evidence, and those of stations with an incident open. The rest cost nothing."""

from bisect import bisect_right
from collections.abc import Sequence

import numpy as np

from kmcore.stream.columns import Array
from kmwatch.engine import alerts
from kmwatch.engine.checks.check import Finding
from kmwatch.engine.detector import Detector, Examination
from kmwatch.engine.incidents import following, opening, watching
from kmwatch.engine.incidents.visit import Review, Visit
from kmwatch.engine.station import Station
from kmwatch.events import SUSPECT


def review(detector: Detector, examination: Examination, stations: Sequence[Station], troubled: Array) -> Review:
    """`troubled` tells, by slot, whether an incident is open."""
    rows, findings, shape = examination.signals.rows, examination.findings, examination.readings.doubted.shape
    flags = examination.readings.doubted * np.uint8(SUSPECT)
    result = Review([], {}, np.empty(shape[0], object), flags, np.ones(shape, np.bool_), [])
    stops = [*sorted(findings), shape[0]]
    chosen = troubled[rows.stations]
    if findings:
        chosen[rows.starts.searchsorted(stops[:-1], "right") - 1] = True
    for slot, own in rows.spans(chosen):
        visit, row = Visit(detector, examination, result, stations[slot], slot), own.start - 1
        while (row := row + 1 if visit.station.incidents else stops[bisect_right(stops, row)]) < own.stop:
            visit.move_to(row)
            _take_row(visit, findings.get(row, []))
        result.visited.append(slot)
    return result


def _take_row(visit: Visit, findings: list[Finding]) -> None:
    findings = [finding for finding in findings if not opening.is_explained(visit, finding)]
    if len(findings) > 1:
        findings.sort(key=lambda finding: -finding.check.gravity)
    for incident in visit.station.incidents:
        incident.readings += 1
        for watch in incident.watches:
            found = {finding.check.name for finding in findings if finding.variable == watch.variable}
            watching.advance(watch, visit.checks, visit.cell(watch.variable), found, visit.now)
    for finding in findings:
        opening.take(visit, finding)
    following.follow_all(visit)
    _tell(visit)


def _tell(visit: Visit) -> None:
    """An opening message waits for the end of its row, so that it lists every variable in it."""
    result = visit.result
    for incident in visit.opened:
        incident.opening = alerts.so_far(incident)
        if not incident.quiet:
            result.alerts.append(incident.opening)
    if (decision := result.decisions.get(visit.row)) and decision.incident:
        result.incident[visit.row] = decision.incident
    elif told := visit.station.told():
        result.incident[visit.row] = told[-1].opening["id"]
