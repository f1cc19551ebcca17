import csv
import subprocess
import sys

import numpy as np
import pytest

from kmwatch.demo.simulation import Fault, simulate
from kmwatch.times import DAY
from tests.commands import run_here
from tests.servers import ROOT

RECORD = simulate("river", 1200, faults=[Fault("step", "ph", 900, 10)])


def save(path, messages):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, messages[0])
        writer.writeheader()
        writer.writerows(messages)
    return path


@pytest.fixture
def replay(tmp_path):
    def run(*arguments):
        done = run_here("replay", *arguments, "--out", "verdicts.csv", cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        with (tmp_path / "verdicts.csv").open(newline="") as file:
            return list(csv.DictReader(file)), done.stdout

    return run


def test_a_verdict_for_each_row_in_input_order_even_newest_first(replay, tmp_path):
    messages = [RECORD.message(row) for row in range(1200)]
    verdicts, said = replay(save(tmp_path / "weir.csv", messages))
    assert [(v["time"], v["station"]) for v in verdicts] == [(message["time"], "weir") for message in messages]
    assert (verdicts[199]["score"], float(verdicts[200]["score"]) < 3) == ("", True)
    assert [verdicts[900][name] for name in ("anomaly", "alert", "variable", "reason", "flag_ph")] == [
        "1",
        "1",
        "ph",
        "jump",
        "4",
    ]
    assert "1,200 readings from 1 station" in said
    assert "1 incident (1 jump)" in said

    backwards, _ = replay(save(tmp_path / "weir.csv", [*messages[::-1], messages[5]]))
    assert backwards.pop()["reason"] == "duplicate"
    assert [v | {"line": ""} for v in backwards[::-1]] == [v | {"line": ""} for v in verdicts]


def test_flags_are_in_the_files_order_though_a_variable_starts_late(replay, tmp_path):
    (tmp_path / "weir.csv").write_text("time,ph,do\n2024-01-01,,8\n2024-01-02,7,8\n")
    assert list(replay("weir.csv")[0][0])[-3:] == ["flag_ph", "flag_do", "line"]


def test_the_measured_values_are_written_beside_their_verdicts(replay, tmp_path):
    (tmp_path / "weir.csv").write_text("time,ph,kind\n" + "2026-06-01T00:00Z,7.25,\n" * 2 + "2026-06-01T01:00Z,,3\n")
    verdicts, _ = replay("weir.csv")
    assert [(row["ph"], row["value_kind"]) for row in verdicts] == [("7.25", ""), ("7.25", ""), ("", "3.0")]


def test_the_report_never_replaces_the_verdicts(tmp_path):
    command = [sys.executable, "-m", "kmwatch", "replay", "weir.csv", "--out", "both", "--report", tmp_path / "both"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "--out and --report both name" in done.stderr) == (1, True)


def test_a_name_beyond_the_terminals_encoding_is_escaped(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    (tmp_path / "c.toml").write_text("[variables.do]\nmin = 2")
    (tmp_path / "a.csv").write_text("time,station,do\n2024-01-01,Río,1\n", encoding="utf-8")
    command = [sys.executable, "-m", "kmwatch", "replay", "a.csv", "--config", "c.toml"]
    assert rb"R\xedo" in subprocess.check_output(command, cwd=tmp_path)


def test_a_mistyped_limit_is_pointed_out(tmp_path):
    (tmp_path / "c.toml").write_text("[variables]\nwater_temp = { max = 14.5 }")
    (tmp_path / "a.csv").write_text("time,Water Temp\n2025-06-13T22:00Z,14.9\n")
    command = [sys.executable, "-m", "kmwatch", "replay", "a.csv", "--config", "c.toml"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "has sent 'water_temp', so its settings do nothing. Did you mean 'Water Temp'?" in done.stderr


def test_text_stays_text_in_a_spreadsheet(replay, tmp_path):
    (tmp_path / "c.toml").write_text('[variables."@risk"]\nmax = 1')
    rows = [{"time": "2024-01-01T00:00Z", "station": name, "@risk": 5} for name in ("=1+1", "[bold]weir")]
    verdicts, said = replay(save(tmp_path / "fleet.csv", rows), "--config", "c.toml")
    assert [(v["station"], v["variable"]) for v in verdicts] == [("'=1+1", "'@risk"), ("[bold]weir", "'@risk")]
    assert "[bold]weir" in said


def test_the_printed_rule_alerts_on_every_anomaly(replay, tmp_path):
    path = save(tmp_path / "weir.csv", [RECORD.message(row) for row in range(1200)])
    verdicts, _ = replay(path, "--config", ROOT / "configs" / "paper.toml")
    scores = np.array([float(v["score"] or "nan") for v in verdicts])
    assert [v["alert"] for v in verdicts] == [v["anomaly"] for v in verdicts] == [str(int(s >= 3)) for s in scores]
    assert (scores[900:910] >= 3).all()


def test_a_leap_into_the_future_is_a_clock_fault_but_a_long_simulation_is_not(replay, tmp_path):
    record = simulate("buoy", 400, interval=20 * DAY)
    messages = [record.message(row) for row in range(400)]
    messages[100]["time"] = "2099-01-01T00:00:00Z"
    verdicts, _ = replay(save(tmp_path / "buoy.csv", messages))
    assert [row for row, verdict in enumerate(verdicts) if verdict["reason"] == "clock"] == [100]


def test_the_output_never_replaces_an_input(tmp_path):
    before = save(tmp_path / "weir.csv", [RECORD.message(0)]).read_text()
    command = [sys.executable, "-m", "kmwatch", "replay", "weir.csv", "--out", "./weir.csv"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "another name" in done.stderr, (tmp_path / "weir.csv").read_text()) == (1, True, before)


def test_a_warm_start_protects_the_first_live_reading_and_sends_no_old_alert(
    replay, tmp_path, mosquitto, daemon, running
):
    history = save(tmp_path / "weir.csv", [RECORD.message(row) for row in range(1199)])
    replay(history, "--state", tmp_path / "state")
    alerts = running(mosquitto.collect("kmwatch/alerts/#"))
    service = daemon(state=tmp_path / "state")
    mosquitto.publish([("stations/weir/readings", RECORD.message(1199) | {"do": 1.0})])
    service.wait_for_station("weir", 1200)
    service.wait_until_sent()
    alerts.catch_up()
    assert [(alert["variable"], alert["observed"]) for alert in alerts.json()] == [("do", 1.0)]


def test_water_classes_reach_the_verdicts(replay, tmp_path, records):
    arguments = [records / "haihe" / "weekly.csv", "--config", ROOT / "configs" / "haihe.toml"]
    graded, _ = replay(*arguments)
    assert {v["cluster"] for v in graded} == {""}
    assert {v["grade"] for v in graded} >= {"I", "II", "III", "IV", "V", "worse than V"}
    run_here("classes", "fit", *arguments, cwd=tmp_path).check_returncode()
    assert {v["cluster"] for v in replay(*arguments)[0]} >= set("12345")
