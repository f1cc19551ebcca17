"""A batch's records as columns, and the steps that make readings of them. Each step takes all the rows at once."""

import struct
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, compress, count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kmwatch.config.sources import Source
from kmwatch.inputs import Series
from kmwatch.intake.documents import Record
from kmwatch.intake.plans import Plan
from kmwatch.intake.rejections import Unreadable, quoted
from kmwatch.intake.stamps import parse_time, stamp_of
from kmwatch.intake.values import is_value, mask, number

Owner = tuple[Plan, str, bool]
"""A plan, a station and whether the row is stale, which are quicker to hash than the series that they make."""


@dataclass(slots=True)
class ParsedRows:
    places: NDArray[np.intp]
    """Of each row's message."""
    sources: NDArray[np.intp]
    received: NDArray[np.int64]
    retained: NDArray[np.bool_]
    records: list[Record]
    plans: list[Plan]
    stations: list[str]
    """Blank where nothing names one."""
    faults: dict[int, Unreadable] = field(default_factory=dict)
    """The rows that give no reading."""
    distinct_plans: set[Plan] = field(init=False)

    def __post_init__(self) -> None:
        self.distinct_plans = set(self.plans)

    def stamps(self) -> list[Any]:
        return [
            stamp_of(record, plan.timing) if plan.timing else record.get(plan.time_key)
            for plan, record in zip(self.plans, self.records, strict=True)
        ]

    def times(self, stamps: Sequence[Any]) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        """Also which rows have none, and take their arrival."""
        times: list[int | None] = []
        for stamp, plan, received in zip(stamps, self.plans, self.received.tolist(), strict=True):
            try:
                times.append(None if stamp is None else parse_time(stamp, plan.zone, received, plan.date_order))
            except Unreadable as fault:
                self.faults[len(times)] = fault
                times.append(None)
        if None not in times:
            return np.fromiter(times, np.int64, len(times)), np.zeros(len(times), np.bool_)
        untimed, time = np.array([each is None for each in times]), self.received.copy()
        time[~untimed] = [each for each in times if each is not None]
        return time, untimed

    def series(self, stale: NDArray[np.bool_], known: Mapping[Owner, Series]) -> tuple[list[Series], NDArray[np.int32]]:
        """Also each row's place among them."""
        slots: dict[Owner, int] = defaultdict(count().__next__)
        owners = zip(self.plans, self.stations, stale.tolist(), strict=True)
        index = np.fromiter(map(slots.__getitem__, owners), np.int32, len(stale))
        series: list[Series] = []
        for owner in slots:
            try:
                series.append(known[owner])
            except Unreadable as fault:
                self.faults = dict.fromkeys(np.flatnonzero(index == len(series)).tolist(), fault) | self.faults
                series.append(owner[0].series)
        return series, index

    def values(
        self,
        widths: NDArray[np.intp],
        time: NDArray[np.int64],
        sources: Sequence[Source],
        codes: Sequence[NDArray[np.float64]],
    ) -> NDArray[np.float64]:
        """`codes` are each source's for a missing value."""
        values = np.full((len(widths), widths.max(initial=0)), np.nan)
        filled = np.arange(values.shape[1]) < widths[:, None]
        for source_number in np.bincount(self.sources).nonzero()[0].tolist():
            own, source = (self.sources == source_number) & (widths > 0), sources[source_number]
            pairs = compress(zip(self.plans, self.records, strict=True), own.tolist())
            cells = [plan.cells(record) for plan, record in pairs]
            numbers = _numbers([*chain.from_iterable(cells)], source)
            if (blank := np.isnan(numbers)).any():
                empty = np.logical_and.reduceat(blank, widths[own].cumsum() - widths[own]).tolist()
                for row, words in compress(zip(own.nonzero()[0].tolist(), cells, strict=True), empty):
                    if not any(is_value(word, source) for word in words):
                        self.faults.setdefault(
                            row, Unreadable("not_a_number", f"no value is a number: {quoted(words)}")
                        )
            values[filled & own[:, None]] = mask(numbers, time[own].repeat(widths[own]), codes[source_number])
        return values

    def first_faults(self, widths: NDArray[np.intp]) -> dict[int, Unreadable]:
        """By message. Nothing is wrong with the time or the station of a row that has no variables."""
        found = {row: fault for row, fault in self.faults.items() if widths[row]}
        if any(plan.fault for plan in self.distinct_plans):
            found |= {row: plan.fault for row, plan in enumerate(self.plans) if plan.fault}
        return {self.places.item(row): found[row] for row in sorted(found, reverse=True)}

    def in_order(self, rows: NDArray[np.intp], time: NDArray[np.int64]) -> NDArray[np.intp]:
        """These rows, with those of each station in a message oldest first."""
        places, time = self.places[rows], time[rows]
        backward = (time[1:] < time[:-1]) & (places[1:] == places[:-1])
        for place in set(places[1:][backward].tolist()):
            own = slice(*places.searchsorted([place, place + 1]))
            first: dict[str, int] = {}
            ranks = [first.setdefault(self.stations[row], len(first)) for row in rows[own].tolist()]
            rows[own] = rows[own][np.lexsort((time[own], np.array(ranks)))]
        return rows


def _numbers(cells: list[Any], source: Source) -> NDArray[np.float64]:
    if {*map(type, cells)} != {float}:
        cells = [cell if type(cell) is float else number(cell, source.decimal_comma) for cell in cells]
    return np.frombuffer(bytearray(struct.pack(f"{len(cells)}d", *cells)))  # twice as quick as NumPy's own way
