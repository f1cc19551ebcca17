"""Real Alertmanagers, and whom they page."""

import lzma
import sqlite3
import time
from collections import defaultdict
from contextlib import ExitStack, closing
from datetime import datetime, timedelta
from unittest.mock import Mock

import httpx
import orjson
import pytest
import yaml

from kmwatch.config import Settings, load
from kmwatch.engine import Engine
from kmwatch.errors import UserError
from kmwatch.events import Outcome
from kmwatch.service.destinations import Destinations
from kmwatch.store import Store, move_messages
from kmwatch.store.database import FILE
from tests.engine.driving import NOW, batch
from tests.outputs.receivers import DIP, LIMIT, dip, receiver, settle
from tests.servers import ROOT, Server, free_port, wait_for
from tests.store import sample

SHIPPED = ROOT / "deploy" / "alertmanager" / "alertmanager.yml"


class Alertmanager(Server):
    """With the shipped routes, and each receiver a path of `pager`."""

    def __init__(self, folder, pager, **timing):
        port, config = free_port(), yaml.safe_load(SHIPPED.read_text())
        options = ["--config.file=am.yml", f"--web.listen-address=127.0.0.1:{port}", "--cluster.listen-address="]
        super().__init__(["prometheus-alertmanager", *options, "--storage.path=data"], port, folder / str(port))
        self.url, self._pager = f"http://127.0.0.1:{port}", pager
        config["route"] |= timing
        for each in config["receivers"]:
            each["webhook_configs"] = [{"url": f"{pager.url}/{port}/{each['name']}"}]
        (self.folder / "am.yml").write_text(yaml.safe_dump(config))

    def active(self):
        return httpx.get(f"{self.url}/api/v2/alerts", trust_env=False, verify=False).json()

    def pages(self, status):
        """The receiver and the alert, for each that has been told with this status."""
        mine = [body for path, _, body in self._pager.requests[:] if path.startswith(f"/{self.port}/")]
        return [(body["receiver"], alert) for body in mine for alert in body["alerts"] if alert["status"] == status]


@pytest.fixture
def alertmanager(program, running, tmp_path):
    program("prometheus-alertmanager")
    pager = running(receiver())
    return lambda **timing: running(Alertmanager(tmp_path, pager, **timing))


@pytest.fixture
def outputs(running, tmp_path):
    """A store and its destinations, for a test that keeps the clock itself. Asking again is a restart."""
    stores = defaultdict(lambda: running(ExitStack()))

    def make(*urls, folder=tmp_path / "state", **more):
        given = {"mqtt": {"enabled": False}, "alertmanager": {"url": urls}}
        settings = Settings(state={"dir": folder}, outputs=given, **more)
        stores[folder].close()
        store = stores[folder].enter_context(closing(Store(settings.state, settings.rules)))
        return store, Destinations(settings, store, lambda: None)

    return make


def announce(store, destinations, alerts):
    store.record(alerts)
    destinations.post(Outcome(alerts=alerts))
    store.commit()


def short_incident(station="weir"):
    engine = Engine(Settings(variables={"do": {"min": 6}}).rules)
    times = [NOW + (row - len(DIP)) * 900_000_000 for row in range(len(DIP))]
    return engine.apply(batch(times, [[value] for value in DIP], ["do"], station)).alerts


def test_an_incident_within_one_upload_pages_with_every_default(alertmanager, mosquitto, daemon):
    manager = alertmanager()
    watch = daemon(f'{LIMIT}[outputs.alertmanager]\nurl = "{manager.url}"\nlabels.network = "north"')
    fresh = [{"time": time.time() - len(DIP) + row, "do": value} for row, value in enumerate(DIP)]
    mosquitto.publish([("stations/weir/readings", fresh)])
    alert = wait_for(lambda: dict(manager.pages("firing")).get("water"), "the page, after half a minute", 90)
    (incident,) = [each for each in watch.incidents("weir") if each["reason"] == "limit"]
    assert incident["status"] == "resolved"
    wanted = {"incident": incident["id"], "kind": "water", "variable": "do", "network": "north"}
    assert alert["labels"].items() >= wanted.items()
    assert alert["annotations"].items() >= {"variables": "do", "worst": "1.5"}.items()
    assert alert["generatorURL"] == f"{watch.url}/incident?id={incident['id']}"


def test_an_incident_that_came_and_went_in_an_outage_pages_and_then_resolves(alertmanager, mosquitto, daemon):
    manager = alertmanager(group_wait="1s", group_interval="1s")
    manager.kill()
    watch = daemon(f'{LIMIT}[outputs.alertmanager]\nurl = "{manager.url}"\nhold = "4s"')
    mosquitto.publish([dip("weir")])
    wait_for(lambda: watch.status()["delivery_failures"]["alertmanager"], "a failure")
    manager.start()
    ((_, alert),) = wait_for(lambda: manager.pages("resolved"), "the end")
    assert (len(manager.pages("firing")), alert["annotations"]["resolution"]) == (1, "recovered")
    watch.wait_until_sent()


def test_an_incident_fires_for_a_whole_group_interval_whatever_restarts(alertmanager, outputs):
    manager = alertmanager()
    store, destinations = outputs(manager.url)
    announce(store, destinations, short_incident())
    settle(destinations, 0)
    assert (len(manager.active()), destinations.depths) == (1, {"alertmanager": 1})
    manager.kill()
    settle(destinations, 60)
    manager.start()
    settle(destinations, 1000)
    settle(destinations, 1300)
    assert len(manager.active()) == 1

    store.commit()
    manager.kill()
    manager.start()
    store, destinations = outputs(manager.url)
    settle(destinations, 0)
    assert len(manager.active()) == 1
    settle(destinations, 320)
    store.commit()
    assert (manager.active(), store.outbox.alertmanager.waiting()) == ([], [])


