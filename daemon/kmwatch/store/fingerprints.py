"""What lets the engine know a station's older readings again. It is written with the station's snapshot."""

from collections.abc import Iterator

import numpy as np

from kmcore.stream.columns import Array
from kmwatch.engine import Engine
from kmwatch.engine.station import Forgotten
from kmwatch.store.database import Database


class Fingerprints:
    """A block's key counts all the fingerprints that were ever written, up to its own last."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._written: int = database.value("SELECT max(last) FROM fingerprints") or 0

    def recall(self, station: str, least: int, greatest: int) -> Iterator[Array]:
        sql = "SELECT block FROM fingerprints WHERE station = ? AND greatest >= ? AND least <= ?"
        return (np.frombuffer(block, "<i8") for (block,) in self._database.rows(sql, station, least, greatest))

    def save(self, engine: Engine, station: str, most: int) -> None:
        """Old blocks go only now, because the inputs after a snapshot must meet the same ones when replayed."""
        for least, greatest, block in engine.hand_over(station):
            self._add(station, least, greatest, block.astype("<i8").tobytes())
        if self._written > most:
            sql = "DELETE FROM fingerprints WHERE station = ? AND +last <= ?"
            self._database.stage(sql, station, self._written - most)

    def _add(self, station: str, least: int, greatest: int, block: bytes) -> None:
        self._written += len(block) // 8
        row = self._written, station, least, greatest, block
        self._database.stage("REPLACE INTO fingerprints VALUES (?, ?, ?, ?, ?)", *row)

    def move(self, station: str, target: Fingerprints) -> None:
        target.erase(station)
        sql = "SELECT station, least, greatest, block FROM fingerprints WHERE station = ? ORDER BY last"
        for row in self._database.rows(sql, station):
            target._add(*row)
        self.erase(station)

    def erase(self, station: str) -> None:
        self._database.stage("DELETE FROM fingerprints WHERE station = ?", station)

    def forget(self, station: str, forgotten: Forgotten) -> None:
        self.erase(station)
        self._database.stage("REPLACE INTO forgotten VALUES (?, ?, ?)", station, *forgotten)

    def forgotten(self) -> dict[str, Forgotten]:
        return {station: Forgotten(*rest) for station, *rest in self._database.rows("SELECT * FROM forgotten")}
