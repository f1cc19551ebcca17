"""One reading, as each kind of source would send it."""

from collections import Counter
from collections.abc import Callable
from datetime import datetime
from typing import Any

import orjson

from benchmarks.speed.fleet import Encode, Message, Reading, flat_json
from kmwatch.intake.sparkplug.payload import Payload

Values = dict[str, Any]
RADIO = [{"gateway_ids": {"gateway_id": "jetty"}, "rssi": -97, "snr": 6.5}]


def _epoch(time: str) -> int:
    return int(datetime.fromisoformat(time).timestamp())


def _bare(station: str, time: str, values: Values) -> list[tuple[str, Any]]:
    return [(f"stations/{station}/{name}", value) for name, value in values.items()]


def _tts(station: str, time: str, values: Values) -> list[tuple[str, Any]]:
    uplink = {"f_port": 2, "f_cnt": 318, "frm_payload": "BfADJQ==", "decoded_payload": values, "rx_metadata": RADIO}
    ids = {"device_id": station, "application_ids": {"application_id": "bay"}, "dev_eui": "02AA00000000B004"}
    return [(f"v3/bay/devices/{station}/up", {"end_device_ids": ids, "received_at": time, "uplink_message": uplink})]


def _chirpstack(station: str, time: str, values: Values) -> list[tuple[str, Any]]:
    device = {"applicationId": "bay", "deviceName": station, "devEui": station}
    event = {"time": time, "deviceInfo": device, "fCnt": 52, "fPort": 1, "object": values, "rxInfo": RADIO}
    return [(f"application/bay/device/{station}/event/up", event)]


def _csijson(station: str, time: str, values: Values) -> list[tuple[str, Any]]:
    fields = [{"name": name, "type": "xsd:float", "process": "Avg"} for name in values]
    head = {"environment": {"station_name": station, "table_name": "Sonde"}, "fields": fields}
    return [(f"cs/v1/data/{station}/cj", {"head": head, "data": [{"time": time[:-1], "vals": [*values.values()]}]})]


def _senml(station: str, time: str, values: Values) -> list[tuple[str, Any]]:
    first, *rest = ({"n": name, "v": value} for name, value in values.items())
    return [(f"sensors/{station}/senml", [{"bn": f"{station}:", "bt": _epoch(time), **first}, *rest])]


def _line_protocol(station: str, time: str, values: Values) -> list[tuple[str, Any]]:
    fields = ",".join(f"{name}={value}" for name, value in values.items())
    return [("telegraf/water", f"water,station={station} {fields} {_epoch(time)}000000000".encode())]


def _tasmota(station: str, time: str, values: Values) -> list[tuple[str, Any]]:
    return [(f"tele/{station}/SENSOR", {"Time": time[:-1], **values, "TempUnit": "C"})]


def _thingsboard_gateway(station: str, time: str, values: Values) -> list[tuple[str, Any]]:
    return [("v1/gateway/telemetry", {station: [{"ts": 1000 * _epoch(time), "values": values}]})]


_FLOAT = 9
_sent: Counter[str] = Counter()


def _sparkplug(station: str, time: str, values: Values) -> list[tuple[str, Any]]:
    """A node's first reading is its birth, and the rest have only aliases."""
    milliseconds, seq = 1000 * _epoch(time), _sent[station]
    _sent[station] += 1
    metrics = [
        {"alias": alias, "timestamp": milliseconds, "float_value": value}
        | ({} if seq else {"name": name.encode(), "datatype": _FLOAT})
        for alias, (name, value) in enumerate(values.items())
    ]
    payload = Payload(timestamp=milliseconds, seq=seq % 256, metrics=metrics).SerializeToString()
    return [(f"spBv1.0/bay/{'NDATA' if seq else 'NBIRTH'}/{station}", payload)]


def _encoder(dialect: Callable[[str, str, Values], list[tuple[str, Any]]]) -> Encode:
    def encode(station: str, readings: list[Reading]) -> list[Message]:
        (reading,) = readings
        values = {name: value for name, value in reading.items() if name != "time"}
        return [
            (topic, body if isinstance(body, bytes) else orjson.dumps(body))
            for topic, body in dialect(station, str(reading["time"]), values)
        ]

    return encode


_OTHERS = _tts, _chirpstack, _csijson, _senml, _line_protocol, _tasmota, _thingsboard_gateway, _sparkplug, _bare
DIALECTS = {"json": flat_json} | {dialect.__name__.removeprefix("_"): _encoder(dialect) for dialect in _OTHERS}
"""By the name of the format. `bare` is last, for its readings have no time, and so move the stations' clocks on."""
SOURCES = "".join(
    f'[[sources]]\nformat = "{name}"\nqos = 1\n' + 'topic = "spBv1.0/+/+/{station}"\n' * (name == "sparkplug")
    for name in DIALECTS
)
