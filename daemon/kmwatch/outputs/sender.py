"""One POST, and what came of it."""

import asyncio
from contextlib import closing
from email.utils import mktime_tz, parsedate_tz
from time import time
from typing import NamedTuple

import httpx
import orjson

from kmwatch.config.outputs import Endpoint
from kmwatch.errors import UserError
from kmwatch.outputs.credentials import read_secret, tls_context

_LONGEST_RETRY_AFTER = 3600.0
"""A slip in a receiver's header must not silence it for good."""


class Failure(NamedTuple):
    why: str
    sent: bool = True
    """The receiver may have seen the request, so the fault may lie in what it held."""
    busy: bool = False
    """The receiver takes no request at all for now."""
    retry_after: float = 0.0


class Sender:
    def __init__(self, url: str, settings: Endpoint, destination: str) -> None:
        self.url, self._seconds = httpx.URL(url), settings.timeout.total_seconds()
        self._tls = tls_context(settings.ca_file)
        self._headers = {"Content-Type": "application/json", "User-Agent": "kmwatch"}
        if token := (read_secret(settings.token, settings.token_file) or "").strip():
            if not (token.isascii() and token.isprintable()):
                raise UserError(f"the token for the {destination} must be one line of ASCII")
            self._headers["Authorization"] = f"Bearer {token}"

    def post(self, body: object) -> Failure | None:
        """Blocks for no longer than the timeout. httpx's own would start again at each byte that came."""
        try:
            with closing(asyncio.new_event_loop()) as loop:  # `asyncio.run` would wait for a hung name lookup
                response = loop.run_until_complete(asyncio.wait_for(self._post(orjson.dumps(body)), self._seconds))
        except TimeoutError:
            return Failure(f"no answer within the timeout of {self._seconds:g} s")
        except (httpx.HTTPError, OSError) as error:
            unreachable = isinstance(error, httpx.ConnectError | httpx.ProxyError)
            return Failure(str(error) or type(error).__name__, sent=not unreachable, busy=unreachable)
        return self._failure(response)

    def _failure(self, response: httpx.Response) -> Failure | None:
        if response.is_success:
            return None
        status, wait = response.status_code, retry_after(response.headers.get("Retry-After", ""))
        busy = status == httpx.codes.TOO_MANY_REQUESTS or (status == httpx.codes.SERVICE_UNAVAILABLE and wait > 0)
        return Failure(f"HTTP status {status}", busy=busy, retry_after=wait)

    async def _post(self, content: bytes) -> httpx.Response:
        async with (
            httpx.AsyncClient(headers=self._headers, verify=self._tls, timeout=None) as client,
            client.stream("POST", self.url, content=content) as response,
        ):
            return response


def retry_after(header: str) -> float:
    """Seconds to wait, from a number of them or a date.

    >>> [retry_after(text) for text in ("120", "Fri, 31 Dec 1999 23:59:59 GMT", "soon", "9" * 400)]
    [120.0, 0.0, 0.0, 3600.0]
    """
    try:
        date = parsedate_tz(header)
        seconds = mktime_tz(date) - time() if date else float(header)
    except ValueError, OverflowError:
        return 0.0
    return min(seconds, _LONGEST_RETRY_AFTER) if seconds > 0 else 0.0
