"""Reads partitions of the log, in order, into a queue.

NATS remembers nothing for us. Each partition has a throw-away consumer that starts after the last message queued,
and any doubt about it, such as a time-out or a skipped number, is settled by making another.
"""

import asyncio
import logging
import re
from base64 import b64decode
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from time import monotonic, time
from typing import NamedTuple

import orjson
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js.api import AckPolicy, ConsumerConfig, DeliverPolicy, Header, StatusCode, StreamInfo

from kmwatch.cluster import relay
from kmwatch.cluster.connection import PASSING, PATIENCE, PAUSE, BackgroundWork
from kmwatch.cluster.partitions import PREFIX, Partitions, topic_of
from kmwatch.cluster.stream import STREAM, SUBJECTS, check_node, inspect, jetstream
from kmwatch.config.service import Broker
from kmwatch.intake.messages import Message
from kmwatch.times import micros

log = logging.getLogger(__name__)

_PULL_MESSAGES, _PULL_BYTES, _PULL_SECONDS = 250, 8 << 20, 1
_PULL = orjson.dumps({"batch": _PULL_MESSAGES, "max_bytes": _PULL_BYTES, "expires": _PULL_SECONDS * 10**9})
_QUEUE_BYTES, _ENTRY_BYTES = 2_000_000, 300
_ABANDONED_SECONDS = 10
"""NATS deletes a consumer that has not been pulled from for this long."""
_HEADER = re.compile(r"\n([\w-]+): ?([^\r]*)")


class Entry(NamedTuple):
    partition: int
    sequence: int
    message: Message | None
    """None if the partition has merely been read this far."""

    @property
    def size(self) -> int:
        return _ENTRY_BYTES + (len(self.message[1]) if self.message else 0)


@dataclass(slots=True)
class Cursor:
    partition: int
    sequence: int
    """In the whole log, of the last entry queued. 0 if the partition has never been read."""
    received: int = 0
    pending: int = 0
    live: bool = False
    broken: bool = False
    """The last pull never ended."""

    @property
    def prefix(self) -> str:
        return f"{SUBJECTS}{PREFIX}.{self.partition}."

    def message(self, subject: str, headers: Mapping[str, str], payload: bytes, logged: int) -> Message | None:
        """With the log's time, so a reading without one gets the same from any worker, however late it is read."""
        if relay.is_copy(headers):
            return None
        self.received = max(logged, self.received + 1)
        topic = topic_of(subject.removeprefix(self.prefix)).encode(errors="surrogateescape")
        return topic, payload, False, self.received


