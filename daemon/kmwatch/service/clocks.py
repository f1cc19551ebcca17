"""How the daemon spends its time: listening, busy, and on each commit and refit."""

from bisect import bisect_left
from itertools import accumulate
from math import inf
from time import monotonic_ns, time_ns

from kmwatch.times import SECOND
from kmwatch.views import Timing

_BOUNDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, inf)
_LONGEST_TURN = 2.0
"""A longer one means that the process was held up, or the machine was asleep."""
_BUSY_SHARE = 0.5


class Histogram:
    def __init__(self) -> None:
        self._counts, self._total = [0] * len(_BOUNDS), 0.0

    def observe(self, seconds: float, times: int = 1) -> None:
        self._counts[bisect_left(_BOUNDS, seconds)] += times
        self._total += seconds * times

    def timing(self) -> Timing:
        return Timing(list(zip(_BOUNDS, accumulate(self._counts), strict=True)), self._total)


class WallClock:
    """The time of day, and whether it has been set back."""

    def __init__(self, last: int) -> None:
        """`last` is what it said before the daemon stopped."""
        self._last, self._read_by = last, monotonic_ns()

    def read(self) -> tuple[int, int]:
        """The time, and how far the clock has been set back since it was last read."""
        # The monotonic clock is read on both sides, so that a process which is held up in between sees no step.
        elapsed, now = (monotonic_ns() - self._read_by) // 1000, time_ns() // 1000
        set_back = self._last + elapsed - now
        self._last, self._read_by = now, monotonic_ns()
        return now, set_back if set_back > SECOND else 0


class Listening:
    """The clock on which silence is measured: time in which a reading, had one been sent, would have been taken.

    A connection can be dead long before that is noticed, so time counts only once the broker is heard from after it.
    """

    def __init__(self, listened: int, now: float) -> None:
        self.confirmed = self.unconfirmed = listened
        self._then = now

    def advance(self, now: float, *, listening: bool, heard: float) -> None:
        elapsed, then, self._then = now - self._then, self._then, now
        if not listening or elapsed > _LONGEST_TURN:
            self.unconfirmed = self.confirmed
            return
        self.unconfirmed += round(elapsed * SECOND)
        if heard > then:
            self.confirmed = self.unconfirmed


class Load:
    """The daemon is behind when most of a second goes on full batches.

    Being busy shows nothing: batches shrink to fit, so on a slow disk even a trickle keeps it busy.
    """

    def __init__(self, now: float) -> None:
        self.behind = 0.0
        """For how many seconds it has been so."""
        self._since, self._busy = now, 0.0

    def work(self, seconds: float) -> None:
        self._busy += seconds

    def advance(self, now: float) -> None:
        if (period := now - self._since) >= 1:
            self.behind = self.behind + period if self._busy > _BUSY_SHARE * period else 0.0
            self._since, self._busy = now, 0.0
