"""What the pages' buttons do, and the way in and out of a session."""

from typing import Annotated
from urllib.parse import unquote

from pydantic import StringConstraints
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from kmwatch.config.base import Section
from kmwatch.views import Daemon
from kmwatch.web.api import Api, Json, small_body
from kmwatch.web.orders import carry_out
from kmwatch.web.render import link
from kmwatch.web.signin import Sessions

_VERDICTS = ("real", "false")
_BUTTONS = ("ack", "note", *_VERDICTS, "unlearn", "maintenance", "resume", "rebaseline")
_ESCAPED = ("station", "variable", "incident")
"""A page writes these percent-encoded, for a browser would change the line breaks in them."""


class _Login(Section):
    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]


class Forms:
    """Every redirect is relative, so that it holds under any prefix."""

    def __init__(self, daemon: Daemon, sessions: Sessions, api: Api) -> None:
        self._daemon, self._sessions, self._api = daemon, sessions, api

    def routes(self) -> list[Route]:
        return [
            Route("/api/login", self.invite, methods=["POST"]),
            Route("/signin", self.sign_in),
            Route("/signout", self.sign_out, methods=["POST"]),
            *(Route(page, self.press, methods=["POST"]) for page in ("/station", "/incident")),
        ]

    async def invite(self, request: Request) -> Response:
        self._api.authorise(request)
        name = _Login.model_validate_json(await small_body(request)).name
        return Json({"name": name, "path": link("signin", key=self._sessions.invite(name))})

    async def sign_in(self, request: Request) -> Response:
        incident = request.query_params.get("incident")
        response = RedirectResponse(link("incident", id=incident) if incident else "./", 303)
        self._sessions.begin(request.query_params.get("key", ""), request, response)
        return response

    async def sign_out(self, request: Request) -> Response:
        self._sessions.read_form(request, await small_body(request))
        response = RedirectResponse("./", 303)
        self._sessions.end(request, response)
        return response

    async def press(self, request: Request) -> Response:
        session, fields = self._sessions.read_form(request, await small_body(request))
        if (order := fields.pop("order", "")) not in _BUTTONS:
            raise HTTPException(400, f"there is no button {order!r}")
        if order in _VERDICTS:
            order, fields["verdict"] = "verdict", order
        given = {key: unquote(text) if key in _ESCAPED else text.replace("\r\n", "\n") for key, text in fields.items()}
        await run_in_threadpool(carry_out, self._daemon, order, given | {"by": session.name})
        place = "#work" if request.scope["path"] == "/station" and order == "note" else ""
        return RedirectResponse(f"?{request.scope['query_string'].decode('latin-1')}{place}", 303)
