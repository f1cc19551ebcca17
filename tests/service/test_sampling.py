"""`kmwatch sniff` on brokers that will not give it every topic."""

import pytest
from typer.testing import CliRunner

from kmwatch.cli.sniff import app
from kmwatch.errors import UserError
from tests.service.brokers import HangUpError, gate, only_3


def emqx(packet):
    return packet.refusal() if {"#", "+/#"} & {*packet.filters} else None


def hangs_up(packet):
    if any(each.startswith(("#", "+", "homie")) for each in packet.filters):
        raise HangUpError
    return only_3(packet)


@pytest.mark.parametrize("rule", [emqx, hangs_up])
def test_it_listens_to_the_usual_topics_and_says_so(rule, mosquitto, running):
    message = {"Time": "2026-06-01T12:00:00", "DS18B20": {"Temperature": 14.2}}
    mosquitto.publish([("tele/pond/SENSOR", message)], retain=True)
    done = CliRunner().invoke(app, ["--broker", running(gate(mosquitto, rule)), "--seconds", "0.3"])
    assert "The broker refuses #" in done.stderr
    assert 'format = "tasmota"' in done.stdout


def test_a_topic_that_was_asked_for_is_not_replaced(mosquitto, running):
    done = CliRunner().invoke(app, ["--broker", running(gate(mosquitto, emqx)), "--topic", "+/#"])
    assert isinstance(done.exception, UserError)
    assert "did not accept --topic +/#: Not authorized" in str(done.exception)
