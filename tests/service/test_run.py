import subprocess
import sys

import psutil
import pytest

from benchmarks.durability.faults import publish_while_held
from kmwatch.config import load
from kmwatch.errors import UserError
from kmwatch.service.run import Service
from kmwatch.store import Store, warm_start
from tests.servers import Kmwatch, wait_for
from tests.service.messages import reading, sent, spill, topic


def test_start_stop_and_crash(mosquitto, daemon, running, tmp_path):
    online = running(mosquitto.collect("kmwatch/online"))
    watch = daemon()
    token = watch.state / "token"
    secret = token.read_text()
    assert (token.stat().st_mode & 0o777, watch.state.stat().st_mode & 0o777) == (0o600, 0o700)
    second = Kmwatch(tmp_path / "second", mosquitto.url, state=watch.state)
    refused = subprocess.run(second.command, capture_output=True, text=True)
    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
    assert "another kmwatch" in refused.stderr

    mosquitto.publish(sent("a", spill(600)) + sent("b", spill(5)))
    watch.wait_for_readings(605)
    assert watch.order("maintenance", station="a", duration="1h").status_code == 200
    assert watch.order("forget", station="b").status_code == 200
    assert "nobody" in watch.order("forget", station="nobody").json()["error"]
    watch.wait_until_sent()
    watch.kill()
    assert {name: entry["state"] for name, entry in watch.start().stations().items()} == {"a": "maintenance"}
    statuses = running(mosquitto.collect("kmwatch/status/#"))
    statuses.catch_up()
    assert [(each["station"], each["state"]) for each in statuses.json()] == [("a", "maintenance")]
    assert watch.order("resume", station="a").status_code == 200
    assert watch.stations()["a"]["state"] == "normal"
    assert watch.stop() == 0
    wait_for(lambda: online.json() == [True, False, True, False])
    assert token.read_text() == secret
    assert secret.strip() not in watch.log


def test_reload_keeps_what_was_learnt_and_survives_a_bad_file(mosquitto, daemon, running):
    alerts = running(mosquitto.collect("+/alerts/#"))
    watch = daemon()
    mosquitto.publish(sent("a", spill(600)))
    watch.wait_for_readings(600)
    watch.reload("[broker]\nkeepalve = 1")
    assert "keepalve" in watch.log
    watch.reload('[outputs.webhook]\nurl = "http://127.0.0.1:1"\ntoken_file = "absent"\n[outputs.mqtt]\nprefix = "no"')
    assert watch.log.count("old configuration stays") == 2

    config = '[[sources]]\ntopic = "moved/{station}"\n[variables.do]\nmin = 100\n[outputs.mqtt]\nprefix = "new"'
    watch.reload(config)
    wait_for(lambda: "Subscribed to moved/+" in watch.log)
    mosquitto.publish([reading("unsubscribed", 0, ph=7.0), ("moved/a", spill().message(600))])
    assert wait_for(lambda: alerts.json("new/"))[0]["reason"] == "limit"
    before = watch.stations()
    assert (list(before), before["a"]["readings"], watch.metric("kmwatch_rejected_total")) == (["a"], 601, 0)
    watch.kill()
    assert watch.start().stations() == before


def test_a_subscription_to_everything_with_awkward_names(mosquitto, daemon, running):
    heard = running(mosquitto.collect("kmwatch/readings/+"))
    config = '[[sources]]\ntopic = "#"\nstation_path = "site"\n[outputs.mqtt]\nreadings = true\n[limits]\nstations = 6'
    watch = daemon(config)
    names = ["a/b", "a%2Fb", "+#", 'say "hi"', "two\nlines", "溶解氧"]
    mosquitto.publish([("in", {"site": name, "ph": 7.0}) for name in [*names, "one too many"]])
    wait_for(lambda: len(heard.messages) == len(names))
    assert [(each["station"], each["values"]) for each in heard.json()] == [(name, {"ph": 7.0}) for name in names]
    assert len({each.topic for each in heard.messages}) == len(names)
    mosquitto.publish([("in", {"site": "a/b", "ph": 7.1})])
    watch.wait_for_station("a/b", 2)
    status = watch.status()
    assert (status["messages"], status["readings"], sum(status["rejected"].values())) == (8, 7, 1)
    assert "one too many" in watch.get("/api/rejected").json()[0]["detail"]
    assert "No connection" not in watch.log


def test_an_idle_daemon_writes_nothing(mosquitto, daemon):
    watch = daemon()
    mosquitto.publish([reading("a", 0, ph=7.0)])
    watch.wait_for_readings(1)
    process, wal = psutil.Process(watch.process.pid), watch.state / "state.sqlite-wal"

    def quiet():
        before = wal.stat().st_mtime_ns
        with pytest.raises(psutil.TimeoutExpired):
            process.wait(1.2)
        return wal.stat().st_mtime_ns == before

    assert wait_for(quiet, timeout=10)


