"""A report shows many periods of one station, and each search of the archive costs more than its plot."""

import math
from collections.abc import Iterator
from dataclasses import fields
from typing import NamedTuple

from kmwatch.events import Verdicts
from kmwatch.views import Readings

_MOST_VALUES = 1_000_000


class _Answer(NamedTuple):
    station: str
    start: float
    end: float
    parts: list[Verdicts]


class Remembered:
    """`Readings` that answer from the last period that was read, if it was not too long and holds what is asked."""

    def __init__(self, source: Readings) -> None:
        self._source, self.span, self.stations = source, source.span, source.stations
        self._last: _Answer | None = None

    def readings(self, station: str, start: int | None = None, end: int | None = None) -> Iterator[Verdicts]:
        asked = _Answer(station, -math.inf if start is None else start, math.inf if end is None else end, [])
        if (last := self._last) and last.station == station and last.start <= asked.start and asked.end <= last.end:
            yield from (part for whole in last.parts if len((part := _between(whole, start, end)).row))
            return
        size = 0
        for part in self._source.readings(station, start, end):
            size += part.values.size
            asked.parts[:] = [*asked.parts, part] if size <= _MOST_VALUES else []
            yield part
        # A close-up that reaches past a report's period must not displace the period.
        if size <= _MOST_VALUES and not (last and last.station == station and _length(last) > _length(asked)):
            self._last = asked


def _length(answer: _Answer) -> float:
    return answer.end - answer.start


def _between(part: Verdicts, start: int | None, end: int | None) -> Verdicts:
    rows = slice(*(None if time is None else part.time.searchsorted(time) for time in (start, end)))
    columns = {field.name: getattr(part, field.name) for field in fields(part)}
    return Verdicts(**{name: column[rows] for name, column in columns.items() if column is not None})
