"""Alertmanager's v2 API. It knows an alert by its labels, and forgets one that is not sent again and again.

It also tells nobody of an alert that is over by the time its group is next flushed. So a `firing` stays in the outbox,
with its `resolved` behind it, until Alertmanager has had it for `hold`. Each of several has its own courier.
"""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from math import inf
from time import monotonic

import httpx

from kmwatch.config.outputs import Alertmanager as Settings
from kmwatch.events import Alert
from kmwatch.outputs.background import in_background
from kmwatch.outputs.courier import Courier, Request
from kmwatch.outputs.schedule import Entry
from kmwatch.outputs.sender import Failure, Sender
from kmwatch.store import Store
from kmwatch.store.migrations import OPEN_IN_FORMAT_1
from kmwatch.times import micros, spoken

_PATH = "/api/v2/alerts"
_LEASE = timedelta(hours=1)
"""How long a firing alert outlives the daemon. Any shorter, and a power cut would look like a recovery."""
_CLOCK_ERROR = timedelta(minutes=1)
"""Alertmanager ignores an end that, by its own clock, is still to come."""
_LABELS = ("station", "severity", "kind", "variable", "reason")
_ANNOTATIONS = (
    *("observed", "expected", "unit", "score", "worst", "worst_time"),
    *("depth", "depth_unit", "follows", "resolution"),
)


class _DatingSender(Sender):
    """An alert's end is a time by Alertmanager's clock. By ours, once that is set back, it would be over on arrival."""

    _told: tuple[datetime, float] | None = None
    """The `Date` of the last answer, and when it came."""

    def now(self) -> datetime:
        return self._told[0] + timedelta(seconds=monotonic() - self._told[1]) if self._told else datetime.now(UTC)

    def _failure(self, response: httpx.Response) -> Failure | None:
        assumed = self.now()
        with suppress(ValueError):
            self._told = parsedate_to_datetime(response.headers.get("Date", "")).astimezone(UTC), monotonic()
        if abs(error := self.now() - assumed) > _CLOCK_ERROR:
            return Failure(f"its clock differs from ours by {spoken(abs(micros(error)))}, and is used from now on")
        return super()._failure(response)


class Alertmanager(Courier):
    alerts_a_request = 200
    requests_at_once = 1  # or a reminder could overtake a `resolved`, and undo it

    def __init__(
        self, url: str, settings: Settings, link: Callable[[str], str], store: Store, wake: Callable[[], None]
    ) -> None:
        """`link` gives the address of an incident's page."""
        queue = store.outbox.alertmanager
        sender = _DatingSender(url.rstrip("/").removesuffix(_PATH) + _PATH, settings, queue.destination)
        super().__init__(sender, queue, wake)
        self._now = sender.now
        self._settings, self._link, self._store = settings, link, store
        self._lease = max(_LEASE, 4 * settings.resend)
        self._without_kind = set(store.note(OPEN_IN_FORMAT_1).split())
        self._remind_at = -inf
        self._kept_for_peers: deque[tuple[float, int]] = deque()

    def take_over(self, earlier: Courier) -> None:
        super().take_over(earlier)
        if isinstance(earlier, Alertmanager):
            self._kept_for_peers = earlier._kept_for_peers

    def send_next(self, now: float) -> None:
        while self._kept_for_peers and self._kept_for_peers[0][0] <= now:
            self.queue.remove(self._kept_for_peers.popleft()[1])
        if self._remind_at == inf:  # counted from a reminder's return, so that slow ones leave room for alerts
            self._remind_at = now + self._settings.resend.total_seconds()
        if now < self._remind_at:
            super().send_next(now)
        else:
            self._remind_at = inf
            self._requests.append(Request(now, [], [], in_background(self._remind, self._wake)))

    def _remind(self) -> Failure | None:
        """Send every open incident. Runs on its own thread."""
        alerts, failure = self._store.incidents.latest(open_only=True), None
        for start in range(0, len(alerts), self.alerts_a_request):
            failure = self.sender.post(self.body(alerts[start : start + self.alerts_a_request])) or failure
            if failure and failure.busy:
                break
        return failure

    def accepted(self, entry: Entry, alert: Alert, now: float) -> None:
        self.queue.accept(entry.number)
        if alert["status"] == "resolved":
            self._schedule.finish(entry)
            # A peer that is away may hold the `firing` until its lease ends.
            kept = self._lease.total_seconds() if len(self._settings.urls) > 1 else 0
            self._kept_for_peers.append((now + kept, entry.number))
            return
        if entry.accepted_at is None:
            entry.accepted_at = now
        held_until = entry.accepted_at + self._settings.hold.total_seconds()
        if now >= held_until:
            super().accepted(entry, alert, now)
        else:
            entry.due, entry.wait = min(held_until, now + self._settings.resend.total_seconds()), 0
            self._schedule.put_back(entry)

    def body(self, alerts: list[Alert]) -> object:
        now = self._now()
        return [self._postable(alert, now) for alert in alerts]

    def _postable(self, alert: Alert, now: datetime) -> dict[str, object]:
        labels = {"alertname": "KmwatchIncident", "incident": alert["id"]} | _texts(alert, _LABELS)
        if alert["id"] in self._without_kind:  # under other labels, it would be a second alert
            labels.pop("kind", None)
        annotations = {"summary": alert["message"]} | _texts(alert, _ANNOTATIONS)
        if variables := alert.get("variables"):
            annotations["variables"] = ", ".join(variables)
        ends = now + self._lease if alert["status"] == "firing" else now - _CLOCK_ERROR
        return {
            "labels": self._settings.labels | labels,
            "annotations": annotations,
            # A station's clock may be ahead of ours, and an alert that ends before it starts is refused.
            "startsAt": min(datetime.fromisoformat(alert["started"]), now, ends),
            "endsAt": ends,
            "generatorURL": self._link(alert["id"]),
        }


def _texts(alert: Alert, names: tuple[str, ...]) -> dict[str, str]:
    """An alert that has waited since before an upgrade may lack some."""
    return {name: str(value) for name in names if (value := alert.get(name)) is not None}