class Reader(BackgroundWork):
    purpose = "readings"

    def __init__(
        self, partitions: Partitions, login: Broker, name: str, positions: dict[int, int], wake: Callable[[], None]
    ) -> None:
        """`name` is that of the log that the positions are in."""
        self.partitions, self._name = partitions, name
        self.cursors = [Cursor(*position) for position in positions.items()]
        self.queue: deque[Entry | str] = deque()
        """A name says that what follows is in that log, from its start."""
        self.heard = self.gap_at = 0.0
        self._first = self._last = 0
        self._queued = self._taken = 0  # each is written by one thread
        super().__init__(partitions.cluster.servers, login, wake)

    def take(self) -> Entry | str:
        entry = self.queue.popleft()
        self._taken += 0 if isinstance(entry, str) else entry.size
        return entry

    def put(self, cursor: Cursor, sequence: int, message: Message | None = None) -> None:
        if sequence > cursor.sequence:
            cursor.sequence, entry = sequence, Entry(cursor.partition, sequence, message)
            self._queued += entry.size
            self.queue.append(entry)
            if len(self.queue) == 1:
                self.wake()

    async def work(self, client: Client) -> None:
        info = await inspect(client, self.partitions)
        await check_node(client, self.partitions)
        if info.config.description != self._name:
            self._start_afresh(info.config.description or "")
        self._look_at(info)
        if self.partitions.cluster.log_qos_0:
            with suppress(*PASSING):  # the log can be read without it
                await relay.create(client)
        followers = [asyncio.create_task(self._follow(client, cursor)) for cursor in self.cursors]
        try:
            while info.config.description == self._name:
                self._look_at(info)
                self.working()
                for ended in (await asyncio.wait(followers, timeout=_PULL_SECONDS, return_when="FIRST_COMPLETED"))[0]:
                    ended.result()
                info = await inspect(client, self.partitions)
        finally:
            while not all(follower.done() for follower in followers):  # a cancellation can be swallowed
                for follower in followers:
                    follower.cancel()
                await asyncio.wait(followers, timeout=PAUSE)

    def _start_afresh(self, name: str) -> None:
        if self._name:
            log.error("The log has been replaced, and is read from its start. What was unread in the old one is lost.")
            self.gap_at = time()
        self._name = name
        self.queue.append(name)
        for cursor in self.cursors:
            cursor.sequence = 0

    def _look_at(self, info: StreamInfo) -> None:
        self.heard, self._first, self._last = monotonic(), info.state.first_seq, info.state.last_seq
        if overtaken := [cursor for cursor in self.cursors if 0 < cursor.sequence < self._first - 1]:
            self.gap_at = time()
            log.error(
                "Up to %d messages passed the log's maximum age unread, in partitions %s. Going on from the oldest.",
                self._first - 1 - min(cursor.sequence for cursor in overtaken),
                ", ".join(str(cursor.partition) for cursor in overtaken),
            )
        for cursor in overtaken:
            self.put(cursor, self._first - 1)

    async def _follow(self, client: Client, cursor: Cursor) -> None:
        while True:
            try:
                with suppress(*PASSING):
                    if cursor.broken:
                        await self._step_through(client, cursor)
                    await self._consume(client, cursor)
            finally:
                cursor.live = False
            await asyncio.sleep(PAUSE)

    async def _step_through(self, client: Client, cursor: Cursor) -> None:
        """Get a pull's worth singly, as JSON. NATS 2.9 logs a topic with a tab or line break, but cannot deliver it."""
        for _ in range(_PULL_MESSAGES):
            await self._room()
            request = orjson.dumps({"seq": cursor.sequence + 1, "next_by_subj": f"{cursor.prefix}>"})
            answer = await client.request(f"$JS.API.STREAM.MSG.GET.{STREAM}", request, PATIENCE)
            if not (found := orjson.loads(answer.data).get("message")):
                return
            logged = micros(datetime.fromisoformat(found["time"]))
            subject = found["subject"].replace("\ufffd", "\udcff")  # what was not UTF-8 must still be rejected
            headers = dict(_HEADER.findall(b64decode(found.get("hdrs", "")).decode(errors="replace")))
            payload = b64decode(found.get("data", ""))
            self.put(cursor, found["seq"], cursor.message(subject, headers, payload, logged))

    async def _room(self) -> None:
        while self._queued - self._taken > _QUEUE_BYTES:
            await asyncio.sleep(0.02)

    async def _consume(self, client: Client, cursor: Cursor) -> None:
        js, consumer = jetstream(client), _Consumer(self, cursor)
        made = await js.add_consumer(STREAM, consumer.config())
        inbox = client.new_inbox()
        subscription = await client.subscribe(inbox, cb=consumer.receive)
        cursor.pending, cursor.live = made.num_pending or 0, True
        try:
            while consumer.sound:
                await self._room()
                before, cursor.broken = consumer.delivered, True
                await client.publish(f"$JS.API.CONSUMER.MSG.NEXT.{STREAM}.{made.name}", _PULL, inbox)
                await consumer.pulled()
                cursor.broken = not consumer.sound
                if consumer.delivered == before and (cursor.pending or cursor.sequence < self._last):
                    # A quiet partition must move on too, or the log's start would seem to have overtaken it.
                    reached = (await js.consumer_info(STREAM, made.name)).delivered
                    if not (consumer.sound and reached and reached.consumer_seq == consumer.delivered):
                        return
                    cursor.pending = 0
                    self.put(cursor, reached.stream_seq)
        finally:
            consumer.sound = False
            await subscription.unsubscribe()


class _Consumer:
    def __init__(self, reader: Reader, cursor: Cursor) -> None:
        self._reader, self._cursor = reader, cursor
        self.delivered, self.sound = 0, True
        self._wanted, self._ended = 0, asyncio.Event()

    def config(self) -> ConsumerConfig:
        return ConsumerConfig(
            filter_subject=f"{self._cursor.prefix}>",
            deliver_policy=DeliverPolicy.BY_START_SEQUENCE,
            opt_start_seq=self._cursor.sequence + 1,
            ack_policy=AckPolicy.NONE,
            inactive_threshold=_ABANDONED_SECONDS,
            num_replicas=1,
            mem_storage=True,
        )

    async def pulled(self) -> None:
        """Wait for the end of a pull that has just been asked for."""
        self._wanted = self.delivered + _PULL_MESSAGES
        self._ended.clear()
        async with asyncio.timeout(_PULL_SECONDS + PATIENCE):
            await self._ended.wait()

    async def receive(self, message: Msg) -> None:
        if not message.reply:
            status = (message.headers or {}).get(Header.STATUS)
            self.sound &= status in (StatusCode.REQUEST_TIMEOUT, StatusCode.CONFLICT)  # out of time, or of bytes
            self._ended.set()
            return
        sequence, number, nanoseconds, pending = map(int, message.reply.rsplit(".", 4)[1:])
        self.sound &= number == self.delivered + 1
        if self.sound:
            cursor = self._cursor
            self.delivered, cursor.pending = number, pending
            if sequence > cursor.sequence:  # a replica that is behind starts earlier than it was asked to
                read = cursor.message(message.subject, message.headers or {}, message.data, nanoseconds // 1000)
                self._reader.put(cursor, sequence, read)
        if number == self._wanted or not self.sound:
            self._ended.set()
