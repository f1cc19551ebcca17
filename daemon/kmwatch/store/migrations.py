"""From each released state format to the next, in one transaction, so that a crash leaves the old format."""

import sqlite3
from collections.abc import Callable
from typing import Any
from zlib import crc32

import orjson

from kmwatch.engine import format_1
from kmwatch.engine.snapshots import Snapshot
from kmwatch.times import parse_iso

NEW_IN_FORMAT_2 = (
    "ALTER TABLE incidents ADD COLUMN started INTEGER",
    "ALTER TABLE incidents ADD COLUMN ended INTEGER",
    "CREATE INDEX incidents_by_id ON incidents (id)",
    "CREATE INDEX incidents_by_start ON incidents (started)",
    "CREATE TABLE actions (time INTEGER, action TEXT, station TEXT, variable TEXT, incident TEXT, by TEXT, note TEXT,"
    " start INTEGER, until INTEGER, UNIQUE (station, time, action, variable, incident))",
    "CREATE INDEX actions_by_incident ON actions (incident)",
    "CREATE TABLE unfiled (seq INTEGER PRIMARY KEY, size INTEGER, head BLOB, body BLOB)",
)


def _from_format_1(connection: sqlite3.Connection) -> None:
    for statement in NEW_IN_FORMAT_2:
        connection.execute(statement)
    _rewrite_incidents(connection, format_1.alert)
    _rewrite_snapshots(connection, format_1.snapshot)


def _rewrite_incidents(connection: sqlite3.Connection, rewrite: Callable[[Any], Any]) -> None:
    for seq, alert in connection.execute("SELECT seq, alert FROM incidents").fetchall():
        new = rewrite(orjson.loads(alert))
        row = orjson.dumps(new), parse_iso(new["started"]), parse_iso(new["time"]), seq
        connection.execute("UPDATE incidents SET alert = ?, started = ?, ended = ? WHERE seq = ?", row)


def _rewrite_snapshots(connection: sqlite3.Connection, rewrite: Callable[[Snapshot], Snapshot]) -> None:
    heads = connection.execute("SELECT station, checksum, head FROM heads WHERE head IS NOT NULL").fetchall()
    for station, checksum, head in heads:
        found = connection.execute("SELECT window FROM windows WHERE station = ?", (station,)).fetchone()
        if found is None or checksum != crc32(found[0], crc32(head)):
            raise sqlite3.DatabaseError(f"the snapshot of station {station!r} is missing or altered")
        head, window = rewrite(Snapshot(head, found[0]))
        connection.execute("UPDATE windows SET window = ? WHERE station = ?", (window, station))
        connection.execute(
            "UPDATE heads SET checksum = ?, head = ? WHERE station = ?", (crc32(window, crc32(head)), head, station)
        )


_MIGRATIONS = {1: _from_format_1}


def migrate(connection: sqlite3.Connection, found: int, wanted: int) -> None:
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        for number in range(found, wanted):
            _MIGRATIONS[number](connection)
        connection.execute(f"PRAGMA user_version = {wanted}")
