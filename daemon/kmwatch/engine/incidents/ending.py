"""Ends watches from outside, and closes the incidents that are left with none."""

from collections.abc import Container

from kmwatch.engine import alerts
from kmwatch.engine.checks.check import WHOLE_STATION
from kmwatch.engine.station import Incident, Station, Watch
from kmwatch.events import Alert, Resolution


def is_named(station: Station, incident: Incident, watch: Watch) -> bool:
    """Whether the watch is on what the incident's messages speak of."""
    return watch.variable == WHOLE_STATION or station.variables[watch.variable] == incident.opening["variable"]


def end_watches(station: Station, incident: Incident, variables: Container[int], resolution: Resolution) -> bool:
    """Say whether there were any."""
    ended = [watch for watch in incident.watches if watch.variable in variables]
    for watch in ended:
        if is_named(station, incident, watch):
            is_wrong = any(each.symptoms for each in station.watches_on(watch.variable))
            incident.ending = resolution if is_wrong else "recovered"
        incident.watches.remove(watch)
    return bool(ended)


def close(station: Station, incident: Incident, time: int, observed: float = alerts.NAN) -> list[Alert]:
    """Its closing message, unless it was never told."""
    station.incidents.remove(incident)
    return [] if incident.quiet else [alerts.closing(incident, incident.ending, time, observed)]


def dismiss(
    station: Station, variable: str | None, resolution: Resolution, time: int, sparing: Container[str] = ()
) -> list[Alert]:
    """End the watches on one variable, or all, on an operator's word, but for the incidents of the checks spared."""
    columns, closed = station.columns(variable) + [WHOLE_STATION] * (variable is None), []
    for incident in tuple(station.incidents):
        if incident.check not in sparing:
            end_watches(station, incident, columns, resolution)
        if not incident.watches:
            closed += close(station, incident, time)
    return closed
