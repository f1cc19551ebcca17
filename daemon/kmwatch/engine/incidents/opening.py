"""Where evidence goes.

- It joins the latest incident of its kind that watches its variable, or else one that has only just opened.
- If it is graver than that incident, or far beyond its worst, it opens a new one, which follows it.
"""

from kmwatch.engine import alerts, ids
from kmwatch.engine.checks.check import WHOLE_STATION, Finding
from kmwatch.engine.incidents import watching
from kmwatch.engine.incidents.acceptance import is_accepted
from kmwatch.engine.incidents.ending import end_watches
from kmwatch.engine.incidents.manners import MANNERS
from kmwatch.engine.incidents.visit import Visit
from kmwatch.engine.station import Incident, Watch
from kmwatch.events import FAIL, SUSPECT, Kind, Severity, rounded


def is_explained(visit: Visit, finding: Finding) -> bool:
    """Whether this was taken as normal, or is a movement that a symptom which has long been known explains."""
    if is_accepted(visit.station, finding, visit.now, visit.interval):
        return True
    return finding.check.of_steps and any(
        visit.checks[name].explains_steps(symptom.notes, visit.cell(watch.variable), wrong=not symptom.calm)
        for watch in visit.station.watches_on(finding.variable)
        for name, symptom in watch.symptoms.items()
        if watch.readings > MANNERS.just_opened and name in visit.checks
    )


def _published(finding: Finding) -> float:
    return round(min(finding.strength, 1000), 2)


def take(visit: Visit, finding: Finding) -> None:
    check, variable, kind = finding.check, finding.variable, _kind_of(visit, finding)
    incident = _incident_for(visit, finding, kind)
    if (watch := incident.watch_on(variable)) is None:
        incident.watches.append(watch := watching.begin(visit.station, finding, kind, visit.now))
    watching.add(watch, finding, kind, visit.cell(variable), visit.now)
    if variable == WHOLE_STATION:
        return
    if incident.opening["variable"] != visit.station.variables[variable]:
        if check.absence:
            visit.note_worst(incident, variable, alerts.NAN)
    elif check.name not in incident.checks:
        incident.checks[check.name] = _published(finding)
    is_present = finding.observed == visit.readings.given.item(visit.row, variable)
    if is_present or check.in_hindsight:
        visit.note_worst(incident, variable, finding.observed)
    if is_present and kind == "sensor":
        visit.flag(variable, FAIL if check.kind == "sensor" else SUSPECT)


def _kind_of(visit: Visit, finding: Finding) -> Kind:
    """Where a value lies is the sensor's doing while the jump that took it there is."""
    check, kind = finding.check, finding.check.kind
    for watch in visit.station.watches_on(finding.variable) if check.of_level or check.jumps else ():
        for name, symptom in watch.symptoms.items():
            if symptom.calm:
                continue
            if check.of_level and name == check.name and symptom.kind == "water":
                return "water"  # it was there before any jump
            if symptom.kind == "sensor" and visit.checks[name].jumps:
                kind = "sensor"
    return kind


def _incident_for(visit: Visit, finding: Finding, kind: Kind) -> Incident:
    check, settings = finding.check, visit.settings(finding.variable)
    quiet = settings is not None and not settings.page and not check.binding
    lost = _lose(visit, finding.variable) if check.absence else None
    home = _home_of(visit, finding, kind, quiet=quiet)
    watch = home.watch_on(finding.variable) if home else None
    if home and not _is_news(visit, finding, home, watch):
        if finding.fresh and not (check.once and watch and check.name in watch.symptoms):
            visit.decide(home, finding, kind, overrule=check.once and not visit.opened)
        return home
    # A row opens one incident. What else it shows is listed there, and gets its own if it goes on.
    for opened in visit.opened:
        apart = check.alone or visit.opener(opened).alone
        if opened.quiet == quiet and not apart and not _is_too_mild(visit, opened, finding):
            return opened
    return open_incident(visit, finding, kind, quiet=quiet, follows=home or lost)


def _home_of(visit: Visit, finding: Finding, kind: Kind, *, quiet: bool) -> Incident | None:
    """The incident that this evidence would join. Those who hear of the sensors are not those who hear of the water."""
    check, just_opened = finding.check, None
    for incident in reversed(visit.station.incidents):
        if incident.quiet != quiet or incident.opening["kind"] != kind:
            continue
        if check.binding and incident.opening["expected"] != rounded(finding.expected):
            continue  # its other limit
        opener, watch = visit.opener(incident), incident.watch_on(finding.variable)
        if opener is check or not (check.alone or opener.alone):
            if watch:
                return incident
            if incident.readings <= MANNERS.onset and not check.binding:
                just_opened = just_opened or incident
        elif opener.binding and not check.alone and watch and opener.name in watch.symptoms:
            return incident  # that a value beyond its limit is unusual too is no news
    return just_opened


def _is_news(visit: Visit, finding: Finding, home: Incident, watch: Watch | None) -> bool:
    if finding.check.gravity > home.gravity or _is_too_mild(visit, home, finding):
        return True
    if watch is None or not finding.check.of_level:
        return False
    return watching.is_worse(watch, visit.departures[watch.variable], milder=finding.check.gravity < home.gravity)


def _severity(visit: Visit, finding: Finding) -> Severity:
    settings = visit.settings(finding.variable)
    return (settings and settings.severity) or finding.check.severity


def _is_too_mild(visit: Visit, incident: Incident, finding: Finding) -> bool:
    """Whether those who hear only of what is critical would miss this evidence there."""
    return incident.opening["severity"] == "warning" and _severity(visit, finding) == "critical"


def _lose(visit: Visit, variable: int) -> Incident | None:
    """End the watches on a probe that has died, and give the latest incident that had one."""
    latest = None
    for incident in visit.station.incidents:
        if not visit.opener(incident).absence and end_watches(visit.station, incident, [variable], "lost"):
            latest = incident
    return latest


def open_incident(visit: Visit, finding: Finding, kind: Kind, *, quiet: bool, follows: Incident | None) -> Incident:
    station, row, check, variable = visit.station, visit.row, finding.check, finding.variable
    given, claimed = visit.readings.given[row].tolist(), visit.readings.claimed.item(row)
    blamed = None if variable == WHOLE_STATION else variable
    opening = alerts.opening(
        station,
        check,
        visit.time,
        variable,
        id=ids.of_reading(station, f"{check.name} {len(visit.opened)}", blamed, claimed, given),
        kind=kind,
        severity=_severity(visit, finding),
        observed=finding.observed,
        expected=finding.expected,
        score=visit.signals.score.item(row),
        depth=next((given[column] for column in station.columns(station.depth or "")), alerts.NAN),
        detail=check.detail(visit.cell(variable)),
        follows=follows.opening["id"] if follows and not follows.quiet else None,
    )
    incident = Incident(
        opening, visit.time, check.name, check.gravity, quiet=quiet, checks={check.name: _published(finding)}
    )
    if not visit.has_paged():
        visit.decide(incident, finding, kind, overrule=True)
    station.incidents.append(incident)
    visit.opened.append(incident)
    return incident
