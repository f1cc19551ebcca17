"""The outputs of a running daemon, beside each other."""

import socket
from urllib.parse import unquote

from hypothesis import given
from hypothesis import strategies as st

from kmwatch.outputs.mqtt import topic_level
from tests.outputs.receivers import LIMIT, dip, receiver
from tests.servers import Mosquitto, wait_for


def test_a_webhook_gets_its_alerts_after_an_outage_and_a_crash_while_another_hangs(mosquitto, daemon, running):
    status = [503]
    hook, hung = running(receiver(lambda _: status[0])), running(socket.create_server(("127.0.0.1", 0)))
    heard = running(mosquitto.collect("kmwatch/alerts/#"))
    watch = daemon(f"""
        {LIMIT}
        [outputs.webhook]
        url = "{hook.url}/secret-path"
        token = "secret-token"
        [outputs.alertmanager]
        url = "http://secret-user:secret-word@127.0.0.1:{hung.getsockname()[1]}"
        timeout = "1h"
    """)
    mosquitto.publish([dip("a")])
    alerts = wait_for(lambda: len(heard.messages) == 2 and heard.json())
    wait_for(lambda: watch.metric("kmwatch_delivery_failures_total", destination="webhook"))
    watch.kill()
    status[0] = 200
    watch.start()
    wait_for(lambda: watch.status()["outbox"] == {"mqtt": 0, "alertmanager": 2, "webhook": 0})
    assert hook.accepted == alerts
    assert {request[:2] for request in hook.requests} == {("/secret-path", "Bearer secret-token")}
    assert "secret" not in watch.log


def test_a_full_outbox_drops_readings_and_says_so_but_keeps_and_logs_every_alert(mosquitto, daemon, running, tmp_path):
    status, away = [400], running(Mosquitto(tmp_path / "away"))
    hook, heard = running(receiver(lambda _: status[0])), running(away.collect("kmwatch/alerts/#"))
    config = f"""
        {LIMIT}
        [state]
        outbox_messages = 10
        [outputs.mqtt]
        readings = true
        broker.url = "{away.url}"
        [outputs.webhook]
        url = "{hook.url}"
    """
    watch = daemon(config)
    away.stop()
    wait_for(lambda: watch.status()["delivery_failures"]["mqtt"], "the daemon to miss its broker")
    mosquitto.publish(dip(f"station-{number}") for number in range(30))
    wait_for(lambda: watch.log.count("INFO Incident") == 60, "a line for each alert")
    wait_for(lambda: "readings: over 10 wait for mqtt" in watch.log, "the readings to be dropped")
    status[0] = 200
    away.start()
    watch.reload(config)
    watch.wait_until_sent()
    heard.catch_up()
    for alerts in (hook.accepted, heard.json()):
        assert len({(alert["id"], alert["status"]) for alert in alerts}) == 60
    assert len(hook.accepted) == 60


@given(st.text(min_size=1))
def test_any_name_is_one_topic_level_that_can_be_read_back(name):
    level = topic_level(name).decode()
    assert level.isprintable()
    assert not set(level) & set("/+#")
    assert unquote(level) == name
