"""Connections to NATS, made to one node after another."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from itertools import cycle
from time import monotonic
from typing import Any

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import Error, NoServersError

from kmwatch.config.service import Broker
from kmwatch.errors import UserError
from kmwatch.outputs.background import in_background
from kmwatch.outputs.credentials import read_secret, tls_context

log = logging.getLogger(__name__)

PATIENCE = 2
"""Seconds to wait for an answer. A request that meets an election gets none, so it is best asked again."""
PASSING = (Error, OSError)
"""Failures that another try may not meet. Time-outs are among them."""
PAUSE = 0.25


class _Client(Client):
    def _build_message(self, sid: int, subject: bytes, *rest: Any, **more: Any) -> Msg:
        """nats-py stops reading at a subject that is not UTF-8, which NATS accepts from any station."""
        message: Msg = super()._build_message(sid, b"", *rest, **more)
        message.subject = subject.decode(errors="surrogateescape")
        return message


def explain(error: BaseException) -> str:
    return str(error).removeprefix("nats: ") or "there was no answer"


@asynccontextmanager
async def connect(server: str, login: Broker) -> AsyncIterator[Client]:
    """Reads the password and certificates afresh. nats-py does not reconnect: whoever is cut off starts again."""
    client, causes = _Client(), list[Exception]()

    async def remember(error: Exception) -> None:
        causes[:] = [error]

    try:
        await client.connect(
            server,
            name="kmwatch",
            user=login.username,
            password=read_secret(login.password, login.password_file),
            tls=tls_context(login.ca_file, login.cert_file, login.key_file) if login.tls else None,
            error_cb=remember,
            allow_reconnect=False,
            connect_timeout=PATIENCE,
            max_reconnect_attempts=1,
            reconnect_time_wait=0,
        )
        yield client
    except NoServersError as error:
        raise (causes[0] if causes else error) from None
    finally:
        with suppress(*PASSING):
            await asyncio.wait_for(client.close(), PATIENCE)


async def ask[T](servers: tuple[str, ...], login: Broker, work: Callable[[Client], Awaitable[T]], seconds: float) -> T:
    """Do the work through any node, trying for as long as given, and each at least once."""
    until, troubles, turns = monotonic() + seconds, dict[str, str](), cycle(servers)
    while monotonic() < until or len(troubles) < len(set(servers)):
        try:
            async with connect(server := next(turns), login) as client:
                return await work(client)
        except PASSING as error:
            troubles[server] = explain(error)
            await asyncio.sleep(PAUSE)
    raise UserError("NATS cannot be used:" + "".join(f"\n  {server}: {why}" for server, why in troubles.items()))


class BackgroundWork:
    """Work that goes on beside the daemon's loop, on its own thread and connection, through whichever node answers."""

    purpose: str

    def __init__(self, servers: tuple[str, ...], login: Broker, wake: Callable[[], None]) -> None:
        self.servers, self.login, self.wake = servers, login, wake
        self.trouble = "not connected yet"
        self._server, self._worked = "", False
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._loop = self._runner.get_loop()
        self._task = self._loop.create_task(self._persist())
        self._ended = in_background(self._run, wake)

    async def work(self, client: Client) -> None:
        """Runs until it fails, and calls `working` whenever all is well."""
        raise NotImplementedError

    def working(self) -> None:
        if self.trouble:
            log.info("Connected to %s for %s.", self._server, self.purpose)
        self.trouble, self._worked = "", True

    def _run(self) -> None:
        with self._runner, suppress(asyncio.CancelledError):
            self._loop.run_until_complete(self._task)

    async def _persist(self) -> None:
        said: dict[str, str] = {}
        for server in cycle(self.servers):
            self._server = server
            try:
                async with connect(server, self.login) as client:
                    await self.work(client)
            except (*PASSING, UserError) as error:
                # At the start it is a mistake to be told of. Later, it may be one node that is still recovering.
                if isinstance(error, UserError) and not self._worked:
                    raise
                if not self.trouble:
                    said.clear()
                self.trouble = explain(error).rstrip(".")
                if said.get(server) != self.trouble:
                    log.warning("Cannot use %s for %s: %s. Trying again.", server, self.purpose, self.trouble)
                said[server] = self.trouble
            if self._task.cancelling():  # nats-py swallows a cancellation that comes while it waits
                return
            await asyncio.sleep(PAUSE)

    def check(self) -> None:
        """Raise whatever has ended the work."""
        if self._ended.done():
            self._ended.result()

    def close(self) -> None:
        with suppress(RuntimeError):  # it has ended already
            self._loop.call_soon_threadsafe(self._task.cancel)
        with suppress(TimeoutError):
            self._ended.exception(2 * PATIENCE)
