"""Each format's payload, to flat records. A source's paths then say which fields are station, time and values."""

import re
from collections.abc import Callable, Iterable, Iterator
from math import isnan
from typing import Any

from kmwatch.config.limits import Limits
from kmwatch.config.sources import BARE_FORMATS
from kmwatch.intake import line_protocol, lists, names
from kmwatch.intake.documents import Record, check_size, flatten, parse_json, shortened, text_of
from kmwatch.intake.plans import Hints, Parsed, Route
from kmwatch.intake.rejections import Unreadable, quoted
from kmwatch.intake.values import is_value, number
from kmwatch.times import SECOND

Parser = Callable[[bytes, Route, int], Parsed | None]
"""Takes a payload and the time at which it was received. Gives None for what is never a reading. Raises Unreadable."""

_SENML_RELATIVE_BELOW = 2**28
_SENML_OWN_FIELDS = frozenset(("n", "u", "t", "v", "s"))
_DEVICE_URN = re.compile(r"urn:dev:\w+:[^:/]+")
_DATASTREAM = re.compile(r"(?:Multi)?Datastreams\([^/]+\)")


def _expect(value: Any, kind: type, what: str) -> Any:
    if type(value) is not kind:
        raise Unreadable("wrong_shape", f"expected {what}, not {quoted(value)}")
    return value


def _bare(payload: bytes, route: Route, received: int) -> Parsed | None:
    text = text_of(payload).strip().strip('"')
    if "," in text and route.source.decimal_comma is None:  # It may be a list.
        raise Unreadable("not_a_number", f"{quoted(text)} is not a number")
    if not isnan(value := number(text, route.source.decimal_comma)) or is_value(text, route.source):
        return ({"value": value},), None
    if text.lower() in ("true", "false", "on", "off"):
        return None
    raise Unreadable("not_a_number", f"{quoted(text)} is not a number")


def _tasmota(payload: bytes, route: Route, received: int) -> Parsed:
    record = flatten(parse_json(payload), route.limits)
    scale = record.get("TempUnit")
    units = tuple((key, f"°{scale}") for key in record if key.endswith(".Temperature") and scale in ("C", "F"))
    return [{key: value for key, value in record.items() if not key.endswith("Unit")}], Hints(units)


def _telemetry(document: Any, **around: str) -> list[Record]:
    items = [_expect(item, dict, "an object") for item in (document if type(document) is list else [document])]
    return [
        around | (item if type(item.get("values")) is dict else {"ts": item.pop("ts", None), "values": item})
        for item in items
    ]


def _thingsboard(payload: bytes, route: Route, received: int) -> Parsed:
    return lists.readings(_telemetry(parse_json(payload)), route)


def _thingsboard_gateway(payload: bytes, route: Route, received: int) -> Parsed:
    devices = _expect(parse_json(payload), dict, "an object of devices")
    return lists.readings([item for name, sent in devices.items() for item in _telemetry(sent, station=name)], route)


def _table(station: Any, columns: list[Any], rows: Iterable[tuple[Any, Any]], limits: Limits) -> list[Record]:
    """Rows of a time and an array of values, in the order of the columns' names."""
    keys = [f"values.{_expect(name, str, 'a name for each field')}" for name in columns]
    records = []
    for time, cells in rows:
        if len(_expect(cells, list, "an array of values")) != len(keys):
            raise Unreadable("wrong_shape", f"{len(cells)} values for {len(keys)} fields")
        records.append(flatten({"station": station, "time": time} | dict(zip(keys, cells, strict=True)), limits, 4))
    return records


def _csijson(payload: bytes, route: Route, received: int) -> Parsed:
    limits = route.limits
    document = _expect(parse_json(payload), dict, "an object with head and data")
    head = _expect(document.get("head"), dict, "an object at head")
    station = flatten(head.get("environment", {}), limits, 3).get("station_name")
    fields = [flatten(field, limits, 4) for field in _expect(head.get("fields"), list, "an array at head.fields")]
    rows = [_expect(row, dict, "objects in data") for row in _expect(document.get("data"), list, "an array at data")]
    columns = [field.get("name") for field in fields]
    records = _table(station, columns, ((row.get("time"), row.get("vals")) for row in rows), limits)
    return records, Hints(tuple((f"values.{field['name']}", field["units"]) for field in fields if field.get("units")))


def _campbell_geojson(payload: bytes, route: Route, received: int) -> Parsed:
    feature = _expect(parse_json(payload), dict, "a GeoJSON feature")
    properties = _expect(feature.get("properties", feature.get("Properties")), dict, "an object at properties")
    station = _expect(properties.get("loggerID", ""), str, "text at loggerID")
    columns = _expect(properties.get("observationNames"), list, "an array at observationNames")
    observations = _expect(properties.get("observations"), dict, "an object at observations")
    return _table(station, columns, observations.items(), route.limits), None


