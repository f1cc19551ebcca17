"""Example messages, and short ways to decode them."""

import json
from pathlib import Path

from kmwatch.config.limits import Limits
from kmwatch.config.sources import Source
from kmwatch.intake.messages import Decoder
from kmwatch.times import iso

NOW = 1_780_400_000_000_000
TOPIC = "stations/pier/readings"

_SETTINGS = {
    "flat-iso": {"topic": "buoys/{station}/telemetry"},
    "flat-missing": {"topic": "stations/data"},
    "esphome-value": {"format": "esphome"},
    "esphome-nan": {"format": "esphome"},
    "homie5-value": {"format": "homie"},
    "homie5-state": {"format": "homie"},
    "thingsboard-device": {"station": "station-1"},
}
EXAMPLES = [json.loads(line) for line in Path(__file__).with_name("payloads.jsonl").read_text().splitlines()]
EXAMPLES.append(
    {
        "name": "campbell-geojson",
        "format": "campbell_geojson",
        "topic": "cs/v1/data/cr6/400/Sonde",
        "payload": '{"type":"Feature","geometry":{"type":"Point","coordinates":[-111.8,41.7,4498]},"properties":'
        '{"loggerID":"CR6_400","observationNames":["temp","ph"],"observations":{"2026-06-01T12:00:00.0Z":[13.6,7.9]}}}',
        "expect": [{"station": "CR6_400", "time": "2026-06-01T12:00:00Z", "values": {"temp": 13.6, "ph": 7.9}}],
    }
)
EXAMPLES.append(
    {
        "name": "sensorthings",
        "format": "sensorthings",
        "topic": "v1.1/Datastreams(31)/Observations",
        "payload": '{"@iot.id":8,"phenomenonTime":"2026-06-01T11:45:00Z/2026-06-01T12:00:00Z","resultTime":null,'
        '"result":7.6,"parameters":{"gain":2},"Datastream@iot.navigationLink":"Observations(8)/Datastream"}',
        "expect": [{"station": "Datastreams(31)", "time": "2026-06-01T12:00:00Z", "values": {"result": 7.6}}],
    }
)
CASES = Path(__file__).with_name("cases")


def cases(kind):
    return [json.loads(line) for line in (CASES / f"{kind}.jsonl").read_text(encoding="utf-8").splitlines()]


def source_of(example):
    return Source(**{"format": example["format"]} | _SETTINGS.get(example["name"], {}))


def rows(batch):
    """Each row as (station, time, values), with None for a missing value."""
    return [
        (
            batch.series[slot].station,
            iso(time),
            {name: None if v != v else v for name, v in zip(batch.series[slot].variables, values, strict=False)},
        )
        for slot, time, values in zip(batch.index, batch.time.tolist(), batch.values.tolist(), strict=True)
    ]


def message(payload, topic=TOPIC, retained=False, received=NOW):
    payload = json.dumps(payload) if isinstance(payload, dict | list) else payload
    return topic.encode(), payload.encode() if isinstance(payload, str) else payload, retained, received


def decode(*messages, **settings):
    return Decoder([Source(**settings)], Limits()).decode(messages, NOW)
