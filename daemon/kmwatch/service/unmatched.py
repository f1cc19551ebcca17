"""Points out settings that match nothing, once there has been a fair chance to hear what they name."""

import logging

from kmwatch.config import Settings
from kmwatch.config.unmatched import unmatched
from kmwatch.store import Store
from kmwatch.times import HOUR

log = logging.getLogger(__name__)

_FAIR_READINGS = 10
"""For each station, on average. Failing that, the daemon must have listened for `_FAIR_TIME`."""
_FAIR_TIME = HOUR
_STATIONS_A_SECOND = 200
"""A look goes through every station, so a large fleet gets fewer."""


class Unmatched:
    def __init__(self, settings: Settings, store: Store) -> None:
        self._settings, self._store = settings, store
        self._due = 0.0
        self.warnings: list[str] = []

    def tend(self, now: float, listened: int) -> None:
        settings, engine = self._settings, self._store.engine
        if now < self._due or not (settings.variables or settings.groups or settings.detection.values.centres):
            return
        fair = self._store.ledger.readings >= _FAIR_READINGS * len(engine) or listened >= _FAIR_TIME
        if not (fair or self.warnings):
            return
        stations = {name: engine.station(name).variables for name in engine.stations()}
        found = unmatched(settings, stations, whole=not settings.cluster or settings.cluster.workers == 1)
        for warning in found:
            if warning not in self.warnings:
                log.warning("%s", warning)
        self.warnings, self._due = found, now + len(engine) / _STATIONS_A_SECOND
