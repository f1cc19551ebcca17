"""The report of a replay or of a period of the archive: one HTML file that needs nothing else.

Readings are read in parts, so memory does not grow with the record, and the file's size is bounded too.
"""

import base64
import hashlib
import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kmwatch.config.rules import Rules
from kmwatch.errors import NotFoundError, UserError, writing
from kmwatch.events import Alert
from kmwatch.times import HOUR
from kmwatch.views import Action, Detail, Readings, Records
from kmwatch.web.axes import A_MONDAY, WEEK
from kmwatch.web.marks import marks_of
from kmwatch.web.orders import standing
from kmwatch.web.plots import Plot, plot_track, plot_weeks
from kmwatch.web.remembered import Remembered
from kmwatch.web.render import moment, period, render
from kmwatch.web.stations import Period, StationRecord
from kmwatch.web.tally import Coverage, Tally
from kmwatch.web.tracks import SLICES, Track, trusted

MOST_PLOTS = 1000
MOST_CLOSE_UPS = 300
MOST_INCIDENTS = 10_000
_SLICES_IN_ALL = 150_000
_CLOSE_UP_SLICES = 300
_CLOSE_UP_VARIABLES = 3


@dataclass(frozen=True, slots=True)
class Subject:
    """What a report is about."""

    title: str
    stations: Sequence[str]
    readings: Readings
    describe: Callable[[str], Detail | None]
    rules: Rules
    alerts: Iterable[Alert]
    """Of an incident's messages, the last counts."""
    actions: Sequence[Action] = ()
    start: int | None = None
    end: int | None = None
    """The first time that is left out."""
    notes: Callable[[], Sequence[str]] = tuple
    """What was assumed or left out, once all has been read."""


class Entry(NamedTuple):
    incidents: list[Alert]
    """One, or all of a kind in one profile, gravest first."""
    close_ups: Mapping[str, Plot]


