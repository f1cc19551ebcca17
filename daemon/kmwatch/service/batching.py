"""paho, a batch at a time.

As it stands, paho makes three system calls and several objects for each packet, which costs more than all the rest of
the daemon's work. Here packets are cut from one buffer and written together. paho still connects, keeps the
connection alive, encodes, and decodes all but PUBLISH. This is the only file that reaches into its private parts. So
its version is pinned, and tests/service/test_paho.py says what to look at when that is raised.
"""

import select
import socket
from collections import deque
from collections.abc import Sequence
from time import monotonic
from typing import Any

import numpy as np
from paho.mqtt.client import PINGRESP, PUBACK, PUBLISH, Client, MQTTv5
from paho.mqtt.enums import MQTTErrorCode
from paho.mqtt.exception import MalformedPacket

from kmwatch.service.packets import Publication, read_length, read_publication

WINDOW = 1000
"""Unacknowledged messages that we ask for. Only MQTT 5 can ask; otherwise the broker's own setting holds."""
_BATCH_PACKETS = WINDOW // 2
"""The broker refills one half while the other is worked on."""
_BATCH_BYTES = 1_048_576
_LONGEST_HEADER = 2 * 65_536
"""A topic, with room for properties."""
_FIRST_FAILURE_CODE = 0x80
_FAILURES = {0x87: "not authorized", 0x90: "topic name invalid", 0x95: "packet too large", 0x97: "quota exceeded"}
_PUBLISH, _PUBACK, _PINGRESP = int(PUBLISH), int(PUBACK), int(PINGRESP)
_ACKNOWLEDGEMENT = _PUBACK << 24 | 2 << 16
"""Its type, its length, and room for a packet id."""


class BatchingClient(Client):
    """Good for one connection, so that no packet id outlives the connection that it belongs to."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.answered: dict[int, str] = {}
        """Our own publications that the broker has answered, each with why it was refused, or "" if it was not."""
        self.heard = 0.0
        self.longest_payload = 0
        """A message far over this is cut off there, and never held whole."""
        self._received = bytearray()
        self._unwanted = 0
        """Bytes of an oversized packet that are yet to come."""
        self._uncut = 0
        """Bytes left in the buffer because the last batch was full."""
        self._filled = True  # TLS and WebSockets may hold what came with the CONNACK, where no poll sees it
        self._gathered = bytearray()
        self._since_ping: list[int] = []
        self._before_pings: deque[list[int]] = deque()
        """QoS 0 has no acknowledgement, but a broker that answers a ping has read what came before it."""

    def _create_socket_connection(self) -> socket.socket:
        connection = super()._create_socket_connection()
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection

    @property
    def buffered(self) -> bool:
        return self._filled or self._uncut > 0

    def receive(self, now: float) -> list[Publication]:
        """The messages that have come."""
        alive = self._fill(now)
        buffer, version5 = bytes(self._received), self.protocol == MQTTv5
        longest = self.longest_payload + _LONGEST_HEADER
        messages: list[Publication] = []
        at, end = 0, len(buffer)
        try:
            while len(messages) < _BATCH_PACKETS:
                try:
                    length, start = read_length(buffer, at + 1)
                except IndexError:
                    break
                stop = start + (length if length < longest else longest)
                if stop > end:
                    break
                header, at = buffer[at], start + length
                if header & 0xF0 == _PUBLISH:
                    messages.append(read_publication(header, buffer, start, stop, version5))
                elif not self._handle(header, buffer[start:stop]):
                    alive = False
                    break
        except MalformedPacket:
            alive = False
        self._unwanted += max(at - end, 0)
        del self._received[:at]
        self._uncut = len(self._received) if len(messages) == _BATCH_PACKETS else 0
        if not alive and not self._uncut:
            self._loop_rc_handle(MQTTErrorCode.MQTT_ERR_CONN_LOST)
        return messages

    def _fill(self, now: float) -> bool:
        """Return whether the connection is still open."""
        room = _BATCH_BYTES - self._uncut
        self._filled = False
        while room > 0:
            try:
                data = self._sock_recv(room)
            except BlockingIOError:
                return True
            except OSError:
                return False
            if not data:
                return False
            # Any traffic shows that the broker lives; the answer to a ping may be far back in a backlog.
            self.heard = self._last_bytes_received = now
            self._ping_t = 0
            unwanted = min(self._unwanted, len(data))
            self._received += data[unwanted:]
            self._unwanted -= unwanted
            room -= len(data)
        self._filled = True
        return True

    def _handle(self, header: int, packet: bytes) -> bool:
        if header == _PUBACK:
            code = packet[2] if len(packet) > 2 else 0
            refusal = "" if code < _FIRST_FAILURE_CODE else _FAILURES.get(code, f"reason code {code}")
            self.answered[int.from_bytes(packet[:2])] = refusal
            return True
        if header == _PINGRESP and self._before_pings:
            self.answered |= dict.fromkeys(self._before_pings.popleft(), "")
        self._in_packet.update({"command": header, "remaining_length": len(packet), "packet": bytearray(packet)})
        return not self._packet_handle()

    def acknowledge(self, ids: Sequence[int]) -> None:
        self._gathered += (np.array(ids, np.uint32) | _ACKNOWLEDGEMENT).astype(">u4").tobytes()
        self.flush()

    def gather(self, topic: bytes, payload: bytes, *, qos: int = 1, retain: bool = False) -> int:
        """Publish at the next `flush`. paho keeps no copy to send again: that is the outbox's job."""
        mid = self._mid_generate()
        self._send_publish(mid, topic, payload, qos, retain)
        if not qos:
            self._since_ping.append(mid)
        return mid

    def _packet_queue(self, command: int, packet: bytes | bytearray, *rest: Any) -> MQTTErrorCode:
        if command != _PUBLISH:
            return super()._packet_queue(command, packet, *rest)
        self._gathered += packet
        return MQTTErrorCode.MQTT_ERR_SUCCESS

    def flush(self) -> None:
        if self._gathered:
            gathered, self._gathered = self._gathered, bytearray()
            super()._packet_queue(_PUBACK, gathered, 0, 1)
        if self._since_ping:
            self._send_pingreq()

    def _send_pingreq(self) -> MQTTErrorCode:
        if not self._ping_t:  # or paho, finding a ping out and nothing read during a slow batch, hangs up at once
            self._last_bytes_received = monotonic()
        self._before_pings.append(self._since_ping)
        self._since_ping = []
        return super()._send_pingreq()

    def ping(self) -> None:
        if self.is_connected() and not self._ping_t:
            self._send_pingreq()

    def keep_alive(self, now: float) -> None:
        """Ping at half time. paho waits for all of it, which leaves too little for a slow batch."""
        if self._ping_t and self.wait_for_input(0):  # the answer came during a slow batch
            self._ping_t, self._last_bytes_received = 0, now
        if self.keepalive and now - self._last_msg_out >= self.keepalive / 2:
            self.ping()
        self.loop_misc()

    def wait_for_input(self, seconds: float) -> bool:
        poll = select.poll()
        if connection := self.socket():
            poll.register(connection, select.POLLIN)
        return bool(poll.poll(seconds * 1000))

    def unanswered(self, now: float) -> float:
        """How long a ping has waited."""
        return now - self._ping_t if self._ping_t else 0.0

    def expect_no_answer(self) -> None:
        """Nothing is being read, so silence says nothing about the broker."""
        self._ping_t = 0

    def drop(self) -> None:
        """Close the socket with no goodbye."""
        self._sock_close()
