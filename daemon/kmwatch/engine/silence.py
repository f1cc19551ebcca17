"""How long each station may be quiet. Waits are measured on the `listened` clock, which stops during outages.

A station is silent after a few of its usual waits. That is the longest of the interval between its readings' own times,
its usual `pause` between messages, and its `rest`, if it sends in bursts or keeps hours. An outage is none of these.
"""

import numpy as np

from kmcore.stream.columns import Array, Column, Columns
from kmcore.stream.compiling import compiled
from kmcore.stream.rows import Rows
from kmcore.stream.statistics import (
    larger,
    largest_known,
    or_zero,
    quantiles,
    smaller,
)
from kmwatch.config.rules import Silence
from kmwatch.inputs import OFFLINE, Lapse
from kmwatch.times import HOUR, micros

BEATS = 8
"""The latest distinct times of readings, which give the usual interval even when a backlog comes all at once."""
FEWEST_BEATS = 3
FEWEST_WAITS = 16
"""Without beats, as when a clock has stopped, the pause alone is trusted after this many messages."""
HALF_LIFE = 10
"""Of a usual pause or rest, in multiples of itself."""
LONGEST_BURST = HOUR
LONGEST_CYCLE = 26 * HOUR
HABIT = 3
"""So many silences in a row, each ending within a cycle of the last, are the hours that the station keeps."""
STEADY_MESSAGES = 8
"""A station that sends this many without a rest, over a longer spell than it used to, rests no more."""
MANY_REJECTED = 3
FEW_REJECTED_WAIT = HOUR
BY_EXCEPTION_WAIT = 6 * HOUR
"""A station that sends only what changes is quiet while the water is steady."""


