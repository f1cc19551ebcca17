"""Takes a queue of alerts to one HTTP address, and gives up on none."""

import logging
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

import orjson

from kmwatch.events import Alert
from kmwatch.outputs.background import in_background
from kmwatch.outputs.schedule import Entry, Schedule
from kmwatch.outputs.sender import Failure, Sender
from kmwatch.store.outbox import AlertQueue

log = logging.getLogger(__name__)

_READ_AT_ONCE = 200
_OVERTAKEN_AFTER = 1
"""Seconds. Alerts go one after another to a receiver that is quicker than this, and so arrive in order."""


class Request(NamedTuple):
    started: float
    entries: list[Entry]
    alerts: list[Alert]
    outcome: Future[Failure | None]


class Courier:
    """A destination says how many alerts one request takes, and what the request's body is."""

    alerts_a_request: int
    requests_at_once: int

    def __init__(self, sender: Sender, queue: AlertQueue, wake: Callable[[], None]) -> None:
        self.sender, self.queue, self.failures, self._wake = sender, queue, 0, wake
        self._schedule, self._requests = Schedule(), list[Request]()

    def body(self, alerts: list[Alert]) -> object:
        raise NotImplementedError

    def accepted(self, entry: Entry, alert: Alert, now: float) -> None:
        self._schedule.finish(entry)
        self.queue.remove(entry.number)

    def take_over(self, earlier: Courier) -> None:
        """Go on from a courier to the same address, with the requests that it has under way."""
        self._schedule, self._requests, self.failures = earlier._schedule, earlier._requests, earlier.failures

    @property
    def travelling(self) -> bool:
        return bool(self._requests)

    def tend(self, now: float) -> None:
        for request in [request for request in self._requests if request.outcome.done()]:
            self._requests.remove(request)
            self._returned(request, now)
        full = len(self._requests) >= self.requests_at_once
        recent = self._requests and now - self._requests[-1].started < _OVERTAKEN_AFTER
        if not (full or recent or now < self._schedule.paused_until):
            self.send_next(now)

    def send_next(self, now: float) -> None:
        schedule = self._schedule
        # Retries go one at a time, or they would pile up at a receiver that is slower than the timeout.
        may_retry = not any(entry.wait for request in self._requests for entry in request.entries)
        entries, alerts = list[Entry](), list[Alert]()
        while not entries:
            while not schedule.has_untried and (messages := self.queue.read(schedule.last_added, _READ_AT_ONCE)):
                for number, text in messages:
                    schedule.add(number, orjson.loads(text)["id"])
            if not (taken := schedule.take(now, self.alerts_a_request, may_retry=may_retry)):
                return
            for entry in taken:
                if found := self.queue.get(entry.number):
                    entries.append(entry)
                    alerts.append(orjson.loads(found))
                else:  # another courier of this queue has delivered it
                    schedule.finish(entry)
        self._requests.append(
            Request(now, entries, alerts, in_background(partial(self.sender.post, self.body(alerts)), self._wake))
        )

    def _returned(self, request: Request, now: float) -> None:
        if (failure := request.outcome.result()) is None:
            self._schedule.succeed()
            for entry, alert in zip(request.entries, request.alerts, strict=True):
                self.accepted(entry, alert, now)
            return
        self.failures += 1
        self._schedule.fail(request.entries, failure, now)
        log.warning(
            "The %s at %s failed%s: %s. %d alerts wait, and will be sent again.",
            self.queue.destination,
            self.sender.url.netloc.decode(),
            f" on incident {request.entries[0].incident}" if failure.sent and len(request.entries) == 1 else "",
            failure.why,
            len(self.queue),
        )
