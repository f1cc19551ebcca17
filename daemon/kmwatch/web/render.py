"""The templates, and how numbers, times and incidents are written in them."""

import re
import shlex
from urllib.parse import urlencode

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from kmwatch.events import Alert
from kmwatch.times import HOUR, SECOND, iso, parse_iso, spoken
from kmwatch.views import Action

_BEFORE_THE_FAULT = " At its start, "
_OUTCOMES = {
    "rebaselined": "Taken as normal",
    "maintenance": "Closed for maintenance",
    "forgotten": "Station forgotten",
    "lost": "Probe fell silent",
}
_DEEDS = {
    "ack": "Acknowledged",
    "note": "Note",
    "real": "Judged real",
    "false": "Judged a false alarm",
    "unlearn": "Verdict withdrawn",
    "maintenance": "Maintenance",
    "resume": "Maintenance ended",
    "cancel": "Maintenance cancelled",
    "rebaseline": "Rebaselined",
    "forget": "Forgotten",
}


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)


def period(incident: Alert) -> tuple[int, int | None]:
    """When an incident began, and when it ended if it has."""
    return parse_iso(incident["started"]), parse_iso(incident["time"]) if incident["status"] == "resolved" else None


def figure(value: float | None, digits: int = 5) -> str:
    if value is None or value != value:
        return "–"
    if value and not 1e-4 <= abs(value) < 1e9:
        return f"{value:.3g}".replace("-", "−")
    digits = max(digits, len(str(int(abs(value)))))
    return np.format_float_positional(value + 0.0, digits, fractional=False, trim="-").replace("-", "−")


def moment(time: int | str) -> str:
    return (time if isinstance(time, str) else iso(time))[:16].replace("T", " ")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def said(incident: Alert) -> str:
    """What was wrong, for a place where the station and the ending are given already."""
    sentence = incident["message"].removeprefix(f"{incident['station']}: ")
    return sentence.split(_BEFORE_THE_FAULT, 1)[-1] if incident["status"] == "resolved" else sentence


def deed(action: Action) -> str:
    """What was done, and by whom."""
    of = f" of {action.variable}" if action.variable and action.action in ("maintenance", "resume", "cancel") else ""
    words = _DEEDS.get(action.action, action.action.capitalize()).replace("Maintenance", f"Maintenance{of}")
    return f"{words} by {action.by}" if action.by else words


def link(path: str, **query: object) -> str:
    given = urlencode({key: value for key, value in query.items() if value}, safe=":")
    return f"{path}?{given}" if given else path


def _ending(incident: Alert) -> str:
    sentence = incident["message"].removeprefix(f"{incident['station']}: ").partition(_BEFORE_THE_FAULT)[0]
    return sentence[:1].upper() + sentence[1:]


def _outcome(incident: Alert) -> str:
    started, ended = period(incident)
    if ended is None:
        return "Still open"
    resolution = incident["resolution"] or "resolved"
    lasted = f" after {spoken(ended - started)}" if ended > started else ""
    return _OUTCOMES.get(resolution, resolution.capitalize().replace("_", " ")) + lasted


def unit_after(unit: str | None, name: str) -> str:
    """The unit, unless the name holds it already, as "Temp °C" and "do_mg/L" do."""
    held = unit and re.search(rf"(?<![^\W_]){re.escape(unit)}(?![^\W_])", name)
    return "" if held or not unit else unit


def _share(share: float | None) -> str:
    """Only nothing is 0%, and only all is 100%."""
    if share is None:
        return "–"
    if share in (0, 1):
        return f"{share:.0%}"
    return "<0.1%" if share < 0.0005 else ">99.9%" if share >= 0.9995 else f"{share:.1%}"


def _hours(duration: int) -> str:
    return figure(duration / HOUR, 2) if duration < HOUR else f"{duration / HOUR:,.2f}".rstrip("0").rstrip(".")


def _ago(duration: int) -> str:
    return "just now" if duration < 5 * SECOND else f"{spoken(duration)} ago"


def _argument(name: str) -> str:
    return ("-- " if name.startswith("-") else "") + shlex.quote(name)


_TEMPLATES = Environment(
    loader=PackageLoader("kmwatch.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals.update(link=link, root="")
_TEMPLATES.filters.update(
    figure=figure,
    moment=moment,
    counted=counted,
    said=said,
    deed=deed,
    spoken=spoken,
    ending=_ending,
    outcome=_outcome,
    unit_after=unit_after,
    share=_share,
    hours=_hours,
    ago=_ago,
    argument=_argument,
    thousands="{:,}".format,
)
