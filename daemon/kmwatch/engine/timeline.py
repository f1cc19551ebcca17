"""Each station's readings in time: which are late or from a bad clock, and the latest readings themselves."""

from collections import deque
from dataclasses import fields

import numpy as np

from kmcore.stream.columns import Array, Column, Columns, newest
from kmcore.stream.compiling import compiled
from kmcore.stream.rows import Rows
from kmcore.stream.statistics import larger, smaller
from kmwatch.engine.clocks import AHEAD, SLACK, Clock
from kmwatch.events import MISSING
from kmwatch.times import DAY, HOUR, spoken

RECENT = 1000
"""Readings that are kept for the pages."""
BLOCK = 1000
"""Fingerprints that are kept here, before `repeats` seals them."""
NEVER = -(2**62)
STEADY_GAP = 5
"""A gap between times and their arrival is noted once it has been the same for this many messages."""

_ZONE_STEP = HOUR // 2
_LARGEST_KEPT = float(np.finfo(np.float32).max)
_CLOCK_COLUMNS = tuple(field.name for field in fields(Clock))


class Timed:
    """Arrays have an entry for each row."""

    time: Array
    """The reading's own time or, if its clock is bad, the time that a good one would have given."""
    latest: Array
    """The present by the station's clock, once it has had this reading. It goes back if that clock does."""
    late: Array
    bad_clock: Array
    adopted: Array
    """With this reading, a bad clock has lasted so long that it is taken for the station's own."""
    advances: Array
    """The reading has moved `latest`."""
    numbers: Array
    """How many readings the row's station had before it."""
    noted: Array
    """With this reading, the station's note has changed."""

    def __init__(self, rows: int) -> None:
        self.time, self.latest, self.numbers = np.empty((3, rows), np.int64)
        self.late, self.bad_clock, self.adopted, self.advances, self.noted = np.zeros((5, rows), np.bool_)


