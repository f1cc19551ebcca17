"""Mosquitto with no configuration, and a sender that keeps its queue full without overfilling it.

The queue holds 1,000 messages and drops the rest, so there can be no backlog. The sender instead stays a little less
than that ahead of what the subscriber's socket has received.
"""

import time
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import closing
from itertools import accumulate
from pathlib import Path

import psutil

from benchmarks.speed.sender import Sender
from benchmarks.speed.sockets import ask_kernel, bytes_received, ports_to
from tests.servers import Mosquitto

PROGRAM = "mosquitto-2.0.20"
_AHEAD, _AT_LEAST = 950, 50
_PAUSE_SECONDS, _STALLED_SECONDS = 0.001, 30


def stock_mosquitto(folder: Path) -> Mosquitto:
    broker = Mosquitto(folder)
    broker.command = [PROGRAM, "-p", str(broker.port)]
    return broker


def keep_full(broker: int, subscriber: psutil.Process, backlog: Sequence[bytes], *, in_5: bool) -> None:
    """Return once the broker has them all. In MQTT 5 it adds a byte to each."""
    ports = ports_to(broker, subscriber)
    ends = [*accumulate(len(packet) + in_5 for packet in backlog)]
    with ask_kernel() as kernel:
        before = {port: bytes_received(kernel, port, broker) for port in ports}
        with closing(Sender(broker)) as sender:
            sent, moved = 0, time.monotonic()
            while sent < len(backlog):
                # kmwatch's other connection gets only a few acknowledgements.
                received = max(bytes_received(kernel, port, broker) - before[port] for port in ports)
                if (until := bisect_right(ends, received) + _AHEAD) >= sent + _AT_LEAST:
                    sender.send(backlog[sent:until])
                    sent, moved = until, time.monotonic()
                elif time.monotonic() - moved > _STALLED_SECONDS:
                    raise RuntimeError("the subscriber has stopped, or the broker has dropped messages")
                time.sleep(_PAUSE_SECONDS)
