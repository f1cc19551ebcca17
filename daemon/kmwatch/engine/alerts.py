"""The two messages of an incident."""

from typing import Any

from kmwatch.engine.checks.check import WHOLE_STATION, Check
from kmwatch.engine.station import Incident, Station
from kmwatch.events import Alert, Kind, Resolution, Severity, number, rounded
from kmwatch.times import iso, spoken

NAN = float("nan")
_ENDINGS: dict[Resolution, str] = {
    "recovered": "recovered",
    "rebaselined": "taken as normal",
    "maintenance": "closed for maintenance",
    "forgotten": "forgotten with its station",
    "lost": "lost from view, as its probe stopped sending,",
}


def opening(
    station: Station,
    check: Check[Any],
    time: int,
    variable: int = WHOLE_STATION,
    *,
    id: str,
    kind: Kind | None = None,
    severity: Severity | None = None,
    observed: float = NAN,
    expected: float = NAN,
    score: float = NAN,
    depth: float = NAN,
    detail: str = "",
    follows: str | None = None,
) -> Alert:
    name, unit = (None, "") if variable == WHOLE_STATION else (station.variables[variable], station.units[variable])
    depth_unit = "".join(station.units[column] for column in station.columns(station.depth or ""))
    sentence = check.sentence.format(
        variable=name,
        observed=_quantity(observed, unit, 7),
        expected=_quantity(expected, unit, 4),
        depth=f" at {station.depth} {_quantity(depth, depth_unit, 5)}" if depth == depth else "",
        detail=detail,
    )
    return Alert(
        id=id,
        status="firing",
        station=station.name,
        time=iso(time),
        started=iso(time),
        severity=severity or check.severity,
        kind=kind or check.kind,
        variable=name,
        variables=[] if name is None else [name],
        reason=check.reason,
        checks={check.name: 1.0},
        observed=number(observed),
        expected=rounded(expected),
        unit=unit or None,
        score=rounded(score, 4),
        worst=number(observed),
        worst_time=iso(time) if observed == observed else None,
        depth=number(depth),
        depth_unit=depth_unit or None,
        follows=follows,
        resolution=None,
        message=f"{station.name}: {sentence}.",
    )


def so_far(incident: Incident) -> Alert:
    """Its opening message, with the variables and the worst value that it has had since."""
    first, worst = incident.opening, incident.worst
    others = sorted(incident.others, key=incident.others.__getitem__, reverse=True)
    return first | {
        "variables": [*first["variables"][:1], *others],
        "checks": dict(incident.checks),
        "worst": worst.value if worst else None,
        "worst_time": iso(worst.time) if worst else None,
    }


def closing(incident: Incident, resolution: Resolution, time: int, observed: float = NAN) -> Alert:
    """It repeats what was wrong, since it takes the opening message's place in the history."""
    first, time = so_far(incident), max(time, incident.since)
    fault, unit = first["message"].removeprefix(f"{first['station']}: "), first["unit"] or ""
    ending = f"{_ENDINGS[resolution]} after {spoken(time - incident.since)}"
    ending = ending if time > incident.since else _ENDINGS[resolution].rstrip(",")
    if observed == observed:
        ending += f"; {first['variable']} reads {_quantity(observed, unit, 7)}"
    if incident.worst and incident.worst.value != first["observed"]:
        ending += f"; its worst was {_quantity(incident.worst.value, unit, 7)}"
    return first | {
        "status": "resolved",
        "time": iso(time),
        "observed": number(observed),
        "score": None,
        "resolution": resolution,
        "message": f"{first['station']}: {ending}. At its start, {fault}",
    }


def _quantity(value: float, unit: str, digits: int) -> str:
    if value != value:
        return "an unknown value"
    return f"{value:.{digits if abs(value) < 10**digits else 7}g} {unit}".rstrip()
