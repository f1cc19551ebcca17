"""Finds out on what terms a broker takes our publications, by saying that we are online. This blocks.

A broker that lacks retain or QoS 1, or whose rules forbid them, refuses the will or hangs up. So the terms are tried
from the best down. Only MQTT 5 at QoS 1 says when a message is refused; otherwise we listen for our own.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product

from kmwatch.config.service import Broker
from kmwatch.service.client import Connection, RefusedError, Will
from kmwatch.service.packets import Publication
from kmwatch.service.versions import connect, pinned

ONLINE, OFFLINE = b"true", b"false"
ECHO_SECONDS = 2
NO_ECHO = "it took the message but did not pass it on"


@dataclass(frozen=True)
class Terms:
    will: bool = True
    qos: int = 1
    retain: bool = True
    echo: bool = True
    """Our alerts come back to us, and count as delivered only then."""
    refusal: str = ""
    """Why the broker did not take the word that we are online."""


@dataclass(frozen=True)
class Greeting:
    client_id: str
    online: str
    alerts: str
    """The filter to hear our alerts by, or "" not to listen."""

    def negotiate(self, broker: Broker) -> Connection:
        """The connection's user data are its terms."""
        client = self._best(broker)
        terms: Terms = client.user_data_get()
        if broker.protocol == "3.1.1" and self.alerts and (terms.refusal or not terms.echo):
            # Alerts could vanish unnoticed, which weighs more than the setting.
            client.close()
            return self._best(pinned(broker, "auto"))
        return client

    def _best(self, broker: Broker) -> Connection:
        try:
            return self._greet(broker, Terms())
        except RefusedError as error:
            refusal = str(error)
        # If this fails too, the terms were not the cause. If not, the broker is up, so the best get another chance.
        with connect(broker, self.client_id) as plain:
            broker = pinned(broker, plain.version)
        best = Terms(qos=getattr(plain.offers, "MaximumQoS", 1), retain=getattr(plain.offers, "RetainAvailable", True))
        for will, qos, retain in product((True, False), range(best.qos, -1, -1), (True, False)[not best.retain :]):
            with suppress(RefusedError):
                return self._greet(broker, Terms(will, qos, retain))
        client = connect(broker, self.client_id)  # it may yet take alerts
        client.user_data_set(replace(best, will=False, echo=False, refusal=refusal))
        return client

    def _greet(self, broker: Broker, terms: Terms) -> Connection:
        will = Will(self.online, OFFLINE, terms.qos, terms.retain) if terms.will else None
        client = connect(broker, self.client_id, will=will)
        # Once anyone has subscribed to a retained topic, amqtt sends it to every client that connects.
        own = [self.alerts] if client.like_amqtt else [self.alerts, self.online]
        echo = terms.echo and bool(self.alerts) and not (client.version == "5" and terms.qos)
        try:
            echo = echo and not any(client.subscribe_and_wait(each, lambda _: None).is_failure for each in own)
        except RefusedError:
            client.close()
            return self._greet(broker, replace(terms, echo=False))
        try:
            client.user_data_set(self._say_online(client, replace(terms, echo=echo), broker.dropped_topic))
        except RefusedError:
            client.close()
            raise
        return client

    def _say_online(self, client: Connection, terms: Terms, dropped_topic: str) -> Terms:
        heard: set[str] = set()

        def keep(publication: Publication) -> None:
            _, raw_topic, _, _, retained, _ = publication
            if (topic := raw_topic.decode(errors="replace")) != self.online or not retained:
                heard.add(topic)

        if refusal := client.publish_and_wait(self.online, ONLINE, keep, qos=terms.qos, retain=terms.retain):
            if terms.retain and not client.publish_and_wait(self.online, ONLINE, keep, qos=terms.qos):
                return replace(terms, retain=False)
            return replace(terms, refusal=refusal)
        if not terms.echo or client.like_amqtt or client.wait(lambda: self.online in heard, ECHO_SECONDS, keep):
            return terms
        # Mosquitto also keeps quiet if we may write but not read. It is known by its retained count of losses.
        if terms.retain and dropped_topic:
            client.subscribe_and_wait(dropped_topic, keep)
        if not terms.retain or client.wait(lambda: dropped_topic in heard, ECHO_SECONDS, keep):
            return replace(terms, echo=False)
        return replace(terms, refusal=NO_ECHO)
