"""What is usual for each variable: how far it steps, and where it lies.

Both come from summaries, of blocks of readings and of days, and then from a quantile of those. So what happens often
is learnt however large it is, and one bad week moves nothing.
"""

from math import isnan

import numpy as np

from kmcore.stream.columns import Array, Column, Columns
from kmcore.stream.compiling import compiled
from kmcore.stream.statistics import from_top, known_or, larger, or_zero
from kmcore.stream.steps import FOLLOWS, SOUND, Steps, readings_a_day
from kmcore.stream.summaries import HIGH, LARGEST, LEAST, LOW, MEAN, MOVEMENT, Summaries, mark_lines
from kmcore.stream.tuning import BLOCK, Memory

_FEWEST_VALUES = 12
_FEWEST_DAYS = 3
_FAR_FROM_ORIGIN = 100
"""In units."""


class Baseline(Columns):
    """Arrays are [slot, variable], and NaN until they are known."""

    resolution: Array
    """The smallest step of an ordinary block."""
    jitter: Array
    """The mean step of an ordinary block."""
    scale: Array
    """The largest step of an ordinary block."""
    habit: Array
    """The largest step of a lively block."""
    lately: Array
    """The largest step of the last week, less its liveliest block."""
    sweep: Array
    """The fastest lasting movement of a lively block. Spikes add nothing to it."""
    middle: Array
    unit: Array
    """The usual range, of the last month's days, is the middle ± the unit."""
    still: Array
    """The variable holds one value on nearly all days."""
    long_middle: Array
    long_up: Array
    long_down: Array
    """The long range, of the last year's days, reaches this far on each side of its middle."""
    record: Array
    """[slot, (up, down), variable]: how far from that middle the year's second farthest day went."""
    left_out: Array
    """The farthest value that was gross in the variable's warm-up, until the checkpoint after that has ended."""

    def __init__(self, width: int, memory: Memory) -> None:
        self.memory, self.summaries = memory, Summaries(width, memory)
        self.include(self.summaries)
        known = ("resolution", "jitter", "scale", "habit", "lately", "sweep", "middle", "unit", "left_out")
        self.declare(
            "baseline",
            **dict.fromkeys((*known, "long_middle", "long_up", "long_down"), Column(np.nan, (width,))),
            still=Column(False, (width,), np.bool_),
            record=Column(np.nan, (2, width)),
        )
        self.spare = np.empty(max(memory.blocks, memory.season, memory.spell))

    def summarise(self, slot: int, steps: Steps, readings: int, *, warming: bool) -> dict[int, float]:
        """Add the readings since the last checkpoint to the summaries, and draw the baseline from them afresh.

        Gives the shift of each variable whose origin has moved.
        """
        summaries, shifts = self.summaries, {}
        steps.interval[slot], steps.long_wait[slot] = steps.usual_waits(slot)
        levels = zip(*(each[slot].tolist() for each in (self.middle, self.unit, summaries.origin)), strict=True)
        for variable, (middle, unit, origin) in enumerate(levels):
            if not warming and not isnan(middle):
                self.left_out[slot, variable] = np.nan
            elif not steps.compass[slot, variable]:
                middle, unit = known_or(middle, self._prove(slot, variable, steps)), known_or(unit, 0)
            if abs(middle - origin) > _FAR_FROM_ORIGIN * unit:
                shifts[variable] = summaries.move_origin(slot, variable, middle)
        summaries.add(slot, steps, readings)
        blocks = np.sort(summaries.blocks[slot, : summaries.block_count.item(slot)], axis=0)
        days = np.sort(summaries.days[slot, : summaries.day_count.item(slot)], axis=0)
        self._draw(slot, steps, blocks, days, readings, warming)
        return shifts

    def _prove(self, slot: int, variable: int, steps: Steps) -> float:
        """Nothing judges a value in warm-up, so it is held against the two thirds that lie closest together.

        Gives a value that is typical.
        """
        own = np.s_[slot, : steps.taken[slot, variable], variable]
        values = np.where(steps.marks[own] & SOUND, steps.history[own], np.nan)
        known = values[values == values]
        ordered, signed = np.sort(known), np.diff(known)
        if (bulk := len(ordered) * 2 // 3) < _FEWEST_VALUES // 2 or len(values) < _FEWEST_VALUES:
            return np.nan
        spreads = ordered[bulk:] - ordered[:-bulk]
        typical: float = ordered.item((start := spreads.argmin()) + bulk // 2)
        mark_lines(signed, in_line := np.empty(len(signed), np.bool_))
        if len(sizes := np.abs(signed[~in_line & (signed != 0)])):
            distance = np.abs(values - typical)
            if (gross := distance > self.memory.gross * max(spreads[start], 2 * sizes.min())).any():
                if np.isnan(self.left_out[slot, variable]):
                    self.left_out[slot, variable] = values[or_zero(distance).argmax()]
                steps.marks[own][gross] &= FOLLOWS
        return typical

    @compiled
    def _draw(self, slot: int, steps: Steps, blocks: Array, days: Array, readings: int, warming: bool) -> None:
        """From the station's blocks and days, each sorted along its first axis."""
        week = int(np.rint(self.memory.week * larger(readings_a_day(steps.interval[slot]) / BLOCK, 1.0)))
        for variable in range(blocks.shape[2]):
            if steps.taken[slot, variable] < _FEWEST_VALUES:
                self.still[slot, variable] = False
                continue
            _draw_steps(self, slot, variable, blocks[:, :, variable], week)
            # A newcomer may have had too little of the period to last through the next.
            newcomer = isnan(self.middle[slot, variable]) and not warming
            few_days = _known(days[:, HIGH, variable]) < _FEWEST_DAYS
            if not (newcomer and few_days and 2 * _sound_of_last(steps, slot, variable, readings) < readings):
                _draw_ranges(self, slot, variable, days[:, :, variable])

    def forget_level(self, slot: int, variables: Array, steps: Steps) -> None:
        self.summaries.days[slot, : self.summaries.day_count[slot], :, variables] = np.nan
        steps.marks[slot, : steps.count[slot], variables] &= FOLLOWS
        for column in (self.middle, self.unit, self.long_middle, self.long_up, self.long_down):
            column[slot, variables] = np.nan
        self.still[slot, variables] = False


def _draw_steps(baseline: Baseline, slot: int, variable: int, ordered: Array, week: int) -> None:
    own, share = (slot, variable), baseline.memory.habit_share
    blocks, last = baseline.summaries.blocks[slot], baseline.summaries.block_count[slot] - 1
    # The last blocks before a long fault are its first, and must not be left to speak alone.
    if not isnan(baseline.scale[own]) and 5 * _known(ordered[:, LARGEST]) < len(ordered):
        return
    known = 0
    for age in range(week if week < len(ordered) else len(ordered)):
        largest = blocks[(last - age) % len(ordered), LARGEST, variable]
        baseline.spare[known] = largest
        known += not isnan(largest)
    lately, habit = from_top(baseline.spare, known, int(known >= 3)), _high(ordered[:, LARGEST], share)
    resolution = baseline.resolution[own] = known_or(_middle(ordered[:, LEAST]), baseline.resolution[own])
    for column, size, least in (
        (baseline.jitter, _middle(ordered[:, MEAN]), resolution / 2),
        (baseline.scale, _middle(ordered[:, LARGEST]), 2 * resolution),
        (baseline.habit, habit, 2 * resolution),
        (baseline.lately, known_or(lately, habit), 2 * resolution),
        (baseline.sweep, known_or(_high(ordered[:, MOVEMENT], share), habit), 2 * resolution),
    ):
        column[own] = known_or(larger(size, least), column[own])


def _draw_ranges(baseline: Baseline, slot: int, variable: int, ordered: Array) -> None:
    own, origin = (slot, variable), baseline.summaries.origin[slot, variable]
    highs, lows = ordered[:, HIGH], ordered[:, LOW]
    widening = 1 + baseline.memory.youth / larger(float(_known(highs)), 1.0)
    high, high_spell = _recent_reach(baseline.summaries, baseline.memory, baseline.spare, slot, variable, HIGH)
    low, low_spell = _recent_reach(baseline.summaries, baseline.memory, baseline.spare, slot, variable, LOW)
    baseline.still[own] = high == -low
    baseline.middle[own] = origin + (high - low) / 2
    baseline.unit[own] = larger((high + low) / 2, baseline.scale[own]) * widening

    high, low = _high(highs, baseline.memory.year_share), _high(lows, baseline.memory.year_share)
    if len(ordered) < baseline.memory.year:
        high, low = larger(high, high_spell), larger(low, low_spell)
    middle, least = (_middle(highs) - _middle(lows)) / 2, larger((high + low) / 2, baseline.scale[own])
    second = int(_known(highs) >= 3)
    baseline.record[slot, HIGH, variable] = _below_top(highs, second) - middle
    baseline.record[slot, LOW, variable] = _below_top(lows, second) + middle
    baseline.long_middle[own] = origin + middle
    baseline.long_up[own] = larger(high - middle, least) * widening
    baseline.long_down[own] = larger(middle + low, least) * widening


def _recent_reach(
    summaries: Summaries, memory: Memory, days: Array, slot: int, variable: int, side: int
) -> tuple[float, float]:
    """How far the usual range goes on one side, and how far most of the last few days went. `days` is spare room."""
    count, length, known = summaries.day_count[slot], summaries.days.shape[1], 0
    # Days with nothing to learn do not count, so that a long fault leaves the range as it was.
    for age in range(count if count < length else length):
        days[known] = summaries.days[slot, (count - 1 - age) % length, side, variable]
        known += not isnan(days[known])
        if known == memory.season:
            break
    few = known if known < memory.spell else memory.spell
    spell = from_top(days, few, few // 2)
    return larger(from_top(days, known, _ignored(known, memory.season_share)), spell), spell


def _sound_of_last(steps: Steps, slot: int, variable: int, most: int) -> int:
    taken, count = steps.taken[slot, variable], 0
    for number in range(taken - most if taken > most else 0, taken):
        count += steps.marks[slot, number % steps.marks.shape[1], variable] & SOUND != 0
    return count


def _ignored(count: int, share: float) -> int:
    """While there are few entries the share would be none, and one fault would speak for all."""
    by_share, at_least = int(count * share), count // 3 if count < 6 else 2
    return by_share if by_share > at_least else at_least


# These take sorted numbers, which have the unknown ones last.


def _known(ordered: Array) -> int:
    count = len(ordered)
    while count and isnan(ordered[count - 1]):
        count -= 1
    return count


def _below_top(ordered: Array, ignored: int) -> float:
    known = _known(ordered)
    return float(ordered[known - 1 - ignored]) if known else np.nan


def _middle(ordered: Array) -> float:
    return _below_top(ordered, _known(ordered) // 2)


def _high(ordered: Array, share: float) -> float:
    return _below_top(ordered, _ignored(_known(ordered), share))
