"""The feed from an MQTT broker: a persistent session at QoS 1, acknowledged after each commit.

A broker sends again whatever it has no acknowledgement for, flagged as a repeat and under the same packet id, though
we may have committed it. It also sends retained messages at every subscription. To know both again, whatever they
hold, the feed's positions are checksums: of the last message under each packet id, and of the last on each topic.

Where filters overlap, it may send a copy for each. MQTT 5 marks a copy with its subscription's identifier, so the
positions also hold the identifiers under which the last message on a topic has come.
"""

import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from zlib import crc32

from kmwatch.config import Settings
from kmwatch.config.service import Broker
from kmwatch.intake.messages import Message
from kmwatch.outputs.mqtt import Topics
from kmwatch.service.access import Access
from kmwatch.service.client import Connection
from kmwatch.service.feed import Delivery
from kmwatch.service.link import Link
from kmwatch.service.packets import read_identifiers
from kmwatch.service.subscriptions import Subscriptions
from kmwatch.service.versions import resume
from kmwatch.store import Store

log = logging.getLogger(__name__)

_TOPIC_SLOTS = 1 << 17
"""Topics that share a slot only cost each other this defence; the engine's own test for repeats remains."""
_LAST_ON_TOPIC, _LAST_RETAINED, _IDENTIFIERS = _TOPIC_SLOTS, 2 * _TOPIC_SLOTS, 3 * _TOPIC_SLOTS
_ANSWER_SECONDS = 2
_LEAST_WINDOW = 10


class Subscriber(Link):
    purpose = "readings"

    def __init__(self, store: Store, settings: Settings, filters: Mapping[str, int], wake: Callable[[], None]) -> None:
        super().__init__(settings.broker, "", wake)
        self._store = store
        self._unacknowledged: list[int] = []
        self._window = _LEAST_WINDOW
        """The most messages that have come at once. MQTT 3.1.1 has no other way to learn the broker's limit."""
        self.dropped: int | None = None
        self._aim(settings, filters)
        self.configure(settings, filters)

    def configure(self, settings: Settings, filters: Mapping[str, int]) -> None:
        self._own, self._longest = Topics(settings.outputs.mqtt).own, settings.limits.payload_bytes
        if (settings.broker, filters) != (self.broker, self._subscriptions.filters) or self.problems:
            self.close()
            self._aim(settings, filters)

    def _aim(self, settings: Settings, filters: Mapping[str, int]) -> None:
        self.broker = broker = settings.broker
        self.client_id = broker.client_id or self._store.client_id
        self._dropped_topic = broker.dropped_topic.encode()
        self._subscriptions = Subscriptions(self._store, filters, broker.dropped_topic)
        self._access = Access(self._store, settings, self.client_id, filters, self._wake)

    @property
    def problems(self) -> list[str]:
        if trouble := self.trouble:
            return [f"There is no connection to {self.broker.url}: {trouble}."]
        return self._subscriptions.problems or self._access.problems

    @property
    def heard(self) -> float:
        return self.client.heard if self.client else 0.0

    def listening(self, now: float) -> bool:
        return self._subscriptions.settled and self.client is not None and self.client.unanswered(now) < _ANSWER_SECONDS

    def probe(self) -> None:
        if self.client:
            self.client.ping()

    def send(self, topic: bytes, payload: bytes) -> None:
        if self.client:
            self.client.answered.clear()
            self.client.gather(topic, payload, qos=0)
            self.client.flush()

    def tend(self, now: float, *, reading: bool) -> None:
        if self.client and not reading:
            self.client.expect_no_answer()
        self.keep_up(now)
        if self.client and reading:
            self._subscriptions.tend(self.client, now)
            if self._subscriptions.settled and (self.client.version == "5" or self.broker.protocol == "3.1.1"):
                self._access.tend(now)

    def attempt(self, broker: Broker) -> Callable[[], Connection]:
        # A folder with subscriptions but no note of their version is from before MQTT 5 was the default.
        made_in = self._store.note("protocol") or ("3.1.1" if self._subscriptions.earlier else "")
        return partial(resume, broker, self.client_id, made_in)

    def opened(self, client: Connection, now: float) -> None:
        self._store.set_note("protocol", client.version)
        if not client.session_present:
            self._store.set_note("statuses", "")  # a broker that has lost the session has lost retained messages too
            if self._subscriptions.earlier:
                log.warning("The broker had no session for us. Whatever was sent while we were away is lost.")

    def close(self) -> None:
        if self.client:
            self._subscriptions.leave(self.client)
        super().close()

    def lost(self, *, hung_up: bool) -> None:
        self._unacknowledged.clear()
        self._window = _LEAST_WINDOW
        self._subscriptions.lost(hung_up=hung_up)
        self._access.lost()

    def take(self, now: float, arrival: int) -> Delivery | None:
        if self.client is None:
            return None
        messages: list[Message] = []
        positions: dict[int, int] = {}
        committed, own, repeats = self._store.positions, self._own, 0
        identified = self._subscriptions.identified
        self.client.longest_payload = self._longest
        packets = self.client.receive(now)
        self._window = max(self._window, len(packets))
        for mid, topic, payload, repeated, retained, properties in packets:
            if mid:
                self._unacknowledged.append(mid)
            if topic.startswith(own):
                continue
            if topic == self._dropped_topic:
                self._note_dropped(payload)
                continue
            checksum = crc32(payload, topic_sum := crc32(topic))
            slot = topic_sum % _TOPIC_SLOTS
            known = repeated and committed.get(mid) == checksum
            positions[mid] = checksum
            if retained:
                known |= checksum in (committed.get(_LAST_ON_TOPIC + slot), committed.get(_LAST_RETAINED + slot))
                known |= checksum == positions.get(_LAST_ON_TOPIC + slot)
                positions[_LAST_RETAINED + slot] = checksum
            if identified and not known and self._is_copy(slot, checksum, properties, positions):
                continue
            if known:
                repeats += 1
            else:
                positions[_LAST_ON_TOPIC + slot] = checksum
                # Readings that carry no time are told apart by when they came, so no two messages share a moment.
                messages.append((topic, payload, retained, arrival + len(messages)))
        if self.client.subacks:
            self._subscriptions.tend(self.client, now)
        if positions:
            self._access.heard = True
            return Delivery(messages, positions, repeats, full=self.buffered or len(packets) == self._window)
        self.acknowledge()
        return None

    def _is_copy(self, slot: int, checksum: int, properties: bytes, positions: dict[int, int]) -> bool:
        """A station's own repeat is no copy: it comes under an identifier that has been seen."""
        last, seen = (
            positions.get(key, self._store.positions.get(key, 0))
            for key in (_LAST_ON_TOPIC + slot, _IDENTIFIERS + slot)
        )
        these = sum({1 << (identifier % 63) for identifier in read_identifiers(properties)})
        copy = bool(checksum == last and seen and these and not seen & these)
        positions[_IDENTIFIERS + slot] = seen | these if copy else these
        return copy

    def _note_dropped(self, payload: bytes) -> None:
        with suppress(ValueError):
            before, self.dropped = self.dropped, int(payload[:18])
            if self.dropped > (before or 0):
                log.warning(
                    "The broker has dropped %d messages, for us or other clients: its queue is full.", self.dropped
                )

    def acknowledge(self) -> None:
        if self.client and self._unacknowledged:
            self.client.acknowledge(self._unacknowledged)
            self._unacknowledged.clear()
