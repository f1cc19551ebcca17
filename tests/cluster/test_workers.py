"""Leases, the log's limits, logins and odd topics, against real nodes."""

import asyncio
import json
import shutil
import signal

from kmwatch.cluster.connection import ask
from kmwatch.cluster.stream import STREAM, jetstream
from kmwatch.config import load
from tests.cluster.nodes import Cluster, kmwatch, total
from tests.servers import wait_for

SOURCES = """
[variables.do]
min = 2

[[sources]]
topic = "stations/{station}/readings"

[[sources]]
format = "bare"
topic = "/probes/+/{station}/{variable}"
join = "100ms"

[[sources]]
topic = "tree/{station}/#"

[[sources]]
topic = "gauge/only"
station = "St. Mary's weir"
"""


def readings(count, start=0):
    yield [(f"stations/s{each % 8}/readings", {"time": 1.7e9 + each, "do": 8}) for each in range(start, start + count)]


def test_a_partition_has_one_worker_at_a_time(cluster):
    nats = cluster('[cluster]\nlease = "10s"', "--workers=1", "--partitions=2")
    first = nats.worker(0).ready()
    nats.publish(readings(8))
    first.wait_for_readings(8)
    shutil.copytree(first.state, nats.folder / "copy" / "state")
    copy = nats.worker(0, "copy")
    wait_for(lambda: "Waiting, because partition 0 is held by worker 0" in copy.log, "the copy to wait")
    assert "held by worker 0 on" in nats.run("check")

    first.process.send_signal(signal.SIGSTOP)
    copy.ready()
    nats.publish(readings(8, start=8))
    copy.wait_for_readings(16)
    said = first.log
    first.process.send_signal(signal.SIGCONT)
    assert first.process.wait(30) == -signal.SIGALRM
    assert first.log == said

    first.launch()
    wait_for(lambda: "Waiting, because" in first.log, "the first to wait")
    assert first.stop() == 0

    for node in nats.nodes[1:]:
        node.kill()
    assert copy.process.wait(30) == 1
    assert "the lease could not be renewed" in copy.log


def test_messages_that_expire_unread_are_reported_and_a_quiet_partition_is_not(cluster):
    nats = cluster('[cluster]\nmax_age = "5s"', "--workers=1", "--partitions=4")

    def expired():
        return "Log: 0 messages" in kmwatch("cluster", "check", "--config", nats.config).stdout

    worker = nats.worker(0).ready()
    nats.publish(readings(8))
    nats.publish([[("stations/s0/readings", {"time": 1.8e9, "do": 8})]])
    worker.wait_for_readings(9)
    wait_for(expired, "the log to empty")
    assert worker.metric("kmwatch_log_gap_timestamp_seconds") == 0
    worker.stop()

    nats.publish(readings(8, start=8))
    wait_for(expired, "the log to empty")
    worker.start()
    nats.publish(readings(8, start=16))
    worker.wait_for_readings(17)
    assert "passed the log's maximum age unread" in worker.log
    assert worker.metric("kmwatch_log_gap_timestamp_seconds") > 0


def test_a_worker_outlives_a_replaced_log_and_a_frozen_node_and_still_notices_silence(cluster):
    nats = cluster('[silence]\ninterval = "1s"', "--workers=1", "--partitions=2")
    worker = nats.worker(0).ready()
    nats.publish(readings(40))
    worker.wait_for_readings(40)
    settings = load(nats.config)
    asyncio.run(ask(settings.cluster.servers, settings.broker, lambda to: jetstream(to).delete_stream(STREAM), 30))
    wait_for(lambda: "has no stream" in worker.get("/readyz").text, "the worker to say so")
    nats.run("create")
    nats.publish(readings(8, start=40))
    worker.wait_for_readings(48)
    assert worker.metric("kmwatch_log_gap_timestamp_seconds") > 0

    nats.nodes[0].process.send_signal(signal.SIGSTOP)
    nats.publish(readings(8, start=48))
    worker.wait_for_readings(56)
    wait_for(lambda: worker.metric("kmwatch_stations", state="silent") == 8, "silence")
    worker.wait_until_sent()


