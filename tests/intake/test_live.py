import time
from pathlib import Path

from kmwatch.config.service import Broker
from kmwatch.intake.guess import as_toml
from kmwatch.intake.sparkplug.payload import Payload
from tests.intake.examples import EXAMPLES, source_of
from tests.intake.sparkplug import Node
from tests.servers import wait_for


def test_one_daemon_reads_every_format_at_once(mosquitto, daemon):
    # Both of Campbell's formats use one topic, so a daemon takes one or the other.
    examples = [example for example in EXAMPLES if example["name"] != "campbell-geojson"]
    sources = {source.topic: source for source in map(source_of, examples)}
    running = daemon(as_toml(Broker(url=mosquitto.url), list(sources.values())))
    mosquitto.publish([(example["topic"], example["payload"]) for example in examples])
    expected = {row["station"] or "station-1" for example in examples for row in example["expect"]}
    wait_for(lambda: running.stations().keys() == expected, "every station")
    assert running.metric("kmwatch_rejected_total") == running.metric("kmwatch_rejected_total", reason="no_values") == 1


def shipped(name):
    return (Path(__file__).parents[2] / "configs" / f"{name}.toml").read_text(encoding="utf-8")


def test_a_sparkplug_node_that_was_born_before_the_daemon(mosquitto, daemon, running):
    node, sonde = Node(now=int(time.time() - 3600) * 1000), "works/rtu/sonde"
    heard = running(mosquitto.collect("spBv1.0/+/NCMD/#", "kmwatch/alerts/#"))
    mosquitto.publish([node.birth(), node.sonde()], qos=0)
    watcher = daemon(shipped("sparkplug"))
    mosquitto.publish([node.data({"alias": 1, "float_value": 8})], qos=0)
    request = wait_for(lambda: heard.messages and heard.messages[0], "a rebirth request")
    assert (request.topic, request.qos) == ("spBv1.0/works/NCMD/rtu", 0)
    assert Payload.FromString(request.payload).metrics[0].boolean_value
    mosquitto.publish([node.birth(), node.sonde()], qos=0)
    watcher.wait_for_station(sonde, 1)

    watcher.kill()
    watcher.start()
    mosquitto.publish([node.data({"alias": 1, "float_value": 8.25})], qos=0)
    watcher.wait_for_station(sonde, 2)
    assert watcher.metric("kmwatch_rejected_total") == watcher.metric("kmwatch_rejected_total", reason="no_birth") == 1

    mosquitto.publish([node.will()])
    (alert,) = wait_for(lambda: heard.json("kmwatch/alerts/"), "the death's alert")
    assert (alert["station"], alert["reason"], alert["status"]) == (sonde, "silence", "firing")
    mosquitto.publish([node.birth(), node.sonde()], qos=0)
    wait_for(lambda: heard.json("kmwatch/alerts/")[-1]["status"] == "resolved", "its end")


def test_sensorthings_observations_of_one_time_are_one_reading(mosquitto, daemon):
    watcher = daemon(shipped("sensorthings"))
    mosquitto.publish(
        (
            f"v1.1/Datastreams({stream})/Observations",
            {"phenomenonTime": f"2026-06-01T0{hour}:00Z/2026-06-01T0{hour}:15Z", "result": stream},
        )
        for hour in (1, 2)
        for stream in (31, 32)
    )
    assert watcher.wait_for_station("weir", 2)["readings"] == 2
    assert not watcher.metric("kmwatch_rejected_total")
