"""A paho client, set up as the configuration says, that keeps the broker's answers."""

import ssl
from collections.abc import Callable
from time import monotonic
from typing import Any, Literal, NamedTuple, Self

from paho.mqtt.client import ConnectFlags, DisconnectFlags, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from kmwatch.config.service import Broker
from kmwatch.outputs.credentials import read_secret, tls_context
from kmwatch.service.batching import WINDOW, BatchingClient
from kmwatch.service.packets import Publication

ANSWER_SECONDS = 10
_NEVER = 0xFFFFFFFF
_GLANCE_SECONDS = 0.02

Version = Literal["3.1.1", "5"]


class Will(NamedTuple):
    topic: str
    payload: bytes
    qos: int
    retain: bool


class RefusedError(ConnectionError):
    """Something listens at the address, but it refused, hung up or did not answer."""


class Connection(BatchingClient):
    """The methods that wait are for a thread or a command, never for the daemon's loop."""

    def __init__(self, client_id: str, version: Version, *, persistent: bool, websocket: bool) -> None:
        super().__init__(
            CallbackAPIVersion.VERSION2,
            client_id,
            clean_session=None if version == "5" else not persistent,
            protocol=MQTTv5 if version == "5" else MQTTv311,
            transport="websockets" if websocket else "tcp",
            reconnect_on_failure=False,
        )
        self.version = version
        self.connack: ReasonCode | None = None
        self.session_present = False
        self.offers: Properties | None = None
        """What an MQTT 5 broker says of its limits."""
        self.like_amqtt = False
        """It met the CONNECT of MQTT 5 by waiting for more."""
        self.subacks: dict[int, ReasonCode] = {}
        self.ending = "the connection was closed"
        self.on_connect, self.on_disconnect, self.on_subscribe = _note_connack, _note_ending, _note_suback

    def ask_for(self, topic_filter: str, qos: int = 0, identifier: int = 0) -> int:
        """Return the key that the answer will have in `subacks`. One filter a packet is within any broker's limit."""
        properties = None
        if identifier and self.version == "5" and getattr(self.offers, "SubscriptionIdentifierAvailable", True):
            properties = Properties(PacketTypes.SUBSCRIBE)  # type: ignore[no-untyped-call]
            properties.SubscriptionIdentifier = identifier
        return self.subscribe(topic_filter, qos, properties=properties)[1] or 0

    def wait_for_connack(self, seconds: float) -> ReasonCode | None:
        """paho reads one packet and no more, which leaves a session's queue for whoever takes the connection."""
        until = monotonic() + seconds
        while self.connack is None and self.socket() and monotonic() < until:
            self.wait_for_input(_GLANCE_SECONDS)
            self.loop_write()
            self.loop_read()
        return self.connack

    def wait(self, done: Callable[[], object], seconds: float, keep: Callable[[Publication], object]) -> bool:
        """Pass on each message until done, and return whether that came in time. A hang-up raises RefusedError."""
        until = monotonic() + seconds
        while not done():
            if self.socket() is None:
                raise RefusedError(self.ending)
            if monotonic() > until:
                return False
            self.wait_for_input(0 if self.buffered else _GLANCE_SECONDS)
            for publication in self.receive(monotonic()):
                keep(publication)
            self.loop_write()
            self.keep_alive(monotonic())
        return True

    def subscribe_and_wait(self, topic_filter: str, keep: Callable[[Publication], object]) -> ReasonCode:
        mid = self.ask_for(topic_filter)
        if not self.wait(lambda: mid in self.subacks, ANSWER_SECONDS, keep):
            raise RefusedError(f"the broker did not answer the subscription to {topic_filter}")
        return self.subacks.pop(mid)

    def publish_and_wait(
        self, topic: str, payload: bytes, keep: Callable[[Publication], object], *, qos: int = 1, retain: bool = False
    ) -> str:
        """Return why the broker refused it, or nothing."""
        mid = self.gather(topic.encode(), payload, qos=qos, retain=retain)
        self.flush()
        if not self.wait(lambda: mid in self.answered, ANSWER_SECONDS, keep):
            raise RefusedError(f"the broker did not answer a publication to {topic}")
        return self.answered.pop(mid)

    def close(self) -> None:
        if self.is_connected():
            self.disconnect()
        self.drop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _note_connack(client: Any, _: Any, flags: ConnectFlags, code: ReasonCode, offers: Properties | None) -> None:
    client.connack, client.session_present, client.offers = code, flags.session_present, offers


def _note_ending(client: Any, _: Any, flags: DisconnectFlags, code: ReasonCode, _given: Properties | None) -> None:
    if flags.is_disconnect_packet_from_server:
        client.ending = f"the broker hung up: {code}"


def _note_suback(client: Any, _: Any, mid: int, codes: list[ReasonCode], _given: Properties | None) -> None:
    if codes:
        client.subacks[mid] = codes[0]


def make_client(
    broker: Broker, client_id: str, version: Version = "5", *, persistent: bool = False, will: Will | None = None
) -> Connection:
    """A client that has read its password and certificates, but has not connected.

    The broker keeps a `persistent` client's subscriptions, and queues its messages while it is away.
    """
    client = Connection(client_id, version, persistent=persistent, websocket=broker.websocket_path is not None)
    if broker.websocket_path:
        client.ws_set_options(broker.websocket_path)
    if broker.tls:
        client.tls_set_context(tls_context(broker.ca_file, broker.cert_file, broker.key_file))
    if broker.username is not None:
        client.username_pw_set(broker.username, read_secret(broker.password, broker.password_file))
    if will:
        client.will_set(*will)
    session: dict[str, Any] = {}
    if version == "5" and persistent:
        properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        properties.SessionExpiryInterval, properties.ReceiveMaximum = _NEVER, WINDOW
        session = {"clean_start": False, "properties": properties}
    client.connect_async(broker.host, broker.port, round(broker.keepalive.total_seconds()), **session)
    return client


def in_words(error: Exception) -> str:
    """Without the numbers and source lines that Python adds."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"certificate verify failed: {error.verify_message.rstrip('.')}"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed: {(error.reason or 'the connection was closed').replace('_', ' ').lower()}"
    if isinstance(error, TimeoutError):
        return "no answer in time"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror[0].lower() + error.strerror[1:]
    return str(error)
