"""The pages for people: the fleet, one station and one incident."""

import math
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from pydantic import Field
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from kmwatch.config.base import Section
from kmwatch.engine.checks import MEANINGS
from kmwatch.events import Kind, State
from kmwatch.views import Daemon
from kmwatch.web.fleet import STATES, current_values, labels, latest_news, long_work, select, worst_first
from kmwatch.web.incident import elsewhere, worst_values
from kmwatch.web.marks import marks_of
from kmwatch.web.orders import scheduled, standing
from kmwatch.web.periods import SPANS, PeriodQuery, Span, View, latest, usual_span
from kmwatch.web.plots import Plot, plot_track
from kmwatch.web.queries import find_station
from kmwatch.web.render import link, render
from kmwatch.web.report import archived, make_report
from kmwatch.web.signin import Sessions
from kmwatch.web.stations import Period, StationRecord
from kmwatch.web.tracks import SLICES

_STATIONS_ON_A_PAGE = 100
_RECENT_INCIDENTS = 8
_RECENT_ACTIONS = 2000
_LISTED = 100
_MARKED = 5000
_OPEN_CLOSE_UPS = 3
_LONGEST_WAIT_SECONDS = 15
_SLICES_ON_A_PAGE = 10 * SLICES


class _FleetQuery(Section):
    q: Annotated[str, Field(max_length=500)] = ""
    state: State | None = None
    kind: Kind | None = None
    page: Annotated[int, Field(ge=1)] = 1


class _StationQuery(PeriodQuery):
    name: str
    span: Span | None = None
    incident: str | None = None


class _IncidentQuery(PeriodQuery):
    id: str


class _ReportQuery(PeriodQuery):
    station: str