def test_a_warm_start_announces_only_what_is_still_open(mosquitto, daemon, running, tmp_path):
    settings = load(None, state={"dir": tmp_path / "warm"})
    with warm_start(settings.state, settings.rules) as engine:
        for station, rows in {"past": 900, "open": 710}.items():
            assert engine.apply(spill(rows).batch(station)).alerts
    heard = running(mosquitto.collect("kmwatch/#"))
    watch = daemon(state=tmp_path / "warm")
    wait_for(lambda: len(heard.json("kmwatch/status/")) == 2)
    announced = heard.json("kmwatch/alerts/")
    assert [(each["station"], each["status"], each["severity"]) for each in announced] == [
        ("open", "firing", "warning"),
        ("open", "firing", "critical"),
    ]
    assert watch.stop() == 0

    with warm_start(settings.state, settings.rules) as engine:
        engine.apply(spill().batch("open").take(slice(710, None)))
    watch.start()
    ends = wait_for(lambda: len(alerts := heard.json("kmwatch/alerts/")) > 3 and alerts)[2:]
    assert sorted((each["id"], each["status"]) for each in ends) == sorted((a["id"], "resolved") for a in announced)
    assert not heard.json("kmwatch/anomalies/")


def in_process(mosquitto, folder, **overrides):
    places = {"broker": {"url": mosquitto.url}, "state": {"dir": folder}, "http": {"listen": "127.0.0.1:0"}}
    return Service(lambda: load(None, **places, **overrides))


def test_a_dead_web_thread_ends_the_service(mosquitto, tmp_path):
    with in_process(mosquitto, tmp_path / "state") as service:
        service._web.stop()
        with pytest.raises(UserError, match="died"):
            service.run()


def test_a_dead_courier_ends_the_service(mosquitto, tmp_path, monkeypatch):
    monkeypatch.setattr("kmwatch.outputs.alertmanager.Alertmanager._remind", lambda *_: 1 / 0)
    outputs = {"alertmanager": {"url": f"http://127.0.0.1:{mosquitto.port}"}}
    with in_process(mosquitto, tmp_path / "state", outputs=outputs) as service, pytest.raises(ZeroDivisionError):
        service.run()


def test_a_backlog_is_reported_and_makes_nobody_silent_but_a_slow_disk_is_no_backlog(mosquitto, tmp_path, monkeypatch):
    """On a clock by which each commit takes a fifth of a second, and nothing else takes any time."""
    now, commit = [0.0], Store.commit
    monkeypatch.setattr("kmwatch.service.loop.monotonic", lambda: now[0])
    monkeypatch.setattr("kmwatch.service.loop._BEHIND_SECONDS", 2)
    monkeypatch.setattr("kmwatch.service.batching._BATCH_PACKETS", 10)
    monkeypatch.setattr(Store, "commit", lambda store: (commit(store), now.append(now.pop() + 0.2)))
    monkeypatch.setattr("kmwatch.service.batching.BatchingClient.keep_alive", lambda *_: None)
    with in_process(mosquitto, tmp_path / "state", silence={"interval": "1s", "missed": 3}) as service:
        loop, messages, problems = service._loop, sent("talker", spill()), set()

        def work_until(readings):
            while loop.stats().readings < readings:
                loop.turn()
                problems.update(loop.stats().problems)

        wait_for(lambda: loop.turn() or not loop.stats().problems)
        mosquitto.publish([reading("quiet", 0, ph=7.0), *messages[:400]])
        work_until(401)
        assert any("behind" in problem for problem in problems)
        assert not loop.incidents()
        for number in range(400, 440):
            mosquitto.publish([messages[number]])
            work_until(number + 2)
        assert not loop.stats().problems
        assert [(each["station"], each["reason"]) for each in loop.incidents()] == [("quiet", "silence")]


def test_intake_waits_for_the_outbox_so_that_nothing_is_dropped(mosquitto, daemon, running):
    heard = running(mosquitto.collect("kmwatch/readings/#"))
    watch = daemon("[state]\noutbox_messages = 20_000\n[outputs.mqtt]\nreadings = true\nanomalies = false")
    record = spill(500)
    history = [record.message(row) for row in range(500)]
    publish_while_held(mosquitto, watch, [(topic(f"s{number}"), history) for number in range(90)])
    watch.wait_for_readings(45_000)
    watch.wait_until_sent()
    heard.catch_up()
    assert (len(heard.messages), watch.status()["outbox_dropped"]) == (45_000, {"mqtt": 0})


def test_polars_is_not_loaded_before_the_daemon_can_limit_its_threads():
    code = "import sys, kmwatch.cli.run, kmwatch.service.run; sys.exit('polars' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
