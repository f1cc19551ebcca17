"""MQTT messages, to a batch of readings. No bytes make it raise."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kmwatch.config.limits import Limits
from kmwatch.config.sources import BARE_FORMATS, Source
from kmwatch.inputs import OFFLINE, STATION_NOTES, Batch, Lapse, Series, station_note
from kmwatch.intake.cache import Cache
from kmwatch.intake.documents import Record, text_of
from kmwatch.intake.formats import PARSERS, Parser
from kmwatch.intake.names import is_usable
from kmwatch.intake.plans import Alike, Hints, Plan, Route, bad_name, make_plan
from kmwatch.intake.probes import Probes
from kmwatch.intake.rejections import REASONS, Rejection, Unreadable
from kmwatch.intake.rows import Owner, ParsedRows
from kmwatch.intake.sparkplug.sessions import Sessions
from kmwatch.intake.stamps import utc_times
from kmwatch.intake.uptime import Uptimes
from kmwatch.intake.values import missing_codes

__all__ = ["REASONS", "Decoder", "Message", "Rejection"]

Message = tuple[bytes, bytes, bool, int]
"""Topic, payload, whether it was retained, and when it was received."""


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
        self._probes, self._uptimes = Probes(self.sessions), Uptimes(self.sessions)
        self._sources, self._limits = tuple(sources), limits
        self._parsers = [PARSERS.get(source.format) or self.sessions.parser() for source in sources]
        self._codes = [missing_codes(source) for source in sources]
        self._routes: Cache[bytes, tuple[int, Parser, Route] | None] = Cache(self._route, lambda topic: 2 * len(topic))
        self._series: Cache[Owner, Series] = Cache(self._name_series, lambda key: len(key[1]))
        # A series keeps its plan alive, so the two are forgotten together.
        self._plans: Cache[tuple[Any, ...], Plan] = Cache(self._plan, lambda key: 10 * len(repr(key)), self._series)

    def decode(self, messages: Sequence[Message], arrival: int, listened: int = 0) -> tuple[Batch, list[Rejection]]:
        faults: dict[int, Unreadable] = {}
        deaths: list[tuple[int, str, str]] = []
        rows, parsed = self._parse(messages, faults, deaths)
        time, untimed = self._times(rows)
        series, index = rows.series(rows.retained & untimed, self._series)
        widths = np.array([len(each.variables) for each in series], np.intp)[index]
        values = rows.values(widths, time, self._sources, self._codes)
        batch, good = Batch(series, index, time, values, arrival, listened), widths > 0
        good[[*rows.faults]] = False
        faults |= rows.first_faults(widths)
        for place in parsed.keys() - np.bincount(rows.places[good]).nonzero()[0].tolist() - faults.keys():
            path = self._sources[parsed[place]].values_path
            where = f"at {path}" if path else "but a time, a station, counters, ids or flags"
            faults[place] = Unreadable("no_values", f"the message has no fields {where}")
        kept = rows.in_order(good.nonzero()[0], time)
        self.places = rows.places[kept].tolist()
        if not np.array_equal(kept, np.arange(len(batch))):
            batch = _only(batch, kept)
        if faults or deaths:
            batch = replace(batch, lapses=self._lapses(messages, faults, deaths, batch))
        return batch, [Rejection(place, fault.reason, str(fault)) for place, fault in sorted(faults.items())]

    def forget(self, station: str) -> None:
        for kind in STATION_NOTES:
            self.sessions.keep(station_note(kind, station), "")
        self._probes.known.pop(station, None)
        self._uptimes.known.pop(station, None)

    def _parse(
        self, messages: Sequence[Message], faults: dict[int, Unreadable], deaths: list[tuple[int, str, str]]
    ) -> tuple[ParsedRows, dict[int, int]]:
        """Also gives the source of each message that was to hold readings."""
        records: list[Record] = []
        plans: list[Plan] = []
        heads, routes, longest = [], self._routes, self._limits.payload_bytes
        for place, (topic, payload, retained, received) in enumerate(messages):
            try:
                if (known := routes[topic]) is None:
                    continue
                if not payload:
                    raise Unreadable("empty", "the payload is empty")
                if len(payload) > longest:
                    raise Unreadable("too_large", f"{len(payload)} bytes; limits.payload_bytes is {longest}")
                source, parse, route = known
                parsed = parse(payload, route, received)
            except Unreadable as fault:
                faults[place] = fault.with_traceback(None)
                continue
            if parsed is None:
                deaths += [(place, station, OFFLINE) for station in self.sessions.deaths]
                self.sessions.deaths.clear()
                continue
            some, hints = parsed
            records += some
            kind = source, route.variable, hints
            if type(some) is Alike:
                plans += [self._plans[kind, tuple(some[0])]] * len(some)
            else:
                for record in some:
                    plans.append(self._plans[kind, tuple(record)])
            heads.append((len(records), place, source, received, retained, kind, route.station))
        columns = [*zip(*heads, strict=True)] or [()] * 7
        types: tuple[Any, ...] = np.intp, np.intp, np.intp, np.int64, np.bool_, object, object
        ends, *of_messages = (np.fromiter(*column, len(heads)) for column in zip(columns, types, strict=True))
        counts = np.diff(ends, prepend=0)
        places, sources, arrivals, retains, kinds, stations = (column.repeat(counts) for column in of_messages)
        rows = ParsedRows(places, sources, arrivals, retains, records, plans, stations.tolist())
        self._name_owners(rows, kinds)
        return rows, dict(zip(columns[1], columns[2], strict=True))

    def _name_owners(self, rows: ParsedRows, kinds: NDArray[Any]) -> None:
        """The stations that no topic names, and the probes that share a station."""
        if any(plan.probes for plan in rows.distinct_plans):
            for row, (plan, record, named) in enumerate(zip(rows.plans, rows.records, rows.stations, strict=True)):
                station = named or _station(record.get(plan.station_key))
                if not (plan.probes and is_usable(station, self._limits.name_length)):
                    continue
                fields = {key: numbered for key, numbered in plan.probes.items() if named or key != plan.station_key}
                if fields and (stem := self._probes.stem(station, record, fields, rows.received.item(row))) is not None:
                    source, variable, hints = kinds[row]
                    kind = source, variable, (hints or Hints())._replace(partial=True, probe=stem)
                    rows.plans[row] = self._plans[kind, tuple(record)]
                    rows.distinct_plans.add(rows.plans[row])
        if "" in rows.stations:
            rows.stations = [
                named or _station(record.get(plan.station_key))
                for plan, record, named in zip(rows.plans, rows.records, rows.stations, strict=True)
            ]

    def _times(self, rows: ParsedRows) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        """Also which rows have none, and take their arrival."""
        if (time := utc_times(stamps := rows.stamps())) is not None:
            return time, np.zeros(len(time), np.bool_)
        time, untimed = rows.times(stamps)
        if self._uptimes.find(rows, stamps, time, untimed):
            self.left_out["time"] = "a count since power-on, so such readings take their time of arrival"
        return time, untimed

    def _lapses(
        self,
        messages: Sequence[Message],
        faults: dict[int, Unreadable],
        deaths: list[tuple[int, str, str]],
        batch: Batch,
    ) -> tuple[Lapse, ...]:
        """The deaths and the wholly rejected messages that came after each station's last reading."""
        last = {
            batch.series[slot].station: place for slot, place in zip(batch.index.tolist(), self.places, strict=True)
        }
        refused = [
            (place, known[2].station, fault.reason)
            for place, fault in faults.items()
            if fault.reason != "empty" and (known := self._routes.get(messages[place][0]))
        ]
        lapses: dict[str, Lapse] = {}
        for place, station, reason in sorted(refused + deaths):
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
                if "/$" in topic or self._plans[(source_number, variable, None), ("value",)].left_out:
                    return None
            elif source.station_path:
                station = ""
            route = Route(source, self._limits, topic, source.station or station, variable)
            return source_number, self._parsers[source_number], route
        raise Unreadable("unknown_topic", "no source has this topic")

    def _plan(self, key: tuple[Any, ...]) -> Plan:
        (source_number, variable, hints), keys = key
        plan = make_plan(self._sources[source_number], self._limits, variable, hints or Hints(), keys)
        if len(self.left_out) < 100:
            self.left_out |= plan.left_out
        return plan

    def _name_series(self, key: Owner) -> Series:
        plan, station, stale = key
        if not station:
            raise Unreadable("no_station", "neither topic nor message names a station; set station_path or station")
        if not is_usable(station, self._limits.name_length):
            raise bad_name(station, self._limits)
        return plan.series._replace(station=station, stale=stale)


def without(batch: Batch, rows: Any) -> Batch:
    """Less these rows, and any series that is then unused."""
    return _only(batch, np.delete(np.arange(len(batch)), rows))


def _only(batch: Batch, kept: Any) -> Batch:
    used, index = np.unique(batch.index[kept], return_inverse=True)
    series = [batch.series[slot] for slot in used]
    values = batch.values[kept, : max((len(each.variables) for each in series), default=0)]
    return Batch(series, index.astype(np.int32), batch.time[kept], values, batch.arrival, batch.listened)


def _station(name: object) -> str:
    return str(name) if type(name) in (str, int) else ""
