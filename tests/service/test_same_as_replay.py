"""The daemon and `replay` are one engine."""

import csv
import gzip
import itertools
import subprocess
import sys

from kmwatch.demo.simulation import Fault, simulate
from tests.service.messages import topic


def compare(readings, mosquitto, watch, heard, folder):
    with (folder / "site.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, readings[0])
        writer.writeheader()
        writer.writerows(readings)
    command = [sys.executable, "-m", "kmwatch", "replay", "site.csv", "--out", "verdicts.csv"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    with (folder / "verdicts.csv").open(encoding="utf-8-sig") as file:
        verdicts = list(csv.DictReader(file))

    mosquitto.publish([(topic("site"), each) for each in readings])
    watch.wait_for_readings(len(readings))
    watch.wait_until_sent()
    heard.catch_up()
    opened = {}
    for row in verdicts:
        if row["incident"]:
            opened.setdefault(row["incident"], row["time"])
    alerts = heard.json("kmwatch/alerts/site")
    assert len(opened) >= 3
    assert [(each["id"], each["time"]) for each in alerts if each["status"] == "firing"] == list(opened.items())
    resolved = {each["id"] for each in alerts if each["status"] == "resolved"}
    assert resolved == set(opened) - {verdicts[-1]["incident"]}
    anomalies = [row["time"] for row in verdicts if row["anomaly"] == "1"]
    assert [each["time"] for each in heard.json("kmwatch/anomalies/site")] == anomalies


def test_a_simulated_station(mosquitto, daemon, running, tmp_path):
    faults = [Fault("step", "ph", 700, 30), Fault("noise", "do", 1200, 40), Fault("stuck", "temperature", 1700, 100)]
    record = simulate("river", 2500, seed=3, faults=faults)
    readings = [record.message(row) for row in range(2500)]
    compare(readings, mosquitto, daemon(), running(mosquitto.collect("kmwatch/#")), tmp_path)


def test_a_real_record(records, mosquitto, daemon, running, tmp_path):
    with gzip.open(records / "labelled" / "river-MainStreet2019.csv.gz", "rt") as file:
        readings = [
            {
                name: cell if name == "time" else float(cell) if cell else None
                for name, cell in row.items()
                if "label" not in name
            }
            for row in itertools.islice(csv.DictReader(file), 10_000)
        ]
    compare(readings, mosquitto, daemon(), running(mosquitto.collect("kmwatch/#")), tmp_path)
