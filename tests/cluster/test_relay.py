"""Readings at QoS 0, which NATS would not log by itself."""

import asyncio

from kmwatch.cluster import relay
from kmwatch.cluster.connection import ask
from kmwatch.config import load
from tests.cluster.nodes import kmwatch
from tests.servers import wait_for

TOPIC = "stations/weir/readings"


def test_qos_0_arrives_even_if_sent_while_the_worker_is_away_and_qos_1_still_counts_once(cluster):
    nats = cluster("", "--workers=1", "--partitions=2")
    nats.publish([[(TOPIC, {"time": 1.7e9 + 900 * number, "do": 8}) for number in range(20)]], qos=0)
    nats.publish([[("stations/mill/readings", {"do": 8})] * 5])  # without times, so a copy would be a new reading
    worker = nats.worker(0).ready()
    worker.wait_for_station("weir", 20)
    nats.publish([[(TOPIC, {"time": 1.7e9 + 900 * 20, "do": 8})]], qos=0)
    worker.wait_for_station("weir", 21)
    wait_for(lambda: worker.metric("kmwatch_log_backlog_messages") == 0, "the whole log")
    assert [worker.status()[count] for count in ("messages", "readings", "late")] == [26, 26, 0]

    nats.run("create", env={"KMWATCH_CLUSTER__LOG_QOS_0": "false"})  # as a cluster was before it had a relay
    assert "readings at QoS 0 are lost" in kmwatch("cluster", "check", "--config", nats.config).stderr
    worker.stop()
    worker.start()
    settings = load(nats.config)
    asyncio.run(ask(settings.cluster.servers, settings.broker, relay.inspect, 30))
    nats.publish([[(TOPIC, {"time": 1.7e9 + 900 * 21, "do": 8})]], qos=0)
    worker.wait_for_station("weir", 22)