def test_an_incident_fires_though_the_daemons_clock_is_days_behind(alertmanager, outputs, monkeypatch):
    behind = Mock(wraps=datetime, now=lambda zone: datetime.now(zone) - timedelta(days=3))
    monkeypatch.setattr("kmwatch.outputs.alertmanager.datetime", behind)
    manager = alertmanager()
    store, destinations = outputs(manager.url)
    announce(store, destinations, short_incident())
    for now in (0, 5):
        settle(destinations, now)
    assert len(manager.active()) == 1


def test_each_of_several_is_told_and_one_that_was_away_neither_pages_late_nor_goes_on_firing(alertmanager, outputs):
    steady, flaky = alertmanager(), alertmanager()
    store, destinations = outputs(steady.url, flaky.url + "/api/v2/alerts")
    firing, resolved = short_incident()
    announce(store, destinations, [firing])
    for now in (0, 400):
        settle(destinations, now)
    flaky.kill()
    flaky.start()
    settle(destinations, 500)
    assert len(steady.active()) == len(flaky.active()) == 1

    cut_off = destinations.couriers.pop()
    announce(store, destinations, [resolved, *short_incident("mill")])
    for now in (600, 1000):
        settle(destinations, now)
    assert (steady.active(), len(flaky.active()), destinations.depths) == ([], 1, {"alertmanager": 0})
    destinations.couriers.append(cut_off)
    settle(destinations, 1100)
    assert flaky.active() == []
    settle(destinations, 9000)
    store.commit()
    assert (store.outbox.alertmanager.waiting(), destinations.depths) == ([], {"alertmanager": 0})


def test_the_kinds_go_to_different_people_whatever_a_stations_clock_says(alertmanager, outputs):
    manager = alertmanager(group_wait="0s")
    store, destinations = outputs(manager.url)
    odd = {"kind": "sensor", "started": "2099-01-01T00:00:00Z", "follows": "0123", "variables": ["do", "ph"]}
    announce(store, destinations, [*short_incident(), *(alert | odd for alert in short_incident("mill"))])
    settle(destinations, 0)
    pages = dict(wait_for(lambda: len(manager.pages("firing")) == 2 and manager.pages("firing")))
    assert {told: alert["labels"]["station"] for told, alert in pages.items()} == {"water": "weir", "sensors": "mill"}
    assert pages["sensors"]["annotations"].items() >= {"follows": "0123", "variables": "do, ph"}.items()
    settle(destinations, 400)
    assert (manager.active(), destinations.failures) == ([], {"alertmanager": 0})


def test_an_incident_from_before_an_upgrade_keeps_its_labels_until_it_ends(alertmanager, outputs, tmp_path):
    (tmp_path / FILE).write_bytes(lzma.decompress((sample.HERE / "format-1.sqlite.xz").read_bytes()))
    with closing(sqlite3.connect(tmp_path / FILE)) as connection, connection:
        texts = [text for (text,) in connection.execute("SELECT alert FROM incidents WHERE open")]
        connection.execute("UPDATE outbox SET messages = ? WHERE last = (3 << 56) + 2", (b"\n".join(texts[:2]),))
    names = ("station", "severity", "variable", "reason")
    old = [
        {"alertname": "KmwatchIncident", "incident": alert["id"]} | {name: alert[name] for name in names if alert[name]}
        for alert in map(orjson.loads, texts)
    ]
    manager = alertmanager()
    httpx.post(f"{manager.url}/api/v2/alerts", json=[{"labels": labels} for labels in old], trust_env=False)

    store, destinations = outputs(manager.url, folder=tmp_path, **sample.SETTINGS)
    settle(destinations, 0)
    assert len(old) >= 2
    assert sorted(sorted(alert["labels"].items()) for alert in manager.active()) == sorted(
        sorted(o.items()) for o in old
    )
    assert all(alert["annotations"]["summary"] for alert in manager.active())

    heir, _ = outputs(manager.url)  # as when a cluster is resized
    move_messages(lambda *_: True, store, heir)
    heir, destinations = outputs(manager.url)
    announce(heir, destinations, [alert | {"status": "resolved"} for alert in store.incidents.latest(open_only=True)])
    for now in (0, 400):
        settle(destinations, now)
    assert manager.active() == []


def test_addresses_come_from_the_environment_too_and_a_bad_one_is_named_without_its_password(monkeypatch):
    for given, count in (("http://a:9093", 1), ('["http://a:9093", "http://b:9093", "http://a:9093/"]', 2)):
        monkeypatch.setenv("KMWATCH_OUTPUTS__ALERTMANAGER__URL", given)
        assert len(load(None).outputs.alertmanager.urls) == count
    for given in ("[]", '["http://a:9093", "me:hunter2@b"]', "http://a:9093,http://b:9093"):
        monkeypatch.setenv("KMWATCH_OUTPUTS__ALERTMANAGER__URL", given)
        with pytest.raises(UserError, match=r"outputs\.alertmanager\.url") as raised:
            load(None)
        assert "hunter2" not in str(raised.value)
