"""The daemon's one loop: take what has come, judge it, commit, acknowledge, publish.

Only this loop changes the engine or the store. Other threads read under its lock, and hand it their commands.
"""

import logging
import select
import socket
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from time import monotonic, time_ns

from kmcore.stream.tuning import PERIOD
from kmwatch.config import Settings
from kmwatch.config.rules import Rules
from kmwatch.errors import UserError
from kmwatch.events import Alert
from kmwatch.inputs import Command, Tick
from kmwatch.intake.messages import REASONS
from kmwatch.service.clocks import Histogram, Listening, Load
from kmwatch.service.feed import Delivery, Feed
from kmwatch.service.pipeline import Pipeline
from kmwatch.service.subscriber import Subscriber
from kmwatch.service.unmatched import Unmatched
from kmwatch.store import CannotStoreError, Store
from kmwatch.times import MINUTE
from kmwatch.views import Detail, Records, Rejected, ServiceStats, Summary

log = logging.getLogger(__name__)

_CHORE_SECONDS = 0.5
_STATIONS_A_TICK = 2000
_REVIEWS_A_READING = 1.25 / PERIOD
"""Each station's review must be done by its next checkpoint, or it holds up the batch that reaches that."""
_BEHIND_SECONDS = 10
_FAREWELL_SECONDS = 2
_LISTENED_SAVED_EVERY = 10 * MINUTE

MakeFeed = Callable[[Store, Settings, Mapping[str, int], Callable[[], None]], Feed]


def _wall_clock() -> int:
    return time_ns() // 1000


