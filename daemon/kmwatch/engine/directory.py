"""Where each station lives, and which of its columns a series fills."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from math import inf
from typing import Any, NamedTuple

import numpy as np

from kmcore.stream.columns import Array
from kmwatch.config.rules import Rules
from kmwatch.engine.bank import Bank
from kmwatch.engine.checks import Checks
from kmwatch.engine.station import Forgotten, Station
from kmwatch.inputs import Series

_ROUTES_FOR_EACH_STATION = 16
YOUNG = (4, 64)
"""A station with no more readings than one of these lives in a bank whose rings are that short, since a ring of full
length costs a page of memory for its first entry."""
_SMALL_BANK = 64
_OBJECT_BYTES = 4000
"""What a station takes beside its arrays."""


class Home(NamedTuple):
    bank: Bank
    slot: int

    @property
    def station(self) -> Station:
        return self.bank.stations[self.slot]


class Route(NamedTuple):
    bank: Bank | None
    """None if the station has no home."""
    slot: int
    columns: bytes
    """For each of the station's columns, the series' column or −1, as 16-bit numbers."""
    unknown: tuple[int, ...]
    """The series' columns that the station does not have."""
    relabels: bool = False
    """The series has other units or directions than the station has."""


class _Shape(NamedTuple):
    policy: int
    variables: int
    profiles: bool
    longest_ring: int | None


def _longest_ring(readings: int) -> int | None:
    return next((most for most in YOUNG if readings <= most), None)


