"""One of the outbox's queues on its way to a broker, which may refuse some topics and take others."""

from typing import NamedTuple

from kmwatch.store.outbox import Queue

_SKIPPED_AT_ONCE = 1000


class Outgoing(NamedTuple):
    number: int
    topic: bytes
    payload: bytes


class Lane:
    """A refused message stays in the queue, and holds back the later ones on its topic, so that they keep their order.

    When the broker takes a message that it had refused, the queue is gone through again.
    """

    def __init__(self, queue: Queue) -> None:
        self.queue = queue
        self.refusals: dict[bytes, tuple[Outgoing, str]] = {}
        """The first message refused on each topic, and why. The one that was tried longest ago comes first."""
        self._read_to = self._travelling = 0
        self._taken_early: set[int] = set()
        self._mended = False

    def take(self, most: int) -> list[Outgoing]:
        """The next messages to send."""
        if self._mended:
            if self._travelling:
                return []
            self.refusals, self._read_to, self._mended = {}, 0, False
        found: list[Outgoing] = []
        skipped = _SKIPPED_AT_ONCE if self.refusals or self._taken_early else 0
        while len(found) < most and (messages := self.queue.read(self._read_to, most - len(found) + skipped)):
            for self._read_to, message in messages:
                topic, _, payload = message.partition(b"\t")
                if topic not in self.refusals and self._read_to not in self._taken_early:
                    found.append(Outgoing(self._read_to, topic, payload))
                    if len(found) == most:
                        break
        self._travelling += len(found)
        return found

    def retry(self) -> Outgoing:
        topic = next(iter(self.refusals))
        message, _ = self.refusals[topic] = self.refusals.pop(topic)
        self._travelling += 1
        return message

    def accept(self, message: Outgoing) -> None:
        self._travelling -= 1
        if message.topic in self.refusals:
            first, _ = self.refusals[message.topic]
            if first.number < message.number:
                return  # it overtook the refused one, so it is sent again after that
            self._mended = True
        queue = self.queue
        if message.number > queue.delivered:
            self._taken_early.add(message.number)
        while queue.delivered + 1 in self._taken_early:
            queue.deliver(queue.delivered + 1)
            self._taken_early.remove(queue.delivered)
        if len(self._taken_early) > 2 * len(queue):  # the queue's bound has dropped some
            self._taken_early = {number for number in self._taken_early if number > queue.delivered}

    def refuse(self, message: Outgoing, why: str) -> None:
        self._travelling -= 1
        first, _ = self.refusals.get(message.topic, (message, why))
        self.refusals[message.topic] = (min(first, message), why)

    def rewind(self) -> None:
        """The connection is gone, and with it all that was on its way."""
        self._read_to = self._travelling = 0
