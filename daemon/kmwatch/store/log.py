"""The input log: an entry for each commit, in segments that can each be read without those before.

An entry's head is JSON and its body is columns of numbers, compressed if it is large.
A series is spelt out once in a segment, and numbered.
An entry may carry a small parcel for the archive, so that the commit of a lone reading writes a single page.
"""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from compression import zstd
from dataclasses import dataclass, field, fields
from itertools import chain
from operator import attrgetter
from typing import Any
from zlib import crc32

import numpy as np
import orjson

from kmcore.stream.columns import Array
from kmwatch.inputs import Batch, Lapse, Series, Tick
from kmwatch.store.database import Database
from kmwatch.store.migrations import UNFILED_IN_LOG
from kmwatch.store.parcels import Numbered

ENTRY_COST = 4000
"""Each entry counts as this many bytes more towards a full segment, for replaying one has a fixed cost."""
_TRIM_ENTRIES = 64
_WORTH_COMPRESSING = 4000


@dataclass(slots=True)
class Ledger:
    """Running totals. Every entry lists them in this order, which costs less than a page of their own."""

    listened: int = 0
    wall: int = 0
    """What the daemon's clock last said."""
    messages: int = 0
    readings: int = 0
    anomalies: int = 0
    duplicates: int = 0
    late: int = 0
    incidents: int = 0
    rejected: dict[str, int] = field(default_factory=dict)
    outbox_dropped: dict[str, int] = field(default_factory=dict)


_totals = attrgetter(*(each.name for each in fields(Ledger)))


