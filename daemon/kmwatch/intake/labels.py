"""Records in which one field says what the others are of, as in `{"name": "ph", "value": 7}`."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from kmwatch.intake import names
from kmwatch.intake.cache import Cache
from kmwatch.intake.documents import Record, shortened
from kmwatch.intake.plans import Route
from kmwatch.intake.values import is_value

UNIT = "\0unit"
"""Added to a field's key, for the key of its unit."""
_SERIAL_NUMBER = re.compile(r"[\d.]*|[\da-f-]{16,}", re.IGNORECASE)


class Roles(NamedTuple):
    timing: names.Timing
    long: names.LongForm
    station: str | None
    echo: str | None
    """A codec's copy of the payload, if it holds hexadecimal text."""
    plain: bool
    """Its keys alone say how to read it."""


def _roles(keys: tuple[str, ...]) -> Roles:
    timing, long = names.timing(keys, names.usual(keys, names.TIME_NAMES)), names.long_form(keys)
    echo = names.usual(keys, ["payload", "raw", "hex", "bytes", "rawdata", "data"])
    doubtful = echo or (long.value and (long.labels or long.id)) or ("t" in keys and not timing.parts)
    return Roles(timing, long, names.usual(keys, names.STATION_NAMES), echo, not doubtful)


ROLES: Cache[tuple[str, ...], Roles] = Cache(_roles, lambda keys: 100 * len(keys) + sum(map(len, keys)))


def where_and_when(record: Record) -> tuple[Any, ...]:
    roles = ROLES[tuple(record)]
    return record.get(roles.station or "\0"), *map(record.get, roles.timing.parts)


def labels_of(records: Sequence[Record], parts: Sequence[bool], route: Route) -> list[str]:
    """What each record's values are of, or "" where they are the station's own.

    A label always counts beside a `value`, and in `parts`, which are no readings by themselves. Elsewhere it may be a
    mere remark, so it counts only if the records differ in it. A serial number may count rows, so it must differ
    within one time."""
    source, found = route.source, []
    seen, units = defaultdict(set), defaultdict(set)
    for record, part in zip(records, parts, strict=True):
        _, long, station, *_ = ROLES[tuple(record)]
        valued = long.value not in (None, *source.keep, *source.rename) and not route.variable
        if valued and not long.firm:
            others = record.keys() - {long.value, *long.labels, source.depth}
            valued = all(names.bookkeeping(key) or not is_value(record[key], source) for key in others)
        keys: list[Any] = [source.variable_path] if source.variable_path else [*long.labels] or [long.id]
        serial = keys == [long.id] and bool(_SERIAL_NUMBER.fullmatch(str(record.get(long.id or "\0", ""))))
        sure = part or bool(source.variable_path) or (valued and not serial)
        if route.station and station and (part or not sure):
            keys, serial = [station, *keys[serial:]], False
        usable = (key for key in keys if key and key != source.station_path and not names.dismissed(source, key))
        label = ".".join(names.last_level(str(record[key])) for key in usable if record.get(key) not in (None, ""))
        if part and not label and record.get("depth") is not None and not source.depth:
            label = f"depth={record['depth']}"
        place, *time = where_and_when(record)
        if not (serial and source.depth):
            seen[None if route.station else place, *time * serial].add(label)
        units[label].add(unit := record.get(long.unit or "\0"))
        found.append((label, unit, sure))
    differ = any(len(labels - {""}) > 1 for labels in seen.values())
    return [
        (f"{label}.{unit}" if label and len(units[label] - {None}) > 1 else label) if sure or differ else ""
        for label, unit, sure in found
    ]


def named(record: Record, label: str, route: Route) -> Record:
    """The value takes the label as its name, and other numbers come under it."""
    (timing, long, station, *_), source, label = ROLES[tuple(record)], route.source, shortened(label, route.limits)
    stay = (*timing.parts, timing.zone, *timing.twins, source.depth, source.station_path or route.station or station)
    gone = (*stay, *long.labels, long.id, long.value, station, source.variable_path, "depth=" in label and "depth")
    fields = {
        f"{label}.{key}": value
        for key, value in record.items()
        if key not in gone and (key.endswith(UNIT) or is_value(value, source))
    }
    if long.value:
        bad = str(record.get("q", record.get("quality"))).lower().startswith(("false", "bad"))
        fields[label] = None if bad else record[long.value]
        fields |= {label + UNIT: record[long.unit]} if long.unit else {}
    return fields | {key: record[key] for key in stay if key in record}


def merged(records: Sequence[Record]) -> list[Record]:
    """Records of one station and time are one, as long as they agree."""
    kept: list[Record] = []
    latest: dict[tuple[Any, ...], Record] = {}
    for record in records:
        earlier = latest.get(key := where_and_when(record))
        if earlier is None or any(earlier.get(field, value) != value for field, value in record.items()):
            kept.append(record)
            latest[key] = record
        else:
            earlier |= record
    return kept
