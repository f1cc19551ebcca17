"""A NATS cluster and its workers on loopback, set up by the commands that a user would run."""

import asyncio
import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from itertools import cycle
from pathlib import Path

import trustme
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from kmwatch.cluster.connection import ask
from kmwatch.cluster.stream import STREAM, jetstream
from kmwatch.config import load
from tests.commands import run_here
from tests.servers import Kmwatch, Server, free_port, wait_for


def kmwatch(*words):
    command = [sys.executable, "-m", "kmwatch", *map(str, words)]
    clean = {name: value for name, value in os.environ.items() if not name.startswith("KMWATCH_")}
    return subprocess.run(command, capture_output=True, text=True, env=clean, timeout=120)


def succeed(*words, env=None):
    done = run_here(*words, env=env)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Worker(Kmwatch):
    def __init__(self, folder, config, number, env=None):
        super().__init__(folder, "", env=env)
        options = ["--config", config, "--worker", f"kmwatch-{number}", "--state", self.state, "--listen", self.listen]
        self.command = [sys.executable, "-m", "kmwatch", "run", *map(str, options)]

    def ready(self):
        wait_for(lambda: self.process.poll() is not None or self.up(), "the worker to be ready")
        assert self.process.poll() is None, self.log
        return self


class Cluster(ExitStack):
    """`base` is TOML for `cluster init` to build on."""

    def __init__(self, folder, base="", *options, tls=False):
        super().__init__()
        self.folder, self.tls = Path(folder).resolve(), tls
        self.config, self.secrets = self.folder / "kmwatch.toml", self.folder / "secrets"
        ports = set()
        while len(ports) < 9:
            ports.add(free_port())
        self.ports = [[ports.pop() for _ in range(3)] for _ in range(3)]
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "base.toml").write_text(base, encoding="utf-8")
        nodes = [f"--node=127.0.0.1:{nats}:{mqtt}:{route}" for nats, mqtt, route in self.ports]
        succeed("cluster", "init", folder, "--config", self.folder / "base.toml", *nodes, *options, *["--tls"] * tls)
        if tls:
            issued = (authority := trustme.CA()).issue_cert("127.0.0.1")
            authority.cert_pem.write_to_path(self.secrets / "ca.pem")
            issued.cert_chain_pems[0].write_to_path(self.secrets / "node.pem")
            issued.private_key_pem.write_to_path(self.secrets / "node.key")
        self.nodes = [
            Server(["nats-server", "-c", f"node-{number}.conf"], nats, self.folder / "nats")
            for number, (nats, _, _) in enumerate(self.ports)
        ]

    def start(self):
        for node in self.nodes:
            self.enter_context(node)
        return self

    def run(self, *words, env=None):
        return succeed("cluster", *words, "--config", self.config, env=env)

    def elect_first_node(self):
        """Make it the log's leader."""

        async def elect(client):
            while (leader := (await jetstream(client).stream_info(STREAM)).cluster.leader) != "kmwatch-0":
                if leader:
                    await client.request(f"$JS.API.STREAM.LEADER.STEPDOWN.{STREAM}", timeout=2)
                await asyncio.sleep(0.3)

        settings = load(self.config)
        asyncio.run(ask(settings.cluster.servers, settings.broker, elect, 60))

    def password(self, user):
        return (self.secrets / f"{user}-password").read_text().strip()

    def worker(self, number, name=None, **settings):
        """Launched, and not waited for. `settings` replace keys of [cluster]."""
        env = {f"KMWATCH_CLUSTER__{key.upper()}": str(value) for key, value in settings.items()}
        worker = Worker(self.folder / (name or f"worker-{number}"), self.config, number, env)
        self.callback(worker.launch().kill)
        return worker

    def client(self, user):
        client = Client(CallbackAPIVersion.VERSION2, os.urandom(8).hex())
        client.username_pw_set(user, self.password(user))
        if self.tls:
            client.tls_set(str(self.secrets / "ca.pem"))
        return client

    def publish(self, rounds, qos=1):
        """As stations do: each round of (topic, payload) is sent, to one node after another, until it is confirmed."""
        rounds, ports = iter(rounds), cycle(mqtt for _, mqtt, _ in self.ports)
        current, failures = next(rounds, None), 0
        while current is not None:
            client, waiting = self.client("station"), set()
            client.max_inflight_messages_set(0)
            client.on_publish = lambda _client, _data, mid, *_, waiting=waiting: waiting.discard(mid)
            with suppress(OSError):
                client.connect("127.0.0.1", next(ports))
                _drain(client, waiting)
                while current is not None:
                    for topic, payload in current:
                        text = json.dumps(payload) if isinstance(payload, dict | list) else payload
                        sent = client.publish(topic, text, qos)
                        if qos:  # otherwise it has been written already
                            waiting.add(sent.mid)
                    _drain(client, waiting)
                    current, failures = next(rounds, None), 0
            client._reset_sockets()
            if current is not None:
                assert (failures := failures + 1) < 100, "no node takes the messages"
                time.sleep(0.3)

    def view(self, topic):
        """A list that fills with what is published there, as long as the last node lives."""
        client, messages, subscribed = self.client("viewer"), [], []
        client.reconnect_delay_set(0.2, 0.5)
        client.on_connect = lambda *_: client.subscribe(topic)
        client.on_subscribe = lambda *_: subscribed.append(True)
        client.on_message = lambda _client, _data, message: messages.append(message)
        client.connect("127.0.0.1", self.ports[-1][1])
        client.loop_start()
        for step in (client._reset_sockets, client.loop_stop, client.disconnect):
            self.callback(step)
        wait_for(lambda: subscribed, "the subscription")
        return messages


def _drain(client, waiting):
    deadline, left = time.monotonic() + 5, len(waiting)
    while waiting or not client.is_connected():
        if len(waiting) < left:
            deadline, left = time.monotonic() + 5, len(waiting)
        if client.loop(0.1) or time.monotonic() > deadline:
            raise ConnectionError("the node does not answer")


def total(workers, count):
    return sum(worker.status()[count] for worker in workers)
