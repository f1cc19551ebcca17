"""Times that are counts since power-on.

A count that would fall before 2000 is one at sight. But after 11 days a count of milliseconds is as large as the
seconds since 1970, and only the station's earlier messages show what it is.
"""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kmwatch.inputs import station_note
from kmwatch.intake.cache import Cache
from kmwatch.intake.notes import Notes
from kmwatch.intake.rows import ParsedRows
from kmwatch.intake.stamps import YEAR_2000, from_count
from kmwatch.intake.values import number
from kmwatch.times import DAY, SECOND

log = logging.getLogger(__name__)

_PACES, _SLACK = (1e3, 1e6), 0.02
"""Read as a date, a count of milliseconds or microseconds runs so many times too fast."""
_STEPS_AS_PROOF = 2
_LONGEST_STEP = 1000 * DAY
"""A day of milliseconds, read as seconds."""


@dataclass(slots=True)
class _Clock:
    counts: bool
    """It is known to count since power-on."""
    date: int | None = None
    received: int = 0
    racing: int = 0
    """Steps in a row at one of the paces."""

    def advance(self, date: int, received: int) -> None:
        if self.date is not None:
            step, elapsed, timely = date - self.date, received - self.received, abs(date - received) < DAY
            if elapsed >= SECOND:
                paced = any(abs(step / (pace * elapsed) - 1) < _SLACK for pace in _PACES)
                self.racing = self.racing + 1 if paced else 0
            if timely and abs(date - received - (self.date - self.received)) < 10 * max(elapsed, SECOND):
                self.counts = False
            elif self.racing >= _STEPS_AS_PROOF or (self.date < YEAR_2000 <= date and step < _LONGEST_STEP):
                self.counts = True
        self.date, self.received = date, received


class Uptimes:
    def __init__(self, notes: Notes) -> None:
        self._notes, self._counting = notes, set[str]()
        self.known: Cache[str, _Clock] = Cache(self._recall, len)

    def _recall(self, station: str) -> _Clock:
        return _Clock(bool(self._notes.recall(station_note("uptime", station))))

    def find(
        self, rows: ParsedRows, stamps: Sequence[Any], time: NDArray[np.int64], untimed: NDArray[np.bool_]
    ) -> bool:
        """Date the rows that have such a count by their arrival, in order of count. Return whether there were any."""
        doubtful = untimed | (np.abs(time - rows.received) > DAY)
        if self._counting:
            doubtful |= np.array([station in self._counting for station in rows.stations], np.bool_)
        ends = np.flatnonzero(doubtful & (np.diff(rows.places, append=-1) != 0))
        for end, received in zip(ends.tolist(), rows.received[ends].tolist(), strict=True):
            stamp, station = stamps[end], rows.stations[end]
            # A count may also spell a date, as 20260601120000 does.
            date = None if type(stamp) is str and not stamp.isdigit() else from_count(stamp)
            if date is None or end in rows.faults or not (date < YEAR_2000 or date == time.item(end)):
                continue
            if self._counts(station, date, received):
                own = range(rows.places.searchsorted(rows.places[end]), end + 1)
                untimed[[row for row in own if rows.stations[row] == station]] = True
        counts: dict[int, dict[int, float]] = defaultdict(dict)
        for row in untimed.nonzero()[0].tolist():
            if stamps[row] is not None and row not in rows.faults:
                counts[rows.places.item(row)][row] = max(0, number(stamps[row]))
        for message in counts.values():
            ranks = {count: rank for rank, count in enumerate(sorted(set(message.values()), reverse=True))}
            for row, count in message.items():
                time[row] = rows.received[row] - ranks[count]
        return bool(counts)

    def _counts(self, station: str, date: int, received: int) -> bool:
        clock = self.known[station]
        before = clock.counts
        clock.advance(date, received)
        if clock.counts != before:
            self._notes.keep(station_note("uptime", station), "yes" * clock.counts)
            what = "a count since power-on, so readings take their arrival" if clock.counts else "a date again"
            log.warning("Station %.200r: its time is %s.", station, what)
        (self._counting.add if clock.counts else self._counting.discard)(station)
        return clock.counts
