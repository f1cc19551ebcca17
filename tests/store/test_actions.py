"""Orders, from their fields to the engine and the record, with a clock that the tests move."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from kmwatch.errors import UserError
from kmwatch.inputs import Tick
from kmwatch.times import HOUR, MINUTE, iso, parse_iso
from kmwatch.web.orders import ORDERS, standing
from tests.engine.driving import NOW, batch
from tests.service.messages import spill
from tests.store.test_store import feed, opened, rows


class Desk:
    def __init__(self, store, now=NOW):
        self.store, self.records, self.fleet, self.now = store, store.records, store.engine.fleet, now

    def submit(self, *commands):
        for command in commands:
            self.store.check(command)
        for command in commands:
            feed(self.store, command)

    def order(self, name, **fields):
        self.now += 1
        return ORDERS[name].model_validate(fields).carry_out(self, self.now)

    def wait(self, duration):
        self.now += duration
        return feed(self.store, Tick(self.store.engine.overdue(self.now, 0), self.now, 0))

    def running(self):
        return {each.station: set(each.maintenance) for each in self.fleet() if each.maintenance}


@pytest.fixture
def desk(tmp_path):
    with opened(tmp_path) as store:
        for name in ("buoy-1", "buoy-2"):
            feed(store, batch([NOW], [[7, 9]], ["ph", "do"], name))
        feed(store, batch([NOW], [9], ["do"], "buoy-3"))
        yield Desk(store)


def test_what_people_did_is_kept_with_who_when_and_why(tmp_path):
    with opened(tmp_path) as store:
        desk, incident = Desk(store), feed(store, spill(710).batch("weir")).alerts[0]["id"]
        desk.order("ack", incident=incident.upper(), by="ana", note="on my way")
        desk.order("verdict", incident=incident, verdict="false", by="ana")
        desk.order("verdict", incident=incident, verdict="real", by="ben", note="the lab agrees")
        desk.order("note", station="weir", at="2026-06-01 14:30+02:00", note="dredging")
        desk.order("forget", station="weir", by="ben")
        desk.order("note", incident=incident, note="reported")
    with opened(tmp_path) as store:
        done = store.records.actions()[::-1]
        assert [(each.time - NOW, each.action, each.by, each.note) for each in done] == [
            (1, "ack", "ana", "on my way"),
            (2, "false", "ana", ""),
            (3, "real", "ben", "the lab agrees"),
            (4, "note", "api", "dredging"),
            (5, "forget", "ben", ""),
            (6, "note", "api", "reported"),
        ]
        assert standing(store.records.actions(incident=incident)) == {
            incident: {"acknowledged_by": "ana", "verdict": "real"}
        }
        noon = parse_iso("2026-06-01T12:30")
        assert store.records.actions(start=noon, end=noon + 1) == [done[3]]


def test_incidents_are_found_by_the_period_in_which_they_were_open(tmp_path):
    with opened(tmp_path) as store:
        alerts = feed(store, rows(0, 1005, ["a"])).alerts
        closed = next(alert for alert in alerts if alert["resolution"])
        start, end = parse_iso(closed["started"]), parse_iso(closed["time"])
        assert closed in store.records.incidents(start=start + 1, end=start + 2)
        assert closed not in store.records.incidents(end=start) + store.records.incidents(start=end + 1)
        assert store.records.incidents(start=2**60) == store.records.incidents(open_only=True) != []


def test_scheduled_maintenance_begins_and_ends_by_itself_and_closes_incidents(tmp_path):
    record = spill(710)
    with opened(tmp_path) as store:
        feed(store, record.batch("weir"))
        desk = Desk(store, now := record.time.item(-1))
        assert desk.order("maintenance", station="weir", start=iso(now + HOUR), duration="2h")["state"] == "scheduled"
        assert (desk.wait(59 * MINUTE).alerts, desk.running()) == ([], {})
    with opened(tmp_path) as store:
        desk = Desk(store, desk.now)
        assert {alert["resolution"] for alert in desk.wait(MINUTE).alerts} == {"maintenance"}
        assert desk.running() == {"weir": {None}}
        desk.wait(2 * HOUR)
        assert desk.running() == {}


def test_readings_before_scheduled_maintenance_are_still_judged(tmp_path):
    history = spill(710).batch("weir")
    with opened(tmp_path) as store:
        feed(store, history.take(slice(600)))
        Desk(store, history.arrival).order(
            "maintenance", station="weir", start=iso(history.arrival + HOUR), duration="2h"
        )
        assert feed(store, history.take(slice(600, None))).alerts


def test_ending_maintenance_says_what_it_did(desk):
    assert desk.order("resume", station="buoy-1")["ended"] == []
    until = desk.order("maintenance", station="buoy-1", duration="1h")["until"]
    answer = desk.order("resume", station="buoy-1", variable="ph")
    assert (answer["ended"], answer["still"]) == ([], {"buoy-1": until})
    assert desk.order("resume", stations=["buoy-*"])["ended"] == ["buoy-1"]
    assert [(each.action, each.until - each.start) for each in desk.records.actions()] == [
        ("resume", 0),
        ("maintenance", 2),
    ]


def test_several_stations_are_all_taken_or_none_is(desk):
    for names, words in ((["buoy-1", "bouy-2"], "no station 'bouy-2'"), (["buoy-1", "buoy-3"], "no variable 'ph'")):
        with pytest.raises(UserError, match=words):
            desk.order("maintenance", stations=names, variable="ph", duration="1h")
    assert desk.running() == {}
    desk.order("maintenance", stations=["buoy-*", "buoy-1"], variable="ph", duration="1h")
    assert desk.running() == {"buoy-1": {"ph"}, "buoy-2": {"ph"}}


@pytest.mark.parametrize(
    ("name", "fields", "words"),
    [
        ("maintenance", {"station": "buoy-1"}, "either duration or until"),
        ("maintenance", {"station": "buoy-1", "until": "2020-01-01"}, "cannot end"),
        ("maintenance", {"station": "buoy-1", "start": "9999-12-31", "duration": "2d"}, "not a time"),
        ("note", {"station": "buoy-1", "note": " "}, "at least 1"),
        ("ack", {"incident": "f00"}, "no incident 'f00'"),
        ("verdict", {"incident": "f00", "verdict": "true"}, "'real' or 'false'"),
    ],
)
def test_a_mistaken_order_leaves_no_trace(desk, name, fields, words):
    with pytest.raises((UserError, ValidationError), match=words):
        desk.order(name, **fields)
    assert desk.records.actions() == []


_HOURS = st.integers(-3, 3)


@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["maintenance"] * 3 + ["resume", "cancel"]),
            st.sampled_from([None, "ph", "do"]),
            _HOURS,
            st.integers(1, 4),
            st.integers(0, 2),
        ),
        max_size=8,
    )
)
def test_the_record_agrees_with_the_engine_on_what_is_under_maintenance(tmp_path_factory, steps):
    with opened(tmp_path_factory.mktemp("state")) as store:
        feed(store, batch([NOW], [[7, 9]], ["ph", "do"]))
        desk = Desk(store)
        for name, variable, start, hours, wait in steps:
            period = {"start": iso(desk.now + start * HOUR), "duration": f"{hours}h"} if name == "maintenance" else {}
            desk.order(name, station="s", variable=variable, **period)
            desk.wait(wait * 50 * MINUTE)
            periods = [each for each in desk.records.actions() if each.start <= desk.now < each.until]
            assert {each.variable for each in periods} == desk.running().get("s", set())
