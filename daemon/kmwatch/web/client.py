"""The running daemon's API, as the commands call it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import httpx

from kmwatch.config import Settings
from kmwatch.config.web import join_address
from kmwatch.errors import NotFoundError, UserError

_LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "::": "::1"}
_TIMEOUT = httpx.Timeout(60, read=600)
_ANSWERS = ("application/json", "text/csv")


class Client:
    def __init__(self, settings: Settings) -> None:
        self._address = join_address(_LOOPBACK_FOR.get(settings.http.host, settings.http.host), settings.http.port)
        self._token_file = settings.state.token_file

    def get(self, name: str, /, **query: str | int | None) -> httpx.Response:
        return self._request("GET", name, params=_given(query))

    def download(self, name: str, stream: IO[bytes], /, **query: Any) -> int:
        """Gives the number of the archive's files that were left out as damaged."""
        with self._answer("GET", name, params=_given(query)) as response:
            stream.writelines(response.iter_bytes())
        return int(response.headers.get("Kmwatch-Damaged-Files", 0))

    def has(self, name: str, /, **query: str) -> bool:
        try:
            self.get(name, **query)
        except NotFoundError:
            return False
        return True

    def order(self, action: str, **fields: object) -> Any:
        try:
            token = self._token_file.read_bytes().strip()
        except OSError as error:
            raise UserError(
                f"cannot read the token in {self._token_file}: {error.strerror}. "
                "Run this as the service's user, and name the daemon's state folder with --state or --config."
            ) from None
        if not token.isascii() or len(token.split()) != 1:
            raise UserError(f"{self._token_file} does not hold a token")
        return self._request("POST", action, json=fields, headers={"Authorization": b"Bearer " + token}).json()

    def _request(self, method: str, name: str, **options: Any) -> httpx.Response:
        with self._answer(method, name, **options) as response:
            response.read()
        return response

    @contextmanager
    def _answer(self, method: str, name: str, **options: Any) -> Iterator[httpx.Response]:
        url, response = f"http://{self._address}/api/{name}", None
        try:
            # A proxy named in the environment must not be handed the token.
            with httpx.stream(method, url, trust_env=False, timeout=_TIMEOUT, **options) as response:
                self._check(response)
                yield response
        except httpx.TransportError as error:
            if response is not None:
                raise UserError(f"the daemon at {self._address} broke off its answer. See its log.") from None
            raise UserError(
                f"no daemon answers at {self._address} ({error}). "
                "Start `kmwatch run`, or give its address with --listen or --config."
            ) from None

    def _check(self, response: httpx.Response) -> None:
        if not response.headers.get("content-type", "").startswith(_ANSWERS):
            raise UserError(
                f"the server at {self._address} gave status {response.status_code} and no answer of kmwatch's"
            )
        if response.status_code == httpx.codes.UNAUTHORIZED:
            raise UserError(f"{self._token_file} is not the token of the daemon at {self._address}. Check --state.")
        if not response.is_success:
            response.read()
            kind = NotFoundError if response.status_code == httpx.codes.NOT_FOUND else UserError
            raise kind(response.json().get("error", response.reason_phrase))


def _given(query: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in query.items() if value is not None}
