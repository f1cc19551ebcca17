"""Signing in by a link, so that a browser may give orders without ever holding the daemon's token."""

import hashlib
import secrets
import time
from typing import NamedTuple
from urllib.parse import parse_qsl

from itsdangerous import BadData, URLSafeTimedSerializer
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

LINK_SECONDS = 3600
SESSION_SECONDS = 30 * 86_400


class Session(NamedTuple):
    name: str
    proof: str
    """Each form carries it. Another site can make the browser send the cookie, but cannot read this from a page."""


class Sessions:
    """A session is a cookie signed with the token, so it outlives a restart, and a new token ends them all."""

    def __init__(self, token: str, everyone_as: str | None = None) -> None:
        self._signer = URLSafeTimedSerializer(token, "session", signer_kwargs={"digest_method": hashlib.sha256})
        # Cookies know nothing of ports, so two daemons on one machine need two names.
        self._cookie = f"kmwatch-{hashlib.sha256(token.encode()).hexdigest()[:8]}"
        self._invitations: dict[str, tuple[str, float]] = {}
        self.everyone = Session(everyone_as, secrets.token_urlsafe()) if everyone_as else None

    def invite(self, name: str) -> str:
        """The key for a link. It works once, since proxies log addresses and browsers remember them."""
        now, key = time.time(), secrets.token_urlsafe(24)
        self._invitations = {old: each for old, each in self._invitations.items() if each[1] > now}
        self._invitations[key] = name, now + LINK_SECONDS
        return key

    def begin(self, key: str, request: Request, response: Response) -> None:
        name, expires = self._invitations.pop(key, ("", 0.0))
        if expires > time.time():
            self._set_cookie(request, response, self._signer.dumps([name, secrets.token_urlsafe()]), SESSION_SECONDS)
        elif not self.of(request):
            raise HTTPException(403, "this link has been used, or is over an hour old. `kmwatch login` prints another")

    def end(self, request: Request, response: Response) -> None:
        self._set_cookie(request, response, "", 0)

    def of(self, request: Request) -> Session | None:
        try:
            return Session(*self._signer.loads(request.cookies.get(self._cookie, ""), SESSION_SECONDS))
        except BadData:
            return self.everyone

    def read_form(self, request: Request, body: bytes) -> tuple[Session, dict[str, str]]:
        """Who sent a form, and the fields that they filled in, if it came from one of our pages."""
        if not (session := self.of(request)):
            raise HTTPException(403, "you are not signed in. `kmwatch login` prints a link that signs you in")
        fields = dict(parse_qsl(body.decode(errors="replace")))
        proved = secrets.compare_digest(fields.pop("proof", "").encode(), session.proof.encode())
        if not proved or request.headers.get("sec-fetch-site", "same-origin") != "same-origin":
            raise HTTPException(403, "this form did not come from a current page of kmwatch's. Reload it and try again")
        return session, fields

    def _set_cookie(self, request: Request, response: Response, value: str, seconds: int) -> None:
        # With no path, the browser keeps the cookie to the folder of this address, whatever prefix a proxy adds.
        secure = request.headers.get("x-forwarded-proto") == "https"
        response.set_cookie(self._cookie, value, seconds, path=None, secure=secure, httponly=True, samesite="lax")