class Directory:
    def __init__(self, rules: Rules, checks: Checks, on_fit: Callable[[Callable[[], Any]], Any]) -> None:
        self._rules, self._checks, self._on_fit = rules, checks, on_fit
        self.most_variables = rules.limits.variables
        self.homes: dict[str, Home] = {}
        self.banks: dict[_Shape, Bank] = {}
        self.memory: float = inf
        """The bytes that the stations may take once they are full-grown."""
        self.forgotten: dict[str, Forgotten] = {}
        self._shapes: dict[Bank, tuple[_Shape, int]] = {}
        """Each bank's key, and the bytes that one of its stations will take."""
        self._population: Counter[Bank] = Counter()
        self._promised = 0
        self._routes: dict[Series, Route] = {}
        self._routed: dict[str, list[Series]] = {}

    def routes(self, series: Sequence[Series]) -> list[Route]:
        known = self._routes.get
        return [known(one) or self._route(one) for one in series]

    def _route(self, series: Series) -> Route:
        if (home := self.homes.get(series.station)) is None:
            return Route(None, 0, b"", ())
        station, places = home.station, {name: place for place, name in enumerate(series.variables)}
        columns = [places.pop(name, -1) for name in station.variables] or [-1]
        route = self._routes[series] = Route(
            *home,
            np.array(columns, np.int16).tobytes(),
            tuple(places.values()),
            _labels(station, series) != (station.units, station.directions),
        )
        home.bank.pace.by_exception[home.slot] |= bool(series.by_exception)
        routed = self._routed.setdefault(series.station, [])
        routed.append(series)
        if len(routed) > _ROUTES_FOR_EACH_STATION + len(columns):
            del self._routes[routed.pop(0)]
        return route

    def settle(self, station: Station, arrays: Mapping[str, Array] | None = None) -> Home:
        """Give a station a slot in the bank for its shape, with its saved arrays or else those of its last slot."""
        old = self.homes.get(station.name)
        arrays = arrays or (old.bank.dump(old.slot) if old else {})
        policy, readings = self._rules.policy_of(station.name), int(arrays.get("timeline.count", 0))
        bank = self._bank(_Shape(policy, len(station.variables), station.depth is not None, _longest_ring(readings)))
        slot = bank.admit(station)
        if arrays:
            bank.load(slot, arrays)
        return self._move_in(bank, slot)

    def grow(self, bank: Bank, slots: Array, readings: Array) -> None:
        """Move stations to banks whose rings have room for so many readings."""
        shape, lengths = self._shapes[bank][0], [*map(_longest_ring, readings.tolist())]
        for length in dict.fromkeys(lengths):
            self._move(bank, slots[[each == length for each in lengths]], shape._replace(longest_ring=length))

    def _move(self, old: Bank, old_slots: Array, shape: _Shape) -> None:
        bank = self._bank(shape)
        slots = [bank.admit(old.stations[slot]) for slot in old_slots.tolist()]
        bank.copy(np.array(slots), old, old_slots)
        for slot in slots:
            self._move_in(bank, slot)

    def _move_in(self, bank: Bank, slot: int) -> Home:
        station = bank.stations[slot]
        self._population[bank] += 1
        self._promised += self._shapes[bank][1]
        if station.name in self.homes:
            self.remove(station.name)
        home = self.homes[station.name] = Home(bank, slot)
        bank.configure(slot)
        bank.scorer.resume(slot, retuned=station.tuning != bank.digest)
        station.tuning = bank.digest
        return home

    def _bank(self, shape: _Shape) -> Bank:
        if (bank := self.banks.get(shape)) is None:
            policy = self._rules.policies[shape.policy]
            bank = self.banks[shape] = Bank(
                policy, self._rules.grading, shape.variables, self._checks, profiles=shape.profiles
            )
            bank.scorer.on_fit, bank.longest_ring = self._on_fit, shape.longest_ring
            self._shapes[bank] = shape, bank.full_size() + _OBJECT_BYTES
        return bank

    def remove(self, name: str) -> None:
        bank, slot = self.homes.pop(name)
        bank.release(slot)
        self._unroute(name)
        shape, size = self._shapes[bank]
        self._promised -= size
        self._population[bank] -= 1
        if not self._population[bank]:
            del self._population[bank], self._shapes[bank]
            if self.banks.get(shape) is bank:
                del self.banks[shape]
            bank.scorer.first_centres = None  # a cycle, which would keep the memory until the collector came by

    def _unroute(self, name: str) -> None:
        for series in self._routed.pop(name, ()):
            del self._routes[series]

    def compact(self) -> None:
        """Move the stations out of any large bank that is mostly vacant, so that its memory is freed."""
        for shape, bank in tuple(self.banks.items()):
            if self._population[bank] and len(bank.stations) > max(_SMALL_BANK, 4 * self._population[bank]):
                del self.banks[shape]
                self._move(bank, bank.occupied.nonzero()[0], shape)

    def find(self, series: Series) -> Station | None:
        """The series' station, made now if it is new and there is room."""
        if home := self.homes.get(series.station):
            return home.station
        return None if self.is_full() else self.settle(self._new(series)).station

    def _new(self, series: Series) -> Station:
        return Station(series.station, series.depth, forgotten=self.forgotten.get(series.station))

    def widen(self, series: Series, values: Array) -> None:
        """Give a station the variables for which this row is the first with a value, as far as there is room."""
        home = self.homes.get(series.station)
        station = home.station if home else self._new(series)
        units = series.units or ("",) * len(series.variables)
        for name, unit, value in zip(series.variables, units, values.tolist(), strict=False):
            if value == value and name not in station.variables and self.has_room(station):
                station.variables += (name,)
                station.units += (unit,)
                station.directions += (name,) if name in series.directions else ()
        self.settle(station)

    def relabel(self, series: Series) -> None:
        home = self.homes[series.station]
        home.station.units, home.station.directions = _labels(home.station, series)
        home.bank.configure(home.slot)
        self._unroute(series.station)

    def has_room(self, station: Station) -> bool:
        return len(station.variables) < self.most_variables

    def is_full(self) -> bool:
        return len(self.homes) >= self._rules.limits.stations or self._promised >= self.memory

    def occupied(self) -> Iterator[tuple[Bank, Array]]:
        for bank in self.banks.values():
            if len(slots := bank.occupied.nonzero()[0]):
                yield bank, slots


def _labels(station: Station, series: Series) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The station's units and directions, once the series has had its say. One that gives no unit leaves the old."""
    units = dict(zip(series.variables, series.units, strict=False))
    named = {*series.variables}
    return (
        tuple(units.get(name) or unit for name, unit in zip(station.variables, station.units, strict=True)),
        tuple(name for name in station.variables if name in (series if name in named else station).directions),
    )
