"""The feed from the log. Positions are committed with the readings, so there is nothing to acknowledge."""

from collections.abc import Callable, Iterator, Mapping

from prometheus_client.core import GaugeMetricFamily

from kmwatch.cluster.folder import GAP, LOG, POSITIONS
from kmwatch.cluster.leases import Lease
from kmwatch.cluster.partitions import Partitions
from kmwatch.cluster.reader import Reader
from kmwatch.config import Settings
from kmwatch.intake.messages import Message
from kmwatch.service.feed import Delivery, Watch
from kmwatch.store import Store

_BATCH_MESSAGES, _BATCH_BYTES = 2000, 1_000_000


class LogFeed:
    """Also a Prometheus collector."""

    dropped = None

    def __init__(
        self, store: Store, settings: Settings, share: list[int], lease: Lease, wake: Callable[[], None]
    ) -> None:
        self._store, self._share, self._lease = store, share, lease
        self._gap_at = float(store.note(GAP) or 0)
        positions = {partition: store.positions.get(POSITIONS + partition, 0) for partition in share}
        self._reader = Reader(Partitions(settings), settings.broker, store.note(LOG), positions, wake)

    @property
    def problems(self) -> list[str]:
        if trouble := self._reader.trouble:
            return [f"The log cannot be read: {trouble}."]
        idle = [str(cursor.partition) for cursor in self._reader.cursors if not cursor.live]
        return [f"These partitions are not being read yet: {', '.join(idle)}."] if idle else []

    @property
    def connected(self) -> bool:
        return not self._reader.trouble

    @property
    def heard(self) -> float:
        return self._reader.heard

    @property
    def buffered(self) -> bool:
        return bool(self._reader.queue)

    @property
    def backlog(self) -> int:
        return len(self._reader.queue) + sum(cursor.pending for cursor in self._reader.cursors)

    def listening(self, now: float) -> bool:
        return not self.problems and self.backlog < _BATCH_MESSAGES

    def probe(self) -> None:
        """The reader asks after the log every second as it is."""

    def tend(self, now: float, *, reading: bool) -> None:
        self._lease.check()
        self._reader.check()

    def watches(self, *, reading: bool) -> Iterator[Watch]:
        return iter(())

    def take(self, now: float, arrival: int) -> Delivery | None:
        reader, size = self._reader, 0
        messages: list[Message] = []
        positions: dict[int, int] = {}
        while reader.queue and len(messages) < _BATCH_MESSAGES and size < _BATCH_BYTES:
            if isinstance(entry := reader.take(), str):
                self._store.set_note(LOG, entry)
                positions |= {POSITIONS + partition: 0 for partition in self._share}
                continue
            positions[POSITIONS + entry.partition] = entry.sequence
            if entry.message:
                messages.append(entry.message)
                size += entry.size
        if reader.gap_at > self._gap_at:
            self._gap_at = reader.gap_at
            self._store.set_note(GAP, str(self._gap_at))
        return Delivery(messages, positions, full=self.backlog >= _BATCH_MESSAGES) if positions else None

    def acknowledge(self) -> None:
        pass

    def send(self, topic: bytes, payload: bytes) -> None:
        """The log is read only."""

    def configure(self, settings: Settings, filters: Mapping[str, int]) -> None:
        self._reader.login = self._lease.login = settings.broker

    def close(self) -> None:
        self._reader.close()

    def collect(self) -> Iterator[GaugeMetricFamily]:
        for name, text, value in (
            ("partitions", "Partitions that this worker is reading.", sum(c.live for c in self._reader.cursors)),
            ("cluster_partitions", "Partitions in the whole cluster.", self._reader.partitions.count),
            ("log_backlog_messages", "Messages in this worker's partitions that it has yet to judge.", self.backlog),
            ("log_gap_timestamp_seconds", "When messages were last found to have left the log unread.", self._gap_at),
        ):
            yield GaugeMetricFamily(f"kmwatch_{name}", text, value)
