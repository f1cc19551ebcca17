"""The state folder: an input log, snapshots of stations, incidents, actions, the outbox and the archive."""

from kmwatch.store.database import CannotStoreError
from kmwatch.store.moving import move_messages, move_stations
from kmwatch.store.records import open_records
from kmwatch.store.state import Store, read_engine
from kmwatch.store.warm_start import warm_start

__all__ = ["CannotStoreError", "Store", "move_messages", "move_stations", "open_records", "read_engine", "warm_start"]