class Loop:
    """Also the `views.Daemon` that the web server is given."""

    def __init__(self, settings: Settings, store: Store, make_feed: MakeFeed = Subscriber) -> None:
        self._store, self._lock = store, threading.Lock()
        self._pipeline = Pipeline(settings, store, self.wake)
        self._feed = make_feed(store, settings, self._pipeline.decoder.filters, self.wake)
        self._listening, self._load = Listening(store.ledger.listened, monotonic()), Load(monotonic())
        self._latency, self._unmatched = Histogram(), Unmatched(settings, store)
        self._commands: deque[tuple[Sequence[Command], Future[None]]] = deque()
        self._chores_at = self._reviews_owed = 0.0
        self.paused = ""
        """Why nothing can be stored. What was taken last waits, unacknowledged, and no more is read."""
        self._closed = False
        self._bell, self._pull = socket.socketpair()
        self._pull.setblocking(False)
        self._pipeline.reconcile(_wall_clock())
        self._commit()

    def wake(self) -> None:
        with suppress(OSError):
            self._pull.send(b".")

    def turn(self) -> None:
        """Wait for something to do, for no longer than the time between chores, and do it."""
        feed, store, now = self._feed, self._store, monotonic()
        publisher = self._pipeline.destinations.publisher
        swamped = publisher is not None and publisher.swamped(now)
        reading = not (self.paused or swamped)
        feed.tend(now, reading=reading)
        hurried = reading and (feed.buffered or store.guard.fits_waiting > 0)
        ready = self._wait(0 if hurried else self._chores_at - now, reading=reading)
        with self._lock:
            arrival = _wall_clock() if self.paused else self._pipeline.keep_time()
        started = monotonic()
        delivery = feed.take(started, arrival) if reading and (ready or feed.buffered) else None
        self._load.advance(started)
        listening = reading and not self._load.behind and feed.listening(started)
        self._listening.advance(started, listening=listening, heard=feed.heard)
        took, rows_before = delivery is not None, store.engine.rows_given
        if delivery:
            self._receive(delivery, started, arrival)
        if self._commands:
            self._obey()
        if started >= self._chores_at:
            self._chores_at = started + _CHORE_SECONDS
            self._chores(started, busy=took)
        self._pipeline.destinations.tend(monotonic())
        if reading and store.guard.fits_waiting:
            self._review((store.engine.rows_given - rows_before) * _REVIEWS_A_READING if took else 1)
        if swamped or (delivery and delivery.full):
            self._load.work(monotonic() - (now if swamped else started))

    def _wait(self, seconds: float, *, reading: bool) -> bool:
        """Take the broker's confirmations, and return whether the feed may have something."""
        destinations, poll = self._pipeline.destinations, select.poll()
        inward, outward = dict(self._feed.watches(reading=reading)), dict(destinations.watches())
        for descriptor, events in (*inward.items(), *outward.items(), (self._bell.fileno(), select.POLLIN)):
            poll.register(descriptor, events)
        ready = dict(poll.poll(max(seconds, 0) * 1000)).keys()
        if self._bell.fileno() in ready:
            self._bell.recv(4096)
        if destinations.publisher and ready & outward.keys():
            destinations.publisher.listen(monotonic())
        return bool(ready & inward.keys())

    def _receive(self, delivery: Delivery, now: float, arrival: int) -> None:
        with self._lock:
            self._pipeline.restate()
            self._pipeline.receive(delivery, arrival, self._listening.confirmed)
            self._commit()
            self._latency.observe(monotonic() - now, len(delivery.messages))
        for topic, payload in self._pipeline.decoder.sessions.take_requests():
            self._feed.send(topic, payload)

    def _commit(self) -> None:
        self._store.ledger.listened = self._listening.confirmed
        try:
            self._store.commit()
        except CannotStoreError as error:
            if not self.paused:
                log.error("Paused: %s. Nothing is acknowledged, and so nothing lost, until there is room.", error)
            self.paused = str(error)
            return
        if self.paused:
            log.warning("Storing again.")
        self.paused = ""
        self._feed.acknowledge()

    def _review(self, more: float) -> None:
        """Stations that report in step fall due together, so their refits are spread over the readings that follow."""
        whole, self._reviews_owed = divmod(self._reviews_owed + more, 1)
        with self._lock:
            for _ in range(int(whole)):
                self._store.guard.fit_ahead()

    def _obey(self) -> None:
        while self._commands:
            commands, done = self._commands[0]
            try:
                if self.paused:
                    raise CannotStoreError(f"the command was not carried out: {self.paused}")
                for command in commands:
                    self._store.check(command)
                for command in commands:
                    with self._lock:
                        self._pipeline.apply(command)
                        self._commit()
                    log.info("Carried out %s for %r, by %r.", command.action, command.station, command.by)
                if self.paused:
                    raise CannotStoreError(f"the command will be stored once there is room: {self.paused}")
            except UserError as error:
                done.set_exception(error)
            else:
                done.set_result(None)
            self._commands.popleft()  # only now, so that if the loop fails, `close` releases whoever waits

    def _chores(self, now: float, *, busy: bool) -> None:
        store, clock, wall = self._store, self._listening, _wall_clock()
        if self._load.behind >= _BEHIND_SECONDS:
            log.warning("Behind for %d seconds: the rest wait at the broker.", self._load.behind)
        with self._lock:
            if not self.paused and self._feed.listening(now):
                self._pipeline.restate()
                if stations := store.engine.overdue(wall, clock.confirmed):
                    self._pipeline.apply(Tick(stations[:_STATIONS_A_TICK], wall, clock.confirmed))
                elif clock.unconfirmed > clock.confirmed and store.engine.overdue(wall, clock.unconfirmed):
                    self._feed.probe()
            self._unmatched.tend(now, clock.confirmed)
            store.archivist.tend(store.settings.archive)
            untidy = not busy and not all(queue.tidy for queue in store.outbox.queues)
            if store.uncommitted or untidy or clock.confirmed - store.ledger.listened > _LISTENED_SAVED_EVERY:
                self._commit()

    def configure(self, settings: Settings) -> None:
        """Go on with new settings, or raise UserError and go on with the old."""
        if self.paused:
            raise CannotStoreError(self.paused)
        with self._lock:
            try:
                self._pipeline.configure(settings)
                self._unmatched = Unmatched(settings, self._store)
                self._store.archivist.hurry()
                self._feed.configure(settings, self._pipeline.decoder.filters)
                self._pipeline.reconcile(_wall_clock())
            finally:
                self._commit()

    def finish(self) -> None:
        """Take no more, give the destinations a moment, and save every station so that the next start is quick."""
        self._feed.close()
        destinations, until = self._pipeline.destinations, monotonic() + _FAREWELL_SECONDS
        while destinations.travelling and monotonic() < until:
            self._wait(until - monotonic(), reading=False)
            destinations.tend(monotonic())
        try:
            with self._lock:
                self._store.ledger.listened = self._listening.confirmed
                self._store.save()
        except CannotStoreError as error:
            log.warning("Stopping without a last snapshot: %s. All that was acknowledged is in the log.", error)
            return
        try:
            with self._lock:
                self._store.file_readings()
        except UserError as error:
            log.warning("Some readings will be filed in the archive after the next start. %s", error)

    def close(self) -> None:
        self._closed = True
        self._feed.close()
        self._pipeline.destinations.close()
        while self._commands:
            self._commands.popleft()[1].set_exception(CannotStoreError("the daemon is stopping"))
        self._bell.close()
        self._pull.close()

    def stats(self) -> ServiceStats:
        with self._lock:
            ledger, destinations = self._store.ledger, self._pipeline.destinations
            archive = self._store.archivist.stats._replace(enabled=self._store.settings.archive.enabled)
            problems = [*self._feed.problems, *archive.problems]
            if destinations.publisher:
                problems += destinations.publisher.problems
            if self.paused:
                problems.append(f"Nothing is being acknowledged: {self.paused}.")
            if self._load.behind >= _BEHIND_SECONDS:
                problems.append(f"The daemon has been behind for {self._load.behind:.0f} seconds.")
            return ServiceStats(
                problems=problems,
                connected=self._feed.connected,
                paused=bool(self.paused),
                messages=ledger.messages,
                readings=ledger.readings,
                anomalies=ledger.anomalies,
                duplicates=ledger.duplicates,
                late=ledger.late,
                incidents=ledger.incidents,
                rejected=dict.fromkeys(map(str, REASONS), 0) | ledger.rejected,
                lag=self._pipeline.lag,
                latency=self._latency.timing(),
                refits=self._pipeline.refits.timing(),
                outbox=destinations.depths,
                outbox_dropped=dict.fromkeys(destinations.depths, 0) | ledger.outbox_dropped,
                delivery_failures=destinations.failures,
                broker_dropped=self._feed.dropped,
                state_bytes=self._store.size,
                archive=archive,
                warnings=self._unmatched.warnings,
            )

    @property
    def records(self) -> Records:
        return self._store.records

    @property
    def rules(self) -> Rules:
        return self._store.engine.rules

    def fleet(self) -> Iterator[Summary]:
        with self._lock:
            return self._store.engine.fleet()

    def detail(self, station: str) -> Detail | None:
        with self._lock:
            return self._store.engine.detail(station)

    def incidents(self, station: str | None = None, *, open_only: bool = False, limit: int = 1000) -> list[Alert]:
        return self._store.incidents.latest(station, open_only=open_only, limit=limit)

    def rejected(self, limit: int = 100) -> list[Rejected]:
        return self._store.rejections.latest(limit)

    def submit(self, *commands: Command) -> None:
        done: Future[None] = Future()
        self._commands.append((commands, done))
        if self._closed:
            raise CannotStoreError("the daemon is stopping")
        self.wake()
        done.result()
