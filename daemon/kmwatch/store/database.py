"""The SQLite file: its format, its lock, and transactions that can be tried again."""

import fcntl
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from kmwatch.errors import UserError
from kmwatch.store.migrations import NEW_IN_FORMAT_2, migrate

FILE = "state.sqlite"
ARCHIVE = "archive"
FORMAT = 2
_APPLICATION = int.from_bytes(b"kmwa")
_PAGE_BYTES = 2048
"""A commit writes whole pages. Smaller ones than this save no more for a lone reading, and slow a backlog."""
_SCHEMA = f"""
PRAGMA page_size = {_PAGE_BYTES};
BEGIN;
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {FORMAT};
CREATE TABLE meta (key TEXT PRIMARY KEY, value);
CREATE TABLE log (seq INTEGER PRIMARY KEY, checksum INTEGER, head BLOB, body BLOB);
CREATE TABLE heads (station TEXT PRIMARY KEY, covers INTEGER, checksum INTEGER, head BLOB);
CREATE TABLE windows (station TEXT PRIMARY KEY, window BLOB);
CREATE TABLE incidents (seq INTEGER PRIMARY KEY, station TEXT, id TEXT, open INTEGER, alert BLOB, UNIQUE (station, id));
CREATE INDEX open_incidents ON incidents (seq) WHERE open;
CREATE TABLE outbox (last INTEGER PRIMARY KEY, messages BLOB);
CREATE TABLE rejected (seq INTEGER PRIMARY KEY, time INTEGER, topic TEXT, reason TEXT, detail TEXT, payload BLOB);
{";".join(NEW_IN_FORMAT_2)};
COMMIT;
PRAGMA journal_mode = WAL;
"""
_WRITER = """
PRAGMA synchronous = FULL;
PRAGMA fullfsync = ON;
PRAGMA secure_delete = OFF;
PRAGMA temp_store = MEMORY;
PRAGMA wal_autocheckpoint = 2000;
PRAGMA journal_size_limit = 8388608;
PRAGMA busy_timeout = 500;
"""


class CannotStoreError(UserError):
    """The disk is full, or failing. What was staged still is, and the commit can be tried again."""


