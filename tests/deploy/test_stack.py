"""Mosquitto, two daemons, Prometheus and Alertmanager, on the files in deploy/ with other addresses and timing."""

import json
import re
from contextlib import ExitStack

import httpx
import pytest
import yaml

from kmwatch.demo.simulation import Fault, simulate
from tests.servers import ROOT, Kmwatch, Mosquitto, Server, free_port, wait_for

DEPLOY = ROOT / "deploy"
RECORD = simulate("river", 800, faults=[Fault("step", "conductivity", 600, 20, size=8)])
WORKERS = {"north": [f"north-{number}" for number in range(10)], "south": ["south-0", 'south "1"']}
STATIONS = {station for stations in WORKERS.values() for station in stations}
GRAFANA_VARIABLES = {
    "${station:doublequote}": r'"south \"1\""',
    "${variable:doublequote}": '"ph"',
    "$worker": ".*",
    "$__rate_interval": "1m",
    "$__range": "1h",
}


class Stack:
    def __init__(self, folder, program, enter):
        self.web = enter(httpx.Client(trust_env=False, verify=False, timeout=60))
        program("mosquitto")
        self.broker = enter(Mosquitto(folder / "mosquitto"))
        self.alertmanager = self._start(
            enter, program("prometheus-alertmanager"), folder / "alertmanager", self._routing()
        )
        self.workers = [enter(Kmwatch(folder / name, self.broker.url, self._settings(name))) for name in WORKERS]
        self.prometheus = self._start(enter, program("prometheus"), folder / "prometheus", self._scraping())

    def _start(self, enter, path, folder, config):
        port = free_port()
        alone = ["--cluster.listen-address=", "--storage.path=."] if "route" in config else ["--storage.tsdb.path=."]
        server = Server(
            [path, "--config.file=config.yml", f"--web.listen-address=127.0.0.1:{port}", *alone], port, folder
        )
        (folder / "config.yml").write_text(yaml.safe_dump(config))
        enter(server)
        wait_for(lambda: self.web.get(f"http://127.0.0.1:{port}/-/ready").is_success, f"{path} to be ready")
        return f"127.0.0.1:{port}"

    def _routing(self):
        return yaml.safe_load((DEPLOY / "alertmanager" / "alertmanager.yml").read_text())

    def _settings(self, name):
        alertmanager = f'[outputs.alertmanager]\nurl = "http://{self.alertmanager}"\nhold = "1s"'
        return f'[[sources]]\ntopic = "{name}/{{station}}"\n{alertmanager}'

    def _scraping(self):
        config = yaml.safe_load((DEPLOY / "prometheus" / "prometheus.yml").read_text())
        config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        config["rule_files"] = [str(DEPLOY / "prometheus" / "*.rules.yml")]
        config["alerting"]["alertmanagers"][0]["static_configs"][0]["targets"] = [self.alertmanager]
        config["scrape_configs"][0]["static_configs"][0]["targets"] = [worker.listen for worker in self.workers]
        return config

    def send(self, start, end):
        readings = [RECORD.message(row) for row in range(start, end)]
        self.broker.publish((f"{name}/{station}", readings) for name in WORKERS for station in WORKERS[name])

    def query(self, expression):
        answer = self.web.get(f"http://{self.prometheus}/api/v1/query", params={"query": expression}).json()
        assert answer["status"] == "success", (expression, answer)
        return [float(series["value"][1]) for series in answer["data"]["result"] if series["value"][1] != "NaN"]

    def groups(self):
        groups = self.web.get(f"http://{self.alertmanager}/api/v2/alerts/groups").json()
        return [group["alerts"] for group in groups if group["labels"]["alertname"] == "KmwatchIncident"]

    def firing(self, *, direct):
        """Only the alerts that the daemon sends itself carry the incident's id."""
        labels = [alert["labels"] for group in self.groups() for alert in group]
        return {(each["station"], each["variable"]) for each in labels if ("incident" in each) == direct}


@pytest.fixture
def stack(program, tmp_path):
    with ExitStack() as servers:
        yield Stack(tmp_path, program, servers.enter_context)


def dashboard_queries():
    for path in DEPLOY.glob("grafana/dashboards/*.json"):
        dashboard = json.loads(path.read_text("utf-8"))
        expressions = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
        expressions += [mark["expr"] for mark in dashboard["annotations"].get("list", ())]
        for variable in dashboard["templating"]["list"]:
            if variable["type"] == "query":
                series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
                expressions.append(f'{series} and on ({label}) {{{label}!="", job="kmwatch"}}')
        for expression in expressions:
            for name, value in GRAFANA_VARIABLES.items():
                expression = expression.replace(name, value)
            # One fault has one kind and one flag, so the queries that pick a kind or a flag are run for any.
            yield re.sub(r"== [34]$", "> 0", re.sub(r'kind="(water|sensor)"', 'kind=~"water|sensor"', expression))


def test_a_fault_fires_and_resolves_in_alertmanager_and_every_dashboard_query_has_data(stack):
    wait_for(lambda: stack.query("sum(up)") == [2], "both workers to be scraped")
    stack.send(0, 600)
    stack.broker.publish([("north/north-0", "CAL")])
    wait_for(lambda: stack.query("sum(kmwatch_readings_total)") == [600 * len(STATIONS)], "the history")
    assert stack.groups() == []

    stack.send(600, 620)
    spill = {(station, "conductivity") for station in STATIONS}
    wait_for(lambda: stack.firing(direct=True) == stack.firing(direct=False) == spill, "the alerts")
    # So gross a step is a warning and then critical. However many stations have it, each is one notification.
    wait_for(lambda: sum(len(group) for group in stack.groups()) == 4 * len(STATIONS), "both, by both ways")
    severities = [sorted({alert["labels"]["severity"] for alert in group}) for group in stack.groups()]
    assert sorted(severities) == [["critical"], ["warning"]]
    assert stack.query('sum(kmwatch_stations{state="alerting"})') == [len(STATIONS)]

    queries = list(dashboard_queries())
    assert len(queries) > 40
    wait_for(lambda: stack.query("min(count_over_time(kmwatch_station_incidents[1m])) >= 2"), "two scrapes")
    empty = [expression for expression in queries if not stack.query(expression)]
    assert [expression for expression in empty if not re.search("partitions|log_backlog", expression)] == []  # NATS's

    stack.send(620, 800)
    # Prometheus's rule holds its own for minutes more, and rules.test.yml shows them to end.
    wait_for(lambda: not stack.firing(direct=True) and not stack.query("kmwatch_station_incidents"), "the end")
    outcomes = [alert["resolution"] for worker in stack.workers for alert in worker.get("/api/incidents").json()]
    assert outcomes == ["recovered"] * 2 * len(STATIONS)
