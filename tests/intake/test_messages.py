import json
import subprocess
import sys
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from benchmarks.fuzz import fuzz_messages
from kmwatch.config.limits import Limits
from kmwatch.config.sources import Source
from kmwatch.inputs import Lapse
from kmwatch.intake import cache
from kmwatch.intake.messages import Decoder
from kmwatch.times import SECOND, iso, micros
from tests.intake.examples import EXAMPLES, NOW, decode, message, rows, source_of

NOON = "2026-06-01T12:00:00Z"


def values_of(payload, **settings):
    batch, rejections = decode(message(payload), **settings)
    assert not rejections
    return rows(batch)[0][2]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example["name"])
def test_each_example_gives_its_readings(example):
    decoder = Decoder([source_of(example)], Limits())
    batch, _ = decoder.decode([message(example["payload"], example["topic"])], NOW)
    assert rows(batch) == [
        (
            row["station"] or "station-1",
            iso(micros(datetime.fromisoformat(row["time"])) if row["time"] else NOW + row.get("offset_s", 0) * SECOND),
            row["values"],
        )
        for row in example["expect"]
    ]


@pytest.mark.parametrize(
    "stamp",
    [
        *(NOON, "2026-06-01t12:00:00z", "2026-06-01 14:00+02:00", "2026/06/01 12:00:00 UTC", "20260601T120000Z"),
        *(
            "2026-06-01T12:00:00.000000000Z",
            " 2026-06-01 08:00:00 ",
            "1780315200",
            1780315200.0,
            "20260601080000",
            202606010800,
        ),
        *(1780315200 * 1000**power for power in range(4)),
    ],
)
def test_spellings_of_a_time(stamp):
    assert rows(decode(message({"time": stamp, "ph": 7}), timezone="America/New_York")[0])[0][1] == NOON


