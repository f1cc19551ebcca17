"""The record of what people did. Nothing is ever dropped from it."""

from kmwatch.engine.station import Station
from kmwatch.inputs import Command
from kmwatch.store.database import Database
from kmwatch.times import parse_iso
from kmwatch.views import Action

_THOSE_MEANT = "action = 'maintenance' AND station = ?1 AND time < ?3"


def record(database: Database, command: Command) -> None:
    """The periods of earlier maintenance are put right, in the way that `engine.maintenance` changes them."""
    station, variable, now, alert = command.station, command.variable or "", command.now, command.alert
    start = now if command.start is None else command.start
    until = start if command.until is None else command.until
    if command.action in ("cancel", "forget"):
        database.stage(
            f"UPDATE actions SET until = start WHERE {_THOSE_MEANT}"
            " AND ?2 IN ('', variable) AND start > ?3 AND start = coalesce(?4, start)",
            *(station, variable, now, command.start),
        )
    if command.action in ("resume", "forget") or (command.action == "maintenance" and start <= now < until):
        database.stage(
            f"UPDATE actions SET until = ?3 WHERE {_THOSE_MEANT}"
            " AND (variable = ?2 OR ?4) AND start <= ?3 AND ?3 < until",
            *(station, variable, now, command.action != "maintenance" and not variable),
        )
    if alert:
        start = until = parse_iso(alert["started"])
    incident = alert["id"] if alert else None
    add(database, Action(now, command.action, station, variable, incident, command.by, command.note, start, until))


def set_back(database: Database, station: Station, duration: int) -> None:
    """Maintenance that is running has been moved with the daemon's clock, so its record follows."""
    for variable, until in station.maintained().items():
        database.stage(
            "UPDATE OR IGNORE actions SET time = time - ?1, start = start - ?1, until = until - ?1"
            " WHERE action = 'maintenance' AND station = ?2 AND variable = ?3 AND until = ?4",
            *(duration, station.name, variable or "", until + duration),
        )


def add(database: Database, action: Action) -> None:
    """The key has no nulls, or adding an action twice would keep both."""
    row = action._replace(variable=action.variable or "", incident=action.incident or "")
    database.stage("REPLACE INTO actions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 0)", *row)


def erase(database: Database, station: str) -> None:
    database.stage("DELETE FROM actions WHERE station = ?", station)
