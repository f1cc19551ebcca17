"""Tables that are needed again later: in memory while they are few, and otherwise in a temporary file."""

import os
import weakref
from functools import cached_property
from tempfile import SpooledTemporaryFile
from typing import IO

import polars as pl

from kmwatch.errors import UserError

ROOM = 64_000_000
_BYTES_A_TEXT = 16


class Scratch:
    """Its file has no name, and goes when the last of its tables does."""

    def __init__(self, shares: int = 1) -> None:
        self._room = shares * ROOM
        self._held = weakref.WeakKeyDictionary[Kept, int]()

    def keep(self, table: pl.DataFrame) -> Kept:
        kept = Kept(self, table)
        self._held[kept] = int(table.estimated_size()) + _BYTES_A_TEXT * len(table) * table.dtypes.count(pl.String())
        if sum(self._held.values()) > self._room:
            self._room = 0
            while self._held:
                self._held.popitem()[0].put_away()
        return kept

    @cached_property
    def _file(self) -> int:
        file = temporary_file()
        weakref.finalize(self, file.close)
        return file.fileno()

    def write(self, table: pl.DataFrame) -> range:
        content = table.write_ipc_stream(None, compression="lz4").getvalue()
        try:
            with open(self._file, "ab", closefd=False) as stream:
                return range(stream.tell(), stream.tell() + stream.write(content))
        except OSError as error:
            raise UserError(
                f"cannot keep rows in {_folder()}: {error.strerror}; name a folder that has room in TMPDIR"
            ) from None

    def read(self, place: range) -> pl.DataFrame:
        return pl.read_ipc_stream(os.pread(self._file, len(place), place.start))


class Kept:
    def __init__(self, scratch: Scratch, table: pl.DataFrame) -> None:
        self._scratch, self._length = scratch, len(table)
        self._where: pl.DataFrame | range = table

    def __len__(self) -> int:
        return self._length

    def put_away(self) -> None:
        self._where = self._scratch.write(self.get())

    def get(self) -> pl.DataFrame:
        return self._scratch.read(self._where) if isinstance(self._where, range) else self._where


def temporary_file() -> IO[bytes]:
    return SpooledTemporaryFile(ROOM // 4, dir=_folder())


def _folder() -> str:
    return os.environ.get("TMPDIR") or "/var/tmp"  # On many systems /tmp is itself in memory.
