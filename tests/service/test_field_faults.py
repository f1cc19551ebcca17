"""Twelve faults that users of similar tools have met, each through a real broker and the real command."""

import json
import os
import random
import signal
import time

import psutil
import pytest

from kmwatch.config import load
from kmwatch.demo.simulation import START, simulate
from kmwatch.engine import Engine
from kmwatch.times import MINUTE, iso
from tests.servers import Kmwatch, Mosquitto, wait_for
from tests.service.messages import reading, sent, topic


@pytest.fixture(scope="module")
def broker(program, tmp_path_factory):
    program("mosquitto")
    with Mosquitto(tmp_path_factory.mktemp("broker")) as broker:
        yield broker


@pytest.fixture(scope="module")
def watch(broker, tmp_path_factory):
    """One daemon for the faults that need no restart. Each uses stations of its own."""
    with Kmwatch(tmp_path_factory.mktemp("daemon"), broker.url) as daemon:
        yield daemon


def rejections(daemon):
    return daemon.metric("kmwatch_rejected_total")


def test_a_broker_that_forgot_the_session_is_subscribed_to_again(program, running, tmp_path):
    program("mosquitto")
    broker = running(Mosquitto(tmp_path / "broker", durable=False))
    daemon = running(Kmwatch(tmp_path / "daemon", broker.url))
    broker.publish([reading("a", 0, ph=7.0)])
    daemon.wait_for_readings(1)
    broker.kill()
    wait_for(lambda: "no connection" in daemon.get("/readyz").text)
    assert daemon.get("/healthz").status_code == 200
    broker.start()
    wait_for(daemon.up)
    broker.publish([reading("a", 1, ph=7.1)])
    assert daemon.wait_for_station("a", 2)["readings"] == 2
    assert "had no session" in daemon.log
    statuses = running(broker.collect("kmwatch/status/#"))
    assert wait_for(statuses.json)[0]["state"] == "warming"


def test_a_thousand_bad_messages_are_counted_and_block_nothing(broker, watch):
    before, lines = rejections(watch), watch.log.count("\n")
    broker.publish([(topic("cal"), "CAL")] * 1001 + [reading("cal", 0, ph=7.0)])
    assert watch.wait_for_station("cal", 1)["values"] == {"ph": 7.0}
    assert rejections(watch) - before == 1001
    assert watch.log.count("\n") - lines <= 20
    assert len(watch.get("/api/rejected?limit=1000").json()) == 1000


def test_retained_messages_count_once_across_restarts(mosquitto, daemon):
    retained = [reading("timed", 0, ph=7.0), (topic("untimed"), {"ph": 7.0}), (topic("bad"), "CAL")]
    mosquitto.publish(retained, retain=True)
    watch = daemon()
    mosquitto.publish([(topic("live"), "CAL")], retain=True)
    for restarts, stop in enumerate((watch.kill, watch.stop, None)):
        mosquitto.publish([reading("marker", restarts, ph=7.0)])
        watch.wait_for_station("marker", restarts + 1)
        assert [watch.stations()[name]["readings"] for name in ("timed", "untimed")] == [1, 1]
        assert rejections(watch) == 2
        if stop:
            stop()
            watch.start()


def test_binary_is_one_rejection_with_a_reason(broker, watch):
    before = rejections(watch)
    broker.publish([(topic("gzip"), bytes.fromhex("1f8b0800"))])
    wait_for(lambda: rejections(watch) > before)
    assert rejections(watch) == before + 1
    latest = watch.get("/api/rejected").json()[0]
    assert (latest["topic"], latest["reason"]) == (topic("gzip"), "not_text")


def test_any_name_may_be_a_variable(broker, watch):
    broker.publish([reading("names", 0, **{"do_mg/L": 8.5, "溶解氧": 8.25})])
    watch.wait_for_station("names", 1)
    assert watch.metric("kmwatch_station_value", station="names", variable="do_mg/L") == 8.5
    assert watch.metric("kmwatch_station_value", station="names", variable="溶解氧") == 8.25


def test_silence_is_one_incident_and_outages_do_not_count(mosquitto, daemon, running):
    alerts = running(mosquitto.collect("kmwatch/alerts/#"))
    watch = daemon('[silence]\ninterval = "1s"\nmissed = 2')
    mosquitto.publish([reading("quiet", 0, ph=7.0)])
    watch.wait_for_readings(1)
    assert watch.metric("kmwatch_station_value", station="quiet") == 7.0
    mosquitto.stop()
    time.sleep(2.5)
    mosquitto.start()
    wait_for(watch.up)
    assert not watch.incidents("quiet")

    wait_for(lambda: watch.stations()["quiet"]["state"] == "silent")
    assert watch.metric("kmwatch_station_value", station="quiet") is None
    watch.wait_until_sent()
    watch.kill()
    assert watch.start().stations()["quiet"]["state"] == "silent"
    mosquitto.publish([reading("quiet", 96, ph=7.0)])
    wait_for(lambda: any(alert["status"] == "resolved" for alert in alerts.json()))
    assert {(alert["id"], alert["reason"]) for alert in alerts.json()} == {(alerts.json()[0]["id"], "silence")}


