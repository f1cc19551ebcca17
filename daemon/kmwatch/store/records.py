"""What has happened, read from a state folder by any thread or process without holding up the daemon."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

import orjson

from kmwatch.config.service import State
from kmwatch.events import Alert
from kmwatch.store.database import Database
from kmwatch.views import Action


class Records:
    """See `views.Records`."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def incident(self, id: str) -> Alert | None:
        found = self._database.rows_aside("SELECT alert FROM incidents WHERE id = ?", id)
        return orjson.loads(found[0][0]) if found else None

    def incidents(
        self,
        station: str | None = None,
        *,
        open_only: bool = False,
        start: int | None = None,
        end: int | None = None,
        limit: int = 1000,
    ) -> list[Alert]:
        conditions = {"station = ?": station, "(open OR ended >= ?)": start, "started < ?": end}
        table = "incidents INDEXED BY open_incidents WHERE open" if open_only else "incidents WHERE 1"
        rows = self._select(f"SELECT alert FROM {table}", conditions, "started DESC, seq DESC", limit)
        return [orjson.loads(alert) for (alert,) in rows]

    def actions(
        self,
        station: str | None = None,
        *,
        incident: str | None = None,
        start: int | None = None,
        end: int | None = None,
        limit: int = -1,
    ) -> list[Action]:
        conditions = {"station = ?": station, "incident = ?": incident, "until >= ?": start, "start < ?": end}
        columns = "time, action, station, nullif(variable, ''), nullif(incident, ''), by, note, start, until"
        rows = self._select(f"SELECT {columns} FROM actions WHERE 1", conditions, "time DESC, station", limit)
        return [Action(*row) for row in rows]

    def _select(self, sql: str, conditions: Mapping[str, object], order: str, limit: int) -> list[Any]:
        """A condition whose value is None is left out."""
        given = {condition: value for condition, value in conditions.items() if value is not None}
        sql = f"{' AND '.join([sql, *given])} ORDER BY {order} LIMIT ?"
        return self._database.rows_aside(sql, *given.values(), limit)


@contextmanager
def open_records(settings: State) -> Iterator[Records]:
    with closing(Database(settings.dir, visiting=True)) as database, database.reporting_damage():
        yield Records(database)
