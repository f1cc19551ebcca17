"""The commands, against a real daemon."""

import csv
import json
import time

import pytest

from kmwatch.demo.simulation import Fault, simulate
from tests.commands import run_here
from tests.servers import free_port, wait_for

RECORD = simulate("river", 700, faults=[Fault("step", "ph", 600, 100, size=8)])


def kmwatch(*words, code=0):
    done = run_here(*words)
    assert done.returncode == code, done.stderr
    return done.stderr if code else done.stdout


def readings(station, start, end):
    return f"stations/{station}/readings", [RECORD.message(row) for row in range(start, end)]


@pytest.fixture
def service(daemon, mosquitto):
    service = daemon()
    service.ask = lambda *words, code=0: kmwatch(
        *words, "--listen", service.listen, "--state", service.state, code=code
    )
    mosquitto.publish([readings("mill", 0, 590), readings("weir", 0, 590)])
    service.wait_for_readings(1180)
    return service


def test_a_probe_is_cleaned_without_an_alert_even_across_a_restart(service, mosquitto, tmp_path):
    assert "under maintenance until" in service.ask("maintenance", "mill", "--variable", "ph", "--for", "3h")
    service.kill()
    service.start()
    mosquitto.publish([readings("mill", 590, 620), readings("weir", 590, 620)])
    service.wait_for_readings(1240)
    _, first, second, *_ = service.ask("status").splitlines()
    assert first.split()[:3] == ["weir", "alerting", "620"]
    assert "Maintenance of ph until" in second
    service.ask("incidents", "--out", tmp_path / "incidents.csv")
    rows = csv.DictReader((tmp_path / "incidents.csv").read_text("utf-8-sig").splitlines())
    assert {(row["station"], row["variable"], row["status"]) for row in rows} == {("weir", "ph", "firing")}
    service.ask("maintenance", "mill", "--variable", "ph", "--end")
    assert json.loads(service.ask("status", "mill", "--json"))["maintenance"] == []


def test_rebaseline_closes_the_incident_and_forget_removes_the_station(service, mosquitto):
    mosquitto.publish([readings("weir", 590, 620)])
    wait_for(lambda: service.stations()["weir"]["state"] == "alerting")
    service.ask("rebaseline", "weir")
    assert "rebaselined" in service.ask("incidents", "weir")
    assert service.get("/api/incidents?open=true").json() == []
    service.ask("forget", "mill")
    service.kill()
    service.start()
    assert list(service.stations()) == ["weir"]
    assert service.metric("kmwatch_station_state", station="mill") is None


def test_rejected_messages_are_shown_and_cannot_steer_the_terminal(service, mosquitto):
    mosquitto.publish([("stations/mill/readings", b"CAL \x1b[2J\xff")])
    wait_for(lambda: service.get("/api/rejected").json())
    shown = service.ask("rejected")
    assert "stations/mill/readings" in shown
    assert r"CAL \x1b[2J\xff" in shown


def test_mistakes_are_named(service, tmp_path):
    assert "mil" in service.ask("maintenance", "mil", code=1)
    assert "salinity" in service.ask("rebaseline", "mill", "--variable", "salinity", code=1)
    assert "with its unit" in service.ask("maintenance", "mill", "--for", "2", code=1)
    elsewhere = ("rebaseline", "mill", "--listen", service.listen, "--state", tmp_path)
    assert "cannot read the token" in kmwatch(*elsewhere, code=1)
    (tmp_path / "token").write_text("another")
    assert "not the token" in kmwatch(*elsewhere, code=1)
    assert "no daemon answers" in kmwatch("status", "--listen", f"127.0.0.1:{free_port()}", code=1)


def test_an_incident_is_dealt_with_and_the_record_is_exported(service, mosquitto, tmp_path):
    mosquitto.publish([readings("weir", 590, 620)])
    incident = wait_for(lambda: service.incidents("weir"))[0]["id"]
    service.ask("ack", incident, "--by", "ana", "--note", "=on my way")
    assert f"incident {incident}" in service.ask("note", incident, "probe was buried")
    assert "times the usual evidence" in service.ask("verdict", incident, "false")
    (lesson,) = json.loads(service.ask("lessons", "--json"))
    assert (lesson["station"], lesson["variable"], lesson["false"], lesson["factor"] > 1) == ("weir", "ph", 1, True)
    (row,) = (line.split() for line in service.ask("incidents").splitlines() if incident in line)
    assert row[row.index(incident) :][1:3] == ["ana", "false"]
    assert "undone" in service.ask("unlearn", incident)
    assert "taught nothing" in service.ask("lessons", "weir")
    planned = service.ask("maintenance", "mill", "weir", "--from", "2100-06-01", "--for", "1d")
    assert planned.count("will be under maintenance from 2100-06-01 00:00:00 to 2100-06-02") == 2
    assert "mill was not under maintenance" in service.ask("maintenance", "mill", "--end")
    service.kill()
    service.start()
    service.ask("actions", "weir", "--out", tmp_path / "actions.csv")
    rows = list(csv.DictReader((tmp_path / "actions.csv").read_text("utf-8-sig").splitlines()))
    assert [row["action"] for row in rows] == ["maintenance", "unlearn", "false", "note", "ack"]
    assert (rows[-1]["by"], rows[-1]["note"], rows[-1]["incident"]) == ("ana", "'=on my way", incident)


def test_a_mistyped_limit_is_pointed_out_once_it_has_had_its_chance(daemon, mosquitto):
    service, hint = daemon("variables.turbidty.max = 50"), "Did you mean &#39;turbidity&#39;?"
    mosquitto.publish([readings("mill", 0, 3)])
    service.wait_for_readings(3)
    time.sleep(1)  # Two rounds of chores.
    assert service.status()["warnings"] == []

    mosquitto.publish([readings("mill", 3, 12)])
    (warning,) = wait_for(lambda: service.status()["warnings"], "the warning")
    assert warning in kmwatch("status", "--listen", service.listen, "--state", service.state)
    assert hint in service.get("/").text
    assert (service.log.count(warning), service.status()["ready"]) == (1, True)

    service.reload("variables.nitrate.max = 50")
    wait_for(lambda: "'nitrate'" in "".join(service.status()["warnings"]), "the next warning")
    mosquitto.publish([("stations/mill/readings", RECORD.message(12) | {"nitrate": 3})])
    wait_for(lambda: not service.status()["warnings"], "the warning to go")
