import time

import psutil

from benchmarks.durability.faults import file_size_limit, publish_while_held, run
from benchmarks.durability.traffic import mixed_traffic
from kmwatch.demo.simulation import simulate
from tests.servers import Kmwatch, Mosquitto, wait_for
from tests.service.messages import reading, sent, topic


def test_kills_restarts_and_a_full_disk_change_nothing(program, tmp_path):
    program("mosquitto")
    messages = mixed_traffic(stations=8, rows=1500)
    calm, _ = run(tmp_path / "calm", messages)
    rough, _ = run(tmp_path / "rough", messages, kills=3, restarts=1, full_disks=1)
    assert rough == calm
    assert set(calm["readings by station"].values()) == {1500}
    assert len(calm["readings archived"]) == calm["kmwatch_readings_total"]
    assert calm["kmwatch_incidents_total"] >= 8
    assert calm["kmwatch_rejected_total"] > 0


def test_a_redelivery_counts_once_whatever_it_holds(mosquitto, daemon):
    """The connection is lost while a commit waits for room, so the broker sends again what then gets committed."""
    watch = daemon('[broker]\nkeepalive = "2s"')
    record = simulate("river", 1100)
    history = [{"time": record.time.item(row), "ph": record.values.item(row, 1)} for row in range(1100)]
    with file_size_limit(watch):
        publish_while_held(
            mosquitto, watch, [(topic("untimed"), {"ph": 7}), (topic("bad"), "CAL"), (topic("long"), history)]
        )
        wait_for(lambda: watch.metric("kmwatch_paused"))
        assert watch.get("/readyz").status_code == 503
        assert "not carried out" in watch.order("forget", station="untimed").text
        mosquitto.stop()
        wait_for(lambda: not watch.status()["connected"])
    mosquitto.start()
    mosquitto.publish([reading("marker", 0, ph=7.0)])
    watch.wait_for_station("marker", 1)
    assert {name: each["readings"] for name, each in watch.stations().items()} == {
        "untimed": 1,
        "long": 1100,
        "marker": 1,
    }
    assert watch.metric("kmwatch_rejected_total") == 1
    assert watch.status()["duplicates"] >= 1
    assert "Paused" in watch.log


def test_the_brokers_own_losses_are_exported(program, running, tmp_path):
    program("mosquitto")
    stock = running(Mosquitto(tmp_path / "broker", durable=False))
    watch = running(Kmwatch(tmp_path / "daemon", stock.url))
    assert watch.stop() == 0
    stock.publish(sent("a", simulate("river", 1200)))
    time.sleep(2)  # for the broker to publish its count, which must not be dropped and counted in turn
    watch.start()
    dropped = wait_for(lambda: watch.metric("kmwatch_broker_dropped_total"))
    watch.wait_for_readings(1200 - dropped)
    assert watch.status()["readings"] + dropped == 1200
    assert "has dropped" in watch.log


def test_a_huge_message_is_refused_without_being_held(mosquitto, daemon):
    watch = daemon()
    process = psutil.Process(watch.process.pid)
    before = process.memory_info().rss
    mosquitto.publish([(topic("huge"), b" " * 50_000_000), reading("next", 0, ph=7.0)])
    watch.wait_for_station("next", 1)
    assert watch.metric("kmwatch_rejected_total", reason="too_large") == 1
    assert process.memory_info().rss - before < 25_000_000