@dataclass(slots=True)
class Chapter:
    """All that is said of one station."""

    station: StationRecord
    incidents: list[Alert]
    actions: list[Action]
    tally: Tally = field(init=False)
    expected: int = 0
    """The time that its readings should have covered."""
    plots: dict[str, Plot | None] = field(default_factory=dict)
    weeks: dict[int, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    weekly_plot: Plot | None = None
    entries: list[Entry] = field(default_factory=list)
    """The incidents that are listed, gravest first."""

    def completeness(self, coverage: Coverage) -> float | None:
        if self.expected:
            return min(coverage.covered / self.expected, 1)
        return None if self.tally.readings else 0

    @property
    def kinds(self) -> Counter[str]:
        return Counter(incident["kind"] for incident in self.incidents)

    @property
    def per_week(self) -> float:
        """Of the time that has readings. Less than a week counts as one."""
        return len(self.incidents) / max(self.tally.coverage.covered / WEEK, 1)

    @property
    def busiest_week(self) -> int:
        return max((kinds.total() for kinds in self.weeks.values()), default=0)


def archived(
    records: Records,
    describe: Callable[[str], Detail | None],
    rules: Rules,
    stations: Sequence[str],
    start: int | None,
    end: int | None,
) -> Subject:
    """A period of the archive, for some stations or for all that were in service then."""
    known, named = records.stations(), list(dict.fromkeys(stations))
    if unknown := set(named) - set(known):
        raise NotFoundError(". ".join([f"the archive has no station named {min(unknown)!r}", *records.damaged()]))
    if start is not None and end is not None and start >= end:
        raise UserError(f"the period ends at {moment(end)} UTC, which is not after its start")
    if end is not None:
        end = min(end, time.time_ns() // 1000)  # what has not happened yet is not missing

    def in_service(name: str) -> bool:
        first, last = records.span(name) or (-math.inf, math.inf)
        return (end is None or first < end) and (start is None or last >= start or describe(name) is not None)

    alerts, actions = list[Alert](), list[Action]()
    for name in named or (None,):
        found = records.incidents(name, start=start, end=end, limit=-1)
        ids = {alert["id"] for alert in found}
        # An action on an incident is filed under the incident's start, which may be before the period's.
        done = records.actions(name, end=end)
        actions += [each for each in done if start is None or each.until >= start or each.incident in ids]
        alerts += found
    chosen = named or sorted(
        {
            *(known if start is None and end is None else filter(in_service, known)),
            *(alert["station"] for alert in alerts),
        }
    )
    title = ", ".join(named) or "All stations"
    return Subject(title, chosen, records, describe, rules, alerts, actions, start, end, records.damaged)


def write_report(path: Path, subject: Subject) -> None:
    page = make_report(subject)
    with writing(path):
        path.write_bytes(page)


def make_report(subject: Subject) -> bytes:
    chapters = _chapters(subject)
    plots = np.cumsum([1 + len(chapter.station.units) for chapter in chapters])
    plotted = min(len(chapters), max(1, np.searchsorted(plots, MOST_PLOTS, "right").item()))
    slices = min(SLICES, _SLICES_IN_ALL // plots.item(plotted - 1)) if plotted else SLICES
    listed = _fair_share([len(chapter.incidents) for chapter in chapters], MOST_INCIDENTS)
    close_ups = _fair_share([len(chapter.incidents) for chapter in chapters[:plotted]], MOST_CLOSE_UPS)
    handled = standing(list(subject.actions))
    for place, chapter in enumerate(chapters):
        shown, tracks = _read(chapter, subject, slices)
        gravest = sorted(chapter.incidents, key=_gravity(chapter.station, tracks, handled), reverse=True)
        _list(chapter, gravest[:listed], tracks, close_ups if place < plotted else 0)
        if shown:
            _count_weeks(chapter, shown)
            if place < plotted:
                _draw(chapter, shown, tracks)
    style = Path(__file__).with_name("static").joinpath("style.css").read_text(encoding="utf-8")
    page = render(
        "report.html",
        subject=subject,
        notes=subject.notes(),
        style=style,
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
        chapters=chapters,
        plotted=plotted,
        listed=listed,
        close_ups=close_ups,
        most_actions=_fair_share([len(chapter.actions) for chapter in chapters], MOST_INCIDENTS),
        handled=handled,
    )
    return page.encode(errors="backslashreplace")


def _chapters(subject: Subject) -> list[Chapter]:
    """Those with most incidents come first."""
    readings = Remembered(subject.readings)
    chapters = {
        name: Chapter(StationRecord.of(name, readings, subject.describe(name), subject.rules), [], [])
        for name in subject.stations
    }
    latest = {(alert["station"], alert["id"]): alert for alert in subject.alerts}
    for incident in sorted(latest.values(), key=lambda alert: (period(alert)[0], alert["id"])):
        if chapter := chapters.get(incident["station"]):
            chapter.incidents.append(chapter.station.up_to_date(incident))
    for action in subject.actions:
        if chapter := chapters.get(action.station):
            chapter.actions.append(action)
    return sorted(chapters.values(), key=lambda chapter: (-len(chapter.incidents), chapter.station.name))


def _read(chapter: Chapter, subject: Subject, slices: int) -> tuple[Period | None, dict[str, Track]]:
    """Fill in the chapter's figures, and return the period to plot, with its tracks."""
    station, start, end = chapter.station, subject.start, subject.end
    chapter.tally = Tally(station.limits)
    first, last = station.span or (0, 0)
    # The time before a station's first reading is not held against it, but the time after its last is.
    due_from = None if start is None or start < first else start
    shown = Period(first if due_from is None else due_from, last if end is None else end - 1)
    tracks = station.empty_tracks(shown, None, slices)
    for part in station.source.readings(station.name, start, end):
        chapter.tally.add(part)
        tracks.add(part)
    chapter.expected = chapter.tally.expected(due_from, end)
    return shown if station.span and shown.start <= shown.end else None, tracks.worth_showing()


def _gravity(
    station: StationRecord, tracks: Mapping[str, Track], handled: Mapping[str, Mapping[str, str]]
) -> Callable[[Alert], tuple[bool, bool, float, int]]:
    """Critical comes first. Then it is how far the value went, against how far it usually moves, and for how long."""
    spreads = {}
    for name, track in tracks.items():
        if len(usual := track.readings["value"][trusted(track.readings)]):
            low, high = np.quantile(usual, [0.05, 0.95], method="nearest").tolist()
            spreads[name] = (high - low) or abs(high)

    def gravity(incident: Alert) -> tuple[bool, bool, float, int]:
        worst, expected, spread = incident["worst"], incident["expected"], spreads.get(incident["variable"] or "")
        departure = abs(worst - expected) / spread if worst is not None and expected is not None and spread else 0
        started, ended = station.during(incident)
        stands = handled.get(incident["id"], {}).get("verdict") != "false"
        weight = departure * math.log2(2 + (ended - started) / HOUR)
        return stands, incident["severity"] == "critical", weight, ended - started

    return gravity


def _list(chapter: Chapter, incidents: Sequence[Alert], tracks: Mapping[str, Track], close_ups: int) -> None:
    station, together = chapter.station, defaultdict(list)
    for incident in incidents:
        in_profile = station.depth and incident["variable"]
        together[(incident["started"], incident["kind"]) if in_profile else incident["id"]].append(incident)
    for place, group in enumerate(together.values()):
        involved = dict.fromkeys(name for incident in group for name in incident["variables"] if name in tracks)
        names, during, plots = list(involved)[:_CLOSE_UP_VARIABLES], station.during(group[0]), {}
        if names and place < close_ups:
            near = station.tracks(station.around(during, int(tracks[names[0]].interval)), names, _CLOSE_UP_SLICES)
            marks = marks_of(group, chapter.actions)
            for name in names:
                if plot := plot_track(near.get(name), marks, station.limits(name).values(), focus=during):
                    plots[name] = plot
        chapter.entries.append(Entry(group, plots))


def _count_weeks(chapter: Chapter, shown: Period) -> None:
    for incident in chapter.incidents:
        started = min(max(period(incident)[0], shown.start), shown.end)
        chapter.weeks[started - (started - A_MONDAY) % WEEK][incident["kind"]] += 1


def _draw(chapter: Chapter, shown: Period, tracks: Mapping[str, Track]) -> None:
    marks, limits = marks_of(chapter.incidents, chapter.actions), chapter.station.limits
    chapter.plots = {name: plot_track(track, marks, limits(name).values()) for name, track in tracks.items()}
    if chapter.incidents:
        chapter.weekly_plot = plot_weeks(chapter.weeks, *shown)


def _fair_share(wants: Sequence[int], budget: int) -> int:
    """The most that any one may have, when those who want less leave the rest to the others."""
    for place, want in enumerate(sorted(wants)):
        if want > (share := budget // (len(wants) - place)):
            return max(share, 1)
        budget -= want
    return max(wants, default=0)
