import csv
import io
import socket

import pytest

from kmwatch.config import load
from kmwatch.errors import UserError
from kmwatch.store import CannotStoreError
from kmwatch.times import MINUTE
from kmwatch.web.server import WebServer
from tests.web.canned import AWKWARD, Canned, alert, summary

TOKEN = {"Authorization": "Bearer the-token"}


@pytest.fixture
def canned():
    daemon = Canned([summary("weir", maintenance={None: 2**55}), summary(AWKWARD)])
    daemon.commands = []
    daemon.submit = lambda *commands: daemon.commands.extend(commands)
    return daemon


def test_health_and_readiness(serve, canned):
    client = serve(canned)
    assert (client.get("/healthz").status_code, client.get("/readyz").status_code) == (200, 200)
    canned.problems = ["The disk is full."]
    assert (client.get("/healthz").status_code, client.get("/readyz").status_code) == (200, 503)
    assert client.get("/readyz").text == "The disk is full.\n"


@pytest.mark.parametrize("action", ["maintenance", "resume", "rebaseline", "forget"])
def test_nothing_changes_without_the_token(serve, canned, action):
    client = serve(canned)
    order = {"station": "weir"} | ({"duration": "1h"} if action == "maintenance" else {})
    for given in (b"", b"Bearer", b"Bearer the-toke", b"Basic the-token", "Bearer tökén".encode()):
        assert client.post(f"/api/{action}", json=order, headers={"Authorization": given}).status_code == 401
    assert client.get(f"/api/{action}", headers=TOKEN).status_code == 405
    assert canned.commands == []
    assert client.post(f"/api/{action}", json=order, headers=TOKEN).status_code == 200
    assert [command.action for command in canned.commands] == [action]


def test_maintenance_lasts_as_long_as_was_asked(serve, canned):
    serve(canned).post(
        "/api/maintenance", json={"station": AWKWARD, "variable": "ph", "duration": "90m"}, headers=TOKEN
    )
    [command] = canned.commands
    assert (command.station, command.variable, command.until - command.now) == (AWKWARD, "ph", 90 * MINUTE)


@pytest.mark.parametrize(
    ("action", "body", "status", "words"),
    [
        ("maintenance", "{", 400, "Invalid JSON"),
        ("maintenance", '{"station": "weir", "duration": 2}', 400, "duration: give a duration with its unit"),
        ("maintenance", '{"station": "weir", "duration": "0h"}', 400, "greater than"),
        ("rebaseline", '{"station": "weir", "varaible": "ph"}', 400, "varaible"),
        ("forget", '{"station": "weir", "variable": "ph"}', 400, "variable"),
        pytest.param("forget", " " * 70_000, 413, "over", id="huge"),
    ],
)
def test_a_bad_order_is_refused_with_its_cause(serve, canned, action, body, status, words):
    response = serve(canned).post(f"/api/{action}", content=body, headers=TOKEN)
    assert response.status_code == status
    assert words in response.json()["error"]
    assert canned.commands == []


def test_an_order_that_cannot_be_stored_is_not_blamed_on_the_caller(serve, canned):
    def submit(command):
        raise CannotStoreError("the disk is full")

    canned.submit = submit
    response = serve(canned).post("/api/forget", json={"station": "weir"}, headers=TOKEN)
    assert (response.status_code, response.json()) == (503, {"error": "the disk is full"})


def test_exported_text_stays_text_and_numbers_stay_numbers(serve):
    daemon = Canned(history=[alert("=1+1", observed=-2.5, unit="µS/cm"), alert(AWKWARD)])
    exported = serve(daemon).get("/api/incidents?format=csv").content
    first, second = csv.DictReader(io.StringIO(exported.decode("utf-8-sig"), newline=""))
    assert (first["station"], first["observed"], first["unit"]) == ("'=1+1", "-2.5", "µS/cm")
    assert first["id"].startswith("'=")
    assert second["station"] == AWKWARD


def test_a_busy_port_is_the_users_error_and_a_stopped_server_frees_its_own(serve, canned):
    client = serve(canned)
    settings = load(None, http={"listen": client.server.address})
    with pytest.raises(UserError, match=f"cannot listen on {client.server.address}"):
        WebServer(canned, settings, "token")
    client.get("/healthz")
    client.server.stop()
    assert not client.server.alive
    socket.create_server((settings.http.host, settings.http.port)).close()


@pytest.mark.parametrize("listen", ["9464", ":9464", "host", "host:70000", "::1:9464"])
def test_an_address_needs_a_host_and_a_port(listen):
    with pytest.raises(UserError, match="a host and a port"):
        load(None, http={"listen": listen})
