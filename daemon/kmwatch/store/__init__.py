"""The state folder: an input log, snapshots of stations, incidents, actions, the outbox and the archive."""

from importlib import import_module
from typing import TYPE_CHECKING

from kmwatch.store.database import CannotStoreError
from kmwatch.store.records import open_records

if TYPE_CHECKING:
    from kmwatch.store.moving import move_messages, move_stations
    from kmwatch.store.state import Store, read_engine
    from kmwatch.store.warming import warm_start

__all__ = ["CannotStoreError", "Store", "move_messages", "move_stations", "open_records", "read_engine", "warm_start"]

_WITH_THE_ENGINE = {
    "move_messages": "moving",
    "move_stations": "moving",
    "Store": "state",
    "read_engine": "state",
    "warm_start": "warming",
}


def __getattr__(name: str) -> object:
    """Importing the engine takes most of a second, which `export` and `backup` can save."""
    if name not in _WITH_THE_ENGINE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_WITH_THE_ENGINE[name]}"), name)
