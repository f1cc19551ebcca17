"""Different series never become one variable, in any format."""

import tomllib
from pathlib import Path

import pytest

from kmwatch.config.limits import Limits
from kmwatch.config.sources import Source
from kmwatch.intake.messages import Decoder
from kmwatch.times import SECOND, iso
from tests.intake.examples import NOW, cases, decode, message, rows

T = 1780315200
NOON, LATER, ARRIVAL = iso(T * SECOND), iso((T + 60) * SECOND), iso(NOW)
URN = "urn:dev:mac:00aa11fffe22bb33"
RIGHT = {
    "lp-depth-tag": [("tarn", NOON, {"depth=2.temp": 17.5, "depth=12.temp": 6.5})],
    "lp-two-measurements": [("tarn", NOON, {"air.temp": 2.5, "temp": 11.5})],
    "senml-same-name-other-unit": [
        (URN, NOON, {"Cel": 11.5, "lon": -3.1, "lat": 54.4}),
        (URN, "2026-06-01T12:01:30Z", {"%EL": 81}),
    ],
    "senml-base-name-only": [(URN, NOON, {"Cel": 11.5})],
    "senml-sum-only": [("tarn", NOON, {"outflow": 812.5})],
    "tts-id-value-list-a": [("tarn", NOON, {"1": 7.6, "2": 410})],
    "tts-id-value-list-b": [("tarn", NOON, {"3": 11.5})],
    "tts-raw-hex": [("tarn", NOON, {"ph": 7.6})],
    "tts-history": [("tarn", "2026-06-01T11:00:00Z", {"depth": 143}), ("tarn", "2026-06-01T11:10:00Z", {"depth": 147})],
    "homie5-second-node": [("tarn", ARRIVAL, {"air.temperature": 2.5})],
    "thingsboard-unquoted-key": [("hatchery", ARRIVAL, {"oxygen": 9.5})],
    "tasmota-epoch": [("tarn", NOON, {"water_temp": 11.5})],
    "sensorthings-interval": [("tarn", NOON, {"result": 7.6})],
}


def readings(payload, topic="stations/pier/readings", pattern=None, **settings):
    batch, rejections = decode(message(payload, topic), **settings | ({"topic": pattern} if pattern else {}))
    assert not rejections
    return [(time, values) for _, time, values in rows(batch)]


@pytest.mark.parametrize("case", cases("messages"), ids=lambda case: case["case"])
def test_other_peoples_payloads(case):
    config = case["config"]
    config = Path(__file__).parents[2].joinpath(config).read_text("utf-8") if config.endswith(".toml") else config
    decoder = Decoder([Source(**source) for source in tomllib.loads(config)["sources"]], Limits())
    batch, rejections = decoder.decode([message(case["payload"], case["topic"])], NOW)
    assert (rows(batch), rejections) == (RIGHT[case["case"]], [])


