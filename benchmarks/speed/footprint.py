"""Memory with full windows, the CPU of a daemon with nothing to do, and what a reading that comes alone writes."""

import time
from contextlib import closing

import psutil

from benchmarks.page import Rows
from benchmarks.speed.backlog import warm_daemon
from benchmarks.speed.fleet import Fleet
from benchmarks.speed.sender import Sender, packets, send_all
from benchmarks.speed.sockets import ask_kernel, bytes_received, ports_to
from kmwatch.store import log, state
from kmwatch.times import MINUTE
from tests.servers import wait_for

FEW, MANY = 100, 2000
READINGS = 200_000
IDLE_SECONDS = 5


def _measure(stations: int) -> tuple[int, int, float]:
    """Both fleets get as many readings, so that batches and the archive's filing take as much memory in both."""
    fleet = Fleet(stations, READINGS // stations, interval=15 * MINUTE)  # which fills the memory of days too
    with warm_daemon(fleet) as (broker, daemon):
        send_all(broker.port, packets(fleet.messages(range(fleet.rows))))
        daemon.wait_for_readings(stations * fleet.rows)
        daemon.wait_until_sent()
        wait_for(lambda: [*(daemon.state / "archive").glob("[!.]*.parquet")], "the archive's first file")
        process = psutil.Process(daemon.process.pid)
        process.cpu_percent(2)
        idle = process.cpu_percent(IDLE_SECONDS)
        memory = process.memory_info()
        return memory.rss, memory.shared, idle


def _written_alone() -> float:
    """Bytes for each, over the second segment of the log, in which every station's snapshot is taken once."""
    segment = state.SEGMENT_BYTES // log.ENTRY_COST
    fleet = Fleet(FEW, 2 * segment // FEW)
    with warm_daemon(fleet) as (broker, daemon), closing(Sender(broker.port)) as sender, ask_kernel() as kernel:
        process, written = psutil.Process(daemon.process.pid), []
        sender.send(packets(fleet.messages(range(1))))
        daemon.wait_for_readings(FEW)  # which show which of its connections is for readings
        inward = max(ports_to(broker.port, process), key=lambda port: bytes_received(kernel, port, broker.port))
        for packet in packets(fleet.messages(range(1, fleet.rows))):
            acknowledged = bytes_received(kernel, broker.port, inward)
            sender.send([packet])
            while bytes_received(kernel, broker.port, inward) == acknowledged:
                time.sleep(0.0002)
            written.append(process.io_counters().write_bytes)
        if daemon.status()["readings"] != FEW * fleet.rows:
            raise RuntimeError("some readings were not counted")
    return (written[-1] - written[segment - 1]) / (len(written) - segment)


def table() -> Rows:
    (few, shared, idle_few), (many, _, idle_many) = _measure(FEW), _measure(MANY)
    each = (many - few) / (MANY - FEW)
    return [
        ["", "Measured"],
        ["Memory, less the stations'", f"{(few - FEW * each) / 1e6:.0f} MB"],
        ["Of that, libraries' files, which the system can share or drop", f"{shared / 1e6:.0f} MB"],
        ["Memory for each station", f"{each / 1e3:.0f} KB"],
        [f"Idle CPU, with {FEW} and {MANY:,} stations", f"{idle_few:.1f}% and {idle_many:.1f}% of a core"],
        [f"Written to disk for a reading that comes alone, with {FEW} stations", f"{_written_alone() / 1e3:.1f} KB"],
    ]
