"""The readings in a JSON document. A timed item of a list is a reading, and a labelled one is a variable.

    {"history": [{"ts": 1780315200, "ph": 7}, {"ts": 1780315260, "ph": 8}]}     two readings of ph
    {"sensors": [{"id": "ph", "v": 7}, {"id": "do", "v": 9}]}                   one reading of ph and do

Any other item is known only by its place, which names no variable unless the user says so.
"""

import re
from itertools import chain, groupby
from typing import Any, NamedTuple

from kmwatch.intake import names
from kmwatch.intake.documents import SCALARS, Lists, Record, check_size, flatten, parse_json
from kmwatch.intake.labels import ROLES, UNIT, labels_of, merged, named, where_and_when
from kmwatch.intake.plans import Alike, Hints, Parsed, Route
from kmwatch.intake.rejections import Unreadable, quoted
from kmwatch.intake.stamps import is_time, stamp_of
from kmwatch.intake.values import is_value

_MERE_HOLDER = re.compile(
    r"(?i)(^|\.)(values?|data|readings|measurements|messages|metrics|sensors|samples|history|series|points)$"
)
_HEX = re.compile(r"(?i)([\da-f]{2}){4,}")


class _Opened(NamedTuple):
    """An object or a list."""

    fields: Record
    samples: list[Record]
    """The readings within it."""
    is_list: bool = False


def parse(payload: bytes, route: Route, received: int = 0) -> Parsed:
    document = parse_json(payload)
    if route.pathless and type(document) is dict:
        lists: Lists = {}
        flat = payload.rfind(123) == 0 and 91 not in payload  # No second { and no [, which is quickest seen here.
        fields = document if flat else flatten(document, route.limits, 1, lists)
        if not lists and ROLES[tuple(fields)].plain:
            return (fields,), None
    elif route.pathless and type(document) is list and (layouts := _as_one_series(document, payload, route)):
        return Alike(document) if layouts == 1 else document, None
    return readings(document, route)


def readings(document: Any, route: Route) -> Parsed:
    source, shared, depth = route.source, {}, 1
    if (path := source.readings_path) and type(document) is not list:
        if (items := _taken(document, path, list)) is None:
            raise Unreadable("wrong_shape", f"no array of readings at {quoted(path)}")
        shared, document, depth = flatten(document, route.limits), items, path.count(".") + 2
    items, depth = (document, depth + 1) if type(document) is list else ([document], depth)
    if path := source.values_path:
        records, partial = [record for item in items for record in _enveloped(item, path, depth, route)], False
    else:
        opened = [_object(item, depth, route) for item in items]
        records = _items(opened, route, whole=True).samples
        partial = len(opened) == 1 and not opened[0].samples and records[0] is not opened[0].fields
    with_units = [each for each in records if UNIT in "".join(each)]
    units = {key.removesuffix(UNIT): each.pop(key) for each in with_units for key in [*each] if key.endswith(UNIT)}
    return _inherit(shared, records, route), Hints(tuple(units.items()), partial=partial)


def _as_one_series(records: list[Any], payload: bytes, route: Route) -> int:
    """How many sets of keys they have, if these are flat and plain readings with no label to tell them apart, or 0."""
    if {*map(type, records)} != {dict}:
        return 0
    bare = payload.count(123) == len(records) and payload.rfind(91) == 0  # No other { or [, so no need to look.
    if not (bare or SCALARS.issuperset(map(type, chain.from_iterable(map(dict.values, records))))):
        return 0
    check_size(layouts := {keys for keys, _ in groupby(records, tuple)}, route.limits)
    if not all(ROLES[keys].plain for keys in layouts):
        return 0
    timing, long, station, *_ = ROLES[tuple(records[0])]
    if long.id and len({(*map(record.get, timing.parts),) for record in records}) < len(records):
        return 0
    labels = filter(None, (*long.labels, route.station and station))
    return len(layouts) if all(len({record.get(key) for record in records}) == 1 for key in labels) else 0


def _taken(document: Any, path: str, *kinds: type) -> Any:
    """Remove and give what is at a path, if it is of such a kind."""
    *parents, last = path.split(".")
    for key in parents:
        document = document.get(key) if type(document) is dict else None
    return document.pop(last) if type(document) is dict and type(document.get(last)) in kinds else None


def _enveloped(document: Any, path: str, depth: int, route: Route) -> list[Record]:
    """Only the lists among the values are opened. Those around them are of gateways and the like."""
    values = _taken(document, path, dict, list) or {}
    around = flatten(document, route.limits, depth, None if route.indexed else {})
    depth += path.count(".") + 1
    opened = _list(values, depth, route) if type(values) is list else _object(values, depth, route)
    records = []
    for record in _items([opened], route, whole=True).samples:
        records.append({f"{path}.{key}": value for key, value in record.items()})
        if opened.samples and (timing := ROLES[tuple(record)].timing).parts:
            records[-1][route.source.time_path or "time"] = stamp_of(record, timing)
    return _inherit(around, records, route)