class Database:
    """Writes are staged, and reach the file together at `commit`. Until the first, the file is open only to be read.

    One that is `visiting` only reads, and takes no lock, so the daemon may be running.
    """

    def __init__(self, folder: Path, *, visiting: bool = False) -> None:
        self.path = folder.absolute() / FILE
        self.archive = self.path.with_name(ARCHIVE)
        self._wal = self.path.with_name(f"{FILE}-wal")
        self.staged: list[tuple[str, Sequence[Any]]] = []
        self._writable = self._holding = False
        try:
            with ExitStack() as undo:
                if not visiting:
                    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                elif not self.path.exists():
                    raise UserError(f"there is no state in {folder}. Name the daemon's with --state or --config.")
                self._lock = os.open(folder, os.O_RDONLY)
                undo.callback(os.close, self._lock)
                with self.reporting_damage():
                    if not visiting:
                        fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        self._create()
                    self._connection = undo.enter_context(closing(self._connect("ro")))
                    self._check(visiting)
                undo.pop_all()
        except BlockingIOError:
            raise UserError(f"another kmwatch is using {folder}. Stop it, or give another folder.") from None
        except OSError as error:
            raise UserError(f"cannot use {folder} as the state folder: {error.strerror}") from error

    def _connect(self, mode: str) -> sqlite3.Connection:
        uri = f"{self.path.as_uri()}?mode={mode}"
        return sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)

    def _create(self) -> None:
        """The file appears whole or not at all, so an empty one is a damaged one."""
        if self.path.exists() or self._wal.exists():
            if not self.path.exists() or not self.path.stat().st_size:
                raise sqlite3.DatabaseError("it is empty or missing")
            return
        draft = self.path.with_suffix(".new")
        draft.unlink(missing_ok=True)
        with closing(sqlite3.connect(draft)) as connection:
            connection.executescript(_SCHEMA)
        draft.replace(self.path)
        os.fsync(self._lock)

    def _check(self, visiting: bool) -> None:
        if self.value("PRAGMA application_id") != _APPLICATION:
            raise sqlite3.DatabaseError("it is not kmwatch's")
        if (found := self.value("PRAGMA user_version")) > FORMAT:
            raise UserError(f"{self.path} has format {found}, and this kmwatch reads format {FORMAT}. Upgrade kmwatch.")
        self.outdated = visiting and found < FORMAT
        if visiting:
            return
        if (verdict := self.value("PRAGMA quick_check(1)")) != "ok":
            raise sqlite3.DatabaseError(verdict.splitlines()[-1])
        if found < FORMAT:
            with closing(self._connect("rw")) as connection:
                connection.executescript(_WRITER)
                migrate(connection, found, FORMAT)

    def require_current(self) -> None:
        if self.outdated:
            raise UserError(f"{self.path} has an older format. Start this version's daemon once, to upgrade it.")

    @contextmanager
    def reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise UserError(f"cannot use {self.path}: {error}. Check the disk's space and permissions.") from error
        except sqlite3.DatabaseError as error:
            raise UserError(
                f"{self.path} is damaged ({error}), and has been left as it is. "
                "Restore the folder from a backup, or move it away to start afresh."
            ) from error

    def rows(self, sql: str, *parameters: Any) -> sqlite3.Cursor:
        return self._connection.execute(sql, parameters)

    def value(self, sql: str, *parameters: Any) -> Any:
        row = self.rows(sql, *parameters).fetchone()
        return row[0] if row else None

    def aside(self) -> sqlite3.Connection:
        """A connection that reads what is committed, from any thread, without holding up the writer."""
        return self._connect("ro")

    def rows_aside(self, sql: str, *parameters: Any) -> list[Any]:
        with closing(self.aside()) as connection:
            return connection.execute(sql, parameters).fetchall()

    @cached_property
    def writer(self) -> str:
        """The name that this folder's own files have in an archive."""
        found = self.rows_aside("SELECT value FROM meta WHERE key = 'client_id'")
        return str(found[0][0]).rpartition("-")[2] if found else ""

    def meta(self, key: str) -> Any:
        return self.value("SELECT value FROM meta WHERE key = ?", key)

    def stage_meta(self, key: str, value: object) -> None:
        self.stage("INSERT INTO meta VALUES (?1, ?2) ON CONFLICT (key) DO UPDATE SET value = ?2", key, value)

    def note(self, key: str) -> str:
        return self.meta(f"note:{key}") or ""

    def stage_note(self, key: str, text: str) -> None:
        self.stage_meta(f"note:{key}", text)

    def stage(self, sql: str, *parameters: Any) -> None:
        """A commit that seems to fail may have reached the disk, so a statement must be safe to run twice."""
        self.staged.append((sql, parameters))

    def commit(self) -> None:
        try:
            if not self._writable:
                self._connection.close()
                self._connection = self._connect("rw")
                self._connection.executescript(_WRITER)
                self._writable = True
            if not self._connection.in_transaction:
                self._connection.execute("BEGIN IMMEDIATE")
            for sql, parameters in self.staged:
                self._connection.execute(sql, parameters)
            if not self._holding:
                self._connection.commit()
        except sqlite3.OperationalError as error:
            self._connection.rollback()
            raise CannotStoreError(f"cannot write to {self.path}: {error}") from error
        self.staged.clear()

    @contextmanager
    def as_one(self) -> Iterator[None]:
        """The commits in this block take effect together. After a failure, the file can only be closed."""
        self._holding = True
        yield
        self._holding = False
        self.commit()

    @property
    def size(self) -> int:
        size = self.path.stat().st_size
        with suppress(FileNotFoundError):
            size += self._wal.stat().st_size
        return size

    def close(self) -> None:
        self._connection.close()
        os.close(self._lock)
