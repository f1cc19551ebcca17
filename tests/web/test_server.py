"""Whom the server answers, and how it stands up to clients that stall."""

import resource
import socket
import time
from contextlib import suppress

import pytest

from kmwatch.config import load
from kmwatch.errors import UserError
from kmwatch.web import connections
from kmwatch.web.server import WebServer
from tests.outputs.receivers import LIMIT, dip, receiver
from tests.servers import wait_for


@pytest.fixture
def port_of():
    """Starts a server with these settings, and no daemon behind it."""
    servers = []

    def start(listen="127.0.0.1:0", outputs=None, **http):
        servers.append(WebServer(None, load(None, http={"listen": listen, **http}, outputs=outputs), "the-token"))
        servers[-1].start()
        return int(servers[-1].address.rpartition(":")[2])

    yield start
    for server in servers:
        server.stop()


def status(port, host, path="/healthz"):
    with socket.create_connection(("127.0.0.1", port), timeout=30) as client:
        client.sendall(f"GET {path} HTTP/1.1\r\nHost: {host}\r\n\r\n".encode())
        return int(client.recv(100).split()[1])


def test_a_page_that_points_its_own_name_at_the_daemon_reads_nothing(port_of, caplog):
    port = port_of()
    for host in ("localhost", "LOCALHOST:8080", "localhost.", f"127.0.0.1:{port}", "127.0.0.2", "[::1]:9464"):
        assert status(port, host) == 200, host
    strangers = ("rebound.example:9464", "localhost.example", "127.0.0.1.example", "192.0.2.1", "*", "", "[", "a..b")
    for host in strangers:
        for path in ("/", "/metrics", "/api/stations", "/static/style.css"):
            assert status(port, host, path) == 421, (host, path)
    assert "'rebound.example:9464'. If that is this daemon, add it to http.allowed_hosts" in caplog.text


def test_configured_names_are_answered_however_they_were_typed(port_of):
    names = ["https://Water.example.org:8443/river/", " kmwatch:9464 ", "*.svc.example", "río.example", "2001:db8::1"]
    port = port_of(allowed_hosts=names, url="https://pages.example/water")
    for host in ("water.example.org", "kmwatch:1", "a.b.svc.example", "xn--ro-nja.example", "[2001:db8::1]:80"):
        assert status(port, host) == 200, host
    assert [status(port, host) for host in ("pages.example", "example.org", "xsvc.example")] == [200, 421, 421]
    linked = port_of(outputs={"alertmanager": {"url": "http://127.0.0.1:1", "status_page": "https://old.example/"}})
    assert status(linked, "old.example") == 200
    with pytest.raises(UserError, match=r"http.allowed_hosts\[1\]: give a host's name"):
        load(None, http={"allowed_hosts": ["a.example, b.example"]})


def test_on_every_interface_any_address_and_the_machines_name_are_answered(port_of):
    port = port_of("0.0.0.0:0")
    assert [status(port, host) for host in ("192.0.2.1:9464", socket.gethostname(), "x.example")] == [200, 200, 421]


STALLS = {
    "silent": b"",
    "in its head": b"GET / HTTP/1.1\r\nHo",
    "in its body": b"POST /healthz HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{",
}


def test_a_thousand_stalled_clients_stop_neither_the_health_check_nor_the_webhook(mosquitto, daemon, running):
    hook = running(receiver())
    watch = daemon(f'{LIMIT}[outputs.webhook]\nurl = "{hook.url}"')
    resource.prlimit(watch.process.pid, resource.RLIMIT_NOFILE, (512, 512))
    for stall in [*STALLS.values()] * 300:  # few enough for this process's own descriptors
        running(socket.create_connection(("127.0.0.1", watch.port))).sendall(stall)
    assert watch.get("/healthz").status_code == 200
    mosquitto.publish([dip("weir")])
    wait_for(lambda: len(hook.accepted) == 2, "the alerts")
    assert "Too many open files" not in watch.log


@pytest.mark.parametrize("stall", STALLS)
def test_a_request_must_come_whole_in_time_however_it_drips(port_of, monkeypatch, stall):
    monkeypatch.setattr(connections, "_PATIENCE_SECONDS", 0.2)
    with socket.create_connection(("127.0.0.1", port_of())) as client:
        client.sendall(STALLS[stall])
        with pytest.raises(ConnectionError):  # noqa: PT012
            for _ in range(90):
                time.sleep(0.1)
                client.sendall(b"s")


def test_a_client_that_takes_no_answer_is_dropped(port_of, monkeypatch):
    monkeypatch.setattr(connections, "_PATIENCE_SECONDS", 0.2)
    with socket.socket() as client:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        client.connect(("127.0.0.1", port_of()))
        client.setblocking(False)

        def dropped():
            try:
                with suppress(BlockingIOError):
                    client.send(b"GET /static/style.css HTTP/1.1\r\nHost: localhost\r\n\r\n" * 100)
            except ConnectionError:
                return True

        wait_for(dropped, "the server to hang up")
