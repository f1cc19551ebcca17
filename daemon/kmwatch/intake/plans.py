"""What a topic says of its messages, and a record's keys of its fields. Each is worked out once."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from operator import itemgetter
from typing import Any, NamedTuple

from kmwatch.config.limits import Limits
from kmwatch.config.sources import DateOrder, Source
from kmwatch.inputs import Series
from kmwatch.intake import names
from kmwatch.intake.documents import Record, check_size
from kmwatch.intake.rejections import Unreadable, quoted
from kmwatch.intake.stamps import zones_in
from kmwatch.times import SECOND, micros

_ABSENT = "\0"


@dataclass(slots=True)
class Route:
    source: Source
    limits: Limits
    topic: str = ""
    station: str = ""
    """Unless the message is to name it."""
    variable: str = ""
    pathless: bool = field(init=False)
    indexed: bool = field(init=False)
    """The path to its station or its time leads through a list."""

    def __post_init__(self) -> None:
        self.pathless = not (self.source.readings_path or self.source.values_path or self.source.variable_path)
        self.indexed = any(map(str.isdecimal, f"{self.source.station_path}.{self.source.time_path}".split(".")))

    def within_station(self, owner: str) -> str:
        """Where the route names the station, what is left of a message's own name for it tells its parts apart."""
        if not self.station:
            return ""
        before, found, after = owner.partition(self.station)
        whole = found and not (before[-1:].isalnum() or after[:1].isalnum())
        return rest + "." if (rest := (after if whole else owner).strip(":/.-_")) else ""


class Hints(NamedTuple):
    """What a message says of its fields, by their keys."""

    units: tuple[tuple[str, Any], ...] = ()
    by_exception: tuple[str, ...] = ()
    partial: bool = False
    """It holds one variable, or one probe's, and others come in messages of their own."""
    probe: str = ""
    """The label that comes before its variables' names."""


class Alike(list[Record]):
    """Records that are known to have the same keys, in the same order."""


Parsed = tuple[Collection[Record], Hints | None]


@dataclass(frozen=True, slots=True, eq=False)
class Plan:
    station_key: str
    time_key: str
    timing: names.Timing | None
    """If there is more to the time than the value under `time_key`."""
    zone: tzinfo
    date_order: DateOrder | None
    cells: Callable[[Record], Sequence[Any]]
    series: Series
    """With no station yet."""
    left_out: dict[str, str]
    fault: Unreadable | None
    """A bad name, which costs the reading only that field, or too many variables, which leaves it none."""
    probes: dict[str, bool]
    """The fields that may name one of a station's probes, and of each whether it may do so with a number."""


def bad_name(name: str, limits: Limits) -> Unreadable:
    return Unreadable("bad_name", f"{quoted(name)} is not text of 1 to {limits.name_length} characters")


def too_many_variables(count: int, limits: Limits) -> Unreadable:
    detail = f"{count} variables; limits.variables is {limits.variables}, and a source's `keep` can pick a few"
    return Unreadable("too_many_variables", detail)


def _name(key: str, path: str | None, variable: str) -> str | None:
    """The name of the variable under a key, where `variable` is what the topic calls the message."""
    if path and key != path and not key.startswith(f"{path}."):
        return None
    name = key.removeprefix(f"{path}.") if path else key
    if not variable:
        return name
    return variable if name in ("value", path) else f"{variable}.{name}"


def make_plan(source: Source, limits: Limits, variable: str, hints: Hints, keys: Sequence[str]) -> Plan:
    try:
        check_size(keys, limits)
    except Unreadable as excess:
        return replace(make_plan(source, limits, variable, hints, ()), fault=excess.with_traceback(None))
    at_path = {key.replace(names.POSITION, ""): key for key in keys}
    unclaimed = [key for key in keys if key not in source.keep and key not in source.rename]
    time_key = at_path.get(source.time_path) if source.time_path else names.usual(unclaimed, names.TIME_NAMES)
    station_key = (
        at_path.get(source.station_path) if source.station_path else names.usual(unclaimed, names.STATION_NAMES)
    )
    timing = names.timing([key for key in unclaimed if not names.dismissed(source, key)], time_key)
    named = {
        name: key
        for key in keys
        if key not in (*timing.parts, station_key) and (name := _name(key, source.values_path, variable)) is not None
    }
    probes = _probes(source, {name: key for name, key in named.items() if key in unclaimed}, station_key)
    usable = [name for name in named if names.is_usable(source.rename.get(name, name), limits.name_length)]
    units = dict(hints.units)
    fields, series, left_out = names.choose(usable, {name: units.get(named[name]) for name in usable}, source)
    chosen, steady = [named[name] for name in fields], set(hints.by_exception)
    fault = bad_name(min(unusable), limits) if (unusable := named.keys() - usable) else None
    if hints.probe:
        series = _under(hints.probe, series)
        if unfit := [name for name in series.variables if not names.is_usable(name, limits.name_length)]:
            chosen, series, fault = [], Series("", ()), bad_name(unfit[0], limits)
    if len(chosen) > limits.variables:
        chosen, series, fault = [], Series("", ()), too_many_variables(len(chosen), limits)
    simple = len(timing.parts) < 2 and not (time_key and (timing.zone or timing.twins))
    return Plan(
        station_key or _ABSENT,
        time_key or _ABSENT,
        None if simple else timing,
        next(iter(zones_in(time_key or "")), source.zone),
        source.date_order,
        # itemgetter gives a tuple only for two keys or more.
        itemgetter(*chosen) if len(chosen) > 1 else lambda record: [record[key] for key in chosen],
        series._replace(
            join=micros(source.join) if source.join else 10 * SECOND * hints.partial,
            by_exception=tuple(name for name, key in zip(series.variables, chosen, strict=False) if key in steady),
        ),
        left_out,
        fault,
        probes,
    )


def _under(probe: str, series: Series) -> Series:
    renamed = {name: name if name == series.depth else f"{probe}.{name}" for name in series.variables}
    return series._replace(variables=(*renamed.values(),), directions=(*map(renamed.__getitem__, series.directions),))


def _probes(source: Source, keys: dict[str, str], station_key: str | None) -> dict[str, bool]:
    """`keys` are by their variables' names. Where the topic names the station, a device's name is a probe's."""
    found = {}
    if (name := names.usual(keys, names.PROBE_NAMES)) and not names.dismissed(source, name):
        found[keys[name]] = names.plain(name).endswith(("id", "name"))
    if source.format == "json" and station_key not in (None, source.station_path, "host"):
        found[str(station_key)] = True
    return {
        key: numbered for key, numbered in found.items() if not (source.variable_path or names.dismissed(source, key))
    }
