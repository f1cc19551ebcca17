"""MQTT messages, to a batch of readings. No bytes make it raise."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, compress
from operator import itemgetter
from typing import Any

import numpy as np

from kmwatch.config.limits import Limits
from kmwatch.config.sources import BARE_FORMATS, Source
from kmwatch.inputs import OFFLINE, Batch, Lapse, Series
from kmwatch.intake.cache import Cache
from kmwatch.intake.documents import text_of
from kmwatch.intake.formats import PARSERS, Parser
from kmwatch.intake.names import is_usable
from kmwatch.intake.plans import Hints, Plan, Route, bad_name, make_plan
from kmwatch.intake.rejections import REASONS, Rejection, Unreadable, quoted
from kmwatch.intake.sparkplug.sessions import Sessions
from kmwatch.intake.stamps import parse_time, stamp_of
from kmwatch.intake.values import is_value, mask, missing_codes, number

__all__ = ["REASONS", "Decoder", "Message", "Rejection"]

Message = tuple[bytes, bytes, bool, int]
"""Topic, payload, whether it was retained, and when it was received."""


@dataclass(slots=True)
class _Rows:
    series: list[Series] = field(default_factory=list)
    slots: dict[tuple[Plan, str, bool], int] = field(default_factory=dict)
    """Each series' place, under a key that is quicker to hash than the series."""
    rows: list[tuple[int, int, int, int, Sequence[Any]]] = field(default_factory=list)
    """Message, source, series, time and cells."""
    rejections: dict[int, Rejection] = field(default_factory=dict)
    deaths: list[tuple[int, str, str]] = field(default_factory=list)

    def reject(self, place: int, fault: Unreadable) -> None:
        self.rejections.setdefault(place, Rejection(place, fault.reason, str(fault)))

    def put_in_order(self, start: int, counts: dict[int, float]) -> None:
        """Each station's rows from `start` on, oldest first. `counts` since power-on order those with no time."""
        ranks = {count: rank for rank, count in enumerate(sorted(set(counts.values()), reverse=True))}
        for row, count in counts.items():
            place, source, slot, time, cells = self.rows[row]
            self.rows[row] = place, source, slot, time - ranks[count], cells
        rows = sorted(self.rows[start:], key=itemgetter(3))
        if len(stations := dict.fromkeys(self.series[row[2]].station for row in self.rows[start:])) > 1:
            first = {station: rank for rank, station in enumerate(stations)}
            rows.sort(key=lambda row: first[self.series[row[2]].station])
        self.rows[start:] = rows


