"""Judged readings as bytes, in which form they are committed and wait to be filed in the archive.

A parcel's head is JSON with all the text: the stations, their variables and units, and each column of words as the
rows that are not blank and what they say. Its body is an array of readings and then one of their values,
compressed, which takes less time than writing them whole.
"""

from collections import defaultdict
from compression import zstd
from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from kmwatch.config.service import Archive
from kmwatch.events import MISSING, Verdicts

if TYPE_CHECKING:
    from kmwatch.engine import Engine

READING = np.dtype(
    [
        *[("station", "<u4"), ("values", "<u2"), ("time", "<i8"), ("score", "<f4"), ("expected", "<f4")],
        *[("anomaly", "?"), ("alert", "?"), ("late", "?"), ("cluster", "<u2")],
    ]
)
VALUE = np.dtype(
    [("column", "<u2"), ("value", "<f8"), ("flag", "u1"), ("low", "<f4"), ("high", "<f4"), ("maintenance", "?")]
)
WORDS = {"incident": "incident", "kind": "kind", "blamed": "variable", "reason": "reason", "grade": "grade"}
"""The archive's columns of text that is mostly blank, each with its field of `Verdicts`."""
MOST_MISSING = 16
"""A reading that lacks more values than this is of a station that sends a few at a time, so those are left out."""
VALUES_A_FILE = 1_000_000


class Parcel(NamedTuple):
    size: int
    """How many values."""
    head: bytes
    body: bytes


Numbered = tuple[int, int, bytes, bytes]
"""A parcel's number, and then its fields."""


def values_a_file(settings: Archive) -> int:
    """Files are dropped whole, so each should be no more than about a tenth of the cap. A value takes some 4 bytes."""
    return min(VALUES_A_FILE, settings.max_size // 40)


def pack(verdicts: Verdicts, engine: Engine) -> Parcel:
    numbers: dict[str, int] = defaultdict(count().__next__)
    readings = np.zeros(len(verdicts.station), READING)
    readings["station"] = np.fromiter(map(numbers.__getitem__, verdicts.station.tolist()), np.uint32, len(readings))
    last_rows = np.zeros(len(numbers), np.intp)
    last_rows[readings["station"]] = np.arange(len(readings))
    layouts: dict[tuple[Any, ...], int] = defaultdict(count().__next__)
    named = zip(verdicts.variables[last_rows].tolist(), engine.units(numbers), strict=True)
    head: dict[str, Any] = {"station": [*numbers], "layout": [*map(layouts.__getitem__, named)], "layouts": [*layouts]}
    for column, field in WORDS.items():
        if (words := getattr(verdicts, field)) is not None and len(rows := words.nonzero()[0]):
            head[column] = [rows.tolist(), words[rows].tolist()]
    with np.errstate(over="ignore"):
        for name in ("time", "score", "expected", "anomaly", "alert", "late", "cluster"):
            if (array := getattr(verdicts, name)) is not None:
                readings[name] = array
        values, readings["values"] = _values(verdicts)
    return Parcel(values.size, orjson.dumps(head), zstd.compress(readings.tobytes() + values.tobytes(), 1))


def _values(verdicts: Verdicts) -> tuple[NDArray[Any], NDArray[np.intp] | int]:
    """Also how many each reading has. That is at least one, or the archive would have no row for it."""
    rows, width = verdicts.values.shape
    values = np.zeros((rows, max(width, 1)), VALUE)
    if not width:
        values[:] = (0, np.nan, MISSING, np.nan, np.nan, False)
        return values, 1
    values["column"], values["value"], values["flag"] = np.arange(width), verdicts.values, verdicts.flags
    values["low"], values["high"] = verdicts.low, verdicts.high
    if verdicts.maintained is not None:
        values["maintenance"] = verdicts.maintained
    if width <= MOST_MISSING:
        return values, width
    missing = np.isnan(verdicts.values)
    kept = ~missing | (missing.sum(axis=1, keepdims=True) <= MOST_MISSING)
    kept[:, 0] |= ~kept.any(axis=1)
    return values[kept], kept.sum(axis=1)


def unpack(parcel: Parcel) -> tuple[dict[str, Any], memoryview, memoryview]:
    """The head, and the bytes of the two arrays."""
    body = memoryview(zstd.decompress(parcel.body))
    cut = len(body) - parcel.size * VALUE.itemsize
    return orjson.loads(parcel.head), body[:cut], body[cut:]
