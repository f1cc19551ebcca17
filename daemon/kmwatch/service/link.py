"""A connection to a broker that is made again whenever it is lost."""

import logging
import select
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import Future

from kmwatch.config.service import Broker
from kmwatch.errors import UserError
from kmwatch.outputs.background import Backoff, in_background
from kmwatch.service.client import Connection, in_words
from kmwatch.service.feed import Watch

log = logging.getLogger(__name__)

_LONGEST_WAIT = 5
_STEADY_SECONDS = 5
"""A connection lost sooner than this counts as a failure, so a broker that keeps hanging up is not hammered."""


class Link(ABC):
    """Each attempt reads the password and certificates afresh, and runs on a thread because it can block."""

    purpose: str

    def __init__(self, broker: Broker, client_id: str, wake: Callable[[], None]) -> None:
        self.broker, self.client_id, self._wake = broker, client_id, wake
        self.fallbacks: tuple[str, ...] = ()
        """Other addresses of the same broker. Each failure moves on to the next."""
        self.client: Connection | None = None
        self.trouble = "not connected yet"
        self.failures = self._losses = 0
        self._attempt: Future[Connection] | None = None
        self._backoff, self._since = Backoff(_LONGEST_WAIT, first=0.1), 0.0

    @abstractmethod
    def attempt(self, broker: Broker) -> Callable[[], Connection]:
        """What to run on the thread, which must not touch the store."""

    @abstractmethod
    def opened(self, client: Connection, now: float) -> None:
        """The broker has accepted the connection."""

    @abstractmethod
    def lost(self, *, hung_up: bool) -> None:
        """Forget all that belonged to the connection. `hung_up` is false if we ended it."""

    @property
    def url(self) -> str:
        urls = (self.broker.url, *self.fallbacks)
        return urls[self._losses % len(urls)]

    @property
    def connected(self) -> bool:
        return not self.trouble

    @property
    def buffered(self) -> bool:
        return self.client is not None and self.client.buffered

    def keep_up(self, now: float) -> None:
        if client := self.client:
            if client.want_write():
                client.loop_write()
            client.keep_alive(now)
            if client.socket() is None:
                self._fail(now, client.ending)
                self.lost(hung_up=True)
        elif self._attempt is None:
            if now >= self._backoff.until:
                self._attempt = in_background(
                    self.attempt(self.broker.model_copy(update={"url": self.url})), self._wake
                )
        elif self._attempt.done():
            attempt, self._attempt = self._attempt, None
            try:
                client = attempt.result()
            except (OSError, UserError) as error:
                self._fail(now, in_words(error))
                return
            self.client, self.trouble, self._since = client, "", now
            log.info(
                "Connected to %s for %s, as %s, in MQTT %s.", self.url, self.purpose, self.client_id, client.version
            )
            self.opened(client, now)

    def _fail(self, now: float, trouble: str) -> None:
        if self.connected and now - self._since > _STEADY_SECONDS:
            self._backoff.succeed()
        if trouble != self.trouble:
            log.warning("No connection to %s for %s: %s. Trying again.", self.url, self.purpose, trouble)
        self.client, self.trouble = None, trouble
        self.failures += 1
        self._losses += 1
        self._backoff.fail(now)

    def watches(self, *, reading: bool = True) -> Iterator[Watch]:
        if self.client and (socket := self.client.socket()):
            events = select.POLLIN * reading | select.POLLOUT * self.client.want_write()
            if events:
                yield socket.fileno(), events

    def close(self) -> None:
        """Say goodbye. The link connects again if it is still kept up."""
        if self.client:
            self.client.close()
        if self._attempt:
            self._attempt.add_done_callback(_abandon)
        self.client, self._attempt, self.trouble = None, None, "not connected yet"
        self.lost(hung_up=False)


def _abandon(attempt: Future[Connection]) -> None:
    if attempt.exception() is None:
        attempt.result().drop()