class Pages:
    def __init__(self, daemon: Daemon, sessions: Sessions) -> None:
        self._daemon, self._sessions = daemon, sessions
        self._reading = threading.Lock()

    def routes(self) -> list[Route]:
        pages = (self.station, self.incident, self.report)
        return [Route("/", self.fleet), *(Route(f"/{page.__name__}", page) for page in pages)]

    def fleet(self, request: Request) -> Response:
        query, records = _read(request, _FleetQuery), self._daemon.records
        label = query.state or query.kind
        with long_work:
            fleet = list(self._daemon.fleet())
            found = select(fleet, query.q, None)
            counts = Counter(each for summary in found for each in labels(summary))
            chosen = worst_first(select(found, "", label))
            pages = max(1, math.ceil(len(chosen) / _STATIONS_ON_A_PAGE))
            page = min(query.page, pages)
            shown = chosen[(page - 1) * _STATIONS_ON_A_PAGE : page * _STATIONS_ON_A_PAGE]
            return self._page(
                request,
                "fleet.html",
                query=query,
                total=len(fleet),
                troubled=sum(summary.state in ("alerting", "silent") for summary in fleet),
                found=len(found),
                filters=[
                    *(({"state": state}, state, counts[state]) for state in STATES),
                    *(({"kind": kind}, kind, counts[kind]) for kind in ("water", "sensor")),
                ],
                label=label,
                rows=[(summary, latest_news(summary), list(current_values(summary))) for summary in shown],
                matches=len(chosen),
                page=page,
                pages=pages,
                recent=records.incidents(limit=_RECENT_INCIDENTS),
                handled=standing(records.actions(limit=_RECENT_ACTIONS)),
            )

    def station(self, request: Request) -> Response:
        query, records = _read(request, _StationQuery), self._daemon.records
        if query.incident and records.incident(query.incident):
            return RedirectResponse(link("incident", id=query.incident))
        summary = find_station(self._daemon, query.name).summary
        with self._turn():
            station = StationRecord.live(query.name, self._daemon)
            whole = station.span or Period(summary.last_time, summary.last_time)
            interval = station.interval_before(whole.end)
            chosen = query.within(whole)
            span = None if chosen else query.span or usual_span(interval)
            shown = chosen or latest(whole, span or "all")
            close_ups = {}
            for incident in latest_news(summary)[:_OPEN_CLOSE_UPS]:
                if name := incident["variable"]:
                    during = station.during(incident)
                    close_ups[incident["id"]] = self._plots(station, station.around(during, interval), during, [name])[
                        name
                    ]
            start, end = (shown.start, shown.end + 1) if chosen else (None, None)
            incidents = records.incidents(query.name, start=start, end=end, limit=_LISTED + 1)
            actions = records.actions(query.name, start=start, end=end, limit=_RECENT_ACTIONS)
            return self._page(
                request,
                "station.html",
                summary=summary,
                station=station,
                current={variable: value for variable, _, value in current_values(summary) if not chosen},
                news=latest_news(summary),
                close_ups=close_ups,
                view=View(query.name, "station", {"name": query.name}, shown, whole, bool(chosen)),
                spans=SPANS,
                span=span,
                plots=self._plots(station, shown, None if station.depth else chosen),
                incidents=[*map(station.up_to_date, incidents)],
                actions=actions[: _LISTED + 1],
                scheduled=scheduled(self._daemon, query.name, time.time_ns() // 1000),
                listed=_LISTED,
                handled=standing(actions),
            )

    def incident(self, request: Request) -> Response:
        query, daemon, records = _read(request, _IncidentQuery), self._daemon, self._daemon.records
        if not (incident := records.incident(query.id)):
            raise HTTPException(404, f"there is no incident {query.id!r}, or it is no longer kept")
        name, variable = incident["station"], incident["variable"]
        with self._turn():
            station = StationRecord.live(name, daemon)
            incident = station.up_to_date(incident)
            during = station.during(incident)
            if incident["status"] == "firing" and incident["reason"] == "silence" and not variable:
                during = Period(during.start, max(during.end, time.time_ns() // 1000))
            whole = station.span or during
            interval = station.interval_before(min(during.start, whole.end), variable)
            chosen = query.within(whole)
            shown = chosen or station.around(during, interval)
            plots = self._plots(station, shown, during)
            involved = {each: plots.pop(each, None) for each in incident["variables"]}
            later = records.incidents(name, start=during.start, end=during.end + 1, limit=_MARKED)
            actions = [
                action
                for action in records.actions(name, start=during.start, end=during.end + 1, limit=_RECENT_ACTIONS)
                if action.incident in (None, query.id)
            ]
            return self._page(
                request,
                "incident.html",
                incident=incident,
                meaning=MEANINGS.get(next(iter(incident["checks"]), ""), ""),
                station=station,
                view=View(name, "incident", {"id": query.id}, shown, whole, bool(chosen)),
                involved=involved,
                others=plots,
                worst=worst_values(station, incident),
                elsewhere=elsewhere(daemon, station, incident, shown, interval, involved.get(variable or "")),
                follows=records.incident(incident["follows"]) if incident["follows"] else None,
                followers=[each for each in reversed(later) if each["follows"] == query.id],
                actions=actions[::-1],
                handling=standing(actions).get(query.id, {}),
            )

    def report(self, request: Request) -> Response:
        query, daemon = _read(request, _ReportQuery), self._daemon
        with self._turn():
            subject = archived(daemon.records, daemon.detail, daemon.rules, [query.station], query.start, query.end)
            download = {"Content-Disposition": 'attachment; filename="report.html"'}
            return HTMLResponse(make_report(subject), headers=download)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """One page reads the archive at a time, so that intake keeps its share, and those that wait cannot pile up."""
        if not self._reading.acquire(timeout=_LONGEST_WAIT_SECONDS):
            raise HTTPException(503, "kmwatch is busy with a long period for another page. Try again shortly")
        try:
            yield
        finally:
            self._reading.release()

    def _plots(
        self, station: StationRecord, shown: Period, focus: Period | None, only: list[str] | None = None
    ) -> dict[str, Plot | None]:
        records, end = self._daemon.records, shown.end + 1
        marks = marks_of(
            map(station.up_to_date, records.incidents(station.name, start=shown.start, end=end, limit=_MARKED)),
            records.actions(station.name, start=shown.start, end=end, limit=_MARKED),
        )
        names = only or [name for name in station.units if name != station.depth]
        tracks = station.tracks(shown, only, min(SLICES, _SLICES_ON_A_PAGE // max(len(names), 1)))
        return {
            name: plot_track(tracks.get(name), marks, station.limits(name).values(), focus=focus)
            for name in dict.fromkeys([*names, *tracks])
        }

    def _page(self, request: Request, template: str, **values: object) -> Response:
        session, stats = self._sessions.of(request), self._daemon.stats()
        damaged = self._daemon.records.damaged() if "station" in values else ()
        page = render(
            template,
            stats=stats,
            damaged=[each for each in damaged if each not in stats.problems],
            now=time.time_ns() // 1000,
            session=session,
            may_sign_out=session is not self._sessions.everyone,
            **values,
        )
        return HTMLResponse(page)


def _read[Query: Section](request: Request, model: type[Query]) -> Query:
    """Other parameters are ignored, since mail and chat programs add their own to links. So is a blank field."""
    known = {field.alias or name for name, field in model.model_fields.items()}
    return model.model_validate({key: value for key, value in request.query_params.items() if key in known and value})