class Timeline(Columns):
    """It also has a column for each field of `Clock`."""

    count: Array
    latest: Array
    delay: Array
    run: Array
    run_end: Array
    run_arrival: Array
    arrival: Array
    gap: Array
    """The steady delay that is worth a note, or zero."""
    next_gap: Array
    next_gap_seen: Array
    last_values: Array
    """Of the reading that came last, exactly."""
    sent: Array
    """The last value that came for each variable, even in a repeat."""
    highest: Array
    """The highest time that any reading has claimed."""
    unsealed: Array
    fingerprints: Array
    times: Array
    values: Array
    flags: Array

    def __init__(self, width: int) -> None:
        whole = Column(0, (), np.int64)
        self.declare(
            "timeline",
            **dict.fromkeys(("count", "delay", "arrival", "gap", "next_gap", "next_gap_seen", "unsealed"), whole),
            **dict.fromkeys(("run", "run_rows", "run_start", "run_end", "run_arrival"), whole),
            doubted=Column(False, (), np.bool_),
            latest=Column(NEVER, (), np.int64),
            highest=Column(NEVER, (), np.int64),
            last_values=Column(np.nan, (width,)),
            sent=Column(np.nan, (width,)),
            fingerprints=Column(0, (BLOCK,), np.int64, "unsealed"),
            times=Column(0, (RECENT,), np.int64, "count"),
            values=Column(np.nan, (RECENT, width), np.float32, "count"),
            flags=Column(MISSING, (RECENT, width), np.uint8, "count"),
        )

    def take(self, rows: Rows, time: Array, values: Array, arrival: int) -> Timed:
        timed, unusual = Timed(len(time)), np.zeros(len(rows.stations), np.bool_)
        before = self.latest[rows.stations], self.delay[rows.stations]
        self._place_orderly(rows, time, arrival, timed, unusual)
        for slot, own in rows.spans(unusual):
            placed = self._place(slot, time[own], arrival)
            timed.time[own], timed.latest[own], timed.bad_clock[own], timed.advances[own], timed.adopted[own] = placed
        self._keep(rows, timed, values, arrival, *before)
        return timed

    @compiled
    def _place_orderly(self, rows: Rows, time: Array, arrival: int, timed: Timed, unusual: Array) -> None:
        """A station with a time out of order, or far ahead, is `unusual`, and is left to its `Clock`."""
        for place, slot in enumerate(rows.stations):
            latest, unusual[place] = self.latest[slot], self.run[slot] > 0
            for row in range(rows.starts[place], rows.stops[place]):
                unusual[place] |= not latest <= time[row] <= arrival + AHEAD
                timed.advances[row] = time[row] > latest
                latest = timed.time[row] = timed.latest[row] = time[row]
            if not unusual[place] and latest > self.latest[slot]:
                self.latest[slot], self.delay[slot] = latest, arrival - latest

    @compiled
    def _keep(self, rows: Rows, timed: Timed, values: Array, arrival: int, latests: Array, delays: Array) -> None:
        """The last two are each station's `latest` and `delay` before these rows."""
        for place, slot in enumerate(rows.stations):
            # A delay tells of the clock only if the next reading was waited for. Otherwise it was a backlog's.
            waited, moved = arrival - delays[place] - latests[place], latests[place] == NEVER
            for row in range(rows.starts[place], rows.stops[place]):
                if timed.advances[row] and not moved:
                    step, moved = timed.time[row] - latests[place], True
                    timed.noted[row] = step > 0 and waited > step // 2 and _watch_gap(self, slot, delays[place])
                timed.late[row], timed.numbers[row] = timed.time[row] < timed.latest[row], self.count[slot]
                entry = self.count[slot] % self.times.shape[1]
                self.times[slot, entry], self.arrival[slot] = timed.time[row], arrival
                for variable in range(values.shape[1]):
                    value = self.last_values[slot, variable] = values[row, variable]
                    self.values[slot, entry, variable] = smaller(larger(value, -_LARGEST_KEPT), _LARGEST_KEPT)
                self.count[slot] += 1

    def _place(self, slot: int, times: Array, arrival: int) -> Array:
        """A row for each field of `Placed`, and a column for each time."""
        clock = Clock(*(getattr(self, name).item(slot) for name in _CLOCK_COLUMNS))
        earlier = deque(newest(self.times[slot], self.count.item(slot), RECENT).tolist(), RECENT)
        placed = []
        for time in times.tolist():
            placed.append(clock.place(time, arrival, earlier))
            earlier.append(placed[-1].time)
        for name in _CLOCK_COLUMNS:
            getattr(self, name)[slot] = getattr(clock, name)
        return np.array(placed, np.int64).T

    def note(self, slot: int) -> str | None:
        return note_on(self.gap.item(slot))

    def adopt(self, slot: int) -> bool:
        """Take the last reading's clock for the station's own, and say whether that is a change."""
        if changed := bool(self.run[slot]):
            self.latest[slot], self.delay[slot] = self.run_end[slot], self.arrival[slot] - self.run_end[slot]
            self.run[slot] = 0
        return changed

    def set_back(self, slot: int, duration: int) -> None:
        """The daemon's clock has been set back, so arrivals until now were that much earlier by it."""
        for column in (self.arrival, self.delay, self.run_arrival):
            column[slot] -= duration

    def last_time(self, slot: int) -> int:
        """Of the reading that came last, which may not be the latest. Without one, when the station was last heard."""
        return int(self.last(self.times, np.array(slot)) if self.count[slot] else self.arrival[slot])

    def newest_times(self, slots: Array) -> Array:
        """The time by which each station is shown to have last reported."""
        last = np.where(self.count[slots] > 0, self.last(self.times, slots), self.arrival[slots])
        times: Array = np.maximum(self.latest[slots], last)
        return times

    def last(self, ring: Array, slots: Array) -> Array:
        entries: Array = ring[slots, (self.count[slots] - 1) % ring.shape[1]]
        return entries

    def recent(self, slot: int) -> tuple[Array, Array, Array]:
        """The times, values and flags of the last readings, in time order."""
        time, values, flags = (
            newest(ring[slot], self.count.item(slot), RECENT) for ring in (self.times, self.values, self.flags)
        )
        order = time.argsort(kind="stable")
        # By way of text, so that a 7.9 which was kept in single precision is 7.9 again.
        return time[order], values[order].astype(str).astype(np.float64), flags[order]


def _watch_gap(timeline: Timeline, slot: int, delay: int) -> bool:
    """A gap is worth a note if it is the size of a time zone's offset, or over a day. Says whether that changes."""
    gap = (delay + _ZONE_STEP // 2) // _ZONE_STEP * _ZONE_STEP
    if not ((abs(gap) >= HOUR and abs(delay - gap) <= SLACK) or abs(gap) > DAY):
        gap = 0
    seen = timeline.next_gap_seen[slot] + 1 if gap == timeline.next_gap[slot] else 1
    timeline.next_gap[slot], timeline.next_gap_seen[slot] = gap, seen
    if seen < STEADY_GAP or gap == timeline.gap[slot]:
        return False
    timeline.gap[slot] = gap
    return True


def note_on(gap: int) -> str | None:
    if not gap:
        return None
    side = "behind" if gap > 0 else "ahead of"
    if abs(gap) > DAY:
        return f"Its times are steadily {spoken(abs(gap))} {side} their arrival. Check its clock, and the daemon's."
    hours = f"{abs(gap) / HOUR:g} {'hour' if abs(gap) == HOUR else 'hours'}"
    return f"Its times are steadily {hours} {side} their arrival. Check its clock and its source's `timezone`."
