"""MQTT 5 where the broker speaks it, 3.1.1 elsewhere, and one queue across the change."""

import sys

import pytest

from tests.servers import Collector, Mosquitto, Server, free_port, publish
from tests.service.brokers import CONNECT, HangUpError, Watch, gate, only_3
from tests.service.messages import reading, topic


def untimed(count):
    """Only the broker's queue and our acknowledgements keep these from being lost or counted twice."""
    return [(topic("a"), {"level": number}) for number in range(count)]


def leave_a_session_in_3(folder, url):
    """As 0.1.0 did, which made no note of the version."""
    with Watch(folder, url, {"protocol": "3.1.1"}) as watch:
        assert watch.ready().version == "3.1.1"
        watch.store.set_note("protocol", "")


def raises_an_alert(watch, port):
    watch.ready()
    with Collector(port, "kmwatch/alerts/#") as alerts:
        publish(port, [reading("a", 0, ph=12.0)])
        watch.until(lambda: watch.stats().readings and alerts.messages and not watch.unsent)
    assert [each.topic for each in alerts.messages] == ["kmwatch/alerts/a"]
    return not watch.problems


@pytest.mark.parametrize("name", ["mosquitto", "mosquitto-2.0.20"])
def test_the_queue_is_kept_from_3_to_5_and_back(name, program, running, tmp_path):
    broker = running(Mosquitto(tmp_path / "broker", program=program(name)))
    leave_a_session_in_3(tmp_path, broker.url)
    for total, (protocol, version) in enumerate([("auto", "5"), ("auto", "5"), ("3.1.1", "3.1.1")], 1):
        broker.publish(untimed(300))
        broker.stop()
        broker.start()
        with Watch(tmp_path, broker.url, {"protocol": protocol}) as watch:
            watch.ready().until(lambda: watch.stats().messages >= 300 * total)  # noqa: B023
            assert (watch.version, watch.stats().messages) == (version, 300 * total)


def test_a_stock_mosquitto_sends_more_than_its_window_of_20(program, running, tmp_path):
    broker = running(Mosquitto(tmp_path / "broker", durable=False, program=program("mosquitto-2.0.20")))
    leave_a_session_in_3(tmp_path, broker.url)
    with Watch(tmp_path, broker.url) as watch:
        watch.ready()
        broker.publish(untimed(400))
        assert watch.until(lambda: watch.stats().messages) > 100


def test_a_session_that_the_broker_cannot_carry_over_stays_in_3(mosquitto, running, tmp_path):
    def keeps_versions_apart(packet):
        if packet.kind == CONNECT:
            packet.body[packet.client_id.start] = ord(str(packet.version))

    url = running(gate(mosquitto, keeps_versions_apart))
    leave_a_session_in_3(tmp_path, url)
    mosquitto.publish(untimed(30))
    with Watch(tmp_path, url) as watch:
        watch.ready().until(lambda: watch.stats().messages == 30)
        assert watch.version == "3.1.1"
        mosquitto.kill()  # before it has saved, so there is no queue left to keep
        watch.until(lambda: watch.problems)
        mosquitto.start()
        assert watch.ready().version == "5"


def test_a_hang_up_does_not_take_a_session_from_5_to_3(mosquitto, running, tmp_path):
    versions, failing = [], False

    def flaky(packet):
        versions.append(packet.version)
        if failing and packet.version == 5:
            raise HangUpError

    url, quiet = running(gate(mosquitto, flaky)), {"mqtt": {"enabled": False}}
    with Watch(tmp_path, url, outputs=quiet) as watch:
        watch.ready()
    failing = True
    with Watch(tmp_path, url, outputs=quiet) as watch:
        watch.until(lambda: "closed" in watch.problems)
        failing = False
        watch.ready()
    assert set(versions) == {5}


def hangs_up_on_5(packet):
    if packet.version == 5:
        raise HangUpError


def misreads_5(packet):
    """As The Things Stack, which takes the properties for the start of the client id."""
    if packet.kind == CONNECT and packet.version == 5 and (packet.body[10] or packet.body[7] & 0x84):
        raise HangUpError
    return only_3(packet)


@pytest.mark.parametrize("rule", [hangs_up_on_5, misreads_5])
def test_a_broker_that_hangs_up_on_5_is_spoken_to_in_3(rule, mosquitto, running, tmp_path):
    with Watch(tmp_path, running(gate(mosquitto, rule)), {"username": "app@ttn"}) as watch:
        assert raises_an_alert(watch, mosquitto.port)
        assert watch.version == "3.1.1"


def test_amqtt(running, tmp_path):
    port = free_port()
    script = f"import signal, kmwatch.demo.broker as demo\nwith demo.embedded_broker({port}): signal.pause()"
    running(Server([sys.executable, "-c", script], port, tmp_path))
    with Watch(tmp_path / "state", f"mqtt://127.0.0.1:{port}") as watch:
        assert raises_an_alert(watch, port)
        assert watch.version == "3.1.1"


def test_nats(program, running, tmp_path):
    port = free_port()
    url = f"mqtt://127.0.0.1:{port}"
    settings = f"server_name: a, listen: 127.0.0.1:{free_port()}, jetstream {{store_dir: data}}"
    (tmp_path / "nats.conf").write_text(f"{settings}, mqtt {{listen: 127.0.0.1:{port}}}")
    running(Server([program("nats-server"), "-c", "nats.conf"], port, tmp_path))
    with Watch(tmp_path / "state", url) as watch:
        assert raises_an_alert(watch, port)
    publish(port, untimed(30))
    with Watch(tmp_path / "state", url) as watch:
        watch.until(lambda: watch.stats().messages == 31)
        assert watch.version == "3.1.1"
