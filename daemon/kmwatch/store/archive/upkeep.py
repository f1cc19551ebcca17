"""One round of work on the daemon's archive. It runs beside the loop, and only reads the SQLite file."""

import logging
import shutil
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from kmwatch.config.service import Archive
from kmwatch.errors import UserError
from kmwatch.store import drafts
from kmwatch.store.archive import filing
from kmwatch.store.archive.folder import FAULTS, File, Folder, cause_of, newest_of
from kmwatch.store.database import Database
from kmwatch.store.parcels import Parcel, values_a_file
from kmwatch.store.records import Records
from kmwatch.times import DAY, iso, micros

log = logging.getLogger(__name__)

_LONGEST_OPEN = 30 * DAY
_RESERVE_BYTES, _RESERVE_SHARE = 2_000_000_000, 0.1
"""The archive stops growing when the disk has less than the smaller of these left."""


class Round(NamedTuple):
    filed: int
    """The last parcel that is in the files."""
    marked: Sequence[int] = ()
    """The actions whose maintenance is now in the files."""
    written: int = 0
    """Bytes."""
    files: Sequence[File] = ()
    problems: Sequence[str] = ()
    failed: bool = False


class Upkeep:
    def __init__(self, path: Path, database: Database, writer: str) -> None:
        self._folder, self._database, self._writer = Folder(path), database, writer
        self._records = Records(database)
        self._failed = False
        self._held_at: int | None = None
        """The size of the archive when the disk was found to be nearly full."""

    def look(self, filed: int) -> Round:
        files, faults = self._folder.survey()
        newest = newest_of(files, self._writer)
        return Round(max(filed, newest.about.through if newest else 0), files=files, problems=[*faults.values()])

    def run(self, settings: Archive, filed: int, now: int) -> Round:
        """Making room comes first, for a full disk may be why the last round failed."""
        done, problems = self.look(filed), []
        try:
            self._trim(settings, done.files, now)
            done = self._file(settings, done)
            self._trim(settings, done.files, now)
            done = done._replace(marked=self._mark())
        except (*FAULTS, Exception) as error:  # whatever is wrong with the archive, alerts must go on
            problems.append(f"The archive in {self._folder.path} cannot be brought up to date: {cause_of(error)}.")
            if not (self._failed or isinstance(error, (*FAULTS, UserError))):
                log.exception("This is a fault in kmwatch.")
        self._failed, after = bool(problems), self.look(done.filed)
        return done._replace(files=after.files, problems=[*problems, *after.problems], failed=self._failed)

    def _file(self, settings: Archive, done: Round) -> Round:
        parcels, size, through = [], 0, 0
        with closing(self._database.aside()) as connection:
            for through, *fields in connection.execute("SELECT * FROM unfiled WHERE seq > ?", (done.filed,)):  # noqa: B007
                parcels.append(Parcel(*fields))
                if (size := size + parcels[-1].size) >= values_a_file(settings):
                    break
        if not parcels:
            return done
        files, now = self._folder.survey()[0], time.time_ns() // 1000
        onto = None if self._failed else newest_of(files, self._writer)  # which may be what is damaged
        # Files expire whole, so one must not stay open for long beside the time that it is to be kept.
        longest = min(_LONGEST_OPEN, micros(settings.keep) // 12)
        if onto and (onto.about.values + size > values_a_file(settings) or now - onto.about.created > longest):
            onto = None
        # A later file, as of a warm start, has later tiebreaks, and readings that come now must follow those.
        if onto and onto != max(files, key=lambda file: file.about.next_tiebreak):
            onto = None
        tiebreak = onto.about.next_tiebreak if onto else filing.first_tiebreak(file.about for file in files)
        periods = self._records.maintenance()
        name, _ = filing.draft(
            self._folder, parcels, periods, writer=self._writer, tiebreak=tiebreak, onto=onto, through=through
        )
        drafts.publish(self._folder.path, [name])
        return done._replace(filed=through, written=(self._folder.path / name).stat().st_size)

    def _mark(self) -> list[int]:
        unmarked = self._records.unmarked_maintenance()
        filing.mark(self._folder, self._folder.survey()[0], list(unmarked.values()))
        return list(unmarked)

    def _trim(self, settings: Archive, before: Sequence[File], now: int) -> None:
        """On a disk that is nearly full it gives up as much as it has grown, but no more: another may be the cause."""
        if not (files := self._folder.survey()[0]):
            return
        newest, size = newest_of(files, self._writer), sum(file.size for file in files)
        cap, why = int(settings.max_size), "the archive has reached state.archive.max_size"
        disk = shutil.disk_usage(self._folder.path)
        if disk.free < min(_RESERVE_BYTES, _RESERVE_SHARE * disk.total):
            if self._held_at is None:
                self._held_at = sum(file.size for file in before)
            if self._held_at < cap:
                cap, why = self._held_at, "the disk is nearly full"
        else:
            self._held_at = None
        for file in sorted(files, key=lambda file: min(file.about.last, file.about.written)):
            expired = now - file.about.written > micros(settings.keep)
            if expired or (size > cap and file != newest):
                (self._folder.path / file.name).unlink()
                size -= file.size
                if not expired:
                    log.warning(
                        "Dropped the readings of %s to %s: %s.", iso(file.about.first), iso(file.about.last), why
                    )
