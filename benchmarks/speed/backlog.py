"""How fast a subscriber drains a backlog. It is held while the broker's queue fills, and timed from its release."""

import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import NamedTuple

import psutil
import trustme

from benchmarks.page import REPOSITORY
from benchmarks.speed.fleet import Encode, Fleet, flat_json
from benchmarks.speed.sender import packets, send_all
from tests.servers import Kmwatch, Mosquitto, free_port, wait_for

PATIENT = '[broker]\nkeepalive = "10m"\n'
LONGEST_SECONDS = 600


class Lap(NamedTuple):
    readings: int
    seconds: float
    cpu_seconds: float
    bytes_written: int


Drain = Callable[[Sequence[bytes]], Lap]


@dataclass
class Work:
    fleet: Fleet
    laps: int = 5
    size: int = 1
    """Readings in each message."""
    ageing: int = 0
    """Of the fleet's rows, those that kmwatch gets first, untimed, so that the timed ones meet its snapshots."""
    encode: Encode = flat_json
    config: str = ""
    stock: bool = False
    """Mosquitto with its own defaults instead of the shipped settings."""
    tls: bool = False

    def __post_init__(self) -> None:
        self.rows = (self.fleet.rows - self.ageing) // self.laps
        self.readings = self.fleet.stations * self.rows

    def backlogs(self) -> Iterator[list[bytes]]:
        for first in range(self.ageing, self.ageing + self.laps * self.rows, self.rows):
            yield packets(self.fleet.messages(range(first, first + self.rows), self.size, self.encode))


def _drain(pid: int, port: int, backlog: Sequence[bytes], readings: int, wait: Callable[[], object]) -> Lap:
    process = psutil.Process(pid)
    process.send_signal(signal.SIGSTOP)
    send_all(port, backlog)
    cpu, written, started = sum(process.cpu_times()[:2]), process.io_counters().write_bytes, time.perf_counter()
    process.send_signal(signal.SIGCONT)
    wait()
    seconds = time.perf_counter() - started
    return Lap(readings, seconds, sum(process.cpu_times()[:2]) - cpu, process.io_counters().write_bytes - written)


def _wait_until_idle(daemon: Kmwatch) -> None:
    process = psutil.Process(daemon.process.pid)
    wait_for(lambda: process.cpu_percent(0.2) < 20, "the daemon to be idle", LONGEST_SECONDS)


def _broker(folder: Path, stock: bool, extra: str = "") -> Mosquitto:
    """Even a stock one has a longer queue, or it would drop all but 1,000 of the backlog. That changes no pace."""
    return Mosquitto(folder, durable=not stock, extra=f"max_queued_messages 1000000\n{extra}" if stock else extra)


@contextmanager
def warm_daemon(
    fleet: Fleet, config: str = "", stock: bool = False, tls: bool = False
) -> Iterator[tuple[Mosquitto, Kmwatch]]:
    with tempfile.TemporaryDirectory() as name:
        folder, secure_port, listener = Path(name), free_port(), ""
        if tls:
            authority = trustme.CA()
            authority.cert_pem.write_to_path(folder / "ca.pem")
            authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "broker.pem")
            listener = f"listener {secure_port} 127.0.0.1\ncertfile {folder}/broker.pem\nkeyfile {folder}/broker.pem"
            config = f'ca_file = "{folder}/ca.pem"\n{config}'
        fleet.warm(folder / "state")
        with _broker(folder / "broker", stock, listener) as broker:
            url = f"mqtts://127.0.0.1:{secure_port}" if tls else broker.url
            with Kmwatch(folder, url, PATIENT + config) as daemon:
                _wait_until_idle(daemon)  # it reviews every station as it starts
                yield broker, daemon


@contextmanager
def our_drain(work: Work) -> Iterator[Drain]:
    """With its defaults: a sync before each acknowledgement, refits, and every anomaly published."""
    fleet, laps = work.fleet, count()
    with warm_daemon(fleet, work.config, work.stock, work.tls) as (broker, daemon):
        for first in range(0, work.ageing, 100):
            rows = range(first, min(first + 100, work.ageing))
            send_all(broker.port, packets(fleet.messages(rows, 100)))
            daemon.wait_for_readings(fleet.stations * rows.stop, LONGEST_SECONDS)

        def drain(backlog: Sequence[bytes]) -> Lap:
            # Asking over HTTP would slow it. A new station at the end of the queue gets a status once it is committed.
            name = f"last-{next(laps)}"
            last = packets(message for row in (0, 1) for message in work.encode(name, [fleet.records[0].message(row)]))
            with broker.collect(f"kmwatch/status/{name}") as status:

                def wait() -> None:
                    wait_for(lambda: status.messages, "the last station", LONGEST_SECONDS)

                lap = _drain(daemon.process.pid, broker.port, [*backlog, *last], work.readings, wait)
            _wait_until_idle(daemon)
            return lap

        yield drain
        daemon.wait_for_readings(fleet.stations * work.ageing + work.laps * work.readings)
        if fleet.storm:
            status, spikes = daemon.status(), fleet.stations * fleet.rows // fleet.storm
            if status["stations"]["alerting"] < fleet.stations or status["anomalies"] < spikes:
                raise RuntimeError("the storm did not keep every station alerting")


@contextmanager
def _peer(kind: str, work: Work) -> Iterator[Drain]:
    with tempfile.TemporaryDirectory() as folder, _broker(Path(folder), work.stock) as broker:
        numbers = (broker.port, work.fleet.stations, work.fleet.variables, work.readings // work.size)
        command = [sys.executable, "-m", "benchmarks.speed.peers", kind, *map(str, numbers)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=REPOSITORY) as peer:

            def hear(word: bytes) -> None:
                if not peer.stdout or peer.stdout.readline().strip() != word:
                    raise RuntimeError(f"the {kind} peer stopped before it said {word!r}")

            try:
                hear(b"ready")
                yield lambda backlog: _drain(peer.pid, broker.port, backlog, work.readings, lambda: hear(b"done"))
            finally:
                peer.kill()


def race(work: Work, *peers: str) -> dict[str, list[Lap]]:
    """Each has a broker of its own, and they take turns at the same backlogs, so that all meet the same machine."""
    with ExitStack() as stack:
        drains = {"kmwatch": stack.enter_context(our_drain(work))}
        drains |= {kind: stack.enter_context(_peer(kind, work)) for kind in peers}
        laps = [{name: drain(backlog) for name, drain in drains.items()} for backlog in work.backlogs()]
    return {name: [lap[name] for lap in laps] for name in drains}
