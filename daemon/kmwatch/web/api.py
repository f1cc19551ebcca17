"""The JSON API. Anyone who can reach it may read; whatever changes state needs the token."""

import asyncio
import csv
import io
import secrets
import time
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import orjson
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from kmwatch.config.base import Section
from kmwatch.events import Alert, number, rounded
from kmwatch.spreadsheet import as_text
from kmwatch.times import iso, parse_iso
from kmwatch.views import Action, Daemon, Summary
from kmwatch.web import queries
from kmwatch.web.downloads import MOST_AT_ONCE, Download
from kmwatch.web.fleet import count_states, current_values, long_work, select, units, worst_first
from kmwatch.web.orders import ORDERS, carry_out, scheduled, standing
from kmwatch.web.queries import find_station, read_api_query

_ORDER_BYTES = 65_536
_SERVICE_FIELDS = (
    *("problems", "connected", "paused", "messages", "readings", "anomalies", "duplicates", "late", "incidents"),
    *("rejected", "lag", "outbox", "outbox_dropped", "delivery_failures", "broker_dropped", "state_bytes"),
    "warnings",
)


class Json(Response):
    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE)


class Api:
    def __init__(self, daemon: Daemon, token: str) -> None:
        self._daemon = daemon
        self._token = token.encode()
        self._downloads = asyncio.Semaphore(MOST_AT_ONCE)

    def routes(self) -> list[Route]:
        reads = (
            *(self.status, self.stations, self.station, self.rejected),
            *(self.incidents, self.incident, self.actions, self.lessons, self.readings, self.backup),
        )
        return [
            *(Route(f"/api/{read.__name__}", read) for read in reads),
            *(Route(f"/api/{name}", partial(self._control, name), methods=["POST"]) for name in ORDERS),
        ]

    def status(self, request: Request) -> Response:
        read_api_query(request, Section)
        stats = self._daemon.stats()
        with long_work:
            states = count_states(self._daemon.fleet())
        figures = {name: getattr(stats, name) for name in _SERVICE_FIELDS}
        since, files, size, _, enabled = stats.archive
        archive = {"enabled": enabled, "since": None if since is None else iso(since), "files": files, "bytes": size}
        return Json({"ready": not stats.problems, "stations": states, **figures, "archive": archive})

    def stations(self, request: Request) -> Response:
        query = read_api_query(request, queries.StationsQuery)
        with long_work:
            chosen = worst_first(select(self._daemon.fleet(), query.q, query.state))
            return Json([_describe(summary) for summary in chosen])

    def station(self, request: Request) -> Response:
        detail = find_station(self._daemon, read_api_query(request, queries.StationQuery).name)
        summary = detail.summary
        clusters = [
            {"share": rounded(share), "centre": dict(zip(summary.variables, map(rounded, centre), strict=True))}
            for share, centre in zip(detail.shares, detail.centres, strict=True)
        ]
        weights = dict(zip(summary.variables, map(rounded, summary.weights), strict=True))
        planned = [_action(each) for each in scheduled(self._daemon, summary.station, time.time_ns() // 1000)]
        return Json({**_describe(summary), "weights": weights, "clusters": clusters, "scheduled": planned})

    def incidents(self, request: Request) -> Response:
        query, records = read_api_query(request, queries.IncidentsQuery), self._daemon.records
        found = records.incidents(
            query.station, open_only=query.open, start=query.start, end=query.end, limit=query.limit
        )
        if not found and query.station is not None and not records.incidents(query.station, limit=1):
            find_station(self._daemon, query.station)
        handled = standing(records.actions(query.station, start=parse_iso(found[-1]["started"]))) if found else {}
        rows = [{**alert, **handled.get(alert["id"], {})} for alert in found]
        return _listing("incidents", rows, [*Alert.__annotations__, "acknowledged_by", "verdict"], query.format)

    def incident(self, request: Request) -> Response:
        wanted, records = read_api_query(request, queries.IncidentQuery).id, self._daemon.records
        if (alert := records.incident(wanted)) is None:
            raise HTTPException(404, f"there is no incident {wanted!r}")
        done = records.actions(incident=wanted)
        return Json({**alert, **standing(done).get(wanted, {}), "actions": [_action(each) for each in done]})

    def actions(self, request: Request) -> Response:
        query, records = read_api_query(request, queries.ActionsQuery), self._daemon.records
        found = records.actions(
            query.station, incident=query.incident, start=query.start, end=query.end, limit=query.limit
        )
        if not found and query.station is not None and not records.actions(query.station, limit=1):
            find_station(self._daemon, query.station)
        if not found and query.incident is not None and not records.incident(query.incident):
            raise HTTPException(404, f"there is no incident {query.incident!r}")
        return _listing("actions", [_action(each) for each in found], Action._fields, query.format)

    def lessons(self, request: Request) -> Response:
        station = read_api_query(request, queries.LessonsQuery).station
        with long_work:
            chosen = self._daemon.fleet() if station is None else [find_station(self._daemon, station).summary]
            by_name = sorted(chosen, key=lambda summary: summary.station)
        return Json([{"station": each.station, **lesson._asdict()} for each in by_name for lesson in each.lessons])

    def readings(self, request: Request) -> Response:
        query = read_api_query(request, queries.ReadingsQuery)
        export = partial(self._daemon.records.export, query.station, query.start, query.end, query.format)
        return Download(self._downloads, f"readings.{query.format}", export, self._daemon.records.damaged)

    def backup(self, request: Request) -> Response:
        """It needs the token, for it holds more than the pages show."""
        self.authorise(request)
        read_api_query(request, Section)
        return Download(self._downloads, "kmwatch-state.tar", lambda: self._daemon.records.back_up)

    def rejected(self, request: Request) -> Response:
        rejected = self._daemon.rejected(read_api_query(request, queries.RejectedQuery).limit)
        return Json(
            [
                {**row._asdict(), "time": iso(row.time), "payload": row.payload.decode(errors="backslashreplace")}
                for row in rejected
            ]
        )

    async def _control(self, name: str, request: Request) -> Response:
        self.authorise(request)
        read_api_query(request, Section)
        return Json(await run_in_threadpool(carry_out, self._daemon, name, await small_body(request)))

    def authorise(self, request: Request) -> None:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not given or not secrets.compare_digest(given.strip().encode(), self._token):
            message = "this needs the token from the daemon's state folder, as `Authorization: Bearer TOKEN`"
            raise HTTPException(401, message, headers={"WWW-Authenticate": "Bearer"})


async def small_body(request: Request) -> bytes:
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > _ORDER_BYTES:
            raise HTTPException(413, f"the body is over {_ORDER_BYTES} bytes")
    return body


def _describe(summary: Summary) -> dict[str, object]:
    current = {variable: number(value) for variable, _, value in current_values(summary)}
    return {
        "station": summary.station,
        "state": summary.state,
        "readings": summary.readings,
        "anomalies": summary.anomalies,
        "score": rounded(summary.score, 4),
        "last_reading": iso(summary.last_time),
        "last_seen": iso(summary.last_arrival),
        "model_time": None if summary.fitted_at is None else iso(summary.fitted_at),
        "values": dict.fromkeys(summary.variables) | current,
        "units": {variable: unit for variable, unit in zip(summary.variables, units(summary), strict=True) if unit},
        "incidents": summary.incidents,
        "maintenance": [{"variable": variable, "until": iso(until)} for variable, until in summary.maintenance.items()],
        "cluster": summary.cluster,
        "grade": summary.grade,
        "note": summary.note,
    }


def _action(action: Action) -> dict[str, object]:
    until = iso(action.until) if action.action == "maintenance" else None
    return {**action._asdict(), "time": iso(action.time), "start": iso(action.start), "until": until}


def _listing(name: str, rows: Sequence[Mapping[str, object]], columns: Iterable[str], format: str) -> Response:
    if format == "json":
        return Json(rows)
    with long_work:
        text = io.StringIO()
        writer = csv.DictWriter(text, list(columns), extrasaction="ignore")
        writer.writeheader()
        writer.writerows({key: _cell(value) for key, value in row.items()} for row in rows)
        # Without the byte-order mark, Excel takes µ and ° for something else.
        content = text.getvalue().encode("utf-8-sig")
    download = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return Response(content, media_type="text/csv", headers=download)


def _cell(value: object) -> object:
    if isinstance(value, list):
        value = "; ".join(value)
    return as_text(value) if isinstance(value, str) else value
