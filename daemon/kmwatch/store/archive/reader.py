"""Any stations over any period, in time order and in bounded memory, from the files and from what waits to be filed."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from itertools import pairwise
from pathlib import Path

import numpy as np
import orjson
import polars as pl

from kmwatch.errors import UserError
from kmwatch.events import Verdicts
from kmwatch.store.archive.folder import File, Folder, about, newest_of, scan
from kmwatch.store.archive.rows import SCHEMA, between, rows_of, time_span, under_maintenance
from kmwatch.store.archive.spread import Spread, spread
from kmwatch.store.database import Database
from kmwatch.store.parcels import VALUES_A_FILE, Parcel
from kmwatch.views import Action

VALUES_AT_ONCE = 400_000
_FILES_AT_ONCE = 64
_SAMPLES_A_WINDOW = 100
_AFTER_ALL_FILES = 1 << 62


class Selection:
    """The chosen rows, as they were when this was made."""

    def __init__(
        self,
        folder: Folder,
        files: Sequence[File],
        held: pl.LazyFrame,
        where: pl.Expr,
        periods: Sequence[Action],
    ) -> None:
        self._folder, self._held, self._where, self._periods = folder, held, where, periods
        self._spans = {file.name: (file.about.first, file.about.last) for file in files}
        self._whole: pl.DataFrame | None = self._read(None, None, VALUES_AT_ONCE + 1)
        self._cuts: list[int] = []
        if len(self._whole) <= VALUES_AT_ONCE:
            found = _beginnings(self._whole)
        else:
            self._whole = None
            found = self._survey()
        self.stations = set(found["station"])
        self.variables: tuple[str, ...] = tuple(found["variable"].unique(maintain_order=True).drop_nulls())

    def _read(self, start: int | None, end: int | None, most: int | None = None) -> pl.DataFrame:
        names = [name for name, span in self._spans.items() if _touches(span, start, end)]
        where, found = self._where & between(start, end), list[pl.DataFrame]()
        for first in range(0, len(names), _FILES_AT_ONCE):
            if most is None or sum(map(len, found)) < most:
                found.append(self._folder.read(names[first : first + _FILES_AT_ONCE], where, SCHEMA.names(), most))
        return pl.concat([*found, self._held.filter(where).slice(0, most).collect()])

    def _survey(self) -> pl.DataFrame:
        """Find times that cut the rows into windows of a bounded size. Gives the variables' beginnings."""
        found = _beginnings(SCHEMA.to_frame())
        samples, step, columns = [], max(VALUES_AT_ONCE // _SAMPLES_A_WINDOW, 1), ("station", "time", "variable")
        for name in (*self._spans, None):
            if name is None:
                rows = self._held.filter(self._where).select(columns).collect()
            elif span := time_span(rows := self._folder.read([name], self._where, columns, None)):
                self._spans[name] = span
            else:
                del self._spans[name]
            found = _beginnings(pl.concat([found, _beginnings(rows)]))
            samples.append(np.sort(rows["time"].to_physical().to_numpy())[::step].copy())
        self._cuts = np.unique(np.sort(np.concatenate(samples))[_SAMPLES_A_WINDOW::_SAMPLES_A_WINDOW]).tolist()
        return found

    def __iter__(self) -> Iterator[Spread]:
        for start, end in pairwise([None, *self._cuts, None]):
            rows = self._read(start, end) if self._whole is None else self._whole
            yield from spread(rows.with_columns(under_maintenance(self._periods, time_span(rows))), self.variables)


def _beginnings(rows: pl.DataFrame) -> pl.DataFrame:
    """When each station's variables began, in an order that does not depend on how the rows lie in the files."""
    found = rows.group_by("station", "variable", maintain_order=True).agg(pl.col("time").min())
    return found.sort("station", "time", maintain_order=True)


def _touches(span: tuple[int, int], start: int | None, end: int | None) -> bool:
    return (start is None or span[1] >= start) and (end is None or span[0] < end)


class Reader:
    """See `views.Readings`. Without a database, it reads the files alone. It passes over those that are damaged."""

    def __init__(self, path: Path, database: Database | None = None) -> None:
        self._folder, self._database = Folder(path), database

    def select(
        self, stations: Sequence[str], start: int | None, end: int | None, periods: Sequence[Action] = ()
    ) -> Selection:
        """No stations means all. The periods of maintenance are marked, in case the files do not have them yet."""
        files, held = self._sources(stations)
        files = [file for file in files if _touches((file.about.first, file.about.last), start, end)]
        return Selection(self._folder, self._intact(files), held, _of(stations) & between(start, end), periods)

    def readings(
        self, station: str, start: int | None = None, end: int | None = None, periods: Sequence[Action] = ()
    ) -> Iterator[Verdicts]:
        return map(Spread.verdicts, self.select([station], start, end, periods))

    def span(self, station: str) -> tuple[int, int] | None:
        """Files are read from each end of the archive, until the rest cannot hold an earlier time, or a later."""
        files, held = self._sources([station])
        sound = _of([station]) & pl.col("reason").ne_missing("clock")
        times = [*(time_span(held.filter(sound).select("time").collect()) or ())]
        unread = {file.name: file.about for file in files}

        def times_in(name: str) -> Sequence[int]:
            return time_span(self._folder.read(self._folder.intact([name]), sound, ["time"], None)) or ()

        earliest = sorted(unread, key=lambda name: unread[name].first)
        for name in earliest:
            if not times or unread[name].first < min(times):
                times += times_in(name)
                del unread[name]
        for name in sorted(unread, key=lambda name: -unread[name].last):
            if unread[name].last > max(times):
                times += times_in(name)
        return (min(times), max(times)) if times else None

    def stations(self) -> list[str]:
        files, held = self._sources(())
        names = set(held.select("station").unique().collect()["station"])
        for file in files:
            names.update(self._folder.stations(file.name))
        return sorted(names)

    def damaged(self) -> list[str]:
        return [*self._folder.survey()[1].values()]

    def _intact(self, files: Sequence[File]) -> list[File]:
        names = set(self._folder.intact([file.name for file in files]))
        return [file for file in files if file.name in names]

    def _sources(self, stations: Sequence[str]) -> tuple[list[File], pl.LazyFrame]:
        """The files that are full, and in memory the rest: the newest file, and the parcels that came after it.

        A parcel is deleted only once it is in a file, so by taking the parcels first, none can be missed.
        """
        if self._database is None:
            return self._folder.survey()[0], SCHEMA.to_frame(eager=False)
        named = orjson.dumps(stations[0]) if len(stations) == 1 else b"station"
        with closing(self._database.aside()) as connection:
            waiting = connection.execute("SELECT * FROM unfiled WHERE instr(head, ?)", (named,)).fetchall()
        files, held, through = self._folder.survey()[0], [], 0
        if newest := newest_of(files, self._database.writer):
            files.remove(newest)
            with suppress(UserError), self._folder.opened([newest.name]) as streams:  # `damaged` will name it
                for content in (stream.read() for stream in streams):
                    through = about(content).through
                    held.append(scan(content))
        parcels, size, tiebreak = [], 0, _AFTER_ALL_FILES
        for seq, *fields in (row for row in waiting if row[0] > through):
            parcels.append(Parcel(*fields))
            if (size := size + parcels[-1].size) >= VALUES_A_FILE or seq == waiting[-1][0]:
                held.append(rows_of(parcels, tiebreak, stations).lazy().cast(SCHEMA))
                parcels, size, tiebreak = [], 0, tiebreak + size
        return files, pl.concat(held) if held else SCHEMA.to_frame(eager=False)


def _of(stations: Sequence[str]) -> pl.Expr:
    return pl.col("station").is_in(stations) if stations else pl.lit(True)
