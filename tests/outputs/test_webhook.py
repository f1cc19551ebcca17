"""Receivers that refuse, fail or dawdle. The requests are real, and the courier's clock is the test's."""

import time
from contextlib import closing
from email.utils import formatdate
from threading import Event

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kmwatch.config import load
from kmwatch.config.outputs import Webhook as Settings
from kmwatch.outputs.schedule import Schedule
from kmwatch.outputs.sender import Failure
from kmwatch.outputs.webhook import Webhook
from kmwatch.store import Store
from tests.outputs.receivers import receiver, settle
from tests.servers import free_port, wait_for

ALERTS = [{"id": incident, "status": status} for incident in "abc" for status in ("firing", "resolved")]


def opened(folder):
    settings = load(None, state={"dir": folder})
    return closing(Store(settings.state, settings.rules))


@pytest.fixture
def store(running, tmp_path):
    return running(opened(tmp_path))


def courier_to(url, store, alerts=ALERTS, **settings):
    store.outbox.webhook.put([orjson.dumps(alert) for alert in alerts])
    store.commit()
    return Webhook(Settings(url=url, **settings), store, lambda: None)


@pytest.mark.parametrize("status", [301, 400, 413, 429, 500, 503])
def test_an_alert_that_always_fails_holds_back_no_other_incident_and_outlives_a_restart(running, tmp_path, status):
    refused = {"a"}
    hook = running(receiver(lambda alert: status if alert["id"] in refused else 200))
    with opened(tmp_path) as store:
        courier = courier_to(hook.url, store)
        for hour in range(12):
            settle(courier, hour * 3600)
        assert (hook.accepted, courier.failures, len(courier.queue)) == (ALERTS[2:], 12, 2)
        store.commit()
    refused.clear()
    with opened(tmp_path) as store:
        assert len(store.outbox.webhook) == 2
        settle(courier_to(hook.url, store, []), 0)
        assert (hook.accepted[4:], len(store.outbox.webhook), store.ledger.outbox_dropped) == (ALERTS[:2], 0, {})


def test_a_crowd_of_refused_alerts_neither_delays_a_new_one_nor_floods_the_receiver(running, store):
    hook = running(receiver(lambda alert: 200 if alert["id"] == "new" else 500))
    courier = courier_to(hook.url, store, [{"id": str(number)} for number in range(30)] + [{"id": "new"}])
    settle(courier, 0)
    assert hook.accepted == [{"id": "new"}]
    for second in range(100, 105):
        settle(courier, second)
    assert [alert["id"] for *_, alert in hook.requests[31:]] == ["0", "1", "2", "3", "4"]


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize("as_date", [False, True])
def test_nothing_is_sent_until_retry_after_even_across_a_reload(running, store, status, as_date):
    answers = [(status, {"Retry-After": formatdate(time.time() + 600, usegmt=True) if as_date else "600"})]
    hook = running(receiver(lambda _: answers.pop() if answers else 200))
    settle(earlier := courier_to(hook.url, store), 0)
    courier = courier_to(hook.url, store, [])
    courier.take_over(earlier)
    settle(courier, 570)
    assert len(hook.requests) == 1
    settle(courier, 600)
    assert len(hook.accepted) == len(ALERTS)


def test_a_slow_request_is_overtaken_but_not_by_its_own_incident(running, store):
    answered = Event()
    hook = running(receiver(lambda alert: 200 if alert["id"] != "a" or answered.wait(60) else 500))
    courier = courier_to(hook.url, store)
    courier.tend(0)
    wait_for(lambda: courier.tend(2) or len(hook.accepted) == 4, "the other incidents")
    assert hook.accepted == ALERTS[2:]
    answered.set()
    settle(courier, 11)
    assert (hook.accepted[4:], courier.failures) == (ALERTS[:2], 0)


def test_the_timeout_bounds_an_answer_that_drips(running, store, caplog):
    courier = courier_to(running(receiver(lambda _: None)).url, store, ALERTS[:1], timeout="500ms")
    started = time.monotonic()
    settle(courier, 0)
    assert time.monotonic() - started < 10
    assert "failed on incident a: no answer within the timeout of 0.5 s" in caplog.text


def test_a_receiver_that_is_down_is_tried_ever_less_often_whatever_waits(store):
    courier = courier_to(f"http://127.0.0.1:{free_port()}", store)
    for second in range(200):
        settle(courier, second)
    assert (courier.failures, len(courier.queue)) == (11, len(ALERTS))


FAILURES = [None, Failure("refused"), Failure("down", sent=False, busy=True), Failure("", busy=True, retry_after=9)]


@given(st.lists(st.sampled_from("abcd")), st.lists(st.sampled_from(FAILURES)), st.integers(1, 3))
def test_whatever_fails_each_incident_is_delivered_once_and_in_order_except_a_hopeless_one(incidents, failures, most):
    schedule, delivered = Schedule(), []
    for number, incident in enumerate(incidents):
        schedule.add(number, incident)
    for now in range(0, 61 * 4 * (len(incidents) + len(failures) + 1), 61):
        entries = schedule.take(now, most, may_retry=True)
        hopeless = any(entry.incident == "a" for entry in entries)
        if failure := Failure("refused") if hopeless else failures and failures.pop():
            schedule.fail(entries, failure, now)
            continue
        for entry in entries:
            delivered.append((entry.incident, entry.number))
            schedule.finish(entry)
    wanted = sorted((incident, number) for number, incident in enumerate(incidents) if incident != "a")
    assert sorted(delivered, key=lambda each: each[0]) == wanted
