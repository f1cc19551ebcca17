"""What is usual for each variable: how far it steps, and where it lies.

Both come from summaries, of blocks of readings and of days, and then from a quantile of those. So what happens often
is learnt however large it is, and one bad week moves nothing.
"""

import numpy as np

from kmcore.stream.columns import Array, Column, Columns, newest
from kmcore.stream.rows import Rows
from kmcore.stream.statistics import or_else, or_zero, running_median
from kmcore.stream.steps import LOOK_BACK, Stepped, Steps, newest_own, put_present, readings_a_day
from kmcore.stream.tuning import BLOCK, PERIOD, SHORTEST_DAY, Memory

_CONTEXT = 6
"""Earlier values that the running median, and its movement, need."""
_FEWEST_VALUES = 12
_FEWEST_DAYS = 3
_FEWEST_BLOCKS = 8
"""A young station's blocks are short enough to make this many."""
_LINE = 4
"""So many equal steps running are a straight line."""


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
    age: Array
    """In days, as counted by readings."""
    day_count: Array
    days: Array
    """[slot, day, (highest, lowest negated), variable] of the running median."""
    block_count: Array
    blocks: Array
    """[slot, block, (least, mean and largest step, largest movement), variable]."""
    count: Array
    summarised: Array
    sound: Array
    """Which of `Steps.values` may be learnt."""

    def __init__(self, width: int, memory: Memory) -> None:
        self.memory = memory
        known = ("resolution", "jitter", "scale", "habit", "lately", "sweep", "middle", "unit", "left_out")
        self.declare(
            "baseline",
            **dict.fromkeys((*known, "long_middle", "long_up", "long_down"), Column(np.nan, (width,))),
            **dict.fromkeys(("count", "day_count", "block_count"), Column(0, (), np.int64)),
            still=Column(False, (width,), np.bool_),
            record=Column(np.nan, (2, width)),
            age=Column(0),
            summarised=Column(0, (width,), np.int64),
            days=Column(np.nan, (memory.year, 2, width), counter="day_count"),
            blocks=Column(np.nan, (memory.blocks, 4, width), np.float32, "block_count"),
            sound=Column(False, (PERIOD + LOOK_BACK, width), np.bool_, "count"),
        )

    def take(self, rows: Rows, stepped: Stepped, learnable: Array) -> None:
        self.count[rows.stations] += rows.sizes
        put_present(self.sound, stepped.cells, learnable, stepped.present)

    def summarise(self, slot: int, steps: Steps, readings: int, *, warming: bool) -> None:
        """Add the readings since the last checkpoint to the summaries, and draw the baseline from them afresh."""
        taken, new = steps.taken[slot], steps.taken[slot] - self.summarised[slot]
        steps.learn_pace(slot, readings, new)
        unproven = warming | np.isnan(self.middle[slot])
        self.left_out[slot, ~unproven] = np.nan
        if unproven.any():
            self._leave_out_gross(slot, steps, unproven & ~steps.compass[slot])
        self.summarised[slot] = taken

        sound = newest_own(self.sound[slot], taken, readings + _CONTEXT, False)
        values = np.where(sound, newest_own(steps.values[slot], taken, readings + _CONTEXT), np.nan)
        old = np.arange(readings)[:, None] < readings - new
        signed = newest_own(steps.ring[slot], taken, readings)
        sizes = np.abs(signed)
        sizes[old | ~(sound[_CONTEXT:] & sound[_CONTEXT - 1 : -1])] = np.nan
        smooth = running_median(np.where(steps.compass[slot], np.nan, values))
        movement = np.where(old, np.nan, np.abs(smooth[2:] - smooth[:-2]))
        smooth = np.where(old, np.nan, or_else(smooth[2:], np.where(new < _CONTEXT, values[_CONTEXT:], np.nan)))
        smooth[:, steps.compass[slot]] = np.nan

        a_day = readings_a_day(steps.interval[slot])
        length = max(min(a_day, BLOCK, self.count.item(slot) / _FEWEST_BLOCKS), SHORTEST_DAY / 2)
        edges = np.linspace(0, readings, max(round(readings / length), 1) + 1).astype(np.intp)
        self._add_blocks(slot, edges[:-1], sizes, _in_line(signed), movement)
        self._add_days(slot, edges, smooth, a_day)
        self._draw_steps(slot, a_day, taken >= _FEWEST_VALUES)
        settled = ~unproven | warming | (2 * sound.sum(axis=0) >= readings)
        self._draw_ranges(slot, taken >= _FEWEST_VALUES, settled)

    def _leave_out_gross(self, slot: int, steps: Steps, unproven: Array) -> None:
        """Nothing judges a value in warm-up, so it is held against the two thirds that lie closest together."""
        for variable in (unproven & (steps.taken[slot] >= _FEWEST_VALUES)).nonzero()[0].tolist():
            own = np.s_[slot, : steps.taken[slot, variable], variable]
            values = np.where(self.sound[own], steps.values[own], np.nan)
            ordered = np.sort(values[values == values])
            signed = np.diff(values[values == values])
            sizes = np.abs(signed[~_in_line(signed)])
            if (bulk := len(ordered) * 2 // 3) < _FEWEST_VALUES // 2 or not len(sizes := sizes[sizes > 0]):
                continue
            spreads = ordered[bulk:] - ordered[:-bulk]
            start = spreads.argmin()
            distance = np.abs(values - ordered[start + bulk // 2])
            if (gross := distance > self.memory.gross * max(spreads[start], 2 * sizes.min())).any():
                if np.isnan(self.left_out[slot, variable]):
                    self.left_out[slot, variable] = values[or_zero(distance).argmax()]
                self.sound[own][gross] = False

    def _add_blocks(self, slot: int, starts: Array, sizes: Array, in_line: Array, movement: Array) -> None:
        counts = np.add.reduceat(sizes == sizes, starts, dtype=np.float32)
        least = np.fmin.reduceat(np.where((sizes > 0) & ~in_line, sizes, np.nan), starts)
        mean = np.add.reduceat(or_zero(sizes), starts) / np.where(counts, counts, np.nan)
        summaries = np.stack([least, mean, np.fmax.reduceat(sizes, starts), np.fmax.reduceat(movement, starts)], axis=1)
        self.blocks[slot, (self.block_count[slot] + np.arange(len(starts))) % self.blocks.shape[1]] = summaries
        self.block_count[slot] += len(starts)

    def _add_days(self, slot: int, edges: Array, smooth: Array, a_day: float) -> None:
        extremes = np.fmax.reduceat(np.stack([smooth, -smooth], axis=1), edges[:-1])
        days = self.days[slot]
        for number, entry in zip(
            (self.age[slot] + (edges[:-1] + edges[1:]) / 2 / a_day).tolist(), extremes, strict=True
        ):
            if number >= self.day_count[slot]:
                days[self.day_count[slot] % len(days)] = np.nan
                self.day_count[slot] += 1
            today = days[(self.day_count[slot] - 1) % len(days)]
            np.fmax(today, entry, out=today)
        self.age[slot] += edges[-1] / a_day

    def _draw_steps(self, slot: int, a_day: float, enough: Array) -> None:
        memory = self.memory
        blocks = newest(self.blocks[slot], self.block_count.item(slot), memory.blocks)
        ordered, counts = np.sort(blocks, axis=0), (blocks == blocks).sum(axis=0)
        resolution, jitter, scale, _ = _from_top(ordered, counts, counts // 2)
        _, _, habit, sweep = _from_top(ordered, counts, _ignored(counts, memory.habit_share))
        week = blocks[-round(memory.week * max(a_day / BLOCK, 1)) :, 2]
        known = (week == week).sum(axis=0)
        lately = _from_top(np.sort(week, axis=0), known, np.minimum(known // 3, 1))

        # The last blocks before a long fault are its first, and must not be left to speak alone.
        enough = enough & (np.isnan(self.scale[slot]) | (5 * counts[2] >= len(blocks)))
        resolution = or_else(resolution.astype(np.float64), self.resolution[slot])
        for column, size in (
            (self.resolution, resolution),
            (self.jitter, np.maximum(jitter, resolution / 2)),
            (self.scale, np.maximum(scale, 2 * resolution)),
            (self.habit, np.maximum(habit, 2 * resolution)),
            (self.lately, np.maximum(or_else(lately, habit), 2 * resolution)),
            (self.sweep, np.maximum(or_else(sweep, habit), 2 * resolution)),
        ):
            np.copyto(column[slot], size, where=enough & (size == size))

    def _draw_ranges(self, slot: int, enough: Array, settled: Array) -> None:
        """A newcomer that is not `settled` has had too little of the period to last through the next."""
        memory = self.memory
        year = self.recent_days(slot, memory.year)
        # Days with nothing to learn do not count, so that a long fault leaves the range as it was.
        known = year == year
        newer = known[::-1].cumsum(axis=0)[::-1]
        season = np.where(newer <= memory.season, year, np.nan)
        counts = newer[0]
        enough = enough & (settled | (counts[0] >= _FEWEST_DAYS))
        few = np.minimum(counts, memory.season)
        ends = _from_top(np.sort(season, axis=0), few, _ignored(few, memory.season_share))
        few = np.minimum(counts, memory.spell)
        spell = _from_top(np.sort(np.where(newer <= memory.spell, year, np.nan), axis=0), few, few // 2)
        high, low = np.maximum(ends, spell)
        middle, widening = (high - low) / 2, 1 + memory.youth / np.maximum(counts[0], 1)
        least = self.scale[slot]
        self.still[slot] = enough & (high == -low)
        np.copyto(self.middle[slot], middle, where=enough)
        np.copyto(self.unit[slot], np.maximum((high + low) / 2, least) * widening, where=enough)

        ordered = np.sort(year, axis=0)
        ends = _from_top(ordered, counts, _ignored(counts, memory.year_share))
        high, low = np.maximum(ends, spell) if len(year) < memory.year else ends
        ordinary_high, ordinary_low = _from_top(ordered, counts, counts // 2)
        middle, least = (ordinary_high - ordinary_low) / 2, np.maximum((high + low) / 2, least)
        self.record[slot] = _from_top(ordered, counts, np.minimum(counts // 3, 1)) + np.stack([-middle, middle])
        np.copyto(self.long_middle[slot], middle, where=enough)
        np.copyto(self.long_up[slot], np.maximum(high - middle, least) * widening, where=enough)
        np.copyto(self.long_down[slot], np.maximum(middle + low, least) * widening, where=enough)

    def recent_days(self, slot: int, most: int) -> Array:
        return newest(self.days[slot], self.day_count.item(slot), min(most, self.days.shape[1]))

    def forget_level(self, slot: int, variables: Array) -> None:
        self.days[slot, : self.day_count[slot], :, variables] = np.nan
        self.sound[slot, : self.count[slot], variables] = False
        for column in (self.middle, self.unit, self.long_middle, self.long_up, self.long_down):
            column[slot, variables] = np.nan
        self.still[slot, variables] = False


def _in_line(steps: Array) -> Array:
    """Which steps are of a straight line, as where a gap was filled in. They do not show a sensor's resolution."""
    first = steps[: max(len(steps) - _LINE + 1, 0)]
    places = [slice(later, later + len(first)) for later in range(_LINE)]
    straight = np.all([np.abs(steps[place] - first) < 1e-3 * np.abs(first) for place in places[1:]], axis=0)
    in_line = np.zeros(steps.shape, np.bool_)
    for place in places:
        in_line[place] |= straight
    return in_line


def _ignored(counts: Array, share: float) -> Array:
    """While there are few entries the share would be none, and one fault would speak for all."""
    ignored: Array = np.maximum((counts * share).astype(np.intp), np.minimum(counts // 3, 2))
    return ignored


def _from_top(ordered: Array, counts: Array, ignored: Array) -> Array:
    """The highest entry along the first axis that is left, of `counts` that are known and sorted."""
    entries: Array = ordered.take(
        np.maximum(counts - 1 - ignored, 0) * counts.size + np.arange(counts.size).reshape(counts.shape)
    )
    return entries
