"""Incidents' ids. None recurs, and each is the same after a restart. One from a reading is the same in a replay too."""

from collections.abc import Iterable
from hashlib import blake2b

from kmwatch.engine.station import Station


def of_reading(station: Station, reason: str, variable: int | None, time: int, values: Iterable[float]) -> str:
    """`time` and `values` are as the reading gave them, and no reading is accepted twice with the same."""
    named = sorted(
        (name, value + 0.0) for name, value in zip(station.variables, values, strict=False) if value == value
    )
    blamed = None if variable is None else station.variables[variable]
    return _digest(station.name, time, _life(station, time), reason, blamed, named)


def of_silence(station: Station, last_time: int, now: int) -> str:
    """The last reading's time tells it apart, unless an earlier silence may have followed the same time."""
    first = station.silent_after is None or last_time > station.silent_after
    if first:
        station.silent_after = last_time
    return _digest(station.name, last_time, _life(station, last_time) if first else now, "silence", None, float("nan"))


def _life(station: Station, time: int) -> int:
    """A station that was forgotten may be sent its old readings again, and they are then new."""
    return station.forgotten.at if station.forgotten and time <= station.forgotten.highest_time else 0


def _digest(*identity: object) -> str:
    return blake2b(repr(identity).encode(), digest_size=8).hexdigest()
