"""Each station as it was at some entry of the log."""

import sqlite3
from zlib import crc32

from kmwatch.engine import Engine, Snapshot
from kmwatch.store.database import Database


def save(database: Database, engine: Engine, station: str, covers: int) -> None:
    """A station that the engine has forgotten gets a head of NULL, so that its rows in the log are not replayed."""
    head = checksum = None
    if station in engine:
        head, window = engine.dump(station)
        checksum = crc32(window, crc32(head))
        # An update that keeps a row's size writes only the pages that differ, so the window has a table to itself.
        database.stage(
            "INSERT INTO windows VALUES (?1, ?2) ON CONFLICT (station) DO UPDATE SET window = ?2", station, window
        )
    else:
        database.stage("DELETE FROM windows WHERE station = ?", station)
    database.stage(
        "INSERT INTO heads VALUES (?1, ?2, ?3, ?4)"
        " ON CONFLICT (station) DO UPDATE SET covers = ?2, checksum = ?3, head = ?4",
        *(station, covers, checksum, head),
    )


def load_all(database: Database, engine: Engine, only: set[str] | None = None) -> dict[str, int]:
    """Return the last entry of the log that each snapshot covers."""
    covered = {}
    for station, covers, checksum, head, window in database.rows(
        "SELECT station, covers, checksum, head, window FROM heads LEFT JOIN windows USING (station)"
    ):
        covered[station] = covers
        if head is not None and (only is None or station in only):
            if window is None or checksum != crc32(window, crc32(head)):
                raise sqlite3.DatabaseError(f"the snapshot of station {station!r} is missing or altered")
            engine.load(station, Snapshot(head, window))
    return covered
