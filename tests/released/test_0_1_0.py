"""What follows the docs of 0.1.0 still runs. The folder 0.1.0 holds that version's files: never change them."""

import csv
import doctest
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

from kmwatch.config import load
from kmwatch.demo.simulation import Fault, simulate
from tests.servers import ROOT, Kmwatch, wait_for

RELEASED = Path(__file__).parent / "0.1.0"
RECORD = simulate("river", 400, faults=[Fault("step", "ph", 390, 10)])
MESSAGES = [RECORD.message(row) for row in range(400)]


def examples(language, page=r"\S+"):
    pages = re.findall(rf"^## {page}\n(.*?)(?=^## |\Z)", (RELEASED / "examples.txt").read_text("utf-8"), re.S | re.M)
    return re.findall(rf"```{language}\n(.*?)```", "".join(pages), re.S)


def save(path, rows):
    with Path(path).open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def table(path):
    with Path(path).open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def run(kmwatch):
    def run(line):
        done = kmwatch(*shlex.split(line)[1:])
        assert done.returncode == 0, f"{line}\n{done.stderr}"
        return done.stdout

    return run


@pytest.mark.parametrize("path", sorted(RELEASED.rglob("*.toml")), ids=lambda path: path.stem)
def test_its_configurations_load(path, run):
    assert "is valid" in run(f"kmwatch check --config {shlex.quote(str(path))}")


def test_the_toml_of_its_docs_loads(run):
    assert len(examples("toml")) == 9
    for text in examples("toml"):
        Path("kmwatch.toml").write_text(text, "utf-8")
        assert "is valid" in run("kmwatch check --config kmwatch.toml")


def test_its_library_examples_run(capsys):
    exec("\n".join(examples("python", "library")), {})
    assert "[False  True]" in capsys.readouterr().out
    (session,) = examples("python", "stream-detector")
    outcome = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(session, {}, "example", None, 0))
    assert (outcome.failed, outcome.attempted) == (0, 6)


def test_replay_writes_its_columns_and_a_report(run):
    save("weir.csv", MESSAGES)
    run("kmwatch replay weir.csv --out verdicts.csv --report report.html")
    step = table("verdicts.csv")[390]
    assert set(step) >= {"time", "station", "score", "anomaly", "incident", "reason", "expected", "line"}
    assert (step["alert"], step["variable"], step["flag_ph"]) == ("1", "ph", "4")
    assert "weir" in Path("report.html").read_text("utf-8")

    save("float.csv", [{"time": "2024-06-01T12:00Z", "pres": 10 * level, "temp": 20 - level} for level in range(9)])
    assert "9 readings" in run("kmwatch replay float.csv --depth pres")


@pytest.mark.parametrize(
    ("options", "station", "time", "value"),
    [
        ("--day-first --decimal-comma --station weir", "weir", "2024-02-01T12:00:00Z", 1.234),
        (
            "--month-first --decimal-point --station-column where --timezone -05:00",
            "mill",
            "2024-01-02T17:00:00Z",
            1234,
        ),
    ],
)
def test_its_options_for_reading_files(run, options, station, time, value):
    Path("log.csv").write_text("taken;where;flow\n01/02/2024 12:00;mill;1,234\n")
    run(f"kmwatch replay log.csv --time-column taken {options} --out verdicts.csv")
    (row,) = table("verdicts.csv")
    assert (row["station"], row["time"], float(row["flow"])) == (station, time, value)


def test_classes_are_fitted_and_used(run):
    Path("kmwatch.toml").write_text(examples("toml", "water-classes")[0])
    random = np.random.default_rng(0)
    for name in ("upstream", "downstream"):
        values = random.uniform([7, 3, 1, 0.1], [8.5, 10, 12, 1.8], (100, 4)).round(2)
        rows = [dict(zip(("ph", "do", "codmn", "ammonia"), row, strict=True)) for row in values]
        save(f"{name}.csv", [{"time": MESSAGES[number]["time"]} | row for number, row in enumerate(rows)])
    run("kmwatch classes fit upstream.csv downstream.csv --config kmwatch.toml")
    run("kmwatch replay upstream.csv --config kmwatch.toml --out verdicts.csv")
    assert all(row["grade"] and row["cluster"] for row in table("verdicts.csv"))


