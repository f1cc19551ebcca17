"""The archive's files. Each describes itself, so there is no catalogue to fall out of step with them."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

import orjson
import polars as pl

from kmwatch.errors import UserError
from kmwatch.store.archive.rows import SCHEMA
from kmwatch.store.drafts import draft_of, publish
from kmwatch.times import iso

FAULTS = (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException)
_ROWS_A_GROUP = 32_768
"""Rows are in order of station, so reading one station takes about this many from each file."""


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


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._known: dict[tuple[str, int, int], File] = {}

    def survey(self) -> tuple[list[File], list[str]]:
        """The files, oldest first, and a sentence for each that cannot be read."""
        known, faults = {}, []
        for path in sorted(self.path.glob("[!.]*.parquet")):
            try:
                with suppress(FileNotFoundError), path.open("rb") as stream:
                    status = os.fstat(stream.fileno())
                    key = path.name, status.st_ino, status.st_mtime_ns
                    known[key] = self._known.get(key) or File(path.name, status.st_size, about(stream))
            except (*FAULTS, KeyError) as error:
                faults.append(_damaged(path, error))
        self._known = known
        return list(known.values()), faults

    def files(self) -> list[File]:
        files, faults = self.survey()
        if faults:
            raise UserError(faults[0])
        return files

    def stations(self, name: str) -> list[str]:
        with self.opened([name]) as streams:
            return [each for stream in streams for each in orjson.loads(pl.read_parquet_metadata(stream)["stations"])]

    @contextmanager
    def opened(self, names: Sequence[str]) -> Iterator[list[IO[bytes]]]:
        """A file that is open stays whole though it is replaced. One that has expired meanwhile is left out."""
        with ExitStack() as stack:
            streams: list[IO[bytes]] = []
            for name in names:
                with suppress(FileNotFoundError):
                    streams.append(stack.enter_context((self.path / name).open("rb")))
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
        try:
            with draft_of(self.path / name).open("wb") as stream:
                rows.cast(SCHEMA).sink_parquet(
                    stream, row_group_size=_ROWS_A_GROUP, metadata={k: text.decode() for k, text in metadata.items()}
                )
                stream.flush()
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


def name_for(created: int, writer: str) -> str:
    """Names sort by age, and no two folders make the same one."""
    second = iso(created)[:19].replace("-", "").replace(":", "")
    return f"{second}.{created % 1_000_000:06}Z-{writer}.parquet"


def newest_of(files: Sequence[File], writer: str) -> File | None:
    """The file that has been filled from this folder's SQLite file most lately."""
    own = (file for file in files if file.about.through and file.name.endswith(f"-{writer}.parquet"))
    return max(own, key=lambda file: file.about.through, default=None)


def cause_of(error: BaseException) -> str:
    return getattr(error, "strerror", None) or str(error).partition("\n")[0]


def _damaged(path: Path, error: BaseException) -> str:
    cause = "it is not one of the archive's" if isinstance(error, KeyError) else cause_of(error)
    return f"{path} cannot be read ({cause}). Restore it from a backup, or move it out of that folder."
