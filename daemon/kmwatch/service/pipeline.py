"""From a delivery, a tick or a command to a commit that is ready to be made."""

import logging
from collections import Counter
from collections.abc import Callable
from time import perf_counter

import orjson

from kmwatch.config import Settings
from kmwatch.events import Alert, Outcome, number, status
from kmwatch.inputs import Batch, Input, Tick
from kmwatch.intake.messages import Decoder
from kmwatch.intake.sparkplug.sessions import Sessions
from kmwatch.redaction import redact
from kmwatch.service.client import make_client
from kmwatch.service.clocks import Histogram, WallClock
from kmwatch.service.destinations import Destinations
from kmwatch.service.feed import Delivery
from kmwatch.service.logs import ALWAYS
from kmwatch.store import Store, guard
from kmwatch.times import SECOND, iso, spoken
from kmwatch.views import Rejected

log = logging.getLogger(__name__)

_KEPT_BYTES = 512
_LIMITS = {
    "too_many_variables": "limits.variables",
    "too_many_stations": "limits.stations, or the memory that there is for stations (limits.stations_memory_mb)",
}


class Pipeline:
    def __init__(self, settings: Settings, store: Store, wake: Callable[[], None]) -> None:
        self.settings, self._store, self._wake = settings, store, wake
        self.decoder = Decoder(settings.sources, settings.limits, Sessions(store.note, store.set_note))
        self.destinations = Destinations(settings, store, wake)
        self.refits = Histogram()
        self.lag = 0.0
        self._explained: dict[str, str] = {}
        self._noted: dict[str, str] = {}
        self._wall = WallClock(store.ledger.wall)
        make_client(settings.broker, store.client_id)  # so that a bad password file or certificate is refused now
        store.engine.on_fit = self._timed
        self.keep_time()
        self._report_set_aside()

    def configure(self, settings: Settings) -> None:
        """Change all or, raising UserError, nothing."""
        decoder = Decoder(settings.sources, settings.limits, self.decoder.sessions)
        destinations = Destinations(settings, self._store, self._wake)
        make_client(settings.broker, self._store.client_id)
        self._store.switch(settings.rules)
        self._store.settings = settings.state
        self._store.engine.on_fit = self._timed
        destinations.take_over(self.destinations)
        self.settings, self.decoder, self.destinations = settings, decoder, destinations

    def _timed[T](self, fit: Callable[[], T]) -> T:
        started = perf_counter()
        fitted = fit()
        self.refits.observe(perf_counter() - started)
        return fitted

    def receive(self, delivery: Delivery, arrival: int, listened: int) -> None:
        store = self._store
        store.advance(delivery.positions)
        store.ledger.messages += len(delivery.messages)
        store.ledger.duplicates += delivery.repeats
        batch, unreadable = self.decoder.decode(delivery.messages, arrival, listened)
        rejected = []
        for place, reason, detail in unreadable:
            topic, payload, *_ = delivery.messages[place]
            name = topic[:_KEPT_BYTES].decode(errors="replace")
            rejected.append((Rejected(arrival, name, reason, *redact(detail, payload)), 1))
        if len(batch):
            self.lag = max(arrival - int(batch.time[-1]), 0) / SECOND
        refused: Counter[tuple[str, str]] = Counter()
        for piece in store.engine.pieces(batch) if len(batch) or batch.lapses else ():
            refused += self.apply(piece).refused
        for (limit, station), count in refused.items():
            detail = f"{count} of the readings from station {station!r} went past {_LIMITS[limit]}"
            rejected.append((Rejected(arrival, "", limit, detail, b""), count))
        if rejected:
            self._reject(rejected)
        if len(self.decoder.left_out) != len(self._explained):
            for field, why in self.decoder.left_out.items() - self._explained.items():
                log.info("The field %.200r is not watched: %s.", field, why)
            self._explained = dict(self.decoder.left_out)

    def _reject(self, rejected: list[tuple[Rejected, int]]) -> None:
        counts: Counter[str] = Counter()
        for rejection, count in rejected:
            counts[rejection.reason] += count
        rejections = [rejection for rejection, _ in rejected]
        self._store.reject(rejections, counts)
        for reason, last in {rejection.reason: rejection for rejection in rejections}.items():
            log.warning("Rejected %d as %s, the last on %r: %r", counts[reason], reason, last.topic, last.detail)

    def apply(self, given: Input) -> Outcome:
        outcome = self._store.apply(given)
        for station in outcome.forgotten:
            self.decoder.forget(station)
        self._announce(outcome)
        self._report_set_aside()
        return outcome

    def _report_set_aside(self) -> None:
        rejected = []
        for station, given, error in self._store.take_set_aside():
            log.error("An input of station %r is set aside. Please report this fault.", station, exc_info=error)
            rows = len(given) if isinstance(given, Batch) else 0
            what = f"{rows} of the readings" if rows else "the check for silence"
            detail = f"{what} of station {station!r} met a fault in kmwatch: {error!r:.200}"
            payload = _first_row(given) if isinstance(given, Batch) and rows else b""
            rejected.append((Rejected(self._store.ledger.wall, "", guard.REASON, detail, payload), rows))
        if rejected:
            self._reject(rejected)

    def keep_time(self) -> int:
        """Read the daemon's clock, and tell the engine if it has been set back, even while the daemon was down."""
        now, set_back = self._wall.read()
        self._store.ledger.wall = now
        if set_back:
            log.warning("This machine's clock has been set back by %s.", spoken(set_back))
            self.apply(Tick(tuple(self._store.engine.stations()), now, self._store.ledger.listened, set_back))
        return now

    def _announce(self, outcome: Outcome) -> None:
        self.destinations.post(outcome)
        for each in outcome.statuses:
            if (note := each.get("note")) != self._noted.pop(each["station"], None):
                log.warning("Station %r: %s", each["station"], note or "Its times agree with their arrival again.")
            if note:
                self._noted[each["station"]] = note
        for alert in outcome.alerts:
            facts = alert["id"], alert["status"], alert["station"], alert["message"]
            log.info("Incident %s is %s at %r: %r", *facts, extra=ALWAYS)

    def reconcile(self, now: int) -> None:
        """Announce what opened or closed in a warm start, so that every `firing` has its `resolved`, and no other."""
        announced = {alert["id"]: alert for alert in self._store.incidents.latest(open_only=True)}
        current = {alert["id"]: alert for summary in self._store.engine.fleet() for alert in summary.incidents}
        alerts = [_closed(alert, now) for key, alert in announced.items() if key not in current]
        alerts += [alert for key, alert in current.items() if key not in announced]
        self._store.record(alerts)
        self._announce(Outcome(alerts=alerts))

    def restate(self) -> None:
        """Publish every station's status, unless this broker is known to hold them all."""
        publisher = self.destinations.publisher
        place = f"{publisher.broker.url} {publisher.online}" if publisher else "nowhere"
        if self._store.note("statuses") == place:
            return
        self._store.set_note("statuses", place)
        statuses = [
            status(s.station, s.state, s.last_time, s.cluster, s.grade, s.note) for s in self._store.engine.fleet()
        ]
        self.destinations.post(Outcome(statuses=statuses))


def _first_row(batch: Batch) -> bytes:
    values = zip(batch.series[batch.index[0]].variables, map(number, batch.values[0].tolist()), strict=False)
    return orjson.dumps({"time": iso(batch.time.item(0)), "values": dict(values)})[:_KEPT_BYTES]


def _closed(alert: Alert, now: int) -> Alert:
    closed = alert.copy()
    closed["status"], closed["resolution"], closed["time"] = "resolved", "rebaselined", iso(now)
    closed["message"] = f"The incident at {alert['station']} ended while its history or its rules were being loaded."
    return closed
