"""Brings the session's subscriptions in line with the configuration, one filter at a time.

Some brokers refuse by hanging up. With one request open at a time, it is known which filter they refused.
"""

import logging
from collections.abc import Mapping
from math import inf
from typing import NamedTuple

from paho.mqtt.reasoncodes import ReasonCode

from kmwatch.service.client import Connection
from kmwatch.service.filters import fewest, sharing
from kmwatch.store import Store

log = logging.getLogger(__name__)

_RETRY_SECONDS = 5
_RETRY_AFTER_HANG_UP_SECONDS = 60


class _Request(NamedTuple):
    mid: int
    filter: str
    qos: int


class _Refusal(NamedTuple):
    why: str
    retry_at: float


class Subscriptions:
    """`optional` is a filter that is asked for last, and that readiness does not depend on."""

    def __init__(self, store: Store, filters: Mapping[str, int], optional: str) -> None:
        self._store, self.filters, self._optional = store, filters, optional
        self._refusals: dict[str, _Refusal] = {}
        self._granted: set[str] = set()
        self._request: _Request | None = None
        self._hung_up_on = ""
        self._now = self._due = 0.0
        self.settled = False
        """Each filter has had an answer, on this connection."""
        self.identified = bool(sharing(fewest(filters)))
        """Some filters overlap, and have identifiers."""

    @property
    def problems(self) -> list[str]:
        if not self.settled:
            return ["The broker has not yet confirmed the subscription."]
        refused = {each: refusal.why for each, refusal in self._refusals.items() if each in self.filters}
        return [f"The broker refused the subscription to {each}: {why}." for each, why in refused.items()]

    @property
    def earlier(self) -> list[str]:
        """What the session was last known to hold."""
        return [each for each in self._store.note("filters").split("\0") if each]

    def tend(self, client: Connection, now: float) -> None:
        self._now = now
        if request := self._request:
            if request.mid not in client.subacks:
                return
            self._request = None
            self._note_answer(request, client.subacks.pop(request.mid))
        elif now < self._due:
            return
        waiting = {each: refusal.retry_at for each, refusal in self._refusals.items() if refusal.retry_at > now}
        wanted = fewest({each: qos for each, qos in self.filters.items() if each not in waiting})
        if missing := [each for each in wanted if each not in self._granted]:
            shared = sharing(wanted)
            self.identified |= bool(shared)
            identifier = list(self.filters).index(missing[0]) + 1 if missing[0] in shared else 0
            self._ask(client, missing[0], wanted[missing[0]], identifier)
            return
        self._settle(client, wanted, waiting)
        self._due = min(waiting.values(), default=inf)
        if self._optional and self._optional not in (*self._granted, *waiting):
            # Mosquitto 2.0.11, restarted with a QoS 0 message in our queue, holds a reading back until we next connect.
            self._ask(client, self._optional, max(self.filters.values()), 0)

    def _ask(self, client: Connection, topic_filter: str, qos: int, identifier: int) -> None:
        self._request = _Request(client.ask_for(topic_filter, qos, identifier), topic_filter, qos)

    def _settle(self, client: Connection, wanted: Mapping[str, int], refused: Mapping[str, float]) -> None:
        """Old filters go only once the new ones are there, so that no message falls between."""
        kept = [*wanted, *(each for each in refused if each in self.filters)]
        for each in {*self.earlier, *self._granted} - {*kept, self._optional}:
            client.unsubscribe(each)
            self._granted.discard(each)
        self._refusals = {each: self._refusals[each] for each in refused}
        self._store.set_note("filters", "\0".join(kept))
        self.settled = True

    def _note_answer(self, request: _Request, code: ReasonCode) -> None:
        if self._hung_up_on == request.filter:
            self._hung_up_on = ""
        if code.is_failure:
            self._refuse(request.filter, str(code).lower(), _RETRY_SECONDS)
            return
        self._granted.add(request.filter)
        self._refusals.pop(request.filter, None)
        if request.filter not in self.filters:
            return
        if code.value < request.qos:
            log.warning("Subscribed to %s, but only at QoS 0: what is sent while we are away is lost.", request.filter)
        else:
            log.info("Subscribed to %s.", request.filter)

    def _refuse(self, topic_filter: str, why: str, seconds: float) -> None:
        if topic_filter not in self.filters:
            log.info("The broker does not give %s, so its own losses are not counted.", topic_filter)
            seconds = inf
        elif topic_filter not in self._refusals:
            log.error("The broker refused the subscription to %s: %s.", topic_filter, why)
        self._refusals[topic_filter] = _Refusal(why, self._now + seconds)

    def leave(self, client: Connection) -> None:
        """In a full queue, the broker's count of dropped messages would itself be dropped, and so rise for ever."""
        if self._optional in self._granted and self._optional not in self.filters:
            client.unsubscribe(self._optional)

    def lost(self, *, hung_up: bool) -> None:
        """All is asked for again on each connection: a session may be there without its subscriptions."""
        if hung_up and self._request:
            if self._hung_up_on == self._request.filter:  # once may be chance
                self._refuse(self._request.filter, "it hangs up", _RETRY_AFTER_HANG_UP_SECONDS)
            self._hung_up_on = self._request.filter
        self._granted.clear()
        self._request, self._due, self.settled = None, 0.0, False
