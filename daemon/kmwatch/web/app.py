"""Every route, the headers that all responses carry, and how errors are shown."""

from collections.abc import Sequence
from http import HTTPStatus
from pathlib import Path

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.registry import Collector
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kmwatch.config.web import Metrics
from kmwatch.errors import NotFoundError, UserError
from kmwatch.store import CannotStoreError
from kmwatch.views import Daemon
from kmwatch.web.api import Api, Json
from kmwatch.web.fleet import long_work
from kmwatch.web.forms import Forms
from kmwatch.web.metrics import create_registry
from kmwatch.web.pages import Pages
from kmwatch.web.queries import explain
from kmwatch.web.render import render
from kmwatch.web.signin import Sessions

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


def create_app(
    daemon: Daemon, settings: Metrics, token: str, collectors: Sequence[Collector] = (), everyone_as: str | None = None
) -> Starlette:
    """With `everyone_as`, as in the demo, every browser is signed in under that name."""
    api, sessions = Api(daemon, token), Sessions(token, everyone_as)
    registry = create_registry(daemon, settings.max_series, collectors)

    def metrics(request: Request) -> Response:
        with long_work:
            return Response(generate_latest(registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    async def healthz(request: Request) -> Response:
        return PlainTextResponse("ok\n")

    def readyz(request: Request) -> Response:
        problems = daemon.stats().problems
        return PlainTextResponse("\n".join(problems or ["ready"]) + "\n", 503 if problems else 200)

    return Starlette(
        routes=[
            *(Route(f"/{endpoint.__name__}", endpoint) for endpoint in (metrics, healthz, readyz)),
            *api.routes(),
            *Pages(daemon, sessions).routes(),
            *Forms(daemon, sessions, api).routes(),
            Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
        ],
        middleware=[Middleware(_with_headers), Middleware(GZipMiddleware, compresslevel=1)],
        exception_handlers=dict.fromkeys((HTTPException, UserError, ValidationError), _refuse),
    )


def _with_headers(app: ASGIApp) -> ASGIApp:
    async def respond(scope: Scope, receive: Receive, send: Send) -> None:
        async def add_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await app(scope, receive, add_headers)

    return respond


def _refuse(request: Request, error: Exception) -> Response:
    status, message, headers = 400, str(error), None
    if isinstance(error, HTTPException):
        status, message, headers = error.status_code, error.detail, error.headers
    elif isinstance(error, CannotStoreError):
        status = 503
    elif isinstance(error, ValidationError):
        message = explain(error)
    elif isinstance(error, NotFoundError):
        status = 404
    path = request.scope["path"]
    if path.startswith("/api/"):
        return Json({"error": message}, status, headers)
    root = "../" * (path.count("/") - 1)
    page = render("error.html", title=HTTPStatus(status).phrase, message=message, root=root)
    return HTMLResponse(page, status, headers)