def test_the_connection_outlasts_a_burst_longer_than_the_keepalive(mosquitto, daemon):
    """QoS 0 is the hard case, with no acknowledgements to show the broker that the daemon lives."""
    watch = daemon('[broker]\nkeepalive = "2s"')
    record = simulate("buoy", 30_000)
    parts = [json.dumps([*map(record.message, range(start, start + 2000))]) for start in range(0, 30_000, 2000)]
    os.kill(watch.process.pid, signal.SIGSTOP)
    mosquitto.publish([(topic(f"s{number}"), part) for number in range(5) for part in parts], qos=0)
    started, process = time.monotonic(), psutil.Process(watch.process.pid)
    while time.monotonic() - started < 4.2:  # a slow machine: it runs for a few moments in each tenth of a second
        os.kill(watch.process.pid, signal.SIGSTOP)
        time.sleep(0.1)
        os.kill(watch.process.pid, signal.SIGCONT)
        used, woken = process.cpu_times()[:2], time.monotonic()
        while process.cpu_times()[:2] == used and time.monotonic() - woken < 0.1:  # a tick of CPU, whatever else runs
            time.sleep(0.004)
    watch.wait_for_readings(150_000)
    assert watch.log.count("Connected to") == 2
    assert "No connection" not in watch.log


def test_repeats_are_duplicates(broker, watch):
    before = watch.metric("kmwatch_duplicates_total")
    broker.publish([reading("repeats", 0, ph=7.0)] * 4 + [reading("repeats", 1, ph=7.0)])
    assert watch.wait_for_station("repeats", 2)["readings"] == 2
    assert watch.metric("kmwatch_duplicates_total") - before == 3


def test_missing_values_are_not_anomalies(broker, watch):
    chance = random.Random(0)
    usual = [round(chance.uniform(30.8, 31.4), 1) for _ in range(600)]
    broker.publish([reading("gaps", row, salinity=value) for row, value in enumerate(usual)])
    before = watch.wait_for_station("gaps", 600)
    assert before["state"] == "normal"
    broker.publish(
        [reading("gaps", row, salinity=value) for row, value in enumerate([31.0, None, 31.1, None, 31.2], 600)]
    )
    wait_for(lambda: watch.stations()["gaps"]["values"] == {"salinity": 31.2})
    assert watch.stations()["gaps"]["anomalies"] == before["anomalies"]
    assert not watch.incidents("gaps")


def test_a_flicker_after_identical_readings_is_no_alert(broker, watch):
    values = [7.0] * 800 + [7.01] + [7.0] * 10
    broker.publish([reading("flat", row, ph=value) for row, value in enumerate(values)])
    assert watch.wait_for_station("flat", len(values))["state"] == "normal"
    assert not watch.incidents("flat")


@pytest.mark.parametrize("wrong", ["2000-01-01T00:00:00Z", "2099-01-01T00:00:00Z"])
def test_a_wrong_clock_is_reported_and_blocks_nothing(broker, watch, wrong):
    station, record = f"clock{wrong[:4]}", simulate("river", 700, seed=2)
    messages, late = sent(station, record), watch.status()["late"]
    broker.publish([*messages[:600], (topic(station), record.message(600) | {"time": wrong}), *messages[601:]])
    entry = watch.wait_for_station(station, 700)
    anyway = {each["id"] for each in Engine(load(None).rules).apply(record.batch(station)).alerts}
    caused = [(each["reason"], each["status"]) for each in watch.incidents(station) if each["id"] not in anyway]
    assert caused == [("clock", "resolved")]
    assert (entry["state"], entry["last_reading"]) == ("normal", record.message(699)["time"])
    assert watch.status()["late"] - late <= 1


def test_a_swapped_probe_stays_open_until_a_rebaseline_and_is_then_normal(broker, watch):
    chance = random.Random(0)
    levels = [3.08] * 1000 + [0.20] + [None] * 6 + [4.09] * 6000
    messages = [
        (topic("swap"), {"time": iso(START + row * 5 * MINUTE), "level": round(level + chance.gauss(0, 0.01), 3)})
        for row, level in enumerate(levels)
        if level is not None
    ]
    broker.publish(messages[:4001])
    assert watch.wait_for_station("swap", 4001)["state"] == "alerting"
    critical, warning = watch.incidents("swap")
    assert (warning["severity"], critical["severity"], critical["status"]) == ("warning", "critical", "firing")

    watch.order("rebaseline", station="swap").raise_for_status()
    broker.publish(messages[4001:])
    assert watch.wait_for_station("swap", len(messages))["state"] == "normal"
    critical, warning = watch.incidents("swap")
    assert (warning["status"], critical["resolution"]) == ("resolved", "rebaselined")
