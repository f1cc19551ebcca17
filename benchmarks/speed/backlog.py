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
from benchmarks.speed.stock import keep_full, stock_mosquitto
from tests.servers import Kmwatch, Mosquitto, free_port, wait_for

PATIENT = '[broker]\nkeepalive = "10m"\n'
LONGEST_SECONDS = 600


class Lap(NamedTuple):
    readings: int
    seconds: float
    cpu_seconds: float = 0
    bytes_written: int = 0


Drain = Callable[..., Lap]
"""Takes a backlog. kmwatch's may also be told how that is encoded."""


@dataclass
class Work:
    fleet: Fleet
    laps: int = 3
    size: int = 1
    """Readings in each message."""
    ageing: int = 0
    """Of the fleet's rows, those that kmwatch gets first, untimed, so that the timed ones meet its snapshots."""
    config: str = ""
    stock: bool = False
    """Mosquitto with no configuration instead of the shipped settings."""
    tls: bool = False
    peers_part: int = 1
    """Peers get only the first so-manyth of each backlog. They do no periodic work, so that shows their pace."""

    def __post_init__(self) -> None:
        self.rows = (self.fleet.rows - self.ageing) // self.laps
        self.readings = self.fleet.stations * self.rows
        self.peers_messages = self.readings // self.size // self.peers_part

    def backlog(self, lap: int, encode: Encode = flat_json) -> list[bytes]:
        first = self.ageing + lap * self.rows
        return packets(self.fleet.messages(range(first, first + self.rows), self.size, encode))

    def backlogs(self) -> Iterator[list[bytes]]:
        return map(self.backlog, range(self.laps))


def _costs(process: psutil.Process) -> tuple[float, int]:
    return sum(process.cpu_times()[:2]), process.io_counters().write_bytes


def _release(process: psutil.Process, port: int, backlog: Sequence[bytes], *, stock: bool, in_5: bool) -> float:
    """Give a subscriber a backlog, and return when it could begin."""
    if stock:
        started = time.monotonic()
        keep_full(port, process, backlog, in_5=in_5)
        return started
    process.send_signal(signal.SIGSTOP)
    send_all(port, backlog)
    started = time.monotonic()
    process.send_signal(signal.SIGCONT)
    return started


def _wait_until_idle(daemon: Kmwatch) -> None:
    process = psutil.Process(daemon.process.pid)
    wait_for(lambda: process.cpu_percent(0.2) < 20, "the daemon to be idle", LONGEST_SECONDS)


def _broker(folder: Path, stock: bool, extra: str = "") -> Mosquitto:
    return stock_mosquitto(folder) if stock else Mosquitto(folder, extra=extra)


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
            daemon = Kmwatch(folder, url, PATIENT + config)
            daemon.seconds_to_start = LONGEST_SECONDS
            with daemon:
                _wait_until_idle(daemon)  # it reviews every station as it starts
                yield broker, daemon


@contextmanager
def our_drain(work: Work) -> Iterator[Drain]:
    """With its defaults: a sync before each acknowledgement, refits, and every anomaly published."""
    fleet, laps = work.fleet, count()
    with warm_daemon(fleet, work.config, work.stock, work.tls) as (broker, daemon):
        process, at_once = psutil.Process(daemon.process.pid), max(500 // fleet.stations, 1) * 100
        for first in range(0, work.ageing, at_once):
            rows = range(first, min(first + at_once, work.ageing))
            send_all(broker.port, packets(fleet.messages(rows, 100)))
            daemon.wait_for_readings(fleet.stations * rows.stop, LONGEST_SECONDS)

        def drain(backlog: Sequence[bytes], encode: Encode = flat_json) -> Lap:
            # Asking over HTTP would slow it. A new station at the end of the queue gets a status once it is committed.
            name = f"last-{next(laps)}"
            last = packets(message for row in (0, 1) for message in encode(name, [fleet.records[0].message(row)]))
            with broker.collect(f"kmwatch/status/{name}") as status:
                counted, (cpu, written) = daemon.status()["readings"], _costs(process)
                started = _release(process, broker.port, [*backlog, *last], stock=work.stock, in_5=True)
                ended = wait_for(lambda: status.messages, "the last station", LONGEST_SECONDS)[0].timestamp
            _wait_until_idle(daemon)
            if (lost := counted + work.readings - daemon.status()["readings"]) > 0:
                raise RuntimeError(f"{lost} readings were not counted")
            cpu_after, written_after = _costs(process)
            return Lap(work.readings, ended - started, cpu_after - cpu, written_after - written)

        yield drain
        if fleet.storm:
            status, spikes = daemon.status(), fleet.stations * fleet.rows // fleet.storm
            if status["stations"]["alerting"] < fleet.stations or status["anomalies"] < spikes:
                raise RuntimeError("the storm did not keep every station alerting")


@contextmanager
def peer_drain(kind: str, work: Work) -> Iterator[Drain]:
    with tempfile.TemporaryDirectory() as folder, _broker(Path(folder), work.stock) as broker:
        numbers = (
            broker.port,
            0 if work.fleet.real else work.fleet.stations,
            work.fleet.variables,
            work.peers_messages,
        )
        command = [sys.executable, "-m", "benchmarks.speed.peers", kind, *map(str, numbers)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=REPOSITORY) as peer:

            def hear(word: bytes) -> None:
                if not peer.stdout or peer.stdout.readline().strip() != word:
                    raise RuntimeError(f"the {kind} peer stopped before it said {word!r}")

            def drain(backlog: Sequence[bytes]) -> Lap:
                part = backlog[: work.peers_messages]
                started = _release(psutil.Process(peer.pid), broker.port, part, stock=work.stock, in_5=False)
                hear(b"done")
                return Lap(len(part) * work.size, time.monotonic() - started)

            try:
                hear(b"ready")
                yield drain
            finally:
                peer.kill()


def race(work: Work, *peers: str) -> dict[str, list[Lap]]:
    """Each has a broker of its own, and they take turns at the same backlogs, so that all meet the same machine."""
    with ExitStack() as stack:
        drains = {"kmwatch": stack.enter_context(our_drain(work))}
        drains |= {kind: stack.enter_context(peer_drain(kind, work)) for kind in peers}
        laps = [{name: drain(backlog) for name, drain in drains.items()} for backlog in work.backlogs()]
    return {name: [lap[name] for lap in laps] for name in drains}
