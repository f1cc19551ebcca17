"""Empties the outbox's MQTT queues. It has its own connection, so that no alert waits behind a backlog of readings."""

import logging
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from kmwatch.config.service import Broker
from kmwatch.outputs.background import Backoff
from kmwatch.outputs.mqtt import for_nats
from kmwatch.service.client import ANSWER_SECONDS, Connection
from kmwatch.service.lanes import Lane, Outgoing
from kmwatch.service.link import Link
from kmwatch.service.terms import ECHO_SECONDS, NO_ECHO, OFFLINE, ONLINE, Greeting, Terms
from kmwatch.service.versions import pinned
from kmwatch.store import Store

log = logging.getLogger(__name__)

_WINDOW = 1000
"""Messages sent and not yet confirmed. A tenth is kept free for alerts."""
_SWAMPED = 10_000
_PATIENCE_SECONDS = 2
_LONGEST_RETRY_SECONDS = 10


class _Sent(NamedTuple):
    lane: Lane | None
    """None for the word that we are online."""
    message: Outgoing


class Publisher(Link):
    purpose = "alerts"

    def __init__(self, broker: Broker, client_id: str, online: str, store: Store, wake: Callable[[], None]) -> None:
        super().__init__(broker, client_id, wake)
        self.online, self._store = online, store
        self._greeting = Greeting(client_id, online, f"{online.rpartition('/online')[0]}/alerts/+")
        self._lanes = [Lane(queue) for queue in (store.outbox.alerts, store.outbox.statuses, store.outbox.readings)]
        self._alerts, self._statuses, self._readings = self._lanes
        self._terms, self._window = Terms(), _WINDOW
        self._online_refusal = ""
        self._unanswered: dict[int, _Sent] = {}
        self._unheard: dict[int, _Sent] = {}
        """Messages that are to come back to us, by packet id, as the unanswered are."""
        self._progress_at = 0.0
        self._hung_up_on: _Sent | None = None
        self._retries = Backoff(_LONGEST_RETRY_SECONDS, first=1)
        self._pace = broker.publications_a_second
        self._sent_at: deque[float] = deque()

    def spell(self, topic: bytes) -> bytes:
        return topic

    @property
    def problems(self) -> list[str]:
        """Why messages cannot all leave, in sentences."""
        if self.trouble:
            return [f"There is no connection to {self.url} for alerts: {self.trouble}."]
        refused = [next(iter(lane.refusals.values())) for lane in self._lanes if lane.refusals]
        problems = [f"The broker refuses {each.topic.decode()}: {why}. Its messages are kept." for each, why in refused]
        if self._online_refusal:
            problems.append(f"The broker refuses {self.online}: {self._online_refusal}.")
        return problems

    def attempt(self, broker: Broker) -> Callable[[], Connection]:
        return partial(self._greeting.negotiate, broker)

    def opened(self, client: Connection, now: float) -> None:
        self._terms = terms = client.user_data_get()
        self._window = min(_WINDOW, getattr(client.offers, "ReceiveMaximum", _WINDOW))
        self._online_refusal = terms.refusal
        self._retries.fail(now)
        if terms.refusal:
            log.error("The broker refuses %s: %s. May %s publish there?", self.online, terms.refusal, self.client_id)
        elif lacks := [
            name for name, has in (("QoS 1", terms.qos), ("retain", terms.retain), ("a will", terms.will)) if not has
        ]:
            log.warning("Publishing without %s, which the broker does not allow.", " or ".join(lacks))

    def lost(self, *, hung_up: bool) -> None:
        """Some brokers refuse by hanging up. Once may be chance."""
        oldest = next(iter(self._unanswered.values()), None) if hung_up else None
        if oldest and oldest == self._hung_up_on:
            self._settle(oldest, "it hangs up")
        self._hung_up_on = oldest
        self._unanswered.clear()
        self._unheard.clear()
        for lane in self._lanes:
            lane.rewind()

    @property
    def travelling(self) -> bool:
        return bool(self._unanswered or self._unheard)

    def swamped(self, now: float) -> bool:
        """The broker is taking messages, but more slowly than they are made. Intake waits, so that none is dropped."""
        most = min(_SWAMPED, self._store.settings.outbox_messages // 2)
        if len(self._readings.queue) <= most or self._readings.refusals:
            return False
        return bool(self.client and now - self.client.heard < _PATIENCE_SECONDS)

    def listen(self, now: float) -> None:
        if not (client := self.client):
            return
        echoes = client.receive(now)
        while client.buffered:
            echoes += client.receive(now)
        for mid, refusal in client.answered.items():
            if (sent := self._unanswered.pop(mid, None)) and mid not in self._unheard:
                self._settle(sent, refusal)
            self._progress_at = now
        client.answered.clear()
        for _, topic, payload, *_ in echoes:
            for mid, sent in self._unheard.items():
                if (sent.message.topic, sent.message.payload) == (topic, payload):
                    del self._unheard[mid]
                    if mid not in self._unanswered:
                        self._settle(sent, "")
                    self._progress_at = now
                    break

    def _settle(self, sent: _Sent, refusal: str) -> None:
        lane, message = sent
        self.failures += bool(refusal)
        if lane is None:
            self._online_refusal = refusal
        elif not refusal:
            lane.accept(message)
        else:
            if not lane.refusals:
                log.error("The broker refuses %s: %s. Its messages are kept.", message.topic.decode(), refusal)
            lane.refuse(message, refusal)

    def tend(self, now: float) -> None:
        if client := self.client:
            if not self.travelling:
                self._progress_at = now
            elif now - self._progress_at > ECHO_SECONDS and not client.wait_for_input(0):
                self._give_up(client, now)
            self._retry(client, now)
            for lane in self._lanes:
                for message in lane.take(self._room(now, lane)):
                    self._send(client, _Sent(lane, message), now)
            client.flush()
        self.keep_up(now)

    def _give_up(self, client: Connection, now: float) -> None:
        """On what has had no echo and, in the end, on a broker that has stopped answering."""
        for mid in [mid for mid in self._unheard if mid not in self._unanswered]:
            self._settle(self._unheard.pop(mid), NO_ECHO)
        if self._unanswered and now - self._progress_at > ANSWER_SECONDS:
            client.ending = "the broker left a publication unanswered"
            client.drop()

    def _retry(self, client: Connection, now: float) -> None:
        refused = [lane for lane in self._lanes if lane.refusals]
        if not (refused or self._online_refusal):
            self._retries.succeed()
        elif now >= self._retries.until:
            self._retries.fail(now)
            for lane in refused:
                if self._room(now, self._alerts) > 0:
                    self._send(client, _Sent(lane, lane.retry()), now)
            if self._online_refusal and self._room(now, self._alerts) > 0:
                self._send(client, _Sent(None, Outgoing(0, self.online.encode(), ONLINE)), now)

    def _room(self, now: float, lane: Lane) -> int:
        limits = [(self._window, max(len(self._unanswered), len(self._unheard)))]
        if self._pace:
            while self._sent_at and now - self._sent_at[0] > 1:
                self._sent_at.popleft()
            limits.append((self._pace, len(self._sent_at)))
        return min(limit - used - (0 if lane is self._alerts else limit // 10) for limit, used in limits)

    def _send(self, client: Connection, sent: _Sent, now: float) -> None:
        (lane, message), terms = sent, self._terms
        retain = terms.retain and lane in (None, self._statuses)
        mid = client.gather(self.spell(message.topic), message.payload, qos=terms.qos, retain=retain)
        self._unanswered[mid] = sent
        if terms.echo and lane in (None, self._alerts):
            self._unheard[mid] = sent
        if self._pace:
            self._sent_at.append(now)

    def close(self) -> None:
        if client := self.client:  # a goodbye cancels the will
            client.gather(self.spell(self.online.encode()), OFFLINE, qos=self._terms.qos, retain=self._terms.retain)
            client.flush()
        super().close()


class NatsPublisher(Publisher):
    """For a cluster's own nodes. Topics are escaped as they leave, since the outbox may have been filled elsewhere."""

    def __init__(self, broker: Broker, client_id: str, online: str, store: Store, wake: Callable[[], None]) -> None:
        super().__init__(broker, client_id, online, store, wake)
        self._greeting = Greeting(client_id, self.spell(online.encode()).decode(), alerts="")

    def attempt(self, broker: Broker) -> Callable[[], Connection]:
        return super().attempt(pinned(broker, "3.1.1"))

    def spell(self, topic: bytes) -> bytes:
        return for_nats(topic)
