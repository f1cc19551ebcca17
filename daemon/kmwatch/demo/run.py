"""The demo: a broker, the real daemon with its default detection, and stations that report very fast."""

import errno
import json
import shlex
import signal
import socket
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from pydantic import ValidationError
from rich.console import Console

from kmwatch.config import Settings
from kmwatch.config.rules import Group
from kmwatch.config.service import Broker, State
from kmwatch.config.sources import Source
from kmwatch.config.web import Http
from kmwatch.demo.broker import embedded_broker
from kmwatch.demo.simulation import INTERVAL, Record
from kmwatch.demo.stations import GROUPS, HISTORY_ROWS, Mishap, simulate_stations
from kmwatch.engine import rehearse
from kmwatch.errors import UserError
from kmwatch.service.run import Service
from kmwatch.times import DAY, SECOND, spoken
from kmwatch.web.client import Client as DaemonClient

_SECONDS_BETWEEN_READINGS = 1
_console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)


def run_demo(listen: str | None) -> None:
    """It reads no KMWATCH_* variable, since a real deployment's would send simulated alerts to real people."""
    try:
        http = Http(listen=listen or f"127.0.0.1:{_free_port(Http().port)}")
    except ValidationError as error:
        raise UserError(f"--listen: {error.errors()[0]['ctx']['error']}") from None
    rehearse(_console.print)
    records, mishaps = simulate_stations(time.time_ns() // 1000)
    units = {
        name: unit for record in records.values() for name, unit in zip(record.variables, record.units, strict=True)
    }
    with ExitStack() as stack:
        state = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="kmwatch-demo-")))
        port = _free_port(0)
        stack.enter_context(embedded_broker(port))
        settings = Settings(
            broker=Broker(url=f"mqtt://127.0.0.1:{port}"),
            sources=(Source(units=units),),
            groups=tuple(Group(stations=(pattern,)) for pattern in GROUPS),
            state=State(dir=state),
            http=http,
        )
        service = stack.enter_context(Service(lambda: settings, everyone_as="demo"))
        signal.signal(signal.SIGHUP, lambda *_: service.stop())  # the terminal has closed
        settings = settings.model_copy(update={"http": Http(listen=service.address)})
        _introduce(settings, len(records))
        stopping = threading.Event()
        playing = stack.enter_context(ThreadPoolExecutor(1)).submit(_play, settings, records, mishaps, stopping)
        playing.add_done_callback(lambda _: service.stop())
        stack.callback(stopping.set)
        service.run()
    playing.result()
    _console.print("The demo has stopped, and its state is deleted.")


def _free_port(preferred: int) -> int:
    try:
        with socket.create_server(("127.0.0.1", preferred)) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise
        return _free_port(0)


def _introduce(settings: Settings, stations: int) -> None:
    where = shlex.join(["--listen", settings.http.listen, "--state", str(settings.state.dir)])
    _console.print(f"kmwatch demo: {stations} simulated stations. None of their readings is real.\n", style="bold")
    _console.print(f"  Status page  http://{settings.http.listen}/")
    _console.print(f"  Broker       {settings.broker.url}")
    _console.print(f"  Try          kmwatch status {where}\n")
    _console.print(
        f"First come {spoken(HISTORY_ROWS * INTERVAL)} of history to learn from. "
        f"Then {spoken(INTERVAL)} pass each second. Ctrl+C stops it.\n"
    )


def _play(
    settings: Settings, records: dict[str, Record], mishaps: dict[int, Mishap], stopping: threading.Event
) -> None:
    # The broker would drop whatever came before the daemon's subscription.
    while not DaemonClient(settings).get("status").json()["ready"]:
        if stopping.wait(0.05):
            return
    client = Client(CallbackAPIVersion.VERSION2)
    client.on_message = lambda _client, _data, message: _show_alert(message, settings)
    client.connect(settings.broker.host, settings.broker.port)
    client.subscribe(f"{settings.outputs.mqtt.prefix}/alerts/#")
    client.loop_start()

    def publish(rows: range) -> None:
        for station, record in records.items():
            client.publish(f"stations/{station}/readings", json.dumps([record.message(row) for row in rows]), qos=1)

    try:
        for first in range(0, HISTORY_ROWS, DAY // INTERVAL):
            publish(range(first, first + DAY // INTERVAL))
        times = next(iter(records.values())).time
        for row in range(HISTORY_ROWS, len(times)):
            # Once simulated time has caught up with the clock, it goes no faster.
            if stopping.wait(max(_SECONDS_BETWEEN_READINGS, times.item(row) / SECOND - time.time())):
                return
            if mishap := mishaps.get(row):
                _console.print(f"Simulating  At {mishap.stations[0]}, {mishap.story}.", style="dim")
            publish(range(row, row + 1))
    finally:
        client.disconnect()
        client.loop_stop()


def _show_alert(message: MQTTMessage, settings: Settings) -> None:
    alert = json.loads(message.payload)
    label, style = ("ALERT", "bold red") if alert["status"] == "firing" else ("Resolved", "green")
    _console.print(f"{label:<10}  {alert['message']}", style=style)
    if alert["status"] == "firing":
        _console.print(f"{'':<10}  {alert['severity']}, {alert['kind']}: {settings.incident_url(alert['id'])}")
