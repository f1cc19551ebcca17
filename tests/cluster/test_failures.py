"""Three nodes and several workers, through the loss of a node and of a worker, and a change of size."""

import json
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from kmwatch.demo.simulation import Fault, simulate
from tests.cluster.nodes import total
from tests.servers import wait_for

ROWS, RESIZE_AT = 800, 710
IN_A_MESSAGE = 5  # NATS replicates one connection's messages one at a time
FAULTS = [Fault("step", "ph", start, 20, size=8) for start in (560, 700)]
RECORDS = {f"station-{number}": simulate("river", ROWS, seed=number, faults=FAULTS) for number in range(12)}
COUNTS = ("messages", "readings", "anomalies", "duplicates", "late", "incidents")


def rounds(start, end, halfway=None):
    for first in range(start, end, IN_A_MESSAGE):
        if halfway and first == ROWS // 2:
            assert halfway.wait(120)
        rows = range(first, first + IN_A_MESSAGE)
        yield [(f"stations/{name}/readings", [*map(record.message, rows)]) for name, record in RECORDS.items()]


def heard(messages):
    return [json.loads(each.payload) for each in messages[:]]


def outcome(workers):
    stations = {name: entry for worker in workers for name, entry in worker.stations().items()}
    assert len(stations) == sum(len(worker.stations()) for worker in workers)
    incidents = [alert for worker in workers for alert in worker.get("/api/incidents").json()]
    return (
        {count: total(workers, count) for count in COUNTS},
        {name: [entry[key] for key in ("state", "readings", "anomalies", "score")] for name, entry in stations.items()},
        sorted(incidents, key=lambda alert: alert["id"]),
    )


def test_killing_a_node_and_a_worker_and_adding_a_worker_changes_no_count_and_no_incident(cluster):
    nats = cluster("", "--workers=2", "--partitions=6")
    nats.elect_first_node()
    workers = [worker.ready() for worker in [nats.worker(0), nats.worker(1)]]
    alerts = nats.view("kmwatch/alerts/#")

    halfway = Event()  # however slow the machine, the stations cannot finish before the killing
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(nats.publish, rounds(0, RESIZE_AT, halfway))
        try:
            wait_for(lambda: total(workers, "readings") > 100 * len(RECORDS), "some readings")
            workers[1].kill()
            workers[1].launch()
            nats.nodes[0].kill()  # the log's leader, and the one that the stations and workers are connected to
        finally:
            halfway.set()
        sending.result()
    workers[1].ready()
    wait_for(lambda: total(workers, "readings") == RESIZE_AT * len(RECORDS), "the readings so far")
    assert "Waiting, because" not in workers[1].log
    assert sum(worker.metric("kmwatch_stations", state="alerting") for worker in workers) == len(RECORDS)

    nats.nodes[0].start()
    assert [worker.stop() for worker in workers] == [0, 0]
    nats.publish(rounds(RESIZE_AT, RESIZE_AT + 30))
    nats.run("resize", "--workers=3", *(nats.folder / f"worker-{number}" / "state" for number in range(3)))
    workers = [worker.ready() for worker in [nats.worker(number) for number in range(3)]]
    nats.publish(rounds(RESIZE_AT + 30, ROWS))
    wait_for(lambda: total(workers, "readings") == ROWS * len(RECORDS), "every reading")
    assert all(worker.stations() for worker in workers)
    gauges = {"partitions": 2, "cluster_partitions": 6, "log_backlog_messages": 0, "log_gap_timestamp_seconds": 0}
    for worker in workers:
        wait_for(lambda one=worker: gauges == {name: one.metric(f"kmwatch_{name}") for name in gauges}, "its gauges")
        worker.wait_until_sent()
    disturbed = outcome(workers)
    incidents = disturbed[-1]
    told = {(alert["id"], status) for alert in incidents for status in ("firing", alert["status"])}
    wait_for(lambda: told == {(alert["id"], alert["status"]) for alert in heard(alerts)}, "every firing and resolved")
    assert [alert for alert in incidents if alert not in heard(alerts)] == []
    assert [worker.stop() for worker in workers] == [0, 0, 0]

    alone = nats.worker(0, "alone", workers=1).ready()
    alone.wait_for_readings(ROWS * len(RECORDS))
    assert disturbed == outcome([alone])
    assert sum(alert["variable"] == "ph" and alert["status"] == "resolved" for alert in incidents) >= 2 * len(RECORDS)
