"""Real servers on free loopback ports, for tests and benchmarks. Each is a context manager that cleans up."""

import getpass
import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

ROOT = Path(__file__).parent.parent
DURABLE = ROOT / "deploy" / "mosquitto" / "durable.conf"
PATH = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
_PLAIN_HTTP = {"trust_env": False, "verify": False, "timeout": 60}  # loading certificates is slow, and none is used


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, what="the condition", timeout=60):
    """Return the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(0.02)
    return value


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Server:
    """A process that is up once its port listens. Its output is in `log`."""

    seconds_to_start = 60

    def __init__(self, command, port, folder, env=None):
        self.command, self.port, self.folder = [str(word) for word in command], port, Path(folder)
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("KMWATCH_")}
        self.env |= {"PATH": PATH} | (env or {})
        self.folder.mkdir(parents=True, exist_ok=True)
        self.log_file = self.folder / f"{port}.log"
        self.process = None

    @property
    def log(self):
        return self.log_file.read_text(errors="replace")

    def launch(self):
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, cwd=self.folder, env=self.env)
        return self

    def up(self):
        return listening(self.port)

    def start(self):
        self.launch()
        try:
            wait_for(lambda: self.process.poll() is not None or self.up(), "the start", self.seconds_to_start)
        except TimeoutError:
            self.kill()
        if self.process.poll() is not None:
            raise RuntimeError(f"{self.command} did not start:\n{self.log[-3000:]}")
        return self

    def stop(self, how=signal.SIGTERM):
        """Return the exit code."""
        self.process.send_signal(how)
        try:
            return self.process.wait(60)
        finally:
            self.process.kill()
            self.process.wait()

    def kill(self):
        return self.stop(signal.SIGKILL)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()


class Mosquitto(Server):
    """With deploy/mosquitto/durable.conf unless `durable` is false. `extra` follows the plain listener's lines."""

    def __init__(self, folder, *, durable=True, extra="", anonymous=True, program="mosquitto"):
        port = free_port()
        super().__init__([program, "-c", "mosquitto.conf"], port, folder)
        self.url = f"mqtt://127.0.0.1:{port}"
        lines = [
            f"user {getpass.getuser()}",
            f"persistence_location {self.folder.resolve()}/",
            "sys_interval 1",
            DURABLE.read_text() if durable else "",
            f"allow_anonymous {str(anonymous).lower()}",
            f"listener {port} 127.0.0.1",
            extra,
        ]
        (self.folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")

    def publish(self, messages, **options):
        publish(self.port, messages, **options)

    def collect(self, *filters):
        return Collector(self.port, *filters)


class Kmwatch(Server):
    """`kmwatch run`, up once it is subscribed. `config` is TOML text, kept in `config_file`."""

    def __init__(self, folder, broker_url, config="", *, env=None, state=None):
        port, folder = free_port(), Path(folder).resolve()
        self.state, self.config_file = state or folder / "state", folder / "kmwatch.toml"
        self.listen = f"127.0.0.1:{port}"
        self.url = f"http://{self.listen}"
        options = ["--config", self.config_file, "--broker", broker_url, "--state", self.state, "--listen", self.listen]
        super().__init__([sys.executable, "-m", "kmwatch", "run", *options], port, folder, env)
        self.config_file.write_text(config, encoding="utf-8")

    def get(self, path):
        return httpx.get(self.url + path, **_PLAIN_HTTP)

    def up(self):
        return listening(self.port) and self.get("/readyz").status_code == 200

    def stations(self):
        return {entry["station"]: entry for entry in self.get("/api/stations").json()}

    def metric(self, name, **labels):
        """The sum of the samples that have these labels, or None if there are none."""
        from prometheus_client.parser import text_string_to_metric_families

        values = [
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics").text)
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]
        return sum(values) if values else None

    def status(self):
        return self.get("/api/status").json()

    def incidents(self, station):
        return [each for each in self.get("/api/incidents?limit=1000000").json() if each["station"] == station]

    def order(self, action, **body):
        headers = {"Authorization": f"Bearer {(self.state / 'token').read_text().strip()}"}
        return httpx.post(f"{self.url}/api/{action}", json=body, headers=headers, **_PLAIN_HTTP)

    def reload(self, config):
        """Return once the daemon has said whether it took the new configuration."""
        before = self.log.lower().count("reloaded")
        self.config_file.write_text(config, encoding="utf-8")
        self.process.send_signal(signal.SIGHUP)
        wait_for(lambda: self.log.lower().count("reloaded") > before, "the reload")

    def wait_for_station(self, station, readings):
        def reached():
            entry = self.stations().get(station)
            return entry and entry["readings"] >= readings and entry

        return wait_for(reached, f"{readings} readings from {station}")

    def wait_for_readings(self, count, timeout=60):
        wait_for(lambda: self.status()["readings"] >= count, f"{count} readings", timeout)

    def wait_until_sent(self):
        """Until every message that the daemon has stored has been accepted by its destination."""
        wait_for(lambda: not self.metric("kmwatch_outbox_messages"), "an empty outbox")


def publish(port, messages, *, qos=1, retain=False):
    """Send (topic, payload) pairs, and return once the broker has them all. Dictionaries and lists go as JSON."""
    client = Client(CallbackAPIVersion.VERSION2)
    client.max_inflight_messages_set(0)
    waiting = set()
    client.on_publish = lambda _client, _data, mid, *_: waiting.discard(mid)
    client.connect("127.0.0.1", port)

    def drain(down_to):
        while len(waiting) > down_to or not client.is_connected() or client.want_write():
            if client.loop(1):
                raise ConnectionError("the broker went away")

    drain(0)
    for topic, payload in messages:
        sent = client.publish(topic, json.dumps(payload) if isinstance(payload, dict | list) else payload, qos, retain)
        if qos:
            waiting.add(sent.mid)
        if len(waiting) >= 500:
            drain(100)
    drain(0)
    client.disconnect()
    client._reset_sockets()


class Collector:
    """Keeps what is published to some topics, across restarts of the broker. `messages` holds paho's own."""

    def __init__(self, port, *filters):
        self.messages, self.port = [], port
        self._marks, self._subscribed = [], []
        self._mark = f"$collector/{os.urandom(8).hex()}"
        self._client = Client(CallbackAPIVersion.VERSION2, self._mark, clean_session=False)
        self._client.reconnect_delay_set(0.1, 0.2)
        self._client.on_connect = lambda client, *_: client.subscribe([(each, 1) for each in (*filters, self._mark)])
        self._client.on_subscribe = lambda *_: self._subscribed.append(True)
        self._client.on_message = lambda _client, _data, message: self.messages.append(message)
        self._client.message_callback_add(self._mark, lambda *_: self._marks.append(True))

    def json(self, prefix=""):
        return [json.loads(each.payload) for each in self.messages[:] if each.topic.startswith(prefix) and each.payload]

    def catch_up(self):
        """Return once everything that the broker holds for us has come."""
        seen = len(self._marks)
        self._client.publish(self._mark, qos=1)
        wait_for(lambda: len(self._marks) > seen, "the collector to catch up")

    def __enter__(self):
        self._client.connect("127.0.0.1", self.port)
        self._client.loop_start()
        wait_for(lambda: self._subscribed, "the subscription")
        return self

    def __exit__(self, *_):
        self._client.disconnect()
        self._client.loop_stop()
        self._client._reset_sockets()