class Pace(Columns):
    count: Array
    heard: Array
    """NaN if the wait is to be counted from the next tick, as after maintenance."""
    waits: Array
    pause: Array
    rest: Array
    """Zero for a station that sends steadily."""
    spell: Array
    """How long it sends for, between rests."""
    woke: Array
    """When its last rest or silence ended."""
    outage: Array
    """The length of its last silence."""
    recovered: Array
    """When that ended."""
    outages: Array
    """How many have come within a cycle of each other."""
    allowed: Array
    """A wait after which it is silent whatever its pace, because of a lapse."""
    by_exception: Array
    silent: Array
    beats: Array

    def __init__(self, silence: Silence) -> None:
        self.silence = silence
        self.minimum = micros(silence.minimum)
        self.declare(
            "pace",
            count=Column(0, (), np.int64),
            heard=Column(np.nan),
            waits=Column(0, (), np.int64),
            pause=Column(0),
            rest=Column(0),
            spell=Column(0),
            woke=Column(0),
            outage=Column(0),
            recovered=Column(-np.inf),
            outages=Column(0, (), np.int64),
            allowed=Column(np.inf),
            by_exception=Column(False, (), np.bool_),
            silent=Column(False, (), np.bool_),
            beats=Column(np.nan, (BEATS,), counter="count"),
        )

    @compiled
    def hear(self, rows: Rows, time: Array, advances: Array, listened: int) -> None:
        for row, slot in enumerate(rows.slot):
            if advances[row]:
                self.beats[slot, self.count[slot] % self.beats.shape[1]] = time[row]
                self.count[slot] += 1
        for slot in rows.stations:
            wait = largest_known(listened - self.heard[slot], 0.0)
            if self.silent[slot]:
                _recover(self, slot, wait, listened)
            elif self.rest[slot] > 0 and wait > self.rest[slot] / 4:
                self.rest[slot] = _follow(self.rest[slot], wait, self.minimum)
                self.spell[slot] = larger(listened - wait - self.woke[slot], 0.9 * self.spell[slot])
                self.woke[slot] = listened
            elif wait > 0:
                self.pause[slot] = _follow(self.pause[slot], wait, self.minimum)
                usual = larger(2 * self.spell[slot], _longest_burst(self.rest[slot]))
                if listened - self.woke[slot] > larger(usual, STEADY_MESSAGES * larger(wait, self.pause[slot])):
                    self.rest[slot] = 0
            self.heard[slot] = listened
            self.waits[slot] += wait > 0

    def lapse(self, slot: int, lapse: Lapse, listened: int) -> None:
        """Rejected messages matter only while the station's pace is unknown. After that, it is missed in due time."""
        interval = self.silence.interval
        if not self.count[slot] and np.isnan(self.heard[slot]):
            self.heard[slot] = listened
        if lapse.reason == OFFLINE:
            self.allowed[slot] = 0
        elif interval:
            self.allowed[slot] = self.silence.missed * micros(interval)
        elif not self._is_known(slot):
            self.allowed[slot] = max(self.minimum, FEW_REJECTED_WAIT * (lapse.messages < MANY_REJECTED))

    def end_lapse(self, slot: int) -> None:
        self.allowed[slot] = np.inf

    def restart(self, slot: int, listened: int) -> None:
        """Count the wait from now, on a clock that may be another daemon's."""
        self.heard[slot], self.woke[slot], self.recovered[slot] = listened, listened, -np.inf

    def overdue(self, slots: Array, listened: int) -> Array:
        """Those of the slots that have just become silent."""
        silence = self.silence
        slots = slots[~self.silent[slots] & silence.enabled]
        wait = listened - self.heard[slots]
        if silence.interval:
            late = (wait > silence.missed * micros(silence.interval)) & (self.count[slots] > 0)
        else:
            usual = np.maximum(self.pause[slots], self.rest[slots])
            least = np.maximum(self.minimum, BY_EXCEPTION_WAIT * self.by_exception[slots])
            late = (wait > np.maximum(least, silence.missed * usual)) & self._is_known(slots)
            if late.any():
                late[late] = wait[late] > silence.missed * or_zero(self._interval(slots[late]))
        silent: Array = slots[late | (wait >= self.allowed[slots])]
        return silent

    def _is_known(self, slots: Array | int) -> Array:
        known: Array = (self.count[slots] >= FEWEST_BEATS) | (self.waits[slots] >= FEWEST_WAITS)
        return known

    def _interval(self, slots: Array) -> Array:
        numbers = self.count[slots, None] - 1 - np.arange(BEATS)
        beats = np.where(numbers < 0, np.nan, self.beats[slots[:, None], numbers % self.beats.shape[1]])
        interval: Array = quantiles(np.abs(np.diff(beats)).T, 0.5)[0]
        return interval


def _recover(pace: Pace, slot: int, outage: float, listened: int) -> None:
    """Two silences with only a burst between them are a rest, and so are several in quick succession."""
    cycle, shorter = listened - pace.recovered[slot], smaller(outage, pace.outage[slot])
    pace.outages[slot] = pace.outages[slot] + 1 if cycle <= LONGEST_CYCLE else int(outage <= LONGEST_CYCLE)
    if cycle - outage <= _longest_burst(shorter) or pace.outages[slot] >= HABIT:
        pace.rest[slot], pace.spell[slot] = larger(shorter, pace.rest[slot]), listened - outage - pace.woke[slot]
    pace.outage[slot], pace.recovered[slot], pace.woke[slot], pace.silent[slot] = outage, listened, listened, False


def _follow(usual: float, wait: float, least: int) -> float:
    """The longest wait of late. It at most doubles at a time, so that one long wait does not become the rule."""
    faded: float = usual * 0.5 ** smaller(wait / (HALF_LIFE * usual + 1), 1.0)
    return larger(smaller(wait, larger(2 * usual, float(least))), faded)


def _longest_burst(rest: float) -> float:
    return smaller(rest / 4, float(LONGEST_BURST))


def explain(lapse: Lapse | None) -> str:
    """What to add to a sentence which says that nothing has come."""
    if lapse is None:
        return ""
    if lapse.reason == OFFLINE:
        return ", and it is reported to be offline"
    if lapse.messages == 1:
        return f", but for a message that was rejected as {lapse.reason}"
    return f", but for {lapse.messages} messages that were rejected, the last as {lapse.reason}"
