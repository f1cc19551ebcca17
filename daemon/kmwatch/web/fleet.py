"""Reading the whole fleet, worst first, without holding up the thread that takes readings."""

import threading
from collections import Counter
from collections.abc import Iterable, Iterator

from anyascii import anyascii

from kmwatch.events import Alert, State
from kmwatch.views import Summary

STATES: tuple[State, ...] = ("alerting", "silent", "maintenance", "warming", "normal")
_RANK = {state: rank for rank, state in enumerate(STATES)}

long_work = threading.Lock()
"""Held for work that grows with the fleet, so that intake shares the GIL with one such request at most."""


def worst_first(fleet: Iterable[Summary]) -> list[Summary]:
    """Equals go by name and not by score, so that rows and series stay put from one look to the next."""

    def rank(summary: Summary) -> tuple[int, bool, str]:
        critical = any(incident["severity"] == "critical" for incident in summary.incidents)
        return _RANK[summary.state], not critical, summary.station

    return sorted(fleet, key=rank)


def latest_news(summary: Summary) -> list[Alert]:
    """Its open incidents, critical first, without those that a later one of the same sort has overtaken."""

    def is_overtaken(earlier: Alert) -> bool:
        return any(
            later["follows"] == earlier["id"]
            and (later["kind"], later["variable"]) == (earlier["kind"], earlier["variable"])
            and later["severity"] in ("critical", earlier["severity"])
            for later in summary.incidents
        )

    news = (incident for incident in reversed(summary.incidents) if not is_overtaken(incident))
    return sorted(news, key=lambda incident: incident["severity"] != "critical")


def count_states(fleet: Iterable[Summary]) -> dict[State, int]:
    counts = Counter(summary.state for summary in fleet)
    return {state: counts[state] for state in STATES}


def select(fleet: Iterable[Summary], text: str, label: str | None) -> list[Summary]:
    """The stations that have `label`, and of which every word of `text` is said, whatever its case and accents."""
    words = _plain(text).split()

    def mentions(summary: Summary) -> bool:
        said = [summary.station, *labels(summary), *filter(None, summary.maintenance)]
        for incident in summary.incidents:
            said += (
                incident["message"],
                incident["severity"],
                incident["reason"],
                incident["id"],
                *incident["variables"],
            )
        plain = _plain(" ".join(said))
        return all(word in plain for word in words)

    return [each for each in fleet if (label is None or label in labels(each)) and (not words or mentions(each))]


def labels(summary: Summary) -> set[str]:
    """What a station is found under: its state, the kinds of its open incidents, and maintenance of any part of it."""
    kinds = (incident["kind"] for incident in summary.incidents)
    return {summary.state, *kinds, *(["maintenance"] if summary.maintenance else [])}


def _plain(text: str) -> str:
    return anyascii(text).lower()


def current_values(summary: Summary) -> Iterator[tuple[str, str, float]]:
    """Each variable, its unit and its value. A silent station has none: its last values may be days old."""
    if summary.state != "silent":
        for variable, unit, value in zip(summary.variables, units(summary), summary.values, strict=True):
            if value == value:
                yield variable, unit, value


def units(summary: Summary) -> tuple[str, ...]:
    return summary.units or ("",) * len(summary.variables)