def test_a_warm_start_then_the_daemon_and_its_commands(run, mosquitto, running, tmp_path, monkeypatch):
    service = Kmwatch(tmp_path, mosquitto.url, "[variables.do]\nmin = 2\n", state=tmp_path / "kmwatch-state")
    monkeypatch.setenv("KMWATCH_HTTP__LISTEN", service.listen)
    save("weir.csv", MESSAGES[:390])
    run("kmwatch replay weir.csv --station weir --config kmwatch.toml --state kmwatch-state")
    published = running(mosquitto.collect("kmwatch/#"))
    running(service)
    readings = [("weir", MESSAGES[390]), ("mill", {"ph": 7.9, "do": 1.4}), ("mill", "nonsense")]
    mosquitto.publish([(f"stations/{station}/readings", payload) for station, payload in readings])
    wait_for(lambda: service.metric("kmwatch_rejected_total"), "the last message")

    for example, topic in zip(examples("json", "outputs"), ("alerts", "anomalies", "status"), strict=True):
        sent = wait_for(lambda topic=topic: published.json(f"kmwatch/{topic}/weir"), topic)
        assert sent[0].keys() >= json.loads(example).keys()

    assert "alerting" in run("kmwatch status")
    assert json.loads(run("kmwatch status weir --json"))["readings"] == 391
    assert "mill" in run("kmwatch incidents")
    assert "mill" not in run("kmwatch incidents weir --open --limit 5")
    run("kmwatch incidents --out incidents.csv")
    assert {row["reason"] for row in table("incidents.csv")} == {"jump", "limit"}
    assert len(json.loads(run("kmwatch incidents --format json"))) == 2
    assert json.loads(run("kmwatch rejected --limit 5 --json"))[0]["reason"] == "not_json"
    for path in ("stations?state=alerting&q=weir", "incidents?station=weir&open=true&limit=1000&format=csv"):
        assert "weir" in service.get(f"/api/{path}").text

    run("kmwatch maintenance weir --variable ph --for 3h")
    assert [work["variable"] for work in service.stations()["weir"]["maintenance"]] == ["ph"]
    run("kmwatch rebaseline weir --variable ph")
    run("kmwatch maintenance weir --variable ph --end")
    assert service.stations()["weir"]["maintenance"] == []
    assert "until" in service.order("maintenance", station="weir", variable="ph", duration="3h").json()
    for action in ("resume", "rebaseline"):
        assert service.order(action, station="weir", variable="ph").status_code == 200
    run("kmwatch forget mill --yes")
    assert service.order("forget", station="weir").status_code == 200
    assert service.stations() == {}


def test_sniff_writes_a_configuration(run, mosquitto):
    mosquitto.publish([("stations/weir/readings", examples("json", "formats")[0])], retain=True)
    Path("kmwatch.toml").write_text(run(f"kmwatch sniff --broker {mosquitto.url} --seconds 1"), "utf-8")
    assert load(Path("kmwatch.toml")).sources[0].topic == "stations/{station}/readings"


@pytest.mark.parametrize("name", ["config", "alert", "status", "reading"])
def test_its_schemas_are_printed(run, name):
    assert json.loads(run(f"kmwatch schema {name}"))["properties"]


def test_the_metrics_that_its_rules_and_dashboards_use_remain():
    """Another test holds the page to what is exported."""
    listed = re.findall(r"^\| `(kmwatch_\w+)", (ROOT / "docs" / "metrics.md").read_text("utf-8"), re.M)
    assert set((RELEASED / "metrics.txt").read_text().split()) <= set(listed)


def test_a_cluster_is_planned(run):
    run("kmwatch cluster init trial --workers 2")
    assert run("kmwatch cluster where weir --config trial/kmwatch.toml").startswith("Worker ")
    Path("kmwatch.toml").write_text(examples("toml", "configuration")[0])
    nodes = "--node a.example.org --node b.example.org --node c.example.org"
    run(f"kmwatch cluster init site --config kmwatch.toml --workers 4 --tls {nodes}")
    assert load(Path("site/kmwatch.toml")).cluster.workers == 4


@pytest.mark.parametrize(
    "line",
    [
        "kmwatch demo",
        "kmwatch run --worker 0 --state trial/state-0 --listen 127.0.0.1:9464",
        "kmwatch cluster create --replace",
        "kmwatch cluster check",
        "kmwatch cluster resize --config kmwatch.toml --workers 3 0 1 2",
    ],
)
def test_its_slow_commands_are_spelt_the_same(run, line):
    """tests/demo and tests/cluster run them. An unknown command or option is refused before help is given."""
    assert "Usage" in run(f"{line} --help")
