"""The configured outputs, as one."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING

import orjson

from kmwatch.config import Settings
from kmwatch.events import LinkedAlert, Outcome
from kmwatch.outputs.mqtt import Topics
from kmwatch.service.client import make_client
from kmwatch.service.feed import Watch
from kmwatch.service.publisher import NatsPublisher, Publisher
from kmwatch.store import Store

if TYPE_CHECKING:
    from kmwatch.outputs.courier import Courier


def _publisher(settings: Settings, online: str, store: Store, wake: Callable[[], None]) -> Publisher:
    own, cluster = settings.outputs.mqtt.broker, settings.cluster
    client_id = (own and own.client_id) or f"{settings.broker.client_id or store.client_id}-out"
    if cluster:
        client_id, online = f"{client_id}-{cluster.worker or 0}", f"{online}/{cluster.worker or 0}"
    if own or not cluster:
        return Publisher(own or settings.broker, client_id, online, store, wake)
    publisher = NatsPublisher(settings.broker, client_id, online, store, wake)
    publisher.fallbacks = cluster.brokers
    return publisher


class Destinations:
    """Reads every secret and certificate when it is made, raising UserError, but connects only once it is tended."""

    def __init__(self, settings: Settings, store: Store, wake: Callable[[], None]) -> None:
        outputs, self._outbox = settings.outputs, store.outbox
        self._topics = Topics(outputs.mqtt)
        self._page_of = settings.incident_url if settings.http.url else None
        self.publisher: Publisher | None = None
        self.couriers: list[Courier] = []
        if outputs.mqtt.enabled:
            self.publisher = _publisher(settings, self._topics.online, store, wake)
            make_client(self.publisher.broker, self.publisher.client_id)  # only to read its files
        if outputs.alertmanager:
            from kmwatch.outputs.alertmanager import Alertmanager

            for url in outputs.alertmanager.urls:
                self.couriers.append(Alertmanager(url, outputs.alertmanager, settings.incident_url, store, wake))
        if outputs.webhook:
            from kmwatch.outputs.webhook import Webhook

            self.couriers.append(Webhook(outputs.webhook, store, wake))

    def take_over(self, earlier: Destinations) -> None:
        """Keep the connection if it is the one that is wanted."""
        old, new = earlier.publisher, self.publisher
        if old and new and (old.broker, old.client_id, old.online) == (new.broker, new.client_id, new.online):
            self.publisher = old
        else:
            earlier.close()
        for courier, before in product(self.couriers, earlier.couriers):
            if courier.queue is before.queue and courier.sender.url == before.sender.url:
                courier.take_over(before)

    def post(self, outcome: Outcome) -> None:
        """Stage the outcome's messages, for the next commit."""
        if outcome.alerts and self._page_of:
            outcome = replace(outcome, alerts=[LinkedAlert(**a, url=self._page_of(a["id"])) for a in outcome.alerts])
        if self.publisher:
            self._topics.post(outcome, self._outbox)
        for queue in {courier.queue for courier in self.couriers}:
            queue.put([orjson.dumps(alert) for alert in outcome.alerts])

    def tend(self, now: float) -> None:
        if self.publisher:
            self.publisher.tend(now)
        for courier in self.couriers:
            courier.tend(now)

    def watches(self) -> Iterator[Watch]:
        if self.publisher:
            yield from self.publisher.watches()

    @property
    def travelling(self) -> bool:
        return any(each.travelling for each in (self.publisher, *self.couriers) if each)

    @property
    def failures(self) -> dict[str, int]:
        failures = Counter({"mqtt": self.publisher.failures} if self.publisher else {})
        for courier in self.couriers:
            failures[courier.queue.destination] += courier.failures
        return dict(failures)

    @property
    def depths(self) -> dict[str, int]:
        depths: Counter[str] = Counter()
        for queue in self._outbox.queues:
            depths[queue.destination] += len(queue)
        return {destination: depths[destination] for destination in self.failures}

    def close(self) -> None:
        if self.publisher:
            self.publisher.close()