LISTS = {
    "tags with their own times and quality": (
        {
            "timestamp": T + 99,
            "values": [
                {"id": "A.pH", "v": 7.1, "q": True, "t": T + 60},
                {"id": "A.pH", "v": 7, "q": True, "t": T},
                {"id": "A.DO", "v": 0, "q": False, "t": T},
            ],
        },
        [(NOON, {"A.pH": 7, "A.DO": None}), (LATER, {"A.pH": 7.1})],
    ),
    "names": (
        {"time": NOON, "sensors": [{"name": "ph", "value": 7}, {"name": "do", "value": 9}]},
        [(NOON, {"ph": 7, "do": 9})],
    ),
    "an array of names": (
        [{"ts": T, "parameter": "ph", "value": 7}, {"ts": T, "parameter": "do", "value": 9}],
        [(NOON, {"ph": 7, "do": 9})],
    ),
    "numbered tags at one time": (
        [{"ts": T, "id": 1, "value": 7}, {"ts": T, "id": 2, "value": 9}],
        [(NOON, {"1": 7, "2": 9})],
    ),
    "numbered rows": (
        [{"ts": T, "id": 1, "value": 7}, {"ts": T + 60, "id": 2, "value": 9}],
        [(NOON, {"value": 7}), (LATER, {"value": 9})],
    ),
    "channels": (
        {"lpp": [{"channel": 1, "name": "temp", "value": 17}, {"channel": 2, "name": "temp", "value": 6}]},
        [(ARRIVAL, {"lpp.1.temp": 17, "lpp.2.temp": 6})],
    ),
    "units": (
        {"data": [{"name": "level", "value": 2, "unit": "m"}, {"name": "level", "value": 40, "unit": "%"}]},
        [(ARRIVAL, {"level.m": 2, "level.%": 40})],
    ),
    "probes": ({"probes": [{"id": 4, "temp": 17, "ph": 7}]}, [(ARRIVAL, {"probes.4.temp": 17, "probes.4.ph": 7})]),
    "probes at one time": (
        [{"ts": T, "sensor": "a", "temp": 17}, {"ts": T, "sensor": "b", "temp": 6}],
        [(NOON, {"a.temp": 17, "b.temp": 6})],
    ),
    "devices under one station's topic": (
        [{"ts": T, "device": "a", "temp": 17}, {"ts": T, "device": "b", "temp": 6}],
        [(NOON, {"a.temp": 17, "b.temp": 6})],
    ),
    "depths": (
        {"ts": T, "chain": [{"depth": 1, "temp": 17}, {"depth": 9, "temp": 6}]},
        [(NOON, {"chain.depth=1.temp": 17, "chain.depth=9.temp": 6})],
    ),
    "a list for each variable": (
        {"ph": [{"ts": T, "value": 7}, {"ts": T + 60, "value": 8}], "do": [{"ts": T, "value": 9}]},
        [(NOON, {"ph": 7, "do": 9}), (LATER, {"ph": 8})],
    ),
    "one such list": ({"ph": [[T, 7], [T + 60, 8]]}, [(NOON, {"ph": 7}), (LATER, {"ph": 8})]),
    "a list for each medium": (
        {"air": [{"ts": T, "temp": 2}], "water": [{"ts": T, "temp": 11}]},
        [(NOON, {"air.temp": 2, "water.temp": 11})],
    ),
    "named series": (
        {"series": [{"name": name, "points": [{"t": T, "v": n}]} for n, name in enumerate(("ph", "do"))]},
        [(NOON, {"ph": 0, "do": 1})],
    ),
    "columns": ({"t": [T, T + 60], "ph": [7, 8]}, [(NOON, {"ph": 7}), (LATER, {"ph": 8})]),
    "the present beside its history": (
        {"ph": 9, "log": [{"ts": T, "ph": 7}]},
        [(NOON, {"ph": 7}), (ARRIVAL, {"ph": 9})],
    ),
    "a value of another time": (
        {"time": LATER, "volts": 3, "log": [{"ts": T, "ph": 7}]},
        [(NOON, {"ph": 7}), (LATER, {"volts": 3})],
    ),
    "a day's clocks": ({"date": "2026-06-01", "rows": [{"time": "12:00", "ph": 7}]}, [(NOON, {"ph": 7})]),
    "a name and volts": ({"name": "buoy", "v": 3.7, "ph": 7}, [(ARRIVAL, {"name": None, "v": 3.7, "ph": 7})]),
    "features": (
        {"features": [{"properties": {"parameter_code": code, "time": NOON, "value": "7"}} for code in ("010", "300")]},
        [(NOON, {"010": 7, "300": 7})],
    ),
    "places": ({"ph": 7, "chain": [1, 2], "misc": [{"x": 1}]}, [(ARRIVAL, {"ph": 7})]),
}


@pytest.mark.parametrize("kind", LISTS)
def test_lists(kind):
    assert readings(LISTS[kind][0]) == LISTS[kind][1]


def test_a_user_may_vouch_for_places_in_a_list():
    found = readings({"chain": [17, 9, 6]}, keep=["chain.0"], rename={"chain.2": "bottom"})
    assert found == [(ARRIVAL, {"chain.0": 17, "bottom": 6})]


def test_a_message_of_one_named_value_is_part_of_a_reading():
    sent = {"name": "do", "value": 7.9, "unit": "mg/L"}
    (series,) = decode(message(sent))[0].series
    assert (series.variables, series.units, series.join) == (("do",), ("mg/L",), 10 * SECOND)
    assert readings(sent, keep=["value"], ignore=["name", "unit"]) == [(ARRIVAL, {"value": 7.9})]
    assert readings({"where": "deep", "temp": 6}, variable_path="where") == [(ARRIVAL, {"deep.temp": 6})]


