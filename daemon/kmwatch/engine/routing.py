"""Sort a batch's rows into banks, making stations and variables as they first have values."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from kmcore.stream.columns import Array
from kmcore.stream.compiling import compiled
from kmwatch.engine.bank import Bank
from kmwatch.engine.directory import Directory, Route
from kmwatch.events import Outcome
from kmwatch.inputs import Batch


class Routed(NamedTuple):
    bank: Bank
    rows: Array
    """Places in the batch, sorted by slot."""
    slot: Array
    values: Array
    """In the stations' own column order."""


def route(directory: Directory, batch: Batch, outcome: Outcome) -> Iterator[Routed]:
    """A station's rows before its first value of a new variable are judged without it, as they would be alone."""
    given = np.ascontiguousarray(batch.values, np.float64).view()
    given.flags.writeable = False  # as some are, so that one compiled loop serves all
    rows = np.arange(len(batch))
    while len(rows):
        routes, later = directory.routes(batch.series), rows[:0]
        if any(route.unknown or route.relabels or route.bank is None for route in routes):
            rows, later = _make_room(directory, batch, rows, routes, outcome)
            rows, later = _relabel(directory, batch, rows, later)
            routes = directory.routes(batch.series)
        banks, slots, columns, *_ = zip(*routes, strict=True)
        if any(bank and bank.longest_ring for bank in set(banks)) and _grow(directory, routes, batch.index[rows]):
            banks, slots, columns, *_ = zip(*directory.routes(batch.series), strict=True)
        index, slot_of = batch.index[rows], np.array(slots)
        for bank in (kinds := dict.fromkeys(banks)):
            if bank is None:
                continue
            own, own_index, layouts = rows, index, columns
            if len(kinds) > 1:
                mine = np.array([other is bank for other in banks])[index]
                own, own_index = rows[mine], index[mine]
                layouts = tuple(
                    c if other is bank else bytes(2 * bank.width) for other, c in zip(banks, columns, strict=True)
                )
            if len(own):
                order = slot_of[own_index].argsort(kind="stable")
                own, own_index = own[order], own_index[order]
                sources = np.frombuffer(b"".join(layouts), np.int16).reshape(-1, bank.width)
                _gather(given, own, sources, own_index.astype(np.intp), values := np.empty((len(own), bank.width)))
                yield Routed(bank, own, slot_of[own_index], values)
        rows = later


@compiled
def _gather(given: Array, rows: Array, sources: Array, index: Array, values: Array) -> None:
    for place, row in enumerate(rows):
        for variable, column in enumerate(sources[index[place]]):
            values[place, variable] = given[row, column] if 0 <= column < given.shape[1] else np.nan


def _grow(directory: Directory, routes: Sequence[Route], index: Array) -> bool:
    """Move the young stations whose rings these rows would overfill, and say whether there were any."""
    coming: defaultdict[Bank, Counter[int]] = defaultdict(Counter)
    for (bank, slot, *_), rows in zip(routes, np.bincount(index).tolist(), strict=False):
        if bank and bank.longest_ring:
            coming[bank][slot] += rows
    moved = False
    for bank, rows_by_slot in coming.items():
        slots = np.array([*rows_by_slot])
        readings = bank.timeline.count[slots] + [*rows_by_slot.values()]
        if (grown := readings > bank.longest_ring).any():
            directory.grow(bank, slots[grown], readings[grown])
            moved = True
    return moved


def _relabel(directory: Directory, batch: Batch, rows: Array, later: Array) -> tuple[Array, Array]:
    """New units and directions hold from the first row that has them, so the rows from there on may have to wait."""
    routes = directory.routes(batch.series)
    if not (
        relabelled := {series.station for series, route in zip(batch.series, routes, strict=True) if route.relabels}
    ):
        return rows, later
    begun, stopped, waits = set(), set(), np.zeros(len(rows), np.bool_)
    for place, index in enumerate(batch.index[rows].tolist()):
        if (name := (series := batch.series[index]).station) in relabelled:
            if name not in stopped and directory.routes([series])[0].relabels:
                if name in begun:
                    stopped.add(name)
                else:
                    directory.relabel(series)
            begun.add(name)
            waits[place] = name in stopped
    return rows[~waits], np.sort(np.r_[later, rows[waits]])


def _make_room(
    directory: Directory, batch: Batch, rows: Array, routes: Sequence[Route], outcome: Outcome
) -> tuple[Array, Array]:
    """Widen each station whose next row needs it. Gives the rows that now fit, and those that must wait."""
    unknown = np.zeros((len(routes), batch.values.shape[1]), np.bool_)
    for place, route in enumerate(routes):
        if route.unknown:
            unknown[place, route.unknown] = True
    index = batch.index[rows]
    homeless = np.array([route.bank is None for route in routes])[index]
    novel = homeless | (unknown[index] & ~np.isnan(batch.values[rows])).any(axis=1)
    if not novel.any():
        return rows, rows[:0]

    names = list(dict.fromkeys(series.station for series in batch.series))
    numbers = dict(zip(names, range(len(names)), strict=True))
    owner = np.array([numbers[series.station] for series in batch.series])[index]
    leading = np.zeros(len(rows), np.bool_)
    leading[np.unique(owner, return_index=True)[1]] = True

    widened = False
    for row in rows[novel & leading].tolist():
        series = batch.series[batch.index[row]]
        home = directory.homes.get(series.station)
        if directory.has_room(home.station) if home else not directory.is_full():
            directory.widen(series, batch.values[row])
            widened = True
    if widened:
        return _make_room(directory, batch, rows, directory.routes(batch.series), outcome)

    stop, refused = np.full(len(names), len(rows)), np.zeros(len(rows), np.bool_)
    for place in novel.nonzero()[0][::-1].tolist():
        name = names[owner[place]]
        if (home := directory.homes.get(name)) and directory.has_room(home.station):
            stop[owner[place]] = place
        else:
            outcome.refused["too_many_variables" if home else "too_many_stations", name] += 1
            refused[place] = home is None
    waits = np.arange(len(rows)) >= stop[owner]
    return rows[~waits & ~refused], rows[waits]
