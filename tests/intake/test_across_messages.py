"""What one message cannot show: that probes share a topic, and that a time counts from power-on."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kmwatch.config.limits import Limits
from kmwatch.config.sources import Source
from kmwatch.intake.messages import Decoder
from kmwatch.intake.sparkplug.sessions import Sessions
from kmwatch.times import DAY, MINUTE, SECOND, iso
from tests.intake.examples import NOW, message, rows


class Daemon:
    def __init__(self, **settings):
        self.notes, self.settings = {}, settings
        self.restart()

    def restart(self):
        sessions = Sessions(lambda key: self.notes.get(key, ""), self.notes.__setitem__)
        self.decoder = Decoder([Source(**self.settings)], Limits(), sessions)

    def send(self, payload, received=NOW):
        self.batch, rejections = self.decoder.decode([message(payload, received=received)], received)
        assert not rejections
        return rows(self.batch)

    def values(self, payload, received=NOW):
        ((_, _, values),) = self.send(payload, received)
        return {name: value for name, value in values.items() if value is not None}

    def time(self, stamp, received):
        ((_, time, _),) = self.send({"ts": stamp, "ph": 7}, received)
        return time


@pytest.mark.parametrize(
    ("field", "first", "second"),
    [("sensor", "a", "b"), ("probe", "a", "b"), ("channel", "a", "b"), ("sensor_id", 1, 2), ("device", "a", "b")],
)
def test_probes_that_share_a_topic_are_kept_apart(field, first, second, caplog):
    daemon = Daemon()
    assert daemon.values({field: first, "temp": 1}) == {"temp": 1}
    assert not daemon.batch.series[0].join
    assert daemon.values({field: second, "temp": 9}) == {f"{second}.temp": 9}
    assert "begin with their label" in caplog.text
    daemon.restart()
    assert daemon.values({field: second, "temp": 8}) == {f"{second}.temp": 8}
    assert daemon.values({field: first, "temp": 2}) == {"temp": 2}
    assert daemon.batch.series[0].join


def test_a_sources_settings_hold_for_every_probe():
    daemon = Daemon(rename={"t1": "temp"}, ignore=["volts"], units={"temp": "°C"})
    daemon.send({"sensor": "a", "t1": 1, "volts": 3, "heading": 5})
    assert daemon.values({"sensor": "b", "t1": 9, "volts": 3, "heading": 5}) == {"b.temp": 9, "b.heading": 5}
    assert "°C" in daemon.batch.series[0].units
    assert daemon.batch.series[0].directions == ("b.heading",)


def test_a_new_label_after_a_day_is_a_replacement_unless_the_old_comes_back():
    daemon = Daemon()
    daemon.send({"sensor": "a", "temp": 1})
    assert daemon.values({"sensor": "b", "temp": 2}, NOW + 2 * DAY) == {"temp": 2}
    assert daemon.values({"sensor": "a", "temp": 1}, NOW + 4 * DAY) == {"temp": 1}
    assert daemon.values({"sensor": "b", "temp": 2}, NOW + 4 * DAY) == {"b.temp": 2}


def test_a_forgotten_station_has_no_first_probe():
    daemon = Daemon()
    daemon.send({"sensor": "a", "temp": 1})
    daemon.decoder.forget("pier")
    assert daemon.values({"sensor": "b", "temp": 9}) == {"temp": 9}


@pytest.mark.parametrize(
    ("settings", "field", "labels"),
    [({}, "sensor", (512, 513)), ({}, "channel", ("3", "4")), ({"ignore": ["sensor"]}, "sensor", "ab")],
)
def test_a_measurement_or_an_ignored_field_names_no_probe(settings, field, labels):
    daemon = Daemon(**settings)
    assert [daemon.values({field: label, "temp": 1})["temp"] for label in labels] == [1, 1]


def test_a_count_of_milliseconds_stays_one_past_eleven_days():
    daemon, start = Daemon(), 946_600_000
    for minute in range(4):  # a backlog, so arrivals say nothing
        assert daemon.time(start + 60_000 * minute, NOW + minute) == iso(NOW + minute)
    daemon.restart()
    assert daemon.time(start + 10**8, NOW + DAY) == iso(NOW + DAY)


@pytest.mark.parametrize(
    ("start", "a_second"), [(1_200_000_000, 10**3), (3_000_000_000, 10**3), (10**9, 10**6), (10**12, 10**6)]
)
def test_a_count_is_known_by_its_pace(start, a_second):
    daemon, arrivals = Daemon(), [NOW + minute * MINUTE + minute % 2 * SECOND // 5 for minute in range(20)]
    times = [daemon.time(start + 60 * a_second * minute, at) for minute, at in enumerate(arrivals)]
    assert times[2:] == [*map(iso, arrivals[2:])]


def test_a_count_that_passes_the_present_stays_one_until_the_clock_is_set():
    daemon = Daemon()
    for minute in range(12):
        time = daemon.time(NOW // SECOND + 60_000 * (minute - 8), NOW + minute * MINUTE)
        assert minute < 2 or time == iso(NOW + minute * MINUTE)
    times = [daemon.time(NOW // SECOND + 60 * minute - 5, NOW + minute * MINUTE) for minute in (12, 13)]
    assert times[1] == iso(NOW + 13 * MINUTE - 5 * SECOND)


@given(st.sampled_from([1, 60, 900, 3600, 86_400]), st.sampled_from([0, 1000, SECOND, 5 * SECOND, MINUTE]))
def test_an_old_backlog_keeps_its_dates(interval, pause):
    daemon, start = Daemon(), 1_577_836_800
    assert daemon.time(12, NOW) == iso(NOW)  # before its clock was set
    for number in range(1, 6):
        assert daemon.time(start + interval * number, NOW + pause * number) == iso((start + interval * number) * SECOND)
