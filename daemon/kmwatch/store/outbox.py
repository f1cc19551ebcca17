"""Messages that are committed with the inputs that caused them, and kept until their destination has them."""

import logging
from collections.abc import Sequence
from contextlib import closing

from kmwatch.store.database import Database

log = logging.getLogger(__name__)

_SPAN = 1 << 56


class Queue:
    """Messages are numbered in order. Each queue has its own span of numbers, so the table needs no index."""

    _parcel = 100
    """Messages in one row, a line each."""

    def __init__(self, database: Database, place: int, destination: str, *, expendable: str = "") -> None:
        """`expendable` names its messages, if the oldest may be dropped to keep to a bound. Alerts never are."""
        self.destination, self._expendable = destination, expendable
        self._database, self._base = database, place * _SPAN
        span = (self._base, self._base + _SPAN - 1)
        self._last: int = database.value("SELECT max(last) FROM outbox WHERE last BETWEEN ? AND ?", *span) or self._base
        first = database.rows("SELECT * FROM outbox WHERE last BETWEEN ? AND ? LIMIT 1", *span).fetchone()
        self.delivered: int = first[0] - first[1].count(b"\n") - 1 if first else self._base
        """The number of the last message that need not be sent again."""
        self._deleted = self.delivered

    def __len__(self) -> int:
        return self._last - self.delivered

    def put(self, messages: Sequence[bytes]) -> None:
        for start in range(0, len(messages), self._parcel):
            parcel = messages[start : start + self._parcel]
            self._last += len(parcel)
            self._database.stage("REPLACE INTO outbox VALUES (?, ?)", self._last, b"\n".join(parcel))

    def read(self, after: int, most: int) -> list[tuple[int, bytes]]:
        """Committed messages that are not delivered, with their numbers."""
        after = max(after, self.delivered)
        if after >= self._last or most <= 0:
            return []
        found: list[tuple[int, bytes]] = []
        with closing(
            self._database.rows("SELECT * FROM outbox WHERE last > ? AND last <= ?", after, self._last)
        ) as rows:
            for last, parcel in rows:
                lines = parcel.split(b"\n")
                found += (message for message in enumerate(lines, last - len(lines) + 1) if message[0] > after)
                if len(found) >= most:
                    break
        return found[:most]

    def waiting(self) -> list[bytes]:
        return [message for _, message in self.read(0, _SPAN)]

    def deliver(self, number: int) -> None:
        """Note that all up to this one have arrived. They are deleted by the next commit."""
        self.delivered = max(self.delivered, number)

    def clear(self) -> None:
        self.deliver(self._last)

    @property
    def tidy(self) -> bool:
        return self._deleted == self.delivered

    def trim(self, most: int) -> int:
        """Return how many were dropped to keep to the bound."""
        dropped = max(len(self) - most, 0) if self._expendable else 0
        if dropped:
            log.warning(
                "Dropped the oldest %d %s: over %d wait for %s.", dropped, self._expendable, most, self.destination
            )
            self.delivered += dropped
        if not self.tidy:
            self._database.stage("DELETE FROM outbox WHERE last BETWEEN ? AND ?", self._base, self.delivered)
            self._deleted = self.delivered
        return dropped


class AlertQueue(Queue):
    """Each has a row, so they can leave in any order. Its length leaves out those that are accepted but still kept."""

    _parcel = 1

    def __init__(self, database: Database, place: int, destination: str) -> None:
        super().__init__(database, place, destination)
        rows: int = database.value("SELECT count(*) FROM outbox WHERE last > ? AND last <= ?", self._base, self._last)
        self._gone = super().__len__() - rows
        self._accepted: set[int] = set()
        self._removed: set[int] = set()
        """Rows that may still be read, for want of a commit."""

    def __len__(self) -> int:
        return super().__len__() - self._gone - len(self._accepted)

    def get(self, number: int) -> bytes | None:
        if number in self._removed:
            return None
        message: bytes | None = self._database.value("SELECT messages FROM outbox WHERE last = ?", number)
        return message

    def accept(self, number: int) -> None:
        if self.get(number):
            self._accepted.add(number)

    def remove(self, number: int) -> None:
        if not self._database.staged:
            self._removed.clear()
        if self.get(number):
            self._database.stage("DELETE FROM outbox WHERE last = ?", number)
            self._removed.add(number)
            self._accepted.discard(number)
            self._gone += 1

    def clear(self) -> None:
        super().clear()
        self._gone = 0
        self._accepted.clear()


class Outbox:
    """MQTT has three queues, so that an alert never waits behind a flood of anomalies, nor is dropped for one."""

    def __init__(self, database: Database) -> None:
        self.alerts = Queue(database, 0, "mqtt")
        self.statuses = Queue(database, 1, "mqtt", expendable="statuses")
        self.readings = Queue(database, 2, "mqtt", expendable="readings")
        self.alertmanager = AlertQueue(database, 3, "alertmanager")
        self.webhook = AlertQueue(database, 4, "webhook")
        self.queues = [self.alerts, self.statuses, self.readings, self.alertmanager, self.webhook]