def _senml_name(base: str, name: str) -> tuple[str, str]:
    """The station and the variable, which may be known by its unit alone."""
    if base or _DEVICE_URN.fullmatch(name):
        return (base or name).rstrip(":/.-_"), base and name
    variable = re.split("[:/]", name)[-1]
    return name.removesuffix(variable).rstrip(":/.-_"), variable


def _senml_values(pack: Any, route: Route) -> Iterator[tuple[tuple[str, str, str], str, float, float]]:
    """Each value's station, name and kind; its unit; its time in seconds; and the number, with the bases in force."""
    limits, base_name, base_unit, base_time, bases = route.limits, "", "", 0.0, {"s": 0.0, "v": 0.0}
    apart = route.station and not names.dismissed(route.source, "bn")
    for entry in _expect(pack, list, "an array of SenML records"):
        entry = flatten(entry, limits, 2)
        if not entry.keys() <= _SENML_OWN_FIELDS:
            if unknown := next((key for key in entry if key.endswith("_")), None):
                raise Unreadable("wrong_shape", f"SenML forbids reading a pack without understanding {quoted(unknown)}")
            base_name, base_unit = _expect(entry.get("bn", base_name), str, "text at bn"), entry.get("bu", base_unit)
            base_name, base_time = shortened(base_name, limits), number(entry.get("bt", base_time))
            bases = {kind: number(entry.get(f"b{kind}", base)) for kind, base in bases.items()}
        unit = shortened(_expect(entry.get("u", base_unit), str, "text at u"), limits)
        station, name = _senml_name(base_name, shortened(_expect(entry.get("n", ""), str, "text at n"), limits))
        name = (route.within_station(station) if apart else "") + (name or unit or "value")
        seconds = base_time + number(entry["t"]) if "t" in entry else base_time
        for kind, base in bases.items():
            if kind in entry:
                yield (route.station or station, name, kind), unit, seconds, base + number(entry[kind])


def _senml(payload: bytes, route: Route, received: int) -> Parsed:
    found = [*_senml_values(parse_json(payload), route)]
    last_units = {series: unit for series, unit, _, _ in found}
    in_two_units = {series for series, unit, _, _ in found if unit != last_units[series]}
    readings: dict[tuple[str, float], Record] = {}
    units: Record = {}
    for series, unit, seconds, value in found:
        station, name, kind = series
        key = f"values.{name}.{unit}" if series in in_two_units else f"values.{name}"
        if kind == "s" and (station, name, "v") in last_units:
            key += ".sum"
        if (record := readings.get((station, seconds))) is None:
            # A reading from "now" has no time of its own, so a retained one is known for a repeat.
            time = seconds + received / SECOND if seconds < _SENML_RELATIVE_BELOW else seconds
            record = readings[station, seconds] = {"station": station, "time": time if seconds else None}
        record[key], units[key] = value, unit
    check_size(units, route.limits)
    return readings.values(), Hints(tuple(units.items()))


def _sensorthings(payload: bytes, route: Route, received: int) -> Parsed:
    """An observation names its datastream only if the subscription expands it. Otherwise the topic does."""
    sent = flatten(parse_json(payload), route.limits)
    kind = "MultiDatastream" if "MultiDatastream.@iot.id" in sent else "Datastream"
    in_topic = _DATASTREAM.search(route.topic)
    stream = in_topic[0] if in_topic else f"{kind}s({sent[key]})" if (key := f"{kind}.@iot.id") in sent else None
    if not (name := sent.get(f"{kind}.name") or stream):
        raise Unreadable("wrong_shape", "neither topic nor observation says which datastream it is of")
    station = route.station or sent.get(f"{kind}.Thing.name")
    key = "values" if route.variable else shortened(f"values.{name if station else 'result'}", route.limits)
    record = {key + at.removeprefix("result"): value for at, value in sent.items() if at.partition(".")[0] == "result"}
    record |= {"station": station or stream, "time": sent.get("phenomenonTime") or sent.get("resultTime")}
    return [record], Hints(((key, sent.get("Datastream.unitOfMeasurement.symbol")),))


PARSERS: dict[str, Parser] = {
    **dict.fromkeys(("json", "tts", "chirpstack"), lists.parse),
    **dict.fromkeys(BARE_FORMATS, _bare),
    "csijson": _csijson,
    "campbell_geojson": _campbell_geojson,
    "senml": _senml,
    "line_protocol": line_protocol.parse,
    "sensorthings": _sensorthings,
    "tasmota": _tasmota,
    "thingsboard": _thingsboard,
    "thingsboard_gateway": _thingsboard_gateway,
}
