"""Each station's readings in time: which are late or from a bad clock, and the latest readings themselves."""

from collections import deque
from dataclasses import fields
from typing import NamedTuple

import numpy as np

from kmcore.stream.columns import Array, Column, Columns, newest
from kmcore.stream.rows import Rows, write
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


class Timed(NamedTuple):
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
    noted: list[int]
    """The slots whose note has changed."""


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
        """Only stations with a time out of order, or far ahead, are visited one by one."""
        latest_before, delay_before = rows.of(self.latest), rows.of(self.delay)
        before = rows.before(time, self.latest)
        trusted, latest, advances = time.copy(), time.copy(), time > before
        bad_clock, adopted = np.zeros((2, len(time)), np.bool_)
        unusual = np.logical_or.reduceat((time < before) | (time > arrival + AHEAD), rows.starts)
        unusual |= self.run[rows.stations] > 0
        for start, end in zip(rows.starts[unusual].tolist(), (rows.ends[unusual] + 1).tolist(), strict=True):
            own = slice(start, end)
            placed = self._place(rows.slot.item(start), time[own], arrival)
            trusted[own], latest[own], bad_clock[own], advances[own], adopted[own] = placed
        moved = rows.ends[~unusual & (time[rows.ends] > self.latest[rows.stations])]
        self.latest[rows.slot[moved]], self.delay[rows.slot[moved]] = time[moved], arrival - time[moved]
        self.arrival[rows.stations] = arrival

        # A delay tells of the clock only if the next reading was waited for. Otherwise it was a backlog's.
        step, waited = time - latest_before, arrival - delay_before - latest_before
        first_move = advances & (rows.first | (np.roll(latest, 1) == latest_before))
        telling = first_move & (latest_before != NEVER) & (step > 0) & (waited > step // 2)
        noted = self._watch_gaps(rows.slot[telling], delay_before[telling])

        slot, numbers = rows.append(self.count)
        write(self.times, slot, numbers, trusted)
        write(self.values, slot, numbers, values.clip(-_LARGEST_KEPT, _LARGEST_KEPT))
        rows.keep(self.last_values, values)
        return Timed(trusted, latest, trusted < latest, bad_clock, adopted, advances, numbers, noted)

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

    def _watch_gaps(self, slots: Array, delay: Array) -> list[int]:
        """A gap is worth a note if it is the size of a time zone's offset, or over a day."""
        gap = (delay + _ZONE_STEP // 2) // _ZONE_STEP * _ZONE_STEP
        gap *= (np.abs(gap) >= HOUR) & (np.abs(delay - gap) <= SLACK) | (np.abs(gap) > DAY)
        seen = self.next_gap_seen[slots] * (gap == self.next_gap[slots]) + 1
        self.next_gap[slots], self.next_gap_seen[slots] = gap, seen
        changed = (seen >= STEADY_GAP) & (gap != self.gap[slots])
        self.gap[slots[changed]] = gap[changed]
        noted: list[int] = slots[changed].tolist()
        return noted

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


def note_on(gap: int) -> str | None:
    if not gap:
        return None
    side = "behind" if gap > 0 else "ahead of"
    if abs(gap) > DAY:
        return f"Its times are steadily {spoken(abs(gap))} {side} their arrival. Check its clock, and the daemon's."
    hours = f"{abs(gap) / HOUR:g} {'hour' if abs(gap) == HOUR else 'hours'}"
    return f"Its times are steadily {hours} {side} their arrival. Check its clock and its source's `timezone`."
