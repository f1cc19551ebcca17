"""Mosquitto with no configuration, and a sender that keeps its queue full without overfilling it.

The queue holds 1,000 messages and drops the rest, so there can be no backlog. The sender instead stays a little less
than that ahead of what the subscriber's socket has received, which the kernel tells at no cost to the subscriber.
"""

import socket
import struct
import time
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import closing
from itertools import accumulate
from pathlib import Path

import psutil

from benchmarks.speed.sender import Sender
from tests.servers import Mosquitto

PROGRAM = "mosquitto-2.0.20"
_AHEAD, _AT_LEAST = 950, 50
_PAUSE_SECONDS, _STALLED_SECONDS = 0.001, 30
_NETLINK_SOCK_DIAG, _BY_FAMILY, _REQUEST, _INFO = 4, 20, 1, 2
_ATTRIBUTES_AT, _BYTES_RECEIVED_AT = 88, 128


def stock_mosquitto(folder: Path) -> Mosquitto:
    broker = Mosquitto(folder)
    broker.command = [PROGRAM, "-p", str(broker.port)]
    return broker


def _received(kernel: socket.socket, port: int, broker: int) -> int:
    """The bytes that a loopback connection has had. See sock_diag(7) and `struct tcp_info`."""
    address = socket.inet_aton("127.0.0.1").ljust(16, b"\0")
    request = struct.pack("=BBBxi", socket.AF_INET, socket.IPPROTO_TCP, 1 << _INFO - 1, -1)
    request += struct.pack("!HH16s16sIq", port, broker, address, address, 0, -1)
    kernel.send(struct.pack("=IHHII", 16 + len(request), _BY_FAMILY, _REQUEST, 0, 0) + request)
    answer, at = kernel.recv(4096), _ATTRIBUTES_AT
    while (attribute := struct.unpack_from("=HH", answer, at))[1] != _INFO:
        at += -(-attribute[0] // 4) * 4
    return struct.unpack_from("=Q", answer, at + 4 + _BYTES_RECEIVED_AT)[0]


def keep_full(broker: int, subscriber: psutil.Process, backlog: Sequence[bytes], *, in_5: bool) -> None:
    """Return once the broker has them all. In MQTT 5 it adds a byte to each."""
    ports = [each.laddr.port for each in subscriber.net_connections("tcp4") if each.raddr and each.raddr.port == broker]
    ends = [*accumulate(len(packet) + in_5 for packet in backlog)]
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
        before = {port: _received(kernel, port, broker) for port in ports}
        with closing(Sender(broker)) as sender:
            sent, moved = 0, time.monotonic()
            while sent < len(backlog):
                # kmwatch's other connection gets only a few acknowledgements.
                received = max(_received(kernel, port, broker) - before[port] for port in ports)
                if (until := bisect_right(ends, received) + _AHEAD) >= sent + _AT_LEAST:
                    sender.send(backlog[sent:until])
                    sent, moved = until, time.monotonic()
                elif time.monotonic() - moved > _STALLED_SECONDS:
                    raise RuntimeError("the subscriber has stopped, or the broker has dropped messages")
                time.sleep(_PAUSE_SECONDS)
