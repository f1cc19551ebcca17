"""The framing of MQTT packets, and the few fields of a PUBLISH that the daemon needs."""

from contextlib import suppress
from functools import lru_cache

from paho.mqtt.exception import MalformedPacket
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

Publication = tuple[int, bytes, bytes, bool, bool, bytes]
"""Packet id (0 at QoS 0), topic, payload, whether it is sent again, whether it was retained, and raw properties."""


def read_length(data: bytes, at: int) -> tuple[int, int]:
    """A variable byte integer, and where it ends. Raises IndexError if the data ends first."""
    length = data[at]
    if length < 128:
        return length, at + 1
    if (byte := data[at + 1]) < 128:
        return length & 127 | byte << 7, at + 2
    length, shift = length & 127, 7
    while (byte := data[at := at + 1]) > 127 and shift < 21:
        length, shift = length | (byte & 127) << shift, shift + 7
    return length | byte << shift, at + 1


def read_publication(header: int, data: bytes, start: int, stop: int, version5: bool) -> Publication:
    """paho's own decoder takes four times as long, and twenty times with the properties that this leaves raw."""
    try:
        at = topic_end = start + 2 + (data[start] << 8 | data[start + 1])
        mid = 0
        if header & 6:
            mid, at = data[at] << 8 | data[at + 1], at + 2
        size, properties = 0, b""
        if version5:
            if data[at]:
                size, body = read_length(data, at)
                properties, at = data[at : body + size], body
            else:
                at += 1
    except IndexError:
        at = stop + 1
    if at > stop:
        raise MalformedPacket("a PUBLISH is shorter than its header")
    # An oversized packet may be cut off within its properties. Hanging up on it would only bring it again.
    return mid, data[start + 2 : topic_end], data[at + size : stop], header & 8 > 0, header & 1 > 0, properties


@lru_cache(maxsize=64)
def read_identifiers(properties: bytes) -> tuple[int, ...]:
    """Of the subscriptions that a message was sent for. Messages' properties are mostly alike, hence the cache."""
    read = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
    with suppress(Exception):  # the rest of the properties are a station's, and paho raises all sorts at bad ones
        read.unpack(properties)  # type: ignore[no-untyped-call]
    return tuple(getattr(read, "SubscriptionIdentifier", ()))
