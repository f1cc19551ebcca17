"""A state folder at one moment, as a tar file. The daemon may be running."""

import os
import sqlite3
import tarfile
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from typing import IO

from kmwatch.errors import UserError
from kmwatch.store.archive.folder import Folder, about, newest_of
from kmwatch.store.database import FILE, Database
from kmwatch.store.drafts import draft_of

_LAST_PARCEL = "SELECT coalesce((SELECT max(seq) FROM unfiled), (SELECT value FROM meta WHERE key = 'filed'), 0)"
_PROMISED = "SELECT value FROM meta WHERE key = 'drafts'"


def back_up(database: Database, stream: IO[bytes], scratch: Path) -> None:
    """The SQLite file is first copied to a temporary folder in `scratch`."""
    folder = Folder(database.archive)
    with ExitStack() as stack, tarfile.open(fileobj=stream, mode="w|") as tar:
        with closing(database.aside()) as connection, tempfile.TemporaryDirectory(dir=scratch, prefix=".") as temporary:
            full, newest = _hold_still(connection, folder, database.writer, stack)
            try:
                with closing(sqlite3.connect(copy := Path(temporary, FILE))) as target:
                    connection.backup(target)
            except sqlite3.OperationalError as error:
                raise UserError(f"cannot copy {database.path} to {scratch}: {error}") from None
            connection.rollback()
            copied = stack.enter_context(copy.open("rb"))
        _add(tar, FILE, copied)
        for name in full:
            with folder.opened([name], checked=False) as streams:
                for each in streams:
                    _add(tar, f"{folder.path.name}/{name}", each)
        for name, each in newest.items():
            _add(tar, f"{folder.path.name}/{name}", each)


def _hold_still(
    connection: sqlite3.Connection, folder: Folder, writer: str, stack: ExitStack
) -> tuple[list[str], dict[str, IO[bytes]]]:
    """Begin a transaction, and give the archive's files as of then: those that are full, and the newest, opened."""
    folder.survey()  # so that the next is quick
    while True:
        connection.execute("BEGIN")
        promised = connection.execute(_PROMISED).fetchone() or [""]
        if any(draft_of(folder.path / name).exists() for name in promised[0].split()):
            raise UserError("a warm start has not been finished. Start the daemon once, and then try again.")
        files, damaged = folder.survey()  # Those are copied as they are.
        if (newest := newest_of(files, writer)) is None:
            return [*damaged, *(file.name for file in files)], {}
        stream = stack.enter_context((folder.path / newest.name).open("rb"))
        (last,) = connection.execute(_LAST_PARCEL).fetchone()
        if about(stream).through <= last:
            return [*damaged, *(file.name for file in files if file != newest)], {newest.name: stream}
        connection.rollback()
        if connection.execute(_LAST_PARCEL).fetchone() == (last,):
            raise UserError(f"{folder.path} is newer than {FILE}. Start the daemon once, and then try again.")


def _add(tar: tarfile.TarFile, name: str, stream: IO[bytes]) -> None:
    status, entry = os.fstat(stream.fileno()), tarfile.TarInfo(name)
    entry.size, entry.mtime, entry.mode = status.st_size, int(status.st_mtime), 0o644
    entry.uid, entry.gid = status.st_uid, status.st_gid
    stream.seek(0)
    tar.addfile(entry, stream)
