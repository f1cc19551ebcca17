"""From each released state format to the next, in one transaction, so that a crash leaves the old format."""

import sqlite3
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any
from zlib import crc32

import orjson

from kmwatch.config.rules import Rules
from kmwatch.redaction import redact
from kmwatch.times import parse_iso

if TYPE_CHECKING:
    from kmwatch.engine import Snapshot

OPEN_IN_FORMAT_1 = "open in format 1"
"""The note that lists the incidents which Alertmanager may know by labels without `kind`."""
JUST_UPGRADED = "just upgraded"
"""Set in `meta` until the stations of format 1 have their announced incidents, and their readings in the archive."""
UNFILED_IN_LOG = (
    "SELECT parcel, parcel_size, parcel_head, parcel_body FROM log"
    " WHERE parcel > coalesce((SELECT value FROM meta WHERE key = 'filed'), 0)"
)
NEW_IN_FORMAT_2 = (
    "ALTER TABLE incidents ADD COLUMN started INTEGER",
    "ALTER TABLE incidents ADD COLUMN ended INTEGER",
    "CREATE INDEX incidents_by_id ON incidents (id)",
    "CREATE INDEX incidents_by_start ON incidents (started)",
    "CREATE TABLE actions (time INTEGER, action TEXT, station TEXT, variable TEXT, incident TEXT, by TEXT, note TEXT,"
    " start INTEGER, until INTEGER, marked INTEGER, UNIQUE (station, time, action, variable, incident))",
    "CREATE INDEX actions_by_incident ON actions (incident)",
    "CREATE TABLE fingerprints (last INTEGER PRIMARY KEY, station TEXT, least INTEGER, greatest INTEGER, block BLOB)",
    "CREATE INDEX fingerprints_by_time ON fingerprints (station, greatest, least)",
    "CREATE TABLE forgotten (station TEXT PRIMARY KEY, at INTEGER, highest_time INTEGER)",
    "CREATE TABLE parcels (seq INTEGER PRIMARY KEY, size INTEGER, head BLOB, body BLOB)",
    "ALTER TABLE log ADD COLUMN parcel INTEGER",
    "ALTER TABLE log ADD COLUMN parcel_size INTEGER",
    "ALTER TABLE log ADD COLUMN parcel_head BLOB",
    "ALTER TABLE log ADD COLUMN parcel_body BLOB",
    f"CREATE VIEW unfiled AS SELECT * FROM parcels UNION ALL {UNFILED_IN_LOG} ORDER BY 1",
)


def _from_format_1(connection: sqlite3.Connection) -> None:
    from kmwatch.engine import format_1  # late, for those who only read the state

    for statement in NEW_IN_FORMAT_2:
        connection.execute(statement)
    _rewrite_incidents(connection, format_1.alert)
    for (rules,) in connection.execute("SELECT value FROM meta WHERE key = 'rules'").fetchall():
        _rewrite_snapshots(connection, partial(format_1.snapshot, rules=Rules.model_validate_json(rules)))
    _split_parcels(connection)
    _redact_rejected(connection)
    ids = " ".join(incident for (incident,) in connection.execute("SELECT id FROM incidents WHERE open"))
    connection.execute("INSERT INTO meta VALUES (?, ?)", (f"note:{OPEN_IN_FORMAT_1}", ids))
    connection.execute("INSERT INTO meta VALUES (?, 1)", (JUST_UPGRADED,))


def _split_parcels(connection: sqlite3.Connection) -> None:
    """Give a row to each alert in the last two queues, Alertmanager's and the webhook's."""
    for last, parcel in connection.execute("SELECT * FROM outbox WHERE last >= 3 << 56").fetchall():
        lines = parcel.split(b"\n")
        connection.executemany("REPLACE INTO outbox VALUES (?, ?)", enumerate(lines, last - len(lines) + 1))


def _redact_rejected(connection: sqlite3.Connection) -> None:
    connection.execute("PRAGMA secure_delete = ON")
    for seq, detail, payload in connection.execute("SELECT seq, detail, payload FROM rejected").fetchall():
        connection.execute("UPDATE rejected SET detail = ?, payload = ? WHERE seq = ?", (*redact(detail, payload), seq))
    connection.execute("PRAGMA secure_delete = OFF")


def _rewrite_incidents(connection: sqlite3.Connection, rewrite: Callable[[Any], Any]) -> None:
    for seq, alert in connection.execute("SELECT seq, alert FROM incidents").fetchall():
        new = rewrite(orjson.loads(alert))
        row = orjson.dumps(new), parse_iso(new["started"]), parse_iso(new["time"]), seq
        connection.execute("UPDATE incidents SET alert = ?, started = ?, ended = ? WHERE seq = ?", row)


def _rewrite_snapshots(connection: sqlite3.Connection, rewrite: Callable[[Snapshot], Snapshot]) -> None:
    from kmwatch.engine import Snapshot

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
    connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # so that what was replaced is gone from the file
