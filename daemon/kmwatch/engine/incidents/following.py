"""What a row does to the incidents that are open.

An incident closes with its last watch. If the variable that it names ends first, and another is still wrong, that one
gets an incident of its own.
"""

from math import isnan

from kmwatch.engine.alerts import NAN
from kmwatch.engine.checks.check import WHOLE_STATION, Finding
from kmwatch.engine.incidents import acceptance, watching
from kmwatch.engine.incidents.ending import close, is_named
from kmwatch.engine.incidents.manners import MANNERS
from kmwatch.engine.incidents.opening import open_incident
from kmwatch.engine.incidents.visit import Visit
from kmwatch.engine.station import Incident, Watch
from kmwatch.events import SUSPECT, Resolution


def follow_all(visit: Visit) -> None:
    """The latest comes first, since a variable has neither recovered nor become normal while that says otherwise."""
    taken_over: set[int] = set()
    for incident in visit.station.incidents[::-1]:
        _follow(visit, incident, taken_over)
        taken_over.update([watch.variable for watch in incident.watches if watch.symptoms])


def _follow(visit: Visit, incident: Incident, taken_over: set[int]) -> None:
    station, opener = visit.station, visit.opener(incident)
    for watch in tuple(incident.watches):
        if opener.binding and opener.name not in watch.symptoms:
            watch.symptoms.clear()  # what is still wrong will be found again, and told under its own name
        if watch.variable != WHOLE_STATION:
            watching.measure(watch, visit.departures[watch.variable])
            _mark(visit, incident, watch)
        if (opener.alone or watch.variable not in taken_over) and (ending := _end(visit, incident, watch)):
            incident.watches.remove(watch)
            if is_named(station, incident, watch):
                incident.ending = ending
    _hand_over(visit, incident)
    if not incident.watches and incident not in visit.opened:
        named = incident.opening["variable"]
        observed = NAN if named is None else visit.values[station.variables.index(named)]
        visit.result.alerts.extend(close(station, incident, visit.time, observed))


def _mark(visit: Visit, incident: Incident, watch: Watch) -> None:
    """Flag the value, and keep it from being learnt, as the watch's symptoms ask."""
    variable = watch.variable
    if not visit.has_value(variable):
        return
    overdue, is_wrong, is_sensors = abs(visit.now - watch.since) > MANNERS.longest_flood, False, False
    for name, symptom in watch.symptoms.items():
        if symptom.calm:
            continue
        check = visit.checks[name]
        is_wrong, is_sensors = is_wrong or not check.in_hindsight, is_sensors or symptom.kind == "sensor"
        gross = check.is_gross(symptom.notes) and (overdue or symptom.kind == "sensor")
        if not check.learnt or gross or (visit.young and check.departs):
            visit.result.learnable[visit.row, variable] = False
    if is_wrong:
        visit.note_worst(incident, variable, visit.values[variable])
        if is_sensors:
            visit.flag(variable, SUSPECT)


def _end(visit: Visit, incident: Incident, watch: Watch) -> Resolution | None:
    """End the watch if this row is its last, and say how."""
    station, variable, opener = visit.station, watch.variable, visit.opener(incident)
    if variable == WHOLE_STATION and opener.is_adopted(visit.cell(variable)):
        return "rebaselined"
    if visit.has_value(variable) and acceptance.has_outlasted(watch, visit.checks, visit.patience, visit.now):
        middle, unit = visit.signals.middle.item(visit.row, variable), visit.signals.unit.item(visit.row, variable)
        acceptance.accept(station, watch, visit.values[variable], middle, unit, visit.now)
        # A probe that was stuck, and has since been noisy, did come free.
        return "rebaselined" if opener.patience or (opener.departs and not opener.binding) else "recovered"
    if watching.is_over(watch, visit.now) or not (watch.symptoms or is_named(station, incident, watch)):
        watching.end(station, watch)
        return "recovered"
    return None


def _hand_over(visit: Visit, incident: Incident) -> None:
    """Variables that are still wrong once the named one is not go on in an incident of their own."""
    others = [watch for watch in incident.watches if not is_named(visit.station, incident, watch)]
    if not others or any(watch.symptoms for watch in incident.watches if watch not in others):
        return
    for watch in tuple(others):
        if own := _own_watch(visit, incident, watch.variable):
            own.symptoms = watch.symptoms | own.symptoms
            incident.watches.remove(watch)
            others.remove(watch)
    if not visit.has_paged():
        _open_heir(visit, incident, others)


def _own_watch(visit: Visit, incident: Incident, variable: int) -> Watch | None:
    """The variable's watch in a like incident that already names it."""
    for other in visit.station.incidents:
        alike = other.opening["kind"] == incident.opening["kind"] and other.quiet == incident.quiet
        apart = visit.opener(other).alone or visit.opener(incident).alone
        if alike and not apart and (watch := other.watch_on(variable)) and is_named(visit.station, other, watch):
            return watch
    return None


def _open_heir(visit: Visit, incident: Incident, others: list[Watch]) -> None:
    given = visit.readings.given[visit.row].tolist()
    wrong = [
        (watch, visit.checks[name], symptom)
        for watch in others
        for name, symptom in watch.symptoms.items()
        if not symptom.calm and (visit.checks[name].absence or not isnan(given[watch.variable]))
    ]
    if not wrong:
        return
    watch, check, symptom = max(wrong, key=lambda each: each[1].gravity)
    expected = NAN if symptom.expected is None else symptom.expected
    observed = given[watch.variable]
    finding = Finding(check, watch.variable, symptom.strength, expected, observed, fresh=True)
    heir = open_incident(visit, finding, symptom.kind, quiet=incident.quiet, follows=incident)
    heir.watches, heir.readings = others, MANNERS.onset + 1  # its event is not new, so it takes in no more
    incident.watches = [watch for watch in incident.watches if watch not in others]
    if not isnan(observed):
        visit.note_worst(heir, watch.variable, observed)
    for watch in others:
        _mark(visit, heir, watch)
