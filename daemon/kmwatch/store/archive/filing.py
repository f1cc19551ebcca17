"""From parcels to files."""

import secrets
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from kmwatch.errors import UserError
from kmwatch.events import Verdicts
from kmwatch.store import drafts
from kmwatch.store.archive.folder import FAULTS, About, File, Folder, cause_of, name_for, scan
from kmwatch.store.archive.rows import SCHEMA, rows_of, time_span, under_maintenance
from kmwatch.store.parcels import VALUES_A_FILE, Parcel, pack
from kmwatch.views import Action

if TYPE_CHECKING:
    from kmwatch.engine import Engine


def draft(
    folder: Folder,
    parcels: Sequence[Parcel],
    periods: Sequence[Action],
    *,
    writer: str,
    tiebreak: int,
    onto: File | None = None,
    through: int = 0,
) -> tuple[str, About]:
    """Draft a new file or, with `onto`, the next version of that one."""
    rows, now = rows_of(parcels, tiebreak), time.time_ns() // 1000
    span = time_span(rows)
    assert span is not None
    sound = time_span(rows.select("time").filter(rows["reason"].ne_missing("clock")))
    about = About(*span, sound and sound[0], len(rows), now, now, int(rows["tiebreak"].to_numpy().max()) + 1, through)
    stations = rows["station"].unique().to_list()
    new = rows.with_columns(under_maintenance(periods, span)).lazy().cast(SCHEMA)
    if onto is None:
        folder.draft(name := name_for(tiebreak, writer), new, about, stations)
        return name, about
    about = combined(onto.about, about)
    with folder.opened([onto.name]) as streams:
        both = scan(streams).merge_sorted(new, "station", maintain_order=True)
        folder.draft(onto.name, both, about, [*folder.stations(onto.name), *stations])
    return onto.name, about


def combined(old: About, new: About) -> About:
    return new._replace(
        first=min(old.first, new.first),
        last=max(old.last, new.last),
        since=min((each for each in (old.since, new.since) if each is not None), default=None),
        values=old.values + new.values,
        created=old.created,
    )


def first_tiebreak(files: Iterable[About]) -> int:
    """For a new file. Taking it from the clock keeps it apart from those of other folders."""
    return max([time.time_ns() // 1000, *(about.next_tiebreak for about in files)])


def mark(folder: Folder, files: Sequence[File], periods: Sequence[Action]) -> None:
    """Put maintenance that was entered afterwards into the files."""
    stations = pl.col("station").is_in({period.station for period in periods})
    for file in files:
        span = file.about.first, file.about.last
        if any(period.start <= span[1] and span[0] < period.until for period in periods):
            marked = under_maintenance(periods, span)
            if len(folder.read([file.name], stations & marked & ~pl.col("maintenance"), ["time"], 1)):
                folder.rewrite(file, marked)


class Spool:
    """Takes readings straight to files, which nobody sees until they are published."""

    def __init__(self, path: Path, periods: Sequence[Action] = (), values_a_file: int = VALUES_A_FILE) -> None:
        self._folder, self._periods, self._values_a_file = Folder(path), periods, values_a_file
        self._written = [file.about for file in self._folder.survey()[0]]
        self._parcels: list[Parcel] = []
        self._size = 0
        self._names: list[str] = []

    def add(self, judged: Iterable[Verdicts], engine: Engine) -> None:
        for verdicts in judged:
            self._parcels.append(pack(verdicts, engine))
            self._size += self._parcels[-1].size
            if self._size >= self._values_a_file:
                self.seal()

    def seal(self) -> list[str]:
        """Draft what is left, and give the names of all the drafts."""
        if self._size:
            writer, tiebreak = secrets.token_hex(5), first_tiebreak(self._written)
            try:
                name, about = draft(self._folder, self._parcels, self._periods, writer=writer, tiebreak=tiebreak)
            except FAULTS as error:
                raise UserError(f"cannot write to {self._folder.path}: {cause_of(error)}") from None
            self._names.append(name)
            self._written.append(about)
            self._parcels, self._size = [], 0
        return self._names

    def flush(self) -> None:
        if names := self.seal():
            drafts.publish(self._folder.path, names)
