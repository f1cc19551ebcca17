"""What has happened, read from a state folder by any thread or process without holding up the daemon."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import orjson

from kmwatch.config.service import State
from kmwatch.errors import NotFoundError
from kmwatch.events import Alert, Verdicts
from kmwatch.store.database import Database
from kmwatch.views import Action, TableFormat

if TYPE_CHECKING:
    from kmwatch.store.archive import Reader

_ACTION = "time, action, station, nullif(variable, ''), nullif(incident, ''), by, note, start, until"
_MAINTENANCE = "FROM actions WHERE action = 'maintenance' AND start < until"


class Records:
    """See `views.Records`."""

    def __init__(self, database: Database) -> None:
        self._database = database

    @cached_property
    def _reader(self) -> Reader:
        from kmwatch.store.archive import Reader

        return Reader(self._database.archive, self._database)

    def readings(self, station: str, start: int | None = None, end: int | None = None) -> Iterator[Verdicts]:
        return self._reader.readings(station, start, end, self.maintenance(station))

    def span(self, station: str) -> tuple[int, int] | None:
        return self._reader.span(station)

    def stations(self) -> list[str]:
        return self._reader.stations()

    def damaged(self) -> list[str]:
        return self._reader.damaged()

    def export(
        self, stations: Sequence[str], start: int | None, end: int | None, format: TableFormat
    ) -> Callable[[IO[bytes]], int]:
        from kmwatch.store.archive.export import Export

        periods = [each for each in self.maintenance() if not stations or each.station in stations]
        selection = self._reader.select(stations, start, end, periods)
        if (unseen := set(stations) - selection.stations) and (unknown := unseen.difference(self.stations())):
            raise NotFoundError(". ".join([f"the archive has no station named {min(unknown)!r}", *self.damaged()]))
        return Export(selection, format)

    def back_up(self, stream: IO[bytes], scratch: Path | None = None) -> None:
        from kmwatch.store.backup import back_up

        back_up(self._database, stream, scratch or self._database.path.parent)

    def maintenance(self, station: str | None = None) -> list[Action]:
        """That which has begun."""
        conditions = {"station = ?": station, "start <= ?": time.time_ns() // 1000}
        return [Action(*row) for row in self._select(f"SELECT {_ACTION} {_MAINTENANCE}", conditions, "start", -1)]

    def unmarked_maintenance(self) -> dict[int, Action]:
        """By row, that which was entered after its start, and which the archive's files may therefore lack."""
        rows = self._database.rows_aside(f"SELECT rowid, {_ACTION} {_MAINTENANCE} AND start < time AND NOT marked")
        return {rowid: Action(*fields) for rowid, *fields in rows}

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
        rows = self._select(f"SELECT {_ACTION} FROM actions WHERE 1", conditions, "time DESC, station", limit)
        return [Action(*row) for row in rows]

    def _select(self, sql: str, conditions: Mapping[str, object], order: str, limit: int) -> list[Any]:
        """A condition whose value is None is left out."""
        given = {condition: value for condition, value in conditions.items() if value is not None}
        sql = f"{' AND '.join([sql, *given])} ORDER BY {order} LIMIT ?"
        return self._database.rows_aside(sql, *given.values(), limit)


@contextmanager
def open_records(settings: State, *, any_format: bool = False) -> Iterator[Records]:
    """State of an older format can only be backed up."""
    with closing(Database(settings.dir, visiting=True)) as database, database.reporting_damage():
        if not any_format:
            database.require_current()
        yield Records(database)
