"""What to make of a time that is out of order, or far from its arrival.

A station's `latest` is the present by its own clock. A reading from before that is late, unless it is the present that
was wrong: a stray time had run ahead, or the clock has since been set back. What tells these apart is a run of readings
that go forward from each other. A backlog fills a hole, and comes faster than it was taken; a clock that has been set
back goes over times that have readings already, and keeps pace with their arrival.
"""

from collections import deque
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from kmwatch.times import DAY, MINUTE

AHEAD = DAY
"""A time that leaps this far ahead of its arrival comes from a bad clock."""
AGES = 3650 * DAY
"""So does one that is this far behind the station's latest, as when a logger wakes in the year 2000."""
BEHIND = 30 * DAY
"""A clock that is set back by more than this is bad too. History of that age is not."""
SLACK = 5 * MINUTE
"""A time this near to its arrival is right."""
STEADY_RUN = 3
LASTING_RUN = 12
"""A bad clock that has run steadily for this many readings is the station's clock from then on."""
_MOST_STRAYS = 8
_STRAY_STEPS = 4


class Placed(NamedTuple):
    time: int
    latest: int
    bad_clock: bool
    advances: bool
    adopted: bool


@dataclass(slots=True)
class Clock:
    """One station's. The fields are the timeline's columns of the same names."""

    latest: int
    delay: int
    """From the latest reading's time to its arrival."""
    run: int
    """How many distinct times in a row have gone forward from each other, with none taken for the present."""
    run_rows: int
    run_start: int
    run_end: int
    run_arrival: int
    """Of the run's first reading."""
    doubted: bool
    """The run comes from a bad clock."""

    def place(self, time: int, arrival: int, earlier: deque[int]) -> Placed:
        """`earlier` holds the times of the station's last readings, in the order in which they came."""
        expected = max(self.latest, arrival - self.delay)
        wild = not min(self.latest, arrival) - AGES <= time <= max(arrival, expected) + AHEAD
        if not wild and (time >= self.latest or self._follows_strays(time, arrival, earlier)):
            return self._accept(time, arrival)
        self._extend_run(time, arrival)
        keeps_pace = self.run >= STEADY_RUN and 2 * (arrival - self.run_arrival) >= time - self.run_start
        self.doubted |= wild or (keeps_pace and time < self.latest - BEHIND)
        if self.doubted and self.run < LASTING_RUN:
            return Placed(expected, self.latest, bad_clock=True, advances=False, adopted=False)
        if self.doubted or keeps_pace or (self.run == STEADY_RUN and self._goes_over(earlier)):
            return self._accept(time, arrival, adopted=self.doubted)
        return Placed(time, self.latest, bad_clock=False, advances=False, adopted=False)

    def _accept(self, time: int, arrival: int, *, adopted: bool = False) -> Placed:
        if advances := time != self.latest:
            self.latest, self.delay = time, arrival - time
        self.run = 0
        return Placed(time, time, bad_clock=False, advances=advances, adopted=adopted)

    def _follows_strays(self, time: int, arrival: int, earlier: deque[int]) -> bool:
        """The latest time has yet to come; or it did not come live, and this one goes on from before its leap."""
        if time <= arrival + SLACK < self.latest:
            return True
        if self.run or abs(self.delay) <= SLACK:
            return False
        before = next((other for other in islice(reversed(earlier), _MOST_STRAYS + 1) if other <= time), None)
        return before is not None and self.latest - time > _STRAY_STEPS * (time - before) > 0

    def _extend_run(self, time: int, arrival: int) -> None:
        waited = arrival - self.run_arrival
        if self.run and waited >= 0 and 0 <= time - self.run_end <= BEHIND + waited:
            self.run += time > self.run_end
        else:
            self.run, self.run_rows, self.run_start, self.run_arrival, self.doubted = 1, 0, time, arrival, False
        self.run_rows, self.run_end = self.run_rows + 1, time

    def _goes_over(self, earlier: deque[int]) -> bool:
        """Whether the run's span had about as many readings before it."""
        before_run = islice(reversed(earlier), self.run_rows - 1, None)
        return len({time for time in before_run if self.run_start <= time <= self.run_end}) >= self.run - 1