@pytest.mark.parametrize("utc", ["2026-10-25T00:30:00Z", "2026-10-25T01:30:00Z"])
def test_the_hour_that_comes_twice_is_told_by_arrival(utc):
    sent = message({"time": "2026-10-25T02:30:00", "ph": 7}, received=micros(datetime.fromisoformat(utc)) + SECOND)
    assert rows(decode(sent, timezone="Europe/Madrid")[0])[0][1] == utc


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        (b"", "empty"),
        (b"CAL", "not_json"),
        (b"\x1f\x8b\x08\x00", "not_text"),
        (b"7.9", "wrong_shape"),
        ({}, "no_values"),
        ({"time": NOON}, "no_values"),
        ([], "no_values"),
        ({"seq": 4, "rssi": -80}, "no_values"),
        ({"chain": [12.1, 11.8]}, "no_values"),
        ({"time": "01/02/2026 12:00", "ph": 7}, "bad_time"),
        ({"time": "2026-06-01 12:00", "tz": "Mars", "ph": 7}, "bad_time"),
        ({"probes": [{"name": "ph", "value": 7}, {"name": "ph", "value": 8}]}, "wrong_shape"),
        ({"probes": [{"at": n, "log": [{"ts": NOON, "ph": n}]} for n in (1, 2)]}, "wrong_shape"),
        ({"ph": "CAL"}, "not_a_number"),
        ({"time": "yesterday", "ph": 7}, "bad_time"),
        ({"time": True, "ph": 7}, "bad_time"),
        ({"time": 1e300, "ph": 7}, "bad_time"),
        ({"ph": 7, "note": "x" * 2**20}, "too_large"),
        ('{"a":' * 17 + "1" + "}" * 17, "too_deep"),
        ("[" * 100_000, "too_deep"),
        ({f"v{number}": 1 for number in range(129)}, "too_many_variables"),
        ([{f"v{number}": 1} for number in range(3000)], "too_many_variables"),
        ([{"name": f"v{number}", "v": 1, "ts": 1780315200 + number} for number in range(3000)], "too_many_variables"),
        ({"x" * 201: 1}, "bad_name"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_message_has_a_reason_and_harms_no_other(payload, reason):
    batch, rejections = decode(message({"ph": 7}), message(payload), message({"ph": 8}))
    assert [rejection[:2] for rejection in rejections] == [(1, reason)]
    assert [values for *_, values in rows(batch)] == [{"ph": 7}, {"ph": 8}]
    assert len(batch.series) == 1


def test_input_at_each_limit_is_taken():
    assert len(values_of({f"v{number}": 1 for number in range(128)})) == 128
    assert values_of({"x" * 200: 1}) == {"x" * 200: 1}
    assert len(values_of('{"a":' * 16 + "1" + "}" * 16)) == 1


@pytest.mark.parametrize("bad", ["null", "NaN", "nan", "-inf", "1e999", "-9999", '"NAN"', '"CAL"', "true", "9.97e36"])
def test_a_bad_value_costs_only_itself(bad):
    assert values_of(f'{{"ph": {bad}, "do": 8.4,}}') == {"ph": None, "do": 8.4}


@pytest.mark.parametrize("name", ["\ud800", "a\0b", ""])
def test_a_bad_name_costs_only_its_field(name):
    batch, rejections = decode(message({name: 1, "do_mg/L": 8.4, "溶解氧": 2}))
    assert rows(batch)[0][2] == {"do_mg/L": 8.4, "溶解氧": 2}
    assert rejections[0].reason == "bad_name"


def test_a_reading_with_every_value_missing_is_a_reading():
    assert values_of({"ph": None, "do": "NAN"}) == {"ph": None, "do": None}


def test_a_bad_reading_costs_an_array_only_itself():
    batch, rejections = decode(message([{"time": NOON, "ph": 7}, {"time": "?", "ph": 8}, {"ph": 9}]))
    assert rows(batch) == [("pier", NOON, {"ph": 7}), ("pier", iso(NOW), {"ph": 9})]
    assert rejections[0].reason == "bad_time"


def test_bookkeeping_is_left_out_and_lookalikes_are_not():
    left_out = ["RECORD", "seq", "fCnt", "sensorId", "rssi", "wifi_rssi", "ph_flag", "TEMP_QC", "label", "uptime"]
    left_out += ["t_qc_agg", "Grade", "time_epoch", "password", "api_key", "pin"]
    measured = ["particle_count", "heat_index", "NO", "dissolved_Cd", "Sn", "TS", "t", "residence_time", "turbid", "Q"]
    measured += ["q", "TS (mg/L)", "water_quality", "WaterQualityIndex", "quality.ph"]
    assert list(values_of({"time": NOON} | dict.fromkeys(left_out + measured, 1))) == measured
    assert values_of({"rssi": -90}, keep=["rssi"]) == {"rssi": -90}


def test_a_source_renames_labels_ignores_and_masks():
    payload = {"T": 999, "sonde": {"ph": 7.9, "raw": [1, 2]}, "wind_dir": 359, "wind_dir_sd": 4}
    batch, _ = decode(message(payload), rename={"T": "temp"}, units={"temp": "°C"}, ignore=["*.raw*"], missing=[999])
    assert rows(batch)[0][2] == {"temp": None, "sonde.ph": 7.9, "wind_dir": 359, "wind_dir_sd": 4}
    assert batch.series[0].units == ("°C", "", "", "")
    assert batch.series[0].directions == ("wind_dir",)


def test_paths_reach_into_and_around_an_array():
    payload = {"meta": {"name": 7}, "log": {"rows": [{"at": NOON, "v": {"pres": 1}}, {"at": NOON, "v": {"pres": 2}}]}}
    paths = {"station_path": "meta.name", "readings_path": "log.rows", "time_path": "at", "values_path": "v"}
    batch, _ = decode(message(payload), depth="pres", **paths)
    assert rows(batch) == [("7", NOON, {"pres": 1}), ("7", NOON, {"pres": 2})]
    assert batch.series[0].depth == "pres"


def test_an_array_of_timed_readings_is_found_without_a_path():
    batch, _ = decode(message({"site": "weir", "data": [{"ts": NOON, "ph": 7}]}, "in"), topic="in")
    assert rows(batch) == [("weir", NOON, {"ph": 7})]


def test_sources_run_side_by_side_with_their_own_codes():
    sources = [Source(missing=[99]), Source(format="bare", topic="farm/pond-{station}/{variable}", qos=0)]
    decoder = Decoder(sources, Limits())
    sent = [message({"do": 99}), message("99", "farm/pond-3/do", retained=True), message("1", "farm/barn/do")]
    batch, rejections = decoder.decode(sent, NOW)
    assert decoder.filters == {"stations/+/readings": 1, "farm/+/+": 0}
    assert rows(batch) == [("pier", iso(NOW), {"do": None}), ("3", iso(NOW), {"do": 99})]
    assert [(series.join, series.stale) for series in batch.series] == [(0, False), (10 * SECOND, True)]
    assert [rejection[:2] for rejection in rejections] == [(2, "unknown_topic")]


def test_homie_descriptions_and_switches_are_passed_over():
    sent = [message("Sonde", "homie/marsh/sonde/$name"), message("true", "homie/marsh/pump/on")]
    batch, rejections = decode(*sent, message("CAL", "homie/marsh/sonde/ph"), format="homie4")
    assert not len(batch)
    assert [rejection[:2] for rejection in rejections] == [(2, "not_a_number")]


def test_points_with_one_time_and_the_same_tags_are_one_reading():
    text = "# two\ntemp,site=a value=12.5 1780315200\r\nph,site=a value=7.9 1780315200\n"
    batch, _ = decode(message(text, "telegraf/x"), format="line_protocol")
    assert rows(batch) == [("a", NOON, {"temp": 12.5, "ph": 7.9})]


@pytest.mark.parametrize(
    "settings",
    [
        *({"topic": topic} for topic in ("a/#/b", "a+/b", "a/{device}", "$share/g/a", "")),
        *({"timezone": zone} for zone in ("Mars/Olympus", "../etc", "", "Europe")),
        {"format": "thingsboard"},
    ],
)
def test_a_source_that_cannot_work_is_refused(settings):
    with pytest.raises(ValidationError):
        Source(**settings)


@given(st.lists(st.sampled_from(EXAMPLES), max_size=12), st.integers(0, 12))
def test_readings_do_not_depend_on_batching(examples, cut):
    decoder = Decoder([source_of(example) for example in EXAMPLES], Limits())
    sent = [message(example["payload"], example["topic"]) for example in examples]
    parts = [row for part in (sent[:cut], sent[cut:]) for row in rows(decoder.decode(part, NOW)[0])]
    assert parts == rows(decoder.decode(sent, NOW)[0])


def test_caches_are_bounded(monkeypatch):
    monkeypatch.setattr(cache, "_MOST_BYTES", 10_000)
    decoder = Decoder([Source()], Limits())
    sent = [message(json.dumps({f"v{number}": number}), f"stations/{number}/readings") for number in range(500)]
    assert np.array_equal(decoder.decode(sent, NOW)[0].values[:, 0], np.arange(500))
    assert max(map(len, (decoder._routes, decoder._plans, decoder._series))) < 40


def test_damaged_messages_crash_nothing():
    seen = fuzz_messages(10_000)
    assert seen["readings"] > 1000
    assert len(seen) > 10


def test_decoding_needs_no_table_reader():
    code = "import sys, kmwatch.intake.messages; sys.exit('polars' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    "fields",
    [
        {"Date": "2026/06/01", "Time": "8:00:00"},
        {"date": 20260601, "time": "12:00Z"},
        {"date": "2026-06-01", "time": NOON},
        {"date": "2026-06-01", "time": 800},
        {"date": "June 1, 2026", "hour": 8},
        {"year": 2026, "month": 6, "day": 1, "hour": 8},
        {"time": "2026-06-01T14:00:00", "timezone": "Europe/Madrid"},
        {"time": "2026-06-01 04:00", "utc_offset": -8},
        {"time_utc": "2026-06-01 12:00", "utc_offset": -8},
        {"time_utc": "2026-06-01 12:00"},
        {"time": NOON, "tz": "CET-1CEST"},
        {"time": "2026-06-01 21:00", "unix_time": 1780315200},
        {"time": "2026-06-01 08:00", "epoch": 0},
        {"time": "2026-06-01 08:00", "timestamp": 1780315500},
        {"time": 5000, "epoch": 1780315200},
        {"t": 1780315200000},
    ],
)
def test_fields_that_give_the_time_together(fields):
    assert rows(decode(message(fields | {"ph": 7}), timezone="America/New_York")[0]) == [("pier", NOON, {"ph": 7})]


