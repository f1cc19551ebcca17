"""JSON, to flat records whose keys are dotted paths."""

import json
import re
from collections.abc import Iterable, Sized
from typing import Any

import orjson

from kmwatch.config.limits import Limits
from kmwatch.intake.names import POSITION
from kmwatch.intake.rejections import Unreadable, quoted

Record = dict[str, Any]
Lists = dict[str, tuple[list[Any], int]]
"""Each with its depth."""

SCALARS = frozenset((float, int, str, bool, type(None)))
_STRING_OR_SLIP = re.compile(
    r'(?P<string>"(?:[^"\\]++|\\.)*+"?)|\b(?P<key>[^\W\d]\w*+)(?=\s*+:)|(?P<number>[-+]?\b(?:nan|inf(?:inity)?|ovf)\b)'
    r"|,(?=\s*+[}\]])",
    re.IGNORECASE | re.DOTALL,
)
_FIELDS_FOR_EACH_VARIABLE = 16  # A network server's envelope has many more fields than the reading in it.


def text_of(payload: bytes) -> str:
    try:
        return payload.decode().removeprefix("\ufeff").rstrip("\0")
    except UnicodeDecodeError:
        raise Unreadable("not_text", f"not UTF-8; it starts {payload[:8].hex(' ')}") from None


def _mended(found: re.Match[str]) -> str:
    return f'"{found["key"]}"' if found["key"] else "null" if found["number"] else found["string"] or ""


def parse_json(payload: bytes) -> Any:
    try:
        return orjson.loads(payload)
    except orjson.JSONDecodeError:
        pass
    # Firmware prints nan and inf as C does, and leaves keys bare and a last comma. The values are still good.
    text = _STRING_OR_SLIP.sub(_mended, text_of(payload))
    try:
        return json.loads(text)
    except RecursionError:
        raise Unreadable("too_deep", "nested beyond limits.nesting") from None
    except ValueError as error:
        raise Unreadable("not_json", f"{str(error)[:80]}: {quoted(text)}") from None


def flatten(reading: object, limits: Limits, depth: int = 1, lists: Lists | None = None) -> Record:
    """Lists are set aside in `lists`, if it is given."""
    if type(reading) is not dict:
        raise Unreadable("wrong_shape", f"a reading is a JSON object, not {quoted(reading)}")
    if SCALARS.issuperset(map(type, reading.values())):
        return reading
    record: Record = {}
    check_size(reading, limits, depth)
    _walk(reading.items(), "", depth, record, limits, lists)
    check_size(record, limits)
    return record


def _walk(
    items: Iterable[tuple[Any, Any]], prefix: str, depth: int, record: Record, limits: Limits, lists: Lists | None
) -> None:
    for key, value in items:
        if (kind := type(value)) in SCALARS:
            record[f"{prefix}{key}"] = value
            continue
        path = shortened(f"{prefix}{key}", limits)
        if kind is list and lists is not None:
            lists[path] = value, depth + 1
            continue
        check_size(range(len(record) + len(value)), limits, depth + 1)
        if kind is dict:
            _walk(value.items(), f"{path}.", depth + 1, record, limits, lists)
        else:
            _walk(enumerate(value), f"{path}.{POSITION}", depth + 1, record, limits, lists)


def shortened(key: str, limits: Limits) -> str:
    """So that a huge key is not copied for each child. What is left is still too long to be a name."""
    return key[: 4 * limits.name_length]


def check_size(record: Sized, limits: Limits, depth: int = 1) -> None:
    if depth > limits.nesting:
        raise Unreadable("too_deep", f"nested beyond limits.nesting ({limits.nesting})")
    if len(record) > _FIELDS_FOR_EACH_VARIABLE * limits.variables:
        raise Unreadable("too_many_variables", f"far more fields than limits.variables ({limits.variables})")
