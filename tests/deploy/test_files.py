"""Each file under deploy/, given to the program that will read it, where that can run without containers."""

import configparser
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from paho.mqtt import MQTTException
from paho.mqtt.publish import single

from kmwatch.config import load
from tests.servers import ROOT, Kmwatch, Server, free_port, wait_for

DEPLOY = ROOT / "deploy"


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def read_yaml(name):
    return yaml.safe_load((DEPLOY / name).read_text())


def test_prometheus_and_alertmanager_accept_their_files(program):
    run(program("promtool"), "check", "config", DEPLOY / "prometheus" / "prometheus.yml")
    run(program("amtool"), "check-config", DEPLOY / "alertmanager" / "alertmanager.yml")


def test_every_rule_is_shown_to_fire(program):
    run(program("promtool"), "test", "rules", DEPLOY / "prometheus" / "rules.test.yml")
    groups = [group for path in DEPLOY.glob("prometheus/*.rules.yml") for group in read_yaml(path)["groups"]]
    cases = [case for test in read_yaml("prometheus/rules.test.yml")["tests"] for case in test["alert_rule_test"]]
    fired = {case["alertname"] for case in cases if case.get("exp_alerts")}
    assert fired == {rule["alert"] for group in groups for rule in group["rules"]}


@pytest.mark.filterwarnings("ignore:Prefer using dashboardv2")  # the newer format needs a newer Grafana
def test_the_dashboards_are_current():
    built = runpy.run_path(str(DEPLOY / "grafana" / "build.py"))["dashboards"]()
    assert built == {path.name: path.read_text("utf-8") for path in DEPLOY.glob("grafana/dashboards/*")}


def test_systemd_accepts_the_unit_and_rates_it_well(program, tmp_path):
    text = (DEPLOY / "systemd" / "kmwatch.service").read_text()
    unit = tmp_path / "kmwatch.service"
    unit.write_text(text.replace("/opt/kmwatch/bin", str(Path(sys.executable).parent)))
    verified = subprocess.run([program("systemd-analyze"), "verify", unit], capture_output=True, text=True)
    assert verified.returncode == 0
    assert "kmwatch.service" not in verified.stderr
    run(program("systemd-analyze"), "security", "--offline=true", "--threshold=20", unit)
    settings = configparser.ConfigParser(interpolation=None)
    settings.read_string(text)
    assert load(DEPLOY / "systemd" / "kmwatch.toml").state.dir == Path(
        "/var/lib", settings["Service"]["StateDirectory"]
    )
    assert settings["Service"]["Environment"] == f"NUMBA_CACHE_DIR=/var/cache/{settings['Service']['CacheDirectory']}"
    assert "MemoryDenyWriteExecute" not in settings["Service"]


def test_compose_opens_only_the_broker_and_mounts_files_that_exist():
    services = read_yaml("compose.yaml")["services"]
    public = [
        name for name, service in services.items() for port in service["ports"] if not port.startswith("127.0.0.1:")
    ]
    assert public == ["mosquitto"]
    mounted = [volume.split(":")[0] for service in services.values() for volume in service["volumes"]]
    assert [path for path in mounted if path.startswith(".") and not (DEPLOY / path).exists()] == []
    settings = load(DEPLOY / "kmwatch.toml")
    assert settings.broker.host in services
    (scraped,) = read_yaml("prometheus/prometheus.yml")["scrape_configs"][0]["static_configs"][0]["targets"]
    assert scraped.partition(":")[0] == services["kmwatch"]["hostname"]


def test_the_container_keeps_its_compiled_engine_in_a_volume():
    cache = Path(re.search(r"NUMBA_CACHE_DIR=(\S+)", (DEPLOY / "Dockerfile").read_text())[1])
    mounts = [volume.split(":") for volume in read_yaml("compose.yaml")["services"]["kmwatch"]["volumes"]]
    assert any(cache.is_relative_to(target) and not options for _, target, *options in mounts)


@pytest.fixture
def passwords(program, tmp_path):
    program("mosquitto_passwd")
    script = shutil.copy(DEPLOY / "add-user.sh", tmp_path)
    run("sh", script, "weir", "mill")
    return dict(line.split() for line in run("sh", script, "weir").splitlines())


def test_the_broker_lets_a_station_speak_only_for_itself(program, passwords, running, tmp_path):
    secrets, port = tmp_path / "secrets", free_port()
    assert secrets.stat().st_mode & 0o777 == 0o700
    assert {path.name for path in secrets.iterdir()} == set(read_yaml("compose.yaml")["secrets"])
    text = "".join((DEPLOY / "mosquitto" / name).read_text() for name in ("durable.conf", "secure.conf"))
    text = text.replace("/etc/mosquitto/passwords", str(secrets / "broker-users")).replace("/etc", str(DEPLOY))
    text = text.replace("\nlistener 1883", f"\nlistener {port} 127.0.0.1")
    (tmp_path / "mosquitto.conf").write_text(("user root\n" if os.getuid() == 0 else "") + "sys_interval 1\n" + text)
    running(Server([program("mosquitto"), "-c", "mosquitto.conf"], port, tmp_path))
    login = f'[broker]\nusername = "kmwatch"\npassword_file = "{secrets / "broker-password"}"'
    service = running(Kmwatch(tmp_path / "kmwatch", f"mqtt://127.0.0.1:{port}", login))

    def send(station, user=None):
        login = user and {"username": user, "password": passwords[user]}
        single(f"stations/{station}/readings", '{"ph": 7}', 1, hostname="127.0.0.1", port=port, auth=login)

    with pytest.raises(MQTTException, match=r"(?i)not authori"):
        send("mill")
    send("mill", "weir")
    send("weir", "weir")
    service.wait_for_readings(1)
    assert list(service.stations()) == ["weir"]
    wait_for(lambda: service.metric("kmwatch_broker_dropped_total") == 0, "the broker's count")
