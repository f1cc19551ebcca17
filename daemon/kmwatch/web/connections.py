"""HTTP connections that cannot use up the descriptors which the store and the outputs need."""

import asyncio
import resource
from time import monotonic

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol

_MOST_CONNECTIONS = 256
_PATIENCE_SECONDS = 60.0
"""For a whole request to come, or for any of a response to be taken."""


def _room() -> int:
    descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return _MOST_CONNECTIONS if descriptors == resource.RLIM_INFINITY else min(_MOST_CONNECTIONS, descriptors // 4)


class Connection(H11Protocol):
    """When there is no room, the client that has kept us waiting longest gives way to the new one."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.progressed, self._unsent = monotonic(), 0
        self._timer = self.loop.call_later(_PATIENCE_SECONDS / 4, self._check)
        if len(self.connections) > _room():
            awaited = (each for each in self.connections if isinstance(each, Connection) and each.awaits_client)
            min(awaited, key=lambda each: each.progressed).drop()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    @property
    def awaits_client(self) -> bool:
        return self.conn.their_state in (h11.IDLE, h11.SEND_BODY) or self.transport.get_write_buffer_size() > 0

    def drop(self) -> None:
        self.connections.discard(self)  # now, so that the next of a burst drops another
        self.transport.abort()

    def on_response_complete(self) -> None:
        self.progressed = monotonic()
        super().on_response_complete()

    def resume_writing(self) -> None:
        self.progressed = monotonic()
        super().resume_writing()

    def _check(self) -> None:
        unsent = self.transport.get_write_buffer_size()
        if unsent != self._unsent or not self.awaits_client:
            self.progressed, self._unsent = monotonic(), unsent
        if monotonic() - self.progressed >= _PATIENCE_SECONDS:
            self.drop()
        else:
            self._timer = self.loop.call_later(_PATIENCE_SECONDS / 4, self._check)