def test_every_kind_of_source_reaches_the_right_worker_over_tls_and_no_password_is_logged(cluster):
    nats = cluster(SOURCES, tls=True)
    workers = [worker.ready() for worker in [nats.worker(0), nats.worker(1)]]
    published = nats.view("kmwatch/#")
    names = ["weir", "mill", "溶解氧", "a%b"]
    topics = [f"{start}/{name}{end}" for name in names for start, end in [("tree", ""), ("tree", "/a/b")]]
    topics += [f"stations/{name}/readings" for name in names]
    nats.publish([[(topic, {"do": 8})] for topic in topics])
    nats.publish([[(f"/probes/x/{name}/do", "8") for name in names], [("gauge/only", {"do": 1})]])
    wait_for(lambda: total(workers, "readings") == 4 * len(names) + 1, "the readings")
    (alert,) = wait_for(lambda: [each for each in published if "/alerts/" in each.topic], "the alert")
    assert alert.topic == "kmwatch/alerts/St%2E%20Mary's%20weir"
    assert json.loads(alert.payload)["station"] == "St. Mary's weir"
    for name in [*names, "St. Mary's weir"]:
        (number,) = [number for number, worker in enumerate(workers) if name in worker.stations()]
        assert nats.run("where", name).startswith(f"Worker {number},")

    nats.config.write_text(nats.config.read_text().replace("tree/", "bush/"))
    workers[0].process.send_signal(signal.SIGHUP)
    wait_for(lambda: "cannot change without new mappings" in workers[0].log, "the reload to be refused")
    unmapped = kmwatch("cluster", "check", "--config", nats.config)
    assert "does not map bush.*.>" in unmapped.stderr

    passwords = [nats.password(user) for user in ("kmwatch", "station", "viewer", "route")]
    (nats.secrets / "kmwatch-password").write_text("mistyped-secret")
    refused = kmwatch("cluster", "create", "--wait=0", "--config", nats.config)
    assert "Authorization Violation" in refused.stderr
    logs = "".join(server.log for server in (*workers, *nats.nodes)) + refused.stderr
    assert [secret for secret in [*passwords, "mistyped-secret"] if secret in logs] == []


def test_a_stream_that_nats_made_for_itself_is_refused_and_then_replaced(program, running, tmp_path):
    program("nats-server")
    nats = running(Cluster(tmp_path, "", "--workers=1")).start()
    nats.publish(readings(1))
    assert "keeps only what MQTT subscribers wait for" in kmwatch("cluster", "check", "--config", nats.config).stderr
    early = nats.worker(0)
    assert early.process.wait(60) == 1
    assert "kmwatch cluster create" in early.log
    nats.run("create", "--replace")
    nats.publish(readings(8))
    nats.run("create")
    nats.worker(0).ready().wait_for_readings(8)


def test_garbled_topics_do_not_hold_up_their_partition(cluster):
    nats = cluster("", "--workers=1", "--partitions=1")
    nats.elect_first_node()  # through any other node, the last two never reach the log
    nats.publish(readings(1))
    client, answered, garbled = nats.client("station"), [], [b"caf\xe9", b"a\tb", b"a\r\nb"]
    client.connect("127.0.0.1", nats.ports[0][1])
    wait_for(lambda: client.loop(0.1) or client.is_connected(), "the connection")
    client._handle_pubackcomp = lambda *_: answered.append(True) or 0
    for number, station in enumerate(garbled, 1):
        client._send_publish(number, b"stations/%b/readings" % station, b'{"do": 8}', 1)
    wait_for(lambda: client.loop(0.1) or len(answered) == len(garbled), "the acknowledgements")
    client._reset_sockets()
    nats.publish(readings(7, start=1))
    worker = nats.worker(0).ready()
    worker.wait_for_readings(8)
    assert sorted(worker.stations()) == ["a\tb", "a\r\nb", *(f"s{number}" for number in range(8))]
    assert worker.metric("kmwatch_rejected_total", reason="not_text") == 1