class Log:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._start: int = database.meta("log_start") or 1
        self._oldest: int = database.value("SELECT min(seq) FROM log") or 1
        self.last = self._start - 1
        self.ledger = Ledger()
        self.positions = _unpack_positions(database.meta("positions") or _pack_positions({}))
        """How far the source of messages has been read, in its own terms."""
        self.segment_start = self._start
        self.segment_cost = 0
        self._numbers: dict[Series, int] = {}
        self._stations: set[str] = set()
        self.owed: set[str] = set()
        """Stations with inputs in earlier segments. Once each has a snapshot, those segments can go."""

    def start_segment(self) -> None:
        self.owed |= self._stations
        self.segment_start, self.segment_cost, self._numbers, self._stations = self.last + 1, 0, {}, set()

    def append(self, given: Batch | Tick | None, positions: Mapping[int, int], parcel: Numbered | None = None) -> None:
        self.last += 1
        head: dict[str, Any] = {"ledger": _totals(self.ledger), "segment": self.segment_start}
        body = b""
        if isinstance(given, Tick):
            head["tick"] = given
            self._stations.update(given.stations)
        elif given is not None:
            numbers = self._numbers
            found: list[Any] = [*map(numbers.get, given.series)]
            new = []
            if None in found:
                new = [self._number(series) for series in given.series if series not in numbers]
                found = [*map(numbers.get, given.series)]
            head["batch"] = [[list(series) for series in new], *given.values.shape, given.arrival, given.listened]
            self._stations.update(lapse.station for lapse in given.lapses)
            index = np.array(found, "<u4")[given.index]
            head["lapses"] = [list(lapse) for lapse in given.lapses]
            values = given.values[_filled(given.series, given.index, given.values.shape[1])]
            body = index.tobytes() + given.time.astype("<i8").tobytes() + values.astype("<f8").tobytes()
        self.positions.update(positions)
        body += _pack_positions(positions)
        self.segment_cost += ENTRY_COST + len(body)
        if len(body) > _WORTH_COMPRESSING:
            head["zstd"], body = True, zstd.compress(body, 1)
        self.segment_cost += len(text := orjson.dumps(head))
        row = self.last, crc32(body, crc32(text)), text, body, *(parcel or [None] * 4)
        self._database.stage("REPLACE INTO log VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *row)

    def _number(self, series: Series) -> Series:
        self._numbers[series] = len(self._numbers)
        self._stations.add(series.station)
        return series

    def trim(self, *, wholly: bool = False) -> None:
        """Drop the segments that snapshots now cover, a little at a time so that no commit stalls."""
        if not self.owed and self._start < self.segment_start:
            self._start = self.segment_start
            self._database.stage_meta("log_start", self._start)
            self._database.stage_meta("positions", _pack_positions(self.positions))
            self._database.stage("DELETE FROM heads WHERE head IS NULL AND covers < ?", self._start)
        if self._oldest < self._start:
            self._oldest = self._start if wholly else min(self._start, self._oldest + _TRIM_ENTRIES)
            self._database.stage(f"REPLACE INTO parcels {UNFILED_IN_LOG} AND seq < ?", self._oldest)
            self._database.stage("DELETE FROM log WHERE seq < ?", self._oldest)

    def replay(self, covered: Mapping[str, int]) -> Iterator[Batch | Tick]:
        """The inputs that came after each station's snapshot. This leaves the log as it was at its last commit."""
        known: list[Series] = []
        entries = self._database.rows("SELECT seq, checksum, head, body FROM log WHERE seq >= ?", self._start)
        for seq, checksum, text, body in entries:
            if seq != self.last + 1 or checksum != crc32(body, crc32(text)):
                raise sqlite3.DatabaseError(f"entry {self.last + 1} of its log is missing or altered")
            head = orjson.loads(text)
            body = zstd.decompress(body) if "zstd" in head else body
            if head["segment"] == seq:
                self.start_segment()
                known = []
            totals = head["ledger"]  # which format 1 gave by name
            self.last, self.ledger = seq, Ledger(**totals) if isinstance(totals, dict) else Ledger(*totals)
            self.segment_cost += ENTRY_COST + len(text) + len(body)
            if tick := head.get("tick"):
                self._stations.update(tick["stations"])
                if stations := tuple(name for name in tick["stations"] if covered.get(name, 0) < seq):
                    yield Tick(**tick | {"stations": stations})
            elif "batch" in head:
                new, rows, width, arrival, listened = head["batch"]
                known += (self._number(_series(sent)) for sent in new)
                used, index = np.unique(np.frombuffer(body, "<u4", rows), return_inverse=True)
                series, values = [known[number] for number in used.tolist()], np.full((rows, width), np.nan)
                # Format 1 had no lapses, and wrote the padding too.
                filled = _filled(series, index, width) if "lapses" in head else np.ones(values.shape, np.bool_)
                values[filled] = cells = np.frombuffer(body, "<f8", np.count_nonzero(filled), 12 * rows)
                time, lapses = (
                    np.frombuffer(body, "<i8", rows, 4 * rows),
                    tuple(map(Lapse._make, head.get("lapses", ()))),
                )
                body = body[12 * rows + cells.nbytes :]
                batch = Batch(series, index.astype(np.int32), time, values, arrival, listened, lapses)
                self._stations.update(lapse.station for lapse in lapses)
                if wanted := {name for name in batch.names() if covered.get(name, 0) < seq}:
                    yield batch.only(wanted)
            self.positions.update(_unpack_positions(body))
        self.owed = {station for station in self.owed if covered.get(station, 0) < self.segment_start}


def _filled(series: Sequence[Series], index: Array, width: int) -> Array:
    """The cells that are not padding, which may be nearly all when one row is far wider than the rest."""
    filled: Array = np.arange(width) < np.array([len(one.variables) for one in series], np.intp)[index, None]
    return filled


def _series(sent: list[Any]) -> Series:
    parts: list[Any] = [tuple(each) if isinstance(each, list) else each for each in sent]
    return Series(*parts)


def _pack_positions(positions: Mapping[int, int]) -> bytes:
    """A byte that gives the width of the numbers, then the keys, then the values."""
    numbers = np.fromiter(chain(positions, positions.values()), np.uint64, 2 * len(positions))
    width = np.min_scalar_type(numbers.max(initial=0)).itemsize
    return bytes([width]) + numbers.astype(f"<u{width}").tobytes()


def _unpack_positions(packed: bytes) -> dict[int, int]:
    keys, values = np.frombuffer(packed[1:], f"<u{packed[0]}").reshape(2, -1).tolist()
    return dict(zip(keys, values, strict=True))
