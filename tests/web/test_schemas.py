import json
import tomllib

import pytest
from jsonschema import Draft202012Validator
from typer.testing import CliRunner

from kmwatch.cli.schema import app
from kmwatch.demo.simulation import Fault, simulate
from tests.servers import ROOT


def validator(name):
    schema = json.loads((ROOT / "schemas" / f"{name}.schema.json").read_text("utf-8"))
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


@pytest.mark.parametrize("name", ["config", "alert", "status", "reading"])
def test_the_published_schema_is_current(name):
    printed = json.loads(CliRunner().invoke(app, [name]).stdout)
    assert printed == validator(name).schema, f"run: kmwatch schema {name} > schemas/{name}.schema.json"


@pytest.mark.parametrize(
    "path", [*ROOT.glob("configs/**/*.toml"), *ROOT.glob("deploy/**/*.toml")], ids=lambda path: path.stem
)
def test_every_example_configuration_validates(path):
    validator("config").validate(tomllib.loads(path.read_text("utf-8")))


def test_a_misspelt_key_does_not():
    assert not validator("config").is_valid({"http": {"listne": "127.0.0.1:1"}})


def test_real_messages_validate(daemon, mosquitto, running):
    collector = running(mosquitto.collect("kmwatch/#"))
    service = daemon("http.url = 'https://example.org/water'\n[outputs.mqtt]\nreadings = true")
    record = simulate("buoy", 700, faults=[Fault("step", "do", 600, 3, size=-6), Fault("missing", "ph", 300)])
    mosquitto.publish([("stations/buoy/readings", [record.message(row) for row in range(700)])])
    service.wait_for_readings(700)
    service.wait_until_sent()
    collector.catch_up()
    assert {alert["status"] for alert in collector.json("kmwatch/alerts/")} == {"firing", "resolved"}
    for alert in collector.json("kmwatch/alerts/"):
        assert alert["url"] == f"https://example.org/water/incident?id={alert['id']}"
    for topic, name in {"alerts": "alert", "status": "status", "anomalies": "reading", "readings": "reading"}.items():
        messages, schema = collector.json(f"kmwatch/{topic}/"), validator(name)
        assert messages
        for message in messages:
            schema.validate(message)
            assert message.keys() <= schema.schema["properties"].keys()
