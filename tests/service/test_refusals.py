"""Brokers that forbid or lack something. The daemon says so, keeps its alerts, and works with what is left."""

import signal
import time
from itertools import pairwise

import pytest

from kmwatch.config.service import Broker
from tests.servers import ROOT, Mosquitto
from tests.service.brokers import HangUpError, Watch, gate, only_3
from tests.service.messages import reading

READ, WRITE = "topic read stations/#\n", "topic write kmwatch/#\n"
COUNT, PATTERN = "topic read $SYS/broker/publish/messages/dropped\n", "pattern write stations/%u/#\n"
RELEASED = READ + WRITE + COUNT + PATTERN
"""The ACL of 0.1.0."""
SHIPPED = (ROOT / "deploy" / "mosquitto" / "acl").read_text()
PROTOCOLS = pytest.mark.parametrize("protocol", ["3.1.1", "auto"])


@pytest.fixture(autouse=True)
def _hurry(monkeypatch):
    for name in ("access._QUIET_SECONDS", "access._AGAIN_SECONDS", "subscriptions._RETRY_SECONDS"):
        monkeypatch.setattr(f"kmwatch.service.{name}", 0.1)
    for name in ("access._ECHO_SECONDS", "terms.ECHO_SECONDS", "publisher.ECHO_SECONDS"):
        monkeypatch.setattr(f"kmwatch.service.{name}", 0.5)
    monkeypatch.setattr("kmwatch.service.publisher._LONGEST_RETRY_SECONDS", 0.2)


class Guarded(Mosquitto):
    """The rules are for the user kmwatch. The test's own clients have no name, and may do anything."""

    def __init__(self, folder, rules, extra=""):
        super().__init__(folder, extra=f"acl_file acl\n{extra}")
        self.allow(rules)

    def allow(self, rules):
        (self.folder / "acl").write_text(f"topic #\ntopic $collector/#\nuser kmwatch\n{rules}")
        if self.process:
            self.process.send_signal(signal.SIGHUP)
            self.publish([("after/the/reload", "")], qos=0)


@pytest.fixture
def start(program, running, tmp_path):
    """Returns the broker, what its documented topics carry, and the daemon."""

    def start(rules, protocol="auto", extra="", rule=None, **settings):
        program("mosquitto")
        broker = running(Guarded(tmp_path / "broker", rules, extra))
        heard = running(broker.collect("kmwatch/#", "stations/+/readings"))
        url = running(gate(broker, rule)) if rule else broker.url
        watch = running(Watch(tmp_path, url, {"username": "kmwatch", "protocol": protocol}, **settings))
        return broker, heard, watch

    return start


def spill(station):
    """An incident that opens and closes."""
    return [reading(station, number, ph=12.0 if number == 0 else 7.0) for number in range(40)]


def alerts(heard, station=""):
    return [alert["status"] for alert in heard.json(f"kmwatch/alerts/{station}")]


def checked(watch):
    """Wait for the check of whether readings are withheld."""
    watch.until(lambda: watch._feed._access._due == float("inf") or "ACL" in watch.problems)
    return watch


@pytest.mark.parametrize(
    ("rules", "protocol", "extra"),
    [
        (RELEASED, "auto", ""),
        (RELEASED, "3.1.1", ""),
        (RELEASED, "auto", "max_qos 0"),
        (RELEASED, "auto", "max_qos 0\nretain_available false"),
        (SHIPPED, "3.1.1", ""),
        ("topic read stations/+/readings\n" + WRITE + COUNT, "auto", ""),
        ("topic read stations/+/readings\n" + WRITE + COUNT, "auto", "retain_available false"),
    ],
)
def test_a_set_up_that_follows_the_docs_is_ready_and_shows_no_probe(start, rules, protocol, extra):
    broker, heard, watch = start(rules, protocol, extra)
    assert not checked(watch.ready()).problems
    assert {(each.topic, each.payload) for each in heard.messages} == {("kmwatch/online", b"true")}
    broker.publish(spill("a"), qos=0)
    watch.until(lambda: len(alerts(heard)) > 1 and not watch.unsent)
    assert (alerts(heard), watch.problems) == (["firing", "resolved"], "")


