"""Which names the server answers to. Under any other, the asker may be a web page that has pointed its name at us."""

import logging
import socket
from fnmatch import fnmatchcase
from ipaddress import ip_address

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from kmwatch.config import Settings
from kmwatch.config.web import host_name

log = logging.getLogger(__name__)

_MISDIRECTED = 421
_REFUSAL = "kmwatch does not answer to this host name. If it should, add the name to http.allowed_hosts.\n"


class OwnHostsOnly:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, http = app, settings.http
        self._names = {"localhost", host_name(http.host), host_name(settings.pages_url), *http.allowed_hosts}
        self._public = not _is_loopback(http.host)
        if self._public:
            self._names.add(socket.gethostname().lower())

    def _answers_to(self, header: str) -> bool:
        try:
            host = host_name(header)
        except ValueError:
            return False
        if _is_loopback(host) or any(fnmatchcase(host, name) for name in self._names):
            return True
        try:
            ip_address(host)
        except ValueError:
            return False
        return self._public  # an address cannot be rebound, and behind NAT we do not know our own

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        header = Headers(scope=scope).get("host")
        if header is None or self._answers_to(header):  # a browser always sends one
            await self._app(scope, receive, send)
        else:
            log.warning("Refused a request for %.100r. If that is this daemon, add it to http.allowed_hosts.", header)
            await PlainTextResponse(_REFUSAL, _MISDIRECTED)(scope, receive, send)


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
