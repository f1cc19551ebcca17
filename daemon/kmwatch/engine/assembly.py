"""Holds back the parts of a reading, and the levels of a profile, until they are whole."""

from collections.abc import Iterator

import numpy as np

from kmcore.stream.columns import Array
from kmwatch.engine.directory import Directory
from kmwatch.engine.station import Held, Station
from kmwatch.events import Outcome, number
from kmwatch.inputs import Batch, Series
from kmwatch.times import SECOND

PROFILE_WAIT = 10 * SECOND
"""A profile is whole when the next begins, or when no level has come for this long."""
MOST_LEVELS = 20_000


class Assembly:
    """What it decides depends only on the order of the rows, and never on which of them share a batch."""

    def __init__(self, directory: Directory) -> None:
        self._directory = directory
        self.holding: dict[str, Station] = {}
        self._ready: list[Held] = []
        self._sent: dict[str, dict[str, float]] = {}
        """For each station with rows that are ready, the last value of each variable in them."""

    def is_needed(self, batch: Batch) -> bool:
        if any(series.join or series.depth or series.stale for series in batch.series):
            return True
        homes = self._directory.homes
        return any(shape.profiles for shape in self._directory.banks) and any(
            (home := homes.get(series.station)) and home.station.depth for series in batch.series
        )

    def take(self, batch: Batch, ids: Array, outcome: Outcome) -> Iterator[tuple[Batch, Array]]:
        """Gives the rows that are whole, with their ids. Each lot must be judged before the next is asked for."""
        columns = (ids.tolist(), batch.index.tolist(), batch.time.tolist(), batch.values)
        for row, index, time, values in zip(*columns, strict=True):
            series = batch.series[index]
            part = Held(row, series, time, [*map(number, values[: len(series.variables)].tolist())])
            if (station := self._find(series)) is None:
                outcome.refused["too_many_stations", series.station] += 1
            elif (series.stale and self._is_known(station, part)) or (
                series.join and not station.depth and any(held[1:] == part[1:] for held in station.held)
            ):
                outcome.duplicates += 1
            elif station.depth:
                if station.held and (station.held[0].time != time or len(station.held) >= MOST_LEVELS):
                    if station.name in self._sent:  # or two profiles with one time might be judged as one
                        yield self.whole(batch.arrival, batch.listened)
                    self.release(station)
                self._hold(station, part, batch.listened + PROFILE_WAIT)
            elif series.join:
                self._add_part(station, part, batch.listened)
            else:
                self._make_ready(part)
        yield self.whole(batch.arrival, batch.listened)

    def _find(self, series: Series) -> Station | None:
        """A station is of the kind of its first row, though lapses may have made it before that."""
        station = self._directory.find(series)
        if station and series.depth and not station.depth and not self._has_sent(station):
            station.depth = series.depth
            self._directory.settle(station)
        return station

    def _has_sent(self, station: Station) -> bool:
        bank, slot = self._directory.homes[station.name]
        return bool(bank.timeline.count[slot] or station.held or station.name in self._sent)

    def _is_known(self, station: Station, part: Held) -> bool:
        """Whether these are the last values that the station sent."""
        if not self._has_sent(station):
            return False
        bank, slot = self._directory.homes[station.name]
        last = dict(zip(station.variables, bank.timeline.sent[slot].tolist(), strict=False))
        last |= self._sent.get(station.name, {})
        for held in station.held:
            last |= _values(held)
        return _values(part).items() <= last.items()

    def _make_ready(self, row: Held) -> None:
        self._ready.append(row)
        self._sent.setdefault(row.series.station, {}).update(_values(row))

    def _add_part(self, station: Station, part: Held, listened: int) -> None:
        """A reading ends when its time is up, when a variable comes again, or when all the station's have come."""
        names = {name for held in station.held for name in held.series.variables}
        if names and (abs(part.time - station.held[0].time) > part.series.join or names & {*part.series.variables}):
            self.release(station)
            names.clear()
        self._hold(station, part, station.held_until if station.held else listened + part.series.join)
        # Variables that have only just been released may not be the station's yet, so it counts its parts itself.
        names.update(part.series.variables)
        if names == set(station.parts):
            self.release(station)

    def _hold(self, station: Station, part: Held, until: int) -> None:
        station.held.append(part)
        station.held_until, self.holding[station.name] = until, station

    def release(self, station: Station) -> None:
        held, station.held = station.held, []
        self.holding.pop(station.name, None)
        if not held or station.depth:
            for level in held:
                self._make_ready(level)
            return
        names = tuple(name for part in held for name in part.series.variables)
        joined = Series(
            station.name,
            names,
            tuple(unit for part in held for unit in part.series.units or ("",) * len(part.series.variables)),
            tuple(name for part in held for name in part.series.directions),
            by_exception=tuple(name for part in held for name in part.series.by_exception),
        )
        station.parts = tuple(dict.fromkeys(station.parts + names))[: self._directory.most_variables]
        self._make_ready(Held(held[0].row, joined, held[0].time, [value for part in held for value in part.values]))

    def abandon(self) -> None:
        """Rows are left ready only by an input that raised."""
        self._ready, self._sent = [], {}

    def whole(self, arrival: int, listened: int) -> tuple[Batch, Array]:
        """Hand over the rows that are ready, with their ids."""
        ready = self._ready
        self.abandon()
        series = {one: place for place, one in enumerate(dict.fromkeys(row.series for row in ready))}
        width = max((len(one.variables) for one in series), default=0)
        values = np.array([row.values + [None] * (width - len(row.values)) for row in ready], np.float64)
        batch = Batch(
            list(series),
            np.array([series[row.series] for row in ready], np.int32),
            np.array([row.time for row in ready], np.int64),
            values.reshape(len(ready), width),
            arrival,
            listened,
        )
        return batch, np.array([row.row for row in ready], np.int64)


def _values(row: Held) -> dict[str, float]:
    return {name: value for name, value in zip(row.series.variables, row.values, strict=True) if value is not None}