def test_no_probe_falls_among_our_own_topics_or_a_source_s(start):
    sources = [{"format": "esphome"}, {"topic": "stations/{station}"}, {"topic": "stations/{station}/+"}]
    _, heard, watch = start("topic read +/sensor/+/state\n" + RELEASED, sources=sources)
    assert not checked(watch.ready()).problems
    heard.catch_up()
    assert ([each.topic for each in heard.messages], watch.stats().messages) == (["kmwatch/online"], 0)


def test_a_broker_with_no_acl_gets_no_probe_at_all(mosquitto, running, tmp_path):
    heard = running(mosquitto.collect("#"))
    assert not checked(running(Watch(tmp_path, mosquitto.url, {"username": "kmwatch"})).ready()).problems
    heard.catch_up()
    assert [each.topic for each in heard.messages] == ["kmwatch/online"]


@pytest.mark.parametrize(("rules", "protocol"), [(WRITE + COUNT + PATTERN, "auto"), (WRITE, "3.1.1")])
def test_readings_that_mosquitto_withholds_are_noticed(start, rules, protocol):
    broker, _, watch = start(rules, protocol)
    assert "not to let us read stations/+/readings" in checked(watch).problems
    broker.allow(RELEASED)
    watch.ready()


def test_a_reading_settles_the_doubt_for_good(program, running, tmp_path):
    program("mosquitto")
    broker = running(Guarded(tmp_path / "broker", READ + WRITE))
    with Watch(tmp_path, broker.url, {"username": "kmwatch"}) as watch:
        assert "ACL" in checked(watch).problems
        broker.publish([reading("a", 0, ph=7.0)])
        watch.ready().until(lambda: watch.store.note("readable"))
    with Watch(tmp_path, broker.url, {"username": "kmwatch"}) as watch:
        later = time.monotonic() + 1.5
        watch.ready().until(lambda: time.monotonic() > later)
        assert not watch.problems


@PROTOCOLS
def test_forbidden_alerts_are_kept_across_a_restart_until_they_are_allowed(protocol, program, running, tmp_path):
    program("mosquitto")
    broker = running(Guarded(tmp_path / "broker", READ + COUNT + PATTERN))
    heard, login = running(broker.collect("kmwatch/#")), {"username": "kmwatch", "protocol": protocol}
    with Watch(tmp_path, broker.url, login) as watch:
        watch.until(lambda: watch.problems == "The broker refuses kmwatch/online: not authorized.")
        broker.publish(spill("a"))
        watch.until(lambda: "kmwatch/alerts/a: not authorized" in watch.problems and watch.stats().readings == 40)
    with Watch(tmp_path, broker.url, login) as watch:
        watch.until(lambda: "kmwatch/alerts/a" in watch.problems)
        broker.allow(RELEASED)
        watch.until(lambda: not (watch.problems or watch.unsent))
        heard.catch_up()
        assert (alerts(heard), heard.json("kmwatch/online")) == (["firing", "resolved"], [True])
        assert heard.json("kmwatch/status/a")[-1]["state"] != "alerting"
        assert watch.stats().outbox_dropped == {"mqtt": 0}


def hangs_up_on_a(packet):
    if packet.topic == "kmwatch/alerts/a":
        raise HangUpError


@pytest.mark.parametrize(("protocol", "extra"), [("auto", ""), ("3.1.1", ""), ("auto", "max_qos 0")])
def test_a_topic_that_is_forbidden_later_holds_back_no_other(start, protocol, extra):
    broker, heard, watch = start(SHIPPED, protocol, extra)
    watch.ready()
    broker.allow("topic deny kmwatch/alerts/a\n" + SHIPPED)
    broker.publish(spill("a") + spill("b"), qos=0)
    watch.until(lambda: len(alerts(heard, "b")) == 2 and "refuses kmwatch/alerts/a" in watch.problems)
    broker.allow(SHIPPED)
    watch.until(lambda: not (watch.problems or watch.unsent))
    heard.catch_up()
    assert list(dict.fromkeys(alerts(heard, "a"))) == alerts(heard, "b") == ["firing", "resolved"]
    assert alerts(heard, "a")[-1] == "resolved"


def test_a_topic_on_which_the_broker_hangs_up_holds_back_no_other(start):
    broker, heard, watch = start(RELEASED, rule=hangs_up_on_a)
    watch.ready()
    broker.publish(spill("a") + spill("b"))
    watch.until(lambda: len(alerts(heard, "b")) >= 2 and "kmwatch/alerts/a: it hangs up" in watch.problems)
    assert len(watch.store.outbox.alerts) >= 2


