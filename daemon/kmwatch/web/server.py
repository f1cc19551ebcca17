"""The HTTP server, on a thread of its own."""

import asyncio
import socket
import threading
from collections.abc import Sequence
from concurrent.futures import Future

import uvicorn
from prometheus_client.registry import Collector

from kmwatch.config import Settings
from kmwatch.config.web import join_address
from kmwatch.errors import UserError
from kmwatch.views import Daemon
from kmwatch.web.app import create_app
from kmwatch.web.connections import Connection
from kmwatch.web.hosts import OwnHostsOnly

_GRACE_SECONDS = 2
_ACCEPTED_AT_ONCE = 16
"""Each takes a descriptor before any other connection is dropped for it."""


class _SleepingServer(uvicorn.Server):
    """Waits to be told to stop, where uvicorn would wake ten times a second to ask."""

    def __init__(self, config: uvicorn.Config, listener: socket.socket) -> None:
        super().__init__(config)
        self._listener = listener
        self.stopping: Future[None] = Future()

    async def main_loop(self) -> None:
        self._listener.listen(socket.SOMAXCONN)  # asyncio has cut the kernel's queue to what it accepts at once
        await asyncio.wrap_future(self.stopping)


class WebServer:
    """Binds when it is made, so that a busy port is reported before anything else starts."""

    def __init__(
        self,
        daemon: Daemon,
        settings: Settings,
        token: str,
        collectors: Sequence[Collector] = (),
        everyone_as: str | None = None,
    ) -> None:
        host, port = settings.http.host, settings.http.port
        try:
            self._socket = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError as error:
            cause = str(error.strerror).partition(" (")[0]
            raise UserError(
                f"cannot listen on {settings.http.listen}: {cause}. Choose another with --listen."
            ) from None
        self.address = join_address(host, self._socket.getsockname()[1])
        """HOST:PORT, with the port that was really bound."""
        config = uvicorn.Config(
            OwnHostsOnly(create_app(daemon, settings.metrics, token, collectors, everyone_as), settings),
            http=Connection,
            backlog=_ACCEPTED_AT_ONCE,
            log_config=None,
            log_level="error",
            access_log=False,
            lifespan="off",
            ws="none",
            date_header=False,
            server_header=False,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        self._server = _SleepingServer(config, self._socket)
        self._thread = threading.Thread(target=self._server.run, args=([self._socket],), name="web", daemon=True)

    @property
    def alive(self) -> bool:
        return self._thread.is_alive()

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        if self.alive:
            self._server.stopping.set_result(None)
            self._thread.join()
        self._socket.close()