def test_a_date_in_digits_is_no_count():
    assert rows(decode(message({"date": "20260601", "ph": 7}))[0])[0][1] == "2026-06-01T00:00:00Z"


def test_a_comma_is_decimal_unless_it_may_mark_thousands():
    sent = {"a": "7,9", "b": "-0,125", "c": "1234,567", "d": "1,234", "e": "1,2,3"}
    assert values_of(sent) == {"a": 7.9, "b": -0.125, "c": 1234.567, "d": None, "e": None}


def test_a_source_settles_what_is_ambiguous():
    batch, _ = decode(message({"time": "26/06/01 12:00", "cond": "1,234"}), date_order="ymd", decimal_comma=False)
    assert rows(batch) == [("pier", NOON, {"cond": 1234})]


@pytest.mark.parametrize("stamp", [0, 86_400, "123456789", 5 * 10**11, "1970-01-01T00:00:12"])
def test_a_count_since_power_on_gives_way_to_the_arrival(stamp):
    decoder = Decoder([Source()], Limits())
    assert rows(decoder.decode([message({"time": stamp, "ph": 7})], NOW)[0]) == [("pier", iso(NOW), {"ph": 7})]
    assert "power-on" in decoder.left_out["time"]


@given(
    st.permutations([(minute, level) for minute in range(4) for level in (5, 1, 3)]),
    st.sampled_from([0, NOW // SECOND]),
)
def test_a_messages_readings_come_oldest_first_and_levels_as_sent(levels, origin):
    sent = message([{"time": origin + 60 * minute, "minute_no": minute, "z": z} for minute, z in levels])
    batch, _ = decode(sent, sent, depth="z")
    assert [*map(tuple, batch.values.tolist())] == 2 * sorted(levels, key=lambda level: level[0])
    assert len(set(batch.time.tolist())) == 4


def test_a_copy_of_the_time_is_no_value():
    assert values_of({"time": NOON, "sent": 1780315203, "litres": 1.7e9}) == {"sent": None, "litres": 1.7e9}


def test_a_station_lapses_while_its_messages_give_nothing():
    sent = [message("CAL", "stations/a/readings"), message({"ph": 7}, "stations/a/readings"), message({"ph": 7})]
    batch, _ = decode(*sent, message("?"), message({"ph": "CAL"}), message({"ph": 7, "": 1}, "stations/b/readings"))
    assert batch.lapses == (Lapse("pier", "not_a_number", 2),)


@given(
    st.from_regex(
        r"2\d{3}-[01]\d-[0-3]\dT[0-2]\d:[0-6]\d:[0-6]\d(\.\d{1,9})?Z(\n2026-06-01T12:00:00Z)?", fullmatch=True
    )
)
def test_a_time_does_not_depend_on_the_spelling_of_others_in_its_batch(stamp):
    sent = message({"time": stamp, "ph": 7})
    alone, mixed = decode(sent), decode(sent, message({"time": NOW, "ph": 8}))
    assert (rows(alone[0]), alone[1]) == (rows(mixed[0])[:-1], mixed[1])