def test_a_broker_of_3_alone_that_drops_our_messages_in_silence(start):
    broker, heard, watch = start("topic read #\n", rule=only_3)
    watch.until(lambda: watch.problems.startswith("The broker refuses kmwatch/online"))
    broker.publish(spill("a"))
    watch.until(lambda: "kmwatch/alerts/a" in watch.problems)
    broker.allow("topic #\n")
    watch.until(lambda: not (watch.problems or watch.unsent))
    heard.catch_up()
    assert list(dict.fromkeys(alerts(heard))) == ["firing", "resolved"]


@PROTOCOLS
@pytest.mark.parametrize("lacks", ["retain_available false", "max_qos 0", "retain_available false\nmax_qos 0"])
def test_alerts_leave_on_the_best_terms_that_the_broker_offers(start, running, protocol, lacks):
    broker, heard, watch = start(SHIPPED, protocol, lacks)
    watch.ready()
    broker.publish(spill("a"), qos=0)
    watch.until(lambda: len(alerts(heard)) > 1 and not watch.unsent)
    assert (alerts(heard), watch.problems) == (["firing", "resolved"], "")
    assert {each.qos for each in heard.messages if "alerts" in each.topic} == {int("max_qos" not in lacks)}
    if "retain" not in lacks:
        assert watch.until(running(broker.collect("kmwatch/status/a")).json)


def test_a_chance_hang_up_lowers_no_terms(start):
    chances = iter([True])

    def once(packet):
        if packet.topic and next(chances, False):
            raise HangUpError

    broker, _, watch = start(RELEASED, rule=once)
    watch.ready()
    with broker.collect("kmwatch/online") as online:
        assert watch.until(online.json) == [True]
        assert online.messages[0].qos == 1


@PROTOCOLS
def test_a_refused_subscription_is_named_and_asked_for_again(start, protocol):
    denied = {"stations/#"}
    sources = [{"topic": "stations/{station}/readings"}, {"topic": "stations/{station}/#"}, {"topic": "stations/#"}]

    def denies(packet):
        return packet.refusal() if denied.intersection(packet.filters) else None

    broker, _, watch = start(SHIPPED, protocol, rule=denies, sources=sources)
    watch.until(lambda: "refused the subscription to stations/#" in watch.problems)
    broker.publish([reading("a", 0, ph=7.0)])
    watch.until(lambda: watch.stats().readings)
    denied.clear()
    watch.ready()


@PROTOCOLS
def test_the_limits_of_aws_iot(start, protocol, monkeypatch):
    """Eight filters a packet, no topics with $, none of our own to read, and a limit on the rate."""
    monkeypatch.setattr(Broker, "publications_a_second", 20)
    times = []

    def aws(packet):
        if len(packet.filters) > 8 or any(each.startswith(("$", "kmwatch")) for each in packet.filters):
            raise HangUpError
        if packet.topic.startswith("kmwatch/status"):
            times.append(time.monotonic())

    sources = [{"topic": f"stations/{{station}}/{number}"} for number in range(20)]
    broker, heard, watch = start(SHIPPED, protocol, rule=aws, sources=sources)
    watch.until(lambda: watch._feed.failures == 2 and not watch.problems)
    broker.publish([(f"stations/s{number}/{number}", {"ph": 12}) for number in range(20)])
    watch.until(lambda: len(alerts(heard)) == 20 and not watch.unsent)
    assert (watch._feed.failures, watch.problems) == (2, "")
    assert max(later - sooner for sooner, later in pairwise(times)) > 0.5


def test_only_aws_iot_is_paced():
    assert Broker(url="mqtts://a1b2c3-ats.iot.eu-west-1.amazonaws.com").publications_a_second < 100
    assert Broker(url="mqtts://ec2-1-2-3-4.eu-west-1.compute.amazonaws.com").publications_a_second is None


def test_an_alert_that_is_never_answered_is_sent_again(start, monkeypatch):
    monkeypatch.setattr("kmwatch.service.publisher.ANSWER_SECONDS", 0.5)
    swallowed = iter([b""])
    broker, heard, watch = start(
        RELEASED, rule=lambda packet: next(swallowed, None) if "alerts" in packet.topic else None
    )
    watch.ready()
    broker.publish(spill("a")[:1])
    watch.until(lambda: alerts(heard) and not watch.unsent)