class Decoder:
    """A message belongs to the first source whose topic matches. It has at most one rejection, which may be of a part:
    a bad reading does not cost a message its others."""

    def __init__(self, sources: Sequence[Source], limits: Limits, sessions: Sessions | None = None) -> None:
        self.filters = {
            source.filter: max(other.qos for other in sources if other.filter == source.filter) for source in sources
        }
        """The MQTT filters to subscribe to, each with its QoS."""
        self.left_out: dict[str, str] = {}
        """The first hundred or so fields that did not become variables, and what each is."""
        self.places: Sequence[int] = ()
        """For each row of the latest batch, its message's place."""
        self.sessions = sessions or Sessions()
        self._sources, self._limits = tuple(sources), limits
        self._parsers = [PARSERS.get(source.format) or self.sessions.parser() for source in sources]
        self._codes = [missing_codes(source) for source in sources]
        self._routes: Cache[bytes, tuple[int, Parser, Route] | None] = Cache(self._route, lambda topic: 2 * len(topic))
        self._series: Cache[tuple[Plan, str, bool], Series] = Cache(self._name_series, lambda key: len(key[1]))
        # A series keeps its plan alive, so the two are forgotten together.
        self._plans: Cache[tuple[Any, ...], Plan] = Cache(self._plan, lambda key: 10 * len(repr(key)), self._series)

    def decode(self, messages: Sequence[Message], arrival: int, listened: int = 0) -> tuple[Batch, list[Rejection]]:
        found = _Rows()
        for place, message in enumerate(messages):
            try:
                self._read(place, message, found)
            except Unreadable as fault:
                found.reject(place, fault)
        batch = self._assemble(found, arrival, listened)
        if found.rejections or found.deaths:
            batch = replace(batch, lapses=self._lapses(messages, found, batch))
        return batch, sorted(found.rejections.values())

    def _read(self, place: int, message: Message, found: _Rows) -> None:
        topic, payload, retained, received = message
        if (known := self._routes[topic]) is None:
            return
        if not payload:
            raise Unreadable("empty", "the payload is empty")
        if len(payload) > self._limits.payload_bytes:
            raise Unreadable("too_large", f"{len(payload)} bytes; limits.payload_bytes is {self._limits.payload_bytes}")
        source_number, parse, route = known
        if (parsed := parse(payload, route, received)) is None:
            found.deaths += [(place, station, OFFLINE) for station in self.sessions.deaths]
            self.sessions.deaths.clear()
            return
        records, hints = parsed
        rows, counts, latest, in_order = found.rows, {}, None, True
        for record in records:
            try:
                plan = self._plans[source_number, route.variable, hints, tuple(record)]
                if plan.fault:
                    found.reject(place, plan.fault)
                if not (cells := plan.cells(record)):
                    continue
                stamp = stamp_of(record, plan.timing) if plan.timing else record.get(plan.time_key)
                time = None if stamp is None else parse_time(stamp, plan.zone, received, plan.date_order)
                station = route.station or _station(record.get(plan.station_key))
                if (slot := found.slots.get(owner := (plan, station, retained and time is None))) is None:
                    found.series.append(self._series[owner])
                    slot = found.slots[owner] = len(found.slots)
            except Unreadable as fault:
                found.reject(place, fault)
                continue
            if time is None:
                time = received
                if stamp is not None:
                    counts[len(rows)] = np.nan_to_num(number(stamp)).item()
                    self.left_out[route.source.time_path or "time"] = (
                        "a count since power-on, so such readings take their time of arrival"
                    )
            if latest is not None and time < latest:
                in_order = False
            rows.append((place, source_number, slot, latest := time, cells))
        if latest is None:
            where = (
                f"at {path}" if (path := route.source.values_path) else "but a time, a station, counters, ids or flags"
            )
            raise Unreadable("no_values", f"the message has no fields {where}")
        if counts or not in_order:
            found.put_in_order(bisect_left(rows, place, key=itemgetter(0)), counts)

    def _assemble(self, found: _Rows, arrival: int, listened: int) -> Batch:
        self.places, sources, slots, times, cells = zip(*found.rows, strict=True) if found.rows else ((),) * 5
        series, index, time = found.series, np.fromiter(slots, np.int32), np.fromiter(times, np.int64)
        widths = np.array([len(each.variables) for each in series], np.intp)[index]
        values = np.full((len(index), widths.max(initial=0)), np.nan)
        filled, source_of_row, wordy = np.arange(values.shape[1]) < widths[:, None], np.fromiter(sources, np.intp), []
        for source_number in set(sources):
            own, source = source_of_row == source_number, self._sources[source_number]
            sent = [*chain.from_iterable(compress(cells, own.tolist()))]
            if {*map(type, sent)} != {float}:
                sent = [cell if type(cell) is float else number(cell, source.decimal_comma) for cell in sent]
            numbers = np.fromiter(sent, np.float64, len(sent))
            if (blank := np.isnan(numbers)).any():
                empty = own.nonzero()[0][np.logical_and.reduceat(blank, widths[own].cumsum() - widths[own])]
                wordy += [row for row in empty.tolist() if not any(is_value(cell, source) for cell in cells[row])]
            values[filled & own[:, None]] = mask(numbers, time[own].repeat(widths[own]), self._codes[source_number])
        batch = Batch(series, index, time, values, arrival, listened)
        for row in wordy:
            found.reject(self.places[row], Unreadable("not_a_number", f"no value is a number: {quoted(cells[row])}"))
        if not wordy:
            return batch
        self.places = np.delete(self.places, wordy).tolist()
        return without(batch, wordy)

    def _lapses(self, messages: Sequence[Message], found: _Rows, batch: Batch) -> tuple[Lapse, ...]:
        """The deaths and the wholly rejected messages that came after each station's last reading."""
        last = {
            batch.series[slot].station: place for slot, place in zip(batch.index.tolist(), self.places, strict=True)
        }
        refused = [
            (place, known[2].station, reason)
            for place, reason, _ in found.rejections.values()
            if reason != "empty" and (known := self._routes.get(messages[place][0]))
        ]
        lapses: dict[str, Lapse] = {}
        for place, station, reason in sorted(refused + found.deaths):
            if place > last.get(station, -1) and is_usable(station, self._limits.name_length):
                earlier = lapses.get(station, Lapse(station, reason, 0))
                lapses[station] = Lapse(station, OFFLINE if earlier.reason == OFFLINE else reason, earlier.messages + 1)
        return tuple(lapses.values())

    def _route(self, raw_topic: bytes) -> tuple[int, Parser, Route] | None:
        """None for a topic that is known to hold no reading."""
        topic = text_of(raw_topic)
        for source_number, source in enumerate(self._sources):
            if (named := source.match(topic)) is None:
                continue
            station, variable = named
            if source.format in BARE_FORMATS:
                variable = variable or topic.rpartition("/")[2]
                # Homie describes a device under levels that start with $.
                if "/$" in topic or self._plans[source_number, variable, None, ("value",)].left_out:
                    return None
            elif source.station_path:
                station = ""
            route = Route(source, self._limits, topic, source.station or station, variable)
            return source_number, self._parsers[source_number], route
        raise Unreadable("unknown_topic", "no source has this topic")

    def _plan(self, key: tuple[Any, ...]) -> Plan:
        source_number, variable, hints, keys = key
        plan = make_plan(self._sources[source_number], self._limits, variable, hints or Hints(), keys)
        if len(self.left_out) < 100:
            self.left_out |= plan.left_out
        return plan

    def _name_series(self, key: tuple[Plan, str, bool]) -> Series:
        plan, station, stale = key
        if not is_usable(station, self._limits.name_length):
            raise bad_name(station, self._limits)
        return plan.series._replace(station=station, stale=stale)


def without(batch: Batch, rows: Any) -> Batch:
    """Less these rows, and any series that is then unused."""
    kept = np.delete(np.arange(len(batch)), rows)
    used, index = np.unique(batch.index[kept], return_inverse=True)
    series = [batch.series[slot] for slot in used]
    return Batch(series, index.astype(np.int32), batch.time[kept], batch.values[kept], batch.arrival, batch.listened)


def _station(name: object) -> str:
    if type(name) not in (str, int) or name == "":
        raise Unreadable("no_station", "neither topic nor message names a station; set station_path or station")
    return str(name)