def test_an_uplinks_gateways_are_no_samples():
    sent = {"time": NOON, "deviceInfo": {"devEui": "a"}, "rxInfo": [{"time": LATER, "channel": 2}], "object": {"ph": 7}}
    assert readings(sent, "application/1/device/a/event/up", format="chirpstack") == [(NOON, {"ph": 7})]


@pytest.mark.parametrize(
    ("line", "settings", "expected"),
    [
        ("water,host=gw,station=a,quality=good temp=1", {}, {"temp": 1}),
        ("soil,station=a,probe=x,bank=left temp=1", {}, {"soil.bank=left.probe=x.temp": 1}),
        ("temp,station=a,device=x value=1", {}, {"device=x.temp": 1}),
        ("soil,station=a,probe=x temp=1", {"ignore": ["measurement", "tags.*"]}, {"temp": 1}),
        ("water,station=a,z=2 temp=1", {"depth": "z"}, {"z": 2, "temp": 1}),
        ("water,device=x temp=1", {"station": "a"}, {"device=x.temp": 1}),
        ("water,station=a,site=up temp=1\nwater,station=a,site=down temp=2", {}, None),
    ],
)
def test_line_protocol(line, settings, expected):
    batch, rejections = decode(message(line, "telegraf/x"), format="line_protocol", **settings)
    assert (rows(batch), len(rejections)) == (([("a", ARRIVAL, expected)], 0) if expected else ([], 1))


@pytest.mark.parametrize(
    ("pack", "expected"),
    [
        (
            [{"bn": "/3303/0/", "n": "5700", "v": 1}, {"bn": "/3303/1/", "n": "5700", "v": 2}],
            {"3303/0.5700": 1, "3303/1.5700": 2},
        ),
        ([{"bn": "pier:", "n": "temp", "v": 1}, {"bn": "pier:air:", "n": "temp", "v": 2}], {"temp": 1, "air.temp": 2}),
        ([{"n": "level", "u": "m", "v": 1}, {"n": "level", "u": "%", "v": 2}], {"level.m": 1, "level.%": 2}),
        ([{"n": "flow", "v": 1, "bs": 800, "s": 12}], {"flow": 1, "flow.sum": 812}),
        ([{"n": "flow", "v": 1}, {"n": "flow", "s": 812}], {"flow": 1, "flow.sum": 812}),
    ],
)
def test_senml_where_the_topic_names_the_station(pack, expected):
    assert readings(pack, "s/pier", "s/{station}", format="senml") == [(ARRIVAL, expected)]


def test_a_senml_pack_with_no_number_is_rejected():
    _, (rejection,) = decode(message([{"bn": "a:", "n": "door", "vb": True}], "sensors/a/senml"), format="senml")
    assert rejection.reason == "no_values"


def test_sensorthings_takes_names_from_an_expanded_datastream():
    stream = {"@iot.id": 4, "name": "Oxygen", "unitOfMeasurement": {"symbol": "mg/L"}, "Thing": {"name": "Weir"}}
    sent = {"phenomenonTime": NOON, "resultTime": LATER, "result": "8.4"}
    topic = "v1.1/Observations?$expand=Datastream($expand=Thing)"
    batch, _ = decode(message(sent | {"Datastream": stream}, topic), format="sensorthings", topic=topic)
    assert (rows(batch), batch.series[0].units) == ([("Weir", NOON, {"Oxygen": 8.4})], ("mg/L",))
    _, (rejection,) = decode(message(sent, "v1.1/Observations"), format="sensorthings", topic="v1.1/Observations")
    assert "which datastream" in rejection.detail


def test_a_multidatastreams_results_are_named_by_the_user():
    names = {"MultiDatastreams(5).0": "ph", "MultiDatastreams(5).1": "do"}
    sent, topic = {"phenomenonTime": NOON, "result": [7, 9]}, "v1.1/MultiDatastreams(5)/Observations"
    assert readings(sent, topic, format="sensorthings", station="a", rename=names) == [(NOON, {"ph": 7, "do": 9})]
