"""The loop's side of the archive: it commits readings, and has them filed on another thread."""

import logging
import os
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from time import monotonic, time_ns
from typing import TYPE_CHECKING

from kmwatch.config.service import Archive
from kmwatch.engine import Engine
from kmwatch.errors import UserError
from kmwatch.events import Verdicts
from kmwatch.store import drafts
from kmwatch.store.database import Database
from kmwatch.store.parcels import Numbered, pack, values_a_file
from kmwatch.times import DAY, SECOND
from kmwatch.views import ArchiveStats

if TYPE_CHECKING:
    from kmwatch.store.archive.upkeep import Round, Upkeep

log = logging.getLogger(__name__)

_SOONEST_SECONDS, _RETRY_SECONDS, _LATEST_SECONDS = 10, 30, 900
_BYTES_A_SECOND = 1000
"""Filing writes the newest file again, so it is done less often as that grows, to spare an SD card."""
_MOST_PARCELS = 20_000
_SMALL_BYTES = 2000
_NICENESS = 10


class Archivist:
    def __init__(self, database: Database) -> None:
        self._database, self.path = database, database.archive
        self._thread = ThreadPoolExecutor(1, "archive", _give_way)
        self._round: Future[Round] | None = None
        self._filed: int = database.meta("filed") or 0
        self._last: int = database.value("SELECT max(seq) FROM unfiled") or self._filed
        self._waiting: int = database.value("SELECT sum(size) FROM unfiled") or 0
        """Values that are not filed."""
        self._rested = self._due = monotonic() + (0 if self._waiting else _SOONEST_SECONDS)
        self._small: Numbered | None = None
        self._failed = False
        self._noted: int = database.meta("archive clock") or 0
        self._opened = self._noted or time_ns() // 1000, monotonic()
        self._earliest: int | None = None
        self._stats = ArchiveStats()
        if self.path.is_dir():
            self.publish()
            # The files are ahead of the SQLite file after a crash, or if only that was restored.
            self._take(self._upkeep.look(self._filed))
            self._last, self._rested, self._due = max(self._last, self._filed), 0, 0

    @cached_property
    def _upkeep(self) -> Upkeep:
        from kmwatch.store.archive.upkeep import Upkeep

        return Upkeep(self.path, self._database, self._database.writer)

    def keep(self, judged: Iterable[Verdicts], engine: Engine) -> None:
        for verdicts in judged:
            parcel = pack(verdicts, engine)
            self._last += 1
            self._waiting += parcel.size
            if self._small is None and len(parcel.head) + len(parcel.body) < _SMALL_BYTES:
                self._small = self._last, *parcel
            else:
                self._database.stage("REPLACE INTO parcels VALUES (?, ?, ?, ?)", self._last, *parcel)
            if not self._stats.files:
                first = int(verdicts.time.min())
                self._earliest = first if self._earliest is None else min(first, self._earliest)

    def take_small(self) -> Numbered | None:
        """The parcel that the next commit's entry in the log must carry."""
        small, self._small = self._small, None
        return small

    def hurry(self) -> None:
        """Have a round soon, for maintenance has been entered or the settings have changed."""
        self._due = 0

    def tend(self, settings: Archive) -> None:
        """Take the result of a round that has ended, and begin one that is due. This never waits."""
        if self._round and self._round.done():
            self._take(self._round.result())
        if self._round is None and self._is_due(settings, monotonic()):
            self._round = self._thread.submit(self._next_round(settings))

    def _is_due(self, settings: Archive, now: float) -> bool:
        piled_up = self._waiting >= values_a_file(settings) or self._last - self._filed >= _MOST_PARCELS
        if self._last == self._filed:
            return now >= self._due and self.path.is_dir()
        return now >= min(self._rested, self._due) or (piled_up and not self._failed)

    def _next_round(self, settings: Archive) -> Callable[[], Round]:
        filed, now = self._filed, self._believed_time()
        self._due = monotonic() + _LATEST_SECONDS
        return lambda: self._upkeep.run(settings, filed, now)

    def _believed_time(self) -> int:
        """The time by which files expire. It follows a leap of the clock only slowly, for that may be a mistake."""
        then, at = self._opened
        now = min(time_ns() // 1000, then + DAY + int(2 * (monotonic() - at) * SECOND))
        if abs(now - self._noted) > DAY // 2:
            self._noted = now
            self._database.stage_meta("archive clock", now)
        return now

    def _take(self, done: Round) -> None:
        self._round, self._failed = None, done.failed
        self._forget(done.filed)
        for action in done.marked:
            self._database.stage("UPDATE actions SET marked = 1 WHERE rowid = ?", action)
        self._rested = monotonic() + max(_SOONEST_SECONDS, done.written / _BYTES_A_SECOND)
        if done.problems:
            self._due = min(self._due, monotonic() + _RETRY_SECONDS)
        for problem in set(done.problems) - set(self._stats.problems):
            log.error("%s", problem)
        since = min((file.about.since for file in done.files if file.about.since is not None), default=None)
        self._stats = ArchiveStats(since, len(done.files), sum(file.size for file in done.files), done.problems)
        if done.files:
            self._earliest = None

    def _forget(self, filed: int) -> None:
        if filed > self._filed:
            gone = "WHERE seq > ? AND seq <= ?"
            self._waiting -= self._database.value(f"SELECT sum(size) FROM unfiled {gone}", self._filed, filed) or 0
            self._database.stage(f"DELETE FROM parcels {gone}", self._filed, filed)
            self._database.stage_meta("filed", filed)
            self._filed = filed

    def file_all(self, settings: Archive) -> None:
        """Wait until all that is committed is in the files, or raise UserError."""
        if self._round:
            self._take(self._round.result())
        while self._last > self._filed or self._due == 0:
            before = self._filed
            self._take(self._next_round(settings)())
            if self._filed == before < self._last:
                raise UserError(next(iter(self._stats.problems), "some readings could not be filed"))

    def promise(self, names: Iterable[str]) -> None:
        """These drafts are part of the archive once the next commit is made, even if a crash follows it."""
        drafts.sync(self.path)
        self._database.stage_meta("drafts", " ".join(names))

    def publish(self) -> None:
        drafts.publish(self.path, (self._database.meta("drafts") or "").split())
        drafts.discard(self.path)

    @property
    def stats(self) -> ArchiveStats:
        return self._stats if self._earliest is None else self._stats._replace(since=self._earliest)

    def close(self) -> None:
        self._thread.shutdown()


def _give_way() -> None:
    """Filing can wait, and alerts cannot. On Linux this slows one thread, and those that Polars starts from it."""
    if sys.platform == "linux":
        os.nice(_NICENESS)
