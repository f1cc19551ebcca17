"""Finds out whether a broker withholds readings that it has granted.

Mosquitto's ACL file grants every subscription, and then delivers only what the user may read. Nothing in MQTT tells
that from stations that have yet to report. So when nothing comes, a short connection looks for other signs.
"""

import logging
import re
from collections.abc import Callable, Collection
from concurrent.futures import Future
from functools import partial
from math import inf

from kmwatch.config import Settings
from kmwatch.config.service import Broker
from kmwatch.errors import UserError
from kmwatch.outputs.background import in_background
from kmwatch.service.filters import covers
from kmwatch.service.packets import Publication
from kmwatch.service.versions import connect, pinned, spare_id
from kmwatch.store import Store

log = logging.getLogger(__name__)

_QUIET_SECONDS = 3
_AGAIN_SECONDS = 10
_ECHO_SECONDS = 1
_UNLISTED = "$kmwatch/probe"
"""No ACL names this, and no wildcard matches it. A broker that takes it has no ACL."""


def probe_topics(filters: Collection[str], user: str | None, prefix: str) -> list[str]:
    """A level below each filter, where its consumers do not look, and never among the topics that we publish.

    Each is as from a station of our own name: an ACL that lets each station write under its name lets us, too.
    """
    if not user or re.search(r"[/+#\0]", user):
        return []
    topics = [f"{each.replace('+', user)}/probe" for each in filters if "+" in each and "#" not in each]
    return [topic for topic in topics if not any(covers(each, topic) for each in (*filters, f"{prefix}/#"))]


def withholds(broker: Broker, client_id: str, probes: Collection[str]) -> bool:
    """False unless there is a sign of it. This blocks."""
    heard: set[str] = set()

    def keep(publication: Publication) -> None:
        heard.add(publication[1].decode(errors="replace"))

    try:
        # Only MQTT 5 at QoS 1 says whether a publication was taken.
        with connect(pinned(broker, "5"), spare_id(client_id)) as client:
            topics = filter(None, (_UNLISTED, broker.dropped_topic, *probes))
            if any(client.subscribe_and_wait(topic, keep).is_failure for topic in topics):
                return False  # this broker says so when it refuses
            if not getattr(client.offers, "MaximumQoS", 1) or not client.publish_and_wait(_UNLISTED, b"", keep):
                return False
            taken = [topic for topic in probes if not client.publish_and_wait(topic, b"", keep)]
            # With no leave to write, all that is left is the broker's retained count, which we are meant to read.
            counts = broker.dropped_topic and getattr(client.offers, "RetainAvailable", True)
            expected = taken or ([broker.dropped_topic] if counts else [])
            return bool(expected) and not client.wait(lambda: heard.intersection(expected), _ECHO_SECONDS, keep)
    except OSError, UserError:
        return False


class Access:
    """Checks once on each connection that stays quiet, and again for as long as the readings seem to be withheld."""

    def __init__(
        self, store: Store, settings: Settings, client_id: str, filters: Collection[str], wake: Callable[[], None]
    ) -> None:
        self._store, self._filters, self._wake = store, filters, wake
        broker, prefix = settings.broker, settings.outputs.mqtt.prefix
        self._check = partial(withholds, broker, client_id, probe_topics(filters, broker.username, prefix))
        self._place = " ".join((broker.url, broker.username or "", *filters))
        self._useless = store.note("readable") == self._place
        self._running: Future[bool] | None = None
        self._due: float | None = None
        self._withheld = False
        self.heard = False
        """A message has come on this connection."""

    @property
    def problems(self) -> list[str]:
        if self.heard or not self._withheld:
            return []
        return [f"No reading has come, and the broker's ACL seems not to let us read {', '.join(self._filters)}."]

    def tend(self, now: float) -> None:
        if self._running and self._running.done():
            before, self._withheld, self._running = self.problems, self._running.result(), None
            self._due = now + _AGAIN_SECONDS if self._withheld else inf
            if self.problems and not before:
                log.error(*self.problems)
            if self._withheld and self.heard:  # the signs mislead under this ACL
                self._useless = True
                self._store.set_note("readable", self._place)
        elif self._due is None:
            self._due = now + _QUIET_SECONDS
        elif now >= self._due and not (self._running or self._useless) and (self._withheld or not self.heard):
            self._running = in_background(self._check, self._wake)

    def lost(self) -> None:
        """A check is not repeated if it may have cost the connection, as where each user is allowed only one."""
        self._useless |= self._running is not None and not self._withheld
        self._withheld &= not self.heard
        self._running, self._due, self.heard = None, None, False
