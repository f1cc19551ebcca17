"""The batching client against paho's own encoder, over a socket pair."""

import socket
import time

from hypothesis import given, settings
from hypothesis import strategies as st
from paho.mqtt.client import MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion, _ConnectionState
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from kmwatch.service.batching import BatchingClient


def connected_pair(protocol=MQTTv311):
    clients = [BatchingClient(CallbackAPIVersion.VERSION2, "id", protocol=protocol) for _ in range(2)]
    for client, end in zip(clients, socket.socketpair(), strict=True):
        end.setblocking(False)
        client._sock, client.longest_payload = end, 10
    return clients


@settings(max_examples=40)
@given(
    st.lists(st.sampled_from([0, 1, 122, 123, 200, 16_378, 16_379, 150_000]), max_size=8),
    st.lists(st.sampled_from([1, 2, 3, 130, 9000]), min_size=1, max_size=6),
)
def test_packets_are_the_same_however_the_bytes_are_split(sizes, cuts):
    sender, receiver = connected_pair()
    payloads = [bytes([number]) * size for number, size in enumerate([*sizes, 5])]
    ids = [sender.gather(b"t", payload, retain=False) for payload in payloads]
    stream, received = bytes(sender._gathered), []
    while stream:
        for cut in (*cuts, 9000):
            stream = stream[sender._sock.send(stream[:cut]) :]
            received += receiver.receive(0.0)
    assert [mid for mid, *_ in received] == ids
    for (_, _, got, *_), payload in zip(received, payloads, strict=True):
        assert got == payload if len(payload) < 150_000 else 10 < len(got) < 150_000
    receiver.acknowledge(ids)
    sender.receive(0.0)
    assert sender.answered == dict.fromkeys(ids, "")


def test_a_batch_is_bounded_and_what_came_before_a_close_is_kept():
    sender, receiver = connected_pair()
    ids = [sender.gather(b"t", b"x", retain=False) for _ in range(1200)]
    sender.flush()
    sender._sock_close()
    batches = [receiver.receive(0.0)]
    while receiver.buffered:
        batches.append(receiver.receive(0.0))
    assert [len(batch) for batch in batches] == [500, 500, 200]
    assert [mid for batch in batches for mid, *_ in batch] == ids
    assert receiver.socket() is None


@given(
    st.sampled_from([MQTTv311, MQTTv5]),
    st.tuples(st.integers(0, 65_535), st.binary(min_size=1, max_size=300), st.binary(), st.booleans(), st.booleans()),
    st.sampled_from([0, 5, 200, 20_000]),
)
def test_every_field_is_read_as_paho_wrote_it(protocol, publication, property_bytes):
    sender, receiver = connected_pair(protocol)
    mid, topic, payload, repeated, retained = publication
    properties = Properties(PacketTypes.PUBLISH)
    if property_bytes:
        properties.CorrelationData = b"x" * property_bytes
    sender._send_publish(mid, topic, payload, min(mid, 1), retained, repeated, properties=properties)
    sender.flush()
    assert receiver.receive(0.0) == [
        (*publication, properties.pack() if property_bytes and protocol == MQTTv5 else b"")
    ]


def test_a_publication_shorter_than_its_topic_ends_the_connection():
    sender, receiver = connected_pair()
    sender._sock.send(b"\x30\x04\x00\x01tx" + b"\x30\x03\x00\x02t" + b"\x30\x04\x00\x01ty")
    assert receiver.receive(0.0) == [(0, b"t", b"x", False, False, b"")]
    assert receiver.socket() is None


def test_a_publication_cut_off_within_its_properties_is_taken_so_that_it_does_not_come_for_ever():
    sender, receiver = connected_pair(MQTTv5)
    properties = Properties(PacketTypes.PUBLISH)
    properties.UserProperty = [("k", "v" * 50_000)] * 3
    sender._send_publish(7, b"t", b"x", 1, properties=properties)
    stream, received = bytes(sender._gathered), []
    while stream and receiver.socket():
        stream = stream[sender._sock.send(stream[:9000]) :]
        received += receiver.receive(0.0)
    assert [each[:3] for each in received] == [(7, b"t", b"")]


def test_an_answer_that_waits_unread_keeps_the_connection():
    broker, client = connected_pair()
    client._state, client._ping_t = _ConnectionState.MQTT_CS_CONNECTED, time.monotonic() - 100
    broker._sock.send(b"\xd0\x00")
    client.keep_alive(time.monotonic())
    assert client.socket() is not None
    client.receive(0.0)
    client._ping_t = time.monotonic() - 100
    client.keep_alive(time.monotonic())
    assert client.socket() is None


def test_a_ping_sent_after_a_slow_batch_is_given_time_to_be_answered():
    client, _broker = connected_pair()
    client._state = _ConnectionState.MQTT_CS_CONNECTED
    client._last_msg_out = client._last_bytes_received = time.monotonic() - 1.2 * client.keepalive
    client.keep_alive(time.monotonic())
    assert client.socket() is not None
    assert client.unanswered(time.monotonic()) > 0


def test_a_publication_at_qos_0_is_answered_by_the_ping_that_follows_it():
    sender, broker = connected_pair()
    sender._send_pingreq()
    mid = sender.gather(b"t", b"x", qos=0)
    sender.flush()
    assert broker._sock.recv(100) == b"\xc0\x00" + b"\x30\x04\x00\x01tx" + b"\xc0\x00"
    for answered in ({}, {mid: ""}):
        broker._sock.send(b"\xd0\x00")
        sender.receive(0.0)
        assert sender.answered == answered
