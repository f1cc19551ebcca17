import re
import signal
import socket
import sys
from contextlib import suppress

import httpx
import numpy as np

from kmwatch.config import load
from kmwatch.demo.simulation import START, Fault, simulate
from kmwatch.demo.stations import HISTORY_ROWS, simulate_stations
from kmwatch.engine import Engine
from kmwatch.times import DAY
from tests.servers import Collector, Server, free_port, wait_for


def test_the_demo_alerts_on_its_first_fault_and_leaves_nothing_behind(tmp_path, running):
    with suppress(OSError):  # if something else has the usual port, it is just as busy
        running(socket.create_server(("127.0.0.1", 9464)))
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    surroundings = {"TMPDIR": str(scratch), "KMWATCH_OUTPUTS__WEBHOOK__URL": f"http://127.0.0.1:{free_port()}/"}
    demo = Server([sys.executable, "-m", "kmwatch", "demo"], 0, tmp_path, surroundings).launch()
    try:
        wait_for(lambda: "ALERT" in demo.log.partition("Simulating")[2] or demo.process.poll() is not None, "an alert")
        assert re.search(r"simulated.*Simulating +At (\S+),[^\n]*\nALERT[^\n]*\1", demo.log, re.S), demo.log
        page = re.search(r"http://\S+", demo.log)[0]
        assert ":9464/" not in page
        status = httpx.get(f"{page}api/status", trust_env=False).json()
        assert (status["stations"]["alerting"], status["stations"]["normal"]) == (1, 7)
        assert "webhook" not in status["outbox"]
        link = wait_for(lambda: re.search(r"water: (http\S+)\n", demo.log), "the alert's link")[1]
        assert "Signed in as demo" in httpx.get(link, trust_env=False).text
        port = int(re.search(r"mqtt://\S+:(\d+)", demo.log)[1])
        running(socket.create_connection(("127.0.0.1", port)))  # other people's clients must not hold up the end
        running(Collector(port, "kmwatch/alerts/#"))
    finally:
        code = demo.stop(signal.SIGINT)
    assert code == 0
    assert "Traceback" not in demo.log
    assert list(scratch.iterdir()) == []


def test_the_first_half_minute_has_both_kinds_and_no_false_alarm():
    records, _ = simulate_stations(START + 1000 * DAY)
    engine, played = Engine(load(None).rules), slice(HISTORY_ROWS + 30)
    alerts = [
        alert for name, record in records.items() for alert in engine.apply(record.batch(name).take(played)).alerts
    ]
    told = {(alert["station"], alert["kind"]) for alert in alerts}
    assert told == {("sim-river-outfall", "water"), ("sim-buoy-harbour", "sensor")}


def test_a_record_depends_on_its_seed_and_not_on_its_length():
    short, long = simulate("buoy", 100, seed=3), simulate("buoy", 500, seed=3)
    assert np.array_equal(short.values, long.values[:100])
    assert not np.array_equal(short.values, simulate("buoy", 100, seed=4).values)


def test_a_fault_touches_only_its_rows_and_variable():
    clean, faulty = simulate("river", 100), simulate("river", 100, faults=[Fault("step", "do", 40, 5)])
    assert np.argwhere(clean.values != faulty.values).tolist() == [[row, 2] for row in range(40, 45)]
    assert np.flatnonzero(faulty.faulty).tolist() == list(range(40, 45))
