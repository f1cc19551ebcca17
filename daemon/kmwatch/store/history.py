"""What people look back on: incidents and rejected messages. The queries are safe from any thread."""

from collections.abc import Sequence

import orjson

from kmwatch.events import Alert
from kmwatch.store.database import Database
from kmwatch.store.records import Records
from kmwatch.times import parse_iso
from kmwatch.views import Rejected


class Incidents:
    """The latest message of each incident that has been announced."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._closed: int = database.value("SELECT count(*) FROM incidents WHERE NOT open")

    def record(self, alert: Alert) -> None:
        firing = alert["status"] == "firing"
        self._closed += not firing
        self._database.stage(
            "INSERT INTO incidents (station, id, open, alert, started, ended) VALUES (?1, ?2, ?3, ?4, ?5, ?6)"
            " ON CONFLICT (station, id) DO UPDATE SET open = ?3, alert = ?4, ended = ?6",
            *(alert["station"], alert["id"], firing, orjson.dumps(alert)),
            *(parse_iso(alert["started"]), parse_iso(alert["time"])),
        )

    def erase(self, station: str) -> None:
        self._database.stage("DELETE FROM incidents WHERE station = ?", station)

    def trim(self, most: int) -> None:
        if self._closed > most + most // 100:  # finding the oldest takes a scan, so it is done once in a while
            self._database.stage(
                "DELETE FROM incidents WHERE NOT open"
                " AND seq <= (SELECT seq FROM incidents WHERE NOT open ORDER BY seq DESC LIMIT 1 OFFSET ?)",
                most,
            )
            self._closed = most

    def latest(self, station: str | None = None, *, open_only: bool = False, limit: int = -1) -> list[Alert]:
        return Records(self._database).incidents(station, open_only=open_only, limit=limit)


class Rejections:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._last: int = database.value("SELECT max(seq) FROM rejected") or 0

    def record(self, rejections: Sequence[Rejected], most: int) -> None:
        for rejection in rejections[-most:]:
            self._last += 1
            self._database.stage("REPLACE INTO rejected VALUES (?, ?, ?, ?, ?, ?)", self._last, *rejection)
        self._database.stage("DELETE FROM rejected WHERE seq <= ?", self._last - most)

    def latest(self, limit: int) -> list[Rejected]:
        rows = self._database.rows_aside("SELECT * FROM rejected ORDER BY seq DESC LIMIT ?", limit)
        return [Rejected(*row[1:]) for row in rows]
