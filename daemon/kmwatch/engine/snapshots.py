"""One station's whole state as bytes. Nothing in them is code, and they do not depend on the machine."""

from collections.abc import Mapping
from math import prod
from typing import NamedTuple

import numpy as np
import orjson
from pydantic import TypeAdapter

from kmcore.stream.columns import Array
from kmwatch.engine.station import Station

_STATION = TypeAdapter(Station)
_LENGTH_BYTES = 4
_CONTENTS_STEP, _WINDOW_STEP = 512, 4096
"""Padding keeps a snapshot's size and layout from one time to the next, so that a store can write only what differs."""


class Snapshot(NamedTuple):
    head: bytes
    """The station as JSON."""
    window: bytes
    """The length of a JSON list of the arrays' names, types and shapes; that list; then the arrays, as they lie."""


def pack(station: Station, arrays: Mapping[str, Array]) -> Snapshot:
    contents = orjson.dumps([(name, array.dtype.str, array.shape) for name, array in arrays.items()])
    contents += b" " * (-len(contents) % _CONTENTS_STEP)
    parts: list[bytes | memoryview] = [len(contents).to_bytes(_LENGTH_BYTES, "little"), contents]
    parts += [array.data for array in arrays.values()]
    window = b"".join(parts)
    return Snapshot(_STATION.dump_json(station), window + bytes(-len(window) % _WINDOW_STEP))


def unpack(snapshot: Snapshot) -> tuple[Station, dict[str, Array]]:
    offset = _LENGTH_BYTES + int.from_bytes(snapshot.window[:_LENGTH_BYTES], "little")
    arrays = {}
    for name, dtype, shape in orjson.loads(snapshot.window[_LENGTH_BYTES:offset]):
        arrays[name] = np.frombuffer(snapshot.window, dtype, prod(shape), offset).reshape(shape)
        offset += arrays[name].nbytes
    return _STATION.validate_json(snapshot.head), arrays
