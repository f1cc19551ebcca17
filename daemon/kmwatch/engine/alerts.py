"""The two messages of an incident."""

from kmwatch.engine.reasons import REASONS
from kmwatch.engine.station import Incident, Station
from kmwatch.events import Alert, Resolution, number, rounded
from kmwatch.times import iso, spoken

NAN = float("nan")
_ENDINGS: dict[Resolution, str] = {
    "recovered": "recovered",
    "rebaselined": "taken as normal",
    "maintenance": "closed for maintenance",
    "forgotten": "forgotten with its station",
}


def opening(
    station: Station,
    reason: str,
    time: int,
    variable: int | None = None,
    *,
    observed: float = NAN,
    expected: float = NAN,
    score: float = NAN,
    detail: str = "",
    id: str,
) -> Alert:
    name, unit = (None, "") if variable is None else (station.variables[variable], station.units[variable])
    sentence = REASONS[reason].sentence.format(
        variable=name, observed=_quantity(observed, unit, 7), expected=_quantity(expected, unit, 4), detail=detail
    )
    return Alert(
        id=id,
        status="firing",
        station=station.name,
        time=iso(time),
        started=iso(time),
        severity=REASONS[reason].severity,
        kind=REASONS[reason].kind,
        variable=name,
        variables=[] if name is None else [name],
        reason=reason,
        observed=number(observed),
        expected=rounded(expected),
        unit=unit or None,
        score=rounded(score, 4),
        worst=number(observed),
        worst_time=iso(time) if observed == observed else None,
        depth=None,
        depth_unit=None,
        follows=None,
        resolution=None,
        message=f"{station.name}: {sentence}.",
    )


def closing(incident: Incident, resolution: Resolution, time: int, observed: float = NAN) -> Alert:
    """It repeats what was wrong, since it takes the opening message's place in the history."""
    first, time = incident.opening, max(time, incident.since)
    fault = first["message"].removeprefix(f"{first['station']}: ")
    lasted = f" after {spoken(time - incident.since)}" if time > incident.since else ""
    now = f"; {first['variable']} reads {_quantity(observed, first['unit'] or '', 7)}" if observed == observed else ""
    return first | {
        "status": "resolved",
        "time": iso(time),
        "observed": number(observed),
        "score": None,
        "resolution": resolution,
        "message": f"{first['station']}: {_ENDINGS[resolution]}{lasted}{now}. At its start, {fault}",
    }


def _quantity(value: float, unit: str, digits: int) -> str:
    if value != value:
        return "an unknown value"
    return f"{value:.{digits if abs(value) < 10**digits else 7}g} {unit}".rstrip()
