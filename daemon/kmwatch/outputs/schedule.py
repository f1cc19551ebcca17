"""Which of a destination's alerts to send next. Each incident's go in order, and none waits for another incident's."""

from collections.abc import Sequence
from dataclasses import dataclass
from heapq import heappop, heappush

from kmwatch.outputs.background import Backoff
from kmwatch.outputs.sender import Failure

_LONGEST_WAIT = 60
_RETRY_GAP = 1
"""Seconds from a retry that fails to the next, however many alerts wait."""


@dataclass(order=True, slots=True)
class Entry:
    """An alert in the outbox."""

    due: float
    number: int
    incident: str
    wait: float = 0
    """How long it was put off when it last failed, or 0 if it is not failing."""
    accepted_at: float | None = None


class Schedule:
    """What `take` gives is handed back to `finish`, `put_back` or `fail`."""

    def __init__(self) -> None:
        self.last_added = 0
        self._behind: dict[str, list[Entry]] = {}
        """For each incident with an alert in a heap or on its way, the later ones."""
        self._healthy: list[Entry] = []
        self._failing: list[Entry] = []
        self._backoff = Backoff(_LONGEST_WAIT)
        self._retry_at = self.paused_until = 0.0

    def add(self, number: int, incident: str) -> None:
        self.last_added, entry = number, Entry(0, number, incident)
        if incident in self._behind:
            self._behind[incident].append(entry)
        else:
            self._behind[incident] = []
            self.put_back(entry)

    @property
    def has_untried(self) -> bool:
        return bool(self._healthy) and not self._healthy[0].due

    def take(self, now: float, most: int, *, may_retry: bool) -> list[Entry]:
        """Alerts for one request, untried ones first. One that has failed goes alone, lest it spoil the others."""
        healthy, failing = self._healthy, self._failing
        retry_due = may_retry and failing and now >= max(failing[0].due, self._retry_at)
        if retry_due and not (healthy and healthy[0] < failing[0]):
            return [heappop(failing)]
        taken: list[Entry] = []
        while healthy and healthy[0].due <= now and len(taken) < most:
            taken.append(heappop(healthy))
        return taken

    def put_back(self, entry: Entry) -> None:
        heappush(self._failing if entry.wait else self._healthy, entry)

    def finish(self, entry: Entry) -> None:
        if later := self._behind[entry.incident]:
            self.put_back(later.pop(0))
        else:
            del self._behind[entry.incident]

    def succeed(self) -> None:
        self._backoff.succeed()

    def fail(self, entries: Sequence[Entry], failure: Failure, now: float) -> None:
        if failure.busy:
            self._backoff.fail(now)
            self.paused_until = max(self.paused_until, self._backoff.until, now + failure.retry_after)
        for entry in entries:
            entry.accepted_at = None
            if failure.sent:
                if entry.wait:
                    self._retry_at = now + _RETRY_GAP
                entry.wait = min(2 * entry.wait or _RETRY_GAP, _LONGEST_WAIT)
                entry.due = now + max(entry.wait, failure.retry_after)
            self.put_back(entry)