def _object(node: Any, depth: int, route: Route) -> _Opened:
    lists: Lists = {}
    fields = flatten(node, route.limits, depth, lists)
    roles = ROLES[tuple(fields)]
    if roles.echo and type(fields[roles.echo]) is str and _HEX.fullmatch(fields[roles.echo]):
        del fields[roles.echo]
    if not roles.timing.parts and is_time(fields.get("t")) and "t" not in route.source.keep:
        fields["time"] = fields.pop("t")
    if not lists:
        return _Opened(fields, [])
    if (time := names.usual(lists, [*names.TIME_NAMES, "t"])) and any(map(is_time, (times := lists[time][0])[:1])):
        columns = {key: lists.pop(key)[0] for key in [*lists] if len(lists[key][0]) == len(times)}
        _check_growth(columns, len(times), route)
        lists["data"] = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)], depth
    check_size(lists, route.limits)
    found: dict[str, list[Record]] = {}
    for key, (items, its_depth) in lists.items():
        inner, stem = _list(items, its_depth, route), _MERE_HOLDER.sub("", key)
        for place, value in inner.fields.items():
            fields[f"{key if names.POSITION in place else stem}.{place}".lstrip(".")] = value
        check_size(fields, route.limits)
        _check_growth({stem: None}, len(inner.samples), route)
        if inner.samples:
            found.setdefault(stem, []).extend(inner.samples)
    # The list's name is needed beside another list, and by samples whose one variable is just `value`.
    samples = [
        named(each, stem, route) if stem and (len(found) > 1 or ROLES[tuple(each)].long.value) else each
        for stem, some in found.items()
        for each in some
    ]
    return _Opened(fields, samples)


def _list(items: list[Any], depth: int, route: Route) -> _Opened:
    check_size([item for item in items if type(item) in SCALARS or not item], route.limits, depth)
    opened = []
    for item in items:
        if type(item) is list and len(item) == 2 and is_time(item[0]):
            item = {"time": item[0], "value": item[1]}
        if type(item) in SCALARS:
            opened.append(_Opened({"": item}, []))
        else:
            opened.append((_list if type(item) is list else _object)(item, depth + 1, route))
    return _items(opened, route)._replace(is_list=True)


def _items(opened: list[_Opened], route: Route, *, whole: bool = False) -> _Opened:
    """With `whole`, each item is a reading even if it has no time."""
    fields: Record = {}
    samples: list[Record] = []
    if whole and len(opened) == 1 and not (opened[0].samples or route.source.variable_path):
        only = opened[0].fields
        if ROLES[tuple(only)].plain:
            return _Opened(fields, [only])
    parts = [not whole and (bool(each.samples) or not ROLES[tuple(each.fields)].timing.parts) for each in opened]
    labels, nameless = labels_of([each.fields for each in opened], parts, route), 0
    check_size({*labels}, route.limits)
    for place, (item, label) in enumerate(zip(opened, labels, strict=True)):
        records = _with_samples(item, route) if item.samples else [item.fields]
        records = [named(record, label, route) for record in records] if label else records
        if whole or item.samples or any(part is not None for part in where_and_when(records[0])):
            nameless += bool(item.samples) and not (whole or label or item.is_list or any(where_and_when(item.fields)))
            samples += records
            continue
        for key, value in records[0].items():
            if not label and (not item.is_list or names.POSITION in key):
                key = f"{names.POSITION}{place}.{key}".rstrip(".")
            if key in fields:
                raise Unreadable("wrong_shape", f"two values of {quoted(key)}, and no time to tell them apart")
            fields[key] = value
        check_size(fields, route.limits)
    if nameless > 1:
        raise Unreadable("wrong_shape", "a list holds several series, and nothing names them; see variable_path")
    return _Opened(fields, merged(samples) if any(labels) or any(each.samples for each in opened) else samples)


def _with_samples(item: _Opened, route: Route) -> list[Record]:
    """The fields around samples are theirs too. But values that are of another time are a reading of their own."""
    source, (timing, long, *_) = route.source, ROLES[tuple(item.fields)]
    if not ROLES[tuple(item.samples[0])].timing.parts:
        return _inherit(item.fields, item.samples, route)
    values = {key for key, value in item.fields.items() if is_value(value, source) and not names.bookkeeping(key)}
    values -= {source.station_path, source.depth, source.variable_path, *long.labels}
    times = [key for key in (*timing.parts, *timing.twins) if names.plain(key) != "date"]
    apart = values if times or values & item.samples[0].keys() else set()
    shared = {key: value for key, value in item.fields.items() if key not in apart and key not in times}
    return _inherit(shared, item.samples, route) + [item.fields] * bool(apart)


def _inherit(shared: Record, records: list[Record], route: Route) -> list[Record]:
    if not shared:
        return records
    _check_growth(shared, len(records), route)
    return [shared | record for record in records]


def _check_growth(shared: Record, count: int, route: Route) -> None:
    if (sum(map(len, shared)) + 4 * len(shared)) * count > 2 * route.limits.payload_bytes:
        raise Unreadable("too_large", "the fields around its readings, repeated in each, exceed limits.payload_bytes")
