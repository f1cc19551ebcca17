"""Connecting in the best version of MQTT that a broker speaks. All of this blocks, and raises OSError."""

from contextlib import suppress

from kmwatch.config.service import Broker
from kmwatch.service.client import ANSWER_SECONDS, Connection, RefusedError, Version, Will, make_client

_PROMPT_SECONDS = 1
_OTHER_VERSION = "Unsupported protocol version"


def connect(
    broker: Broker, client_id: str, *, persistent: bool = False, will: Will | None = None, in_5: bool = False
) -> Connection:
    """A connection that the broker has accepted.

    `in_5` says that it holds a session made in MQTT 5. Some brokers would end that if asked for it in 3.1.1, so only
    the broker's word that it lacks MQTT 5 will then do, and not a hang-up, which any proxy or restart can cause.
    """

    def call(version: Version) -> Connection:
        client = make_client(broker, client_id, version, persistent=persistent, will=will)
        client.reconnect()
        return client

    if broker.protocol != "auto":
        return _accepted(call(broker.protocol))
    client = call("5")
    answer = client.wait_for_connack(_PROMPT_SECONDS)
    if answer is not None:
        lacks_5 = answer == _OTHER_VERSION
    elif (speaks_5 := _speaks_5(broker, client_id)) is None:
        lacks_5 = client.wait_for_connack(ANSWER_SECONDS) is None and not in_5
    else:
        lacks_5 = not speaks_5
    if lacks_5:
        stalled = client.socket() is not None
        client.drop()
        client = call("3.1.1")
        client.like_amqtt = stalled
    return _accepted(client)


def _speaks_5(broker: Broker, client_id: str) -> bool | None:
    """None if the broker will not say.

    Older brokers misread the CONNECT of MQTT 5, and hang up (The Things Stack) or wait for more (amqtt). One with no
    properties, will or user is short enough for them to read to its end, and so to answer.
    """
    with make_client(broker.model_copy(update={"username": None}), spare_id(client_id), "5") as client:
        with suppress(OSError):
            client.reconnect()
        answer = client.wait_for_connack(ANSWER_SECONDS)
    return None if answer is None else answer != _OTHER_VERSION


def _accepted(client: Connection) -> Connection:
    answer = client.wait_for_connack(ANSWER_SECONDS)
    if answer is not None and not answer.is_failure:
        return client
    silence = "no answer in MQTT" if client.socket() else client.ending
    client.drop()
    raise RefusedError(silence if answer is None else f"the broker refused: {answer}")


def resume(broker: Broker, client_id: str, made_in: str) -> Connection:
    """Take up a persistent session, in MQTT 5 unless that would lose its queue. `made_in` is "" if there is none."""
    if made_in == "3.1.1" and broker.protocol == "auto" and not _resumes_in_5(broker, spare_id(client_id)):
        client = connect(pinned(broker, "3.1.1"), client_id, persistent=True)
        if client.session_present:
            return client
        client.close()
    return connect(broker, client_id, persistent=True, in_5=made_in == "5")


def _resumes_in_5(broker: Broker, spare: str) -> bool:
    """Try it on a session that holds nothing. Mosquitto does, and AWS IoT does not."""
    try:
        with connect(broker, spare) as client:
            if client.version != "5":
                return False
        try:
            connect(pinned(broker, "3.1.1"), spare, persistent=True).close()
            with connect(pinned(broker, "5"), spare, persistent=True) as client:
                return client.session_present
        finally:
            connect(broker, spare).close()  # a clean start ends the session
    except RefusedError as error:
        return _OTHER_VERSION in str(error)  # it no longer speaks 3.1.1


def pinned(broker: Broker, protocol: str) -> Broker:
    return broker.model_copy(update={"protocol": protocol})


def spare_id(client_id: str) -> str:
    """For a short connection that must not evict the lasting one."""
    return f"{client_id}-check"
