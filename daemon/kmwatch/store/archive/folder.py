"""The archive's files. Each describes itself, so there is no catalogue to fall out of step with them."""

import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import compress
from pathlib import Path
from typing import IO, NamedTuple

import orjson
import polars as pl

from kmwatch.errors import UserError
from kmwatch.store.archive import checksum
from kmwatch.store.archive.rows import SCHEMA
from kmwatch.store.drafts import draft_of, publish
from kmwatch.times import iso

FAULTS = (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException)
_ROWS_A_GROUP = 32_768
"""Rows are in order of station, so reading one station takes about this many from each file."""
_CHECKS_AT_ONCE = 2


class About(NamedTuple):
    first: int
    last: int
    since: int | None
    """The first time that is not of a bad clock."""
    values: int
    created: int
    written: int
    """When readings were first added, and last."""
    next_tiebreak: int
    through: int = 0
    """The last parcel that it holds of the SQLite file beside it."""


class File(NamedTuple):
    name: str
    size: int
    about: About


class _Version(NamedTuple):
    name: str
    inode: int
    changed: int
    size: int


def _version(name: str, stream: IO[bytes]) -> _Version:
    status = os.fstat(stream.fileno())
    return _Version(name, status.st_ino, status.st_mtime_ns, status.st_size)


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._known: dict[_Version, File] = {}
        self._checked: dict[_Version, str] = {}
        """What is wrong with each file that has been read through, or "" for nothing."""

    def survey(self) -> tuple[list[File], dict[str, str]]:
        """The files, oldest first, and by name a sentence for each that is known to be damaged."""
        known, faults, seen = {}, {}, set()
        for path in sorted(self.path.glob("[!.]*.parquet")):
            try:
                with suppress(FileNotFoundError), path.open("rb") as stream:
                    seen.add(key := _version(path.name, stream))
                    if fault := self._checked.get(key):
                        faults[path.name] = fault
                    else:
                        known[key] = self._known.get(key) or _described(key, stream)
            except (*FAULTS, KeyError, TypeError, ValueError) as error:
                faults[path.name] = _damaged(path, error)
        self._known, self._checked = known, {key: fault for key, fault in [*self._checked.items()] if key in seen}
        return list(known.values()), faults

    def intact(self, names: Sequence[str]) -> list[str]:
        """Those that have their checksum. Each version of a file is checked once, and `survey` names the rest."""

        def passes(name: str) -> bool:
            with self.opened([name], checked=False) as streams:
                return not any(self._fault(name, stream) for stream in streams)

        with ThreadPoolExecutor(_CHECKS_AT_ONCE) as pool:
            return [*compress(names, pool.map(passes, names))]

    def _fault(self, name: str, stream: IO[bytes]) -> str:
        if (fault := self._checked.get(key := _version(name, stream))) is None:
            try:
                fault = "" if checksum.is_intact(stream) else _damaged(self.path / name, "its checksum is wrong")
            except OSError as error:
                fault = _damaged(self.path / name, error)
            self._checked[key] = fault
        return fault

    def files(self) -> list[File]:
        files, faults = self.survey()
        if faults:
            raise UserError(min(faults.values()))
        return files

    def stations(self, name: str) -> list[str]:
        with self.opened([name], checked=False) as streams:
            return [each for stream in streams for each in _stations(stream)]

    @contextmanager
    def opened(self, names: Sequence[str], *, checked: bool = True) -> Iterator[list[IO[bytes]]]:
        """A file that is open stays whole though it is replaced. One that has expired meanwhile is left out."""
        with ExitStack() as stack:
            streams: list[IO[bytes]] = []
            for name in names:
                with suppress(FileNotFoundError):
                    streams.append(stack.enter_context((self.path / name).open("rb")))
                    if checked and (fault := self._fault(name, streams[-1])):
                        raise UserError(fault)
            yield streams

    def read(self, names: Sequence[str], where: pl.Expr, columns: Sequence[str], most: int | None) -> pl.DataFrame:
        try:
            with self.opened(names) as streams:
                rows = (scan(streams) if streams else SCHEMA.to_frame(eager=False)).filter(where).select(columns)
                return rows.slice(0, most).collect()
        except FAULTS as error:
            if len(names) > 1:
                for name in names:  # to find which it was
                    self.read([name], where, columns, most)
            raise UserError(_damaged(self.path / names[0], error)) from None

    def draft(self, name: str, rows: pl.LazyFrame, about: About, stations: Iterable[str]) -> None:
        self.path.mkdir(exist_ok=True)
        metadata = {"kmwatch": orjson.dumps(about._asdict()), "stations": orjson.dumps(sorted(set(stations)))}
        metadata["checksum"] = checksum.BLANK
        try:
            with draft_of(self.path / name).open("w+b") as stream:
                rows.cast(SCHEMA).sink_parquet(
                    stream, row_group_size=_ROWS_A_GROUP, metadata={k: text.decode() for k, text in metadata.items()}
                )
                checksum.seal(stream)
                os.fsync(stream.fileno())
        except BaseException:
            draft_of(self.path / name).unlink(missing_ok=True)
            raise

    def write(self, name: str, rows: pl.LazyFrame, about: About, stations: Iterable[str]) -> None:
        self.draft(name, rows, about, stations)
        publish(self.path, [name])

    def rewrite(self, file: File, change: pl.Expr) -> None:
        with self.opened([file.name]) as streams:
            self.write(file.name, scan(streams).with_columns(change), file.about, self.stations(file.name))


def scan(source: list[IO[bytes]] | bytes) -> pl.LazyFrame:
    return pl.scan_parquet(source, schema=SCHEMA)


def about(source: IO[bytes] | bytes) -> About:
    return About(**orjson.loads(pl.read_parquet_metadata(source)["kmwatch"]))


def _stations(stream: IO[bytes]) -> list[str]:
    return list(orjson.loads(pl.read_parquet_metadata(stream)["stations"]))


def _described(version: _Version, stream: IO[bytes]) -> File:
    _stations(stream)  # which raises if that part of the footer is damaged
    stream.seek(0)
    return File(version.name, version.size, about(stream))


def name_for(created: int, writer: str) -> str:
    """Names sort by age, and no two folders make the same one."""
    second = iso(created)[:19].replace("-", "").replace(":", "")
    return f"{second}.{created % 1_000_000:06}Z-{writer}.parquet"


def newest_of(files: Sequence[File], writer: str) -> File | None:
    """The file that has been filled from this folder's SQLite file most lately."""
    own = (file for file in files if file.about.through and file.name.endswith(f"-{writer}.parquet"))
    return max(own, key=lambda file: file.about.through, default=None)


def cause_of(error: BaseException | str) -> str:
    return getattr(error, "strerror", None) or str(error).partition("\n")[0]


def _damaged(path: Path, error: BaseException | str) -> str:
    cause = "it is not one of the archive's" if isinstance(error, KeyError) else cause_of(error)
    return f"{path} cannot be read ({cause}). Restore it from a backup, or move it out of that folder."
