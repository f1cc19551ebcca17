"""Scores readings that follow one another in time, under a k-means model on changes and another on values.

A station's checkpoints fall by its count of readings. At each, its baseline is drawn afresh. Models that are due are
fitted on the windows as they stood then, and take effect at the next checkpoint. So a fit may be done at any moment in
between, and the scores depend neither on that moment nor on how the rows were batched.
"""

from collections.abc import Iterator, Sequence
from math import isnan

import numpy as np

from kmcore.recipe import Recipe
from kmcore.stream.baseline import Baseline
from kmcore.stream.columns import Array, Column, Update, install
from kmcore.stream.compiling import compiled
from kmcore.stream.measuring import PERIOD_DAYS, measure
from kmcore.stream.models import Models, embedding, scaled
from kmcore.stream.moves import Moves
from kmcore.stream.regime import SAMPLE, Regime, add_score
from kmcore.stream.rows import Rows
from kmcore.stream.scorer import Normal, Scorer
from kmcore.stream.signals import SeriesSignals
from kmcore.stream.statistics import known_or, mean, one_in, or_else
from kmcore.stream.steps import GAP, SOUND, Stepped, Steps, readings_a_day
from kmcore.stream.tuning import DAY, PERIOD, SHORTEST_DAY, Tuning
from kmcore.stream.window import Window, next_place

_GROWTH = 1.4
"""A station that has this many times the readings of its last fit is refitted."""


class SeriesScorer(Scorer[SeriesSignals]):
    mark: Array
    mark_time: Array
    """The count of readings, and their time, at the last checkpoint."""
    next_checkpoint: Array
    thinning: Array
    """The windows take one reading in so many."""
    due: Array
    """A fit takes effect at the next checkpoint."""
    was_large: Array
    z_middle: Array
    z_unit: Array
    learnt: Array
    """The count of readings that `learn` has had."""

    def __init__(self, width: int, tuning: Tuning) -> None:
        super().__init__(width, tuning)
        pooled, thinned = tuning.spread == "pooled", tuning.span is not None
        self.by_range = tuning.scaling == "range"
        if not self.by_range:
            self.margin = tuning.sigmas
        self.steps, self.baseline, self.regime = Steps(width), Baseline(width, tuning.memory), Regime()
        self.changes = Models("changes", width, tuning.changes or Recipe(), pooled=pooled, least_s=tuning.least_s[0])
        self.values = Models("values", width, tuning.values, pooled=pooled, least_s=tuning.least_s[1])
        self.change_window = Window("change_window", tuning.window, width, thinned=thinned)
        self.value_window = Window("value_window", tuning.value_window, width, thinned=thinned)
        self.include(self.steps, self.baseline, self.regime, self.changes, self.values)
        self.include(self.change_window, self.value_window)
        self.declare(
            "series",
            **dict.fromkeys(("mark", "fitted", "learnt"), Column(0, (), np.int64)),
            **dict.fromkeys(("mark_time", "fitted_time"), Column(np.nan)),
            **dict.fromkeys(("z_middle", "z_unit"), Column(np.nan, (width,))),
            next_checkpoint=Column(_first_checkpoint(min(tuning.least_warm_up, tuning.warm_up)), (), np.int64),
            thinning=Column(1, (), np.int64),
            due=Column(False, (), np.bool_),
            was_large=Column(False, (width,), np.bool_),
        )
        self._fits: dict[int, Update] = {}

    def room(self, slots: Array | int) -> Array:
        """How many more readings fall under the parameters now in force."""
        room: Array = self.next_checkpoint[slots] - self.steps.count[slots]
        return room

    def parts(self, rows: Rows, time: Array) -> Iterator[tuple[Array, Rows]]:
        stations, starts, left = rows.stations, rows.starts, rows.sizes
        while len(stations):
            sizes = np.minimum(left, self.room(stations))
            part = Rows(stations, sizes)
            yield (starts - part.starts).repeat(sizes) + np.arange(len(part.slot)), part
            unfinished = (left > sizes).nonzero()
            stations, starts, left = stations[unfinished], (starts + sizes)[unfinished], (left - sizes)[unfinished]

    @property
    def middle(self) -> Array:
        """With `unit`, what the model on values measures by."""
        return self.baseline.middle if self.by_range else self.z_middle

    @property
    def unit(self) -> Array:
        return self.baseline.unit if self.by_range else self.z_unit

    def score(self, rows: Rows, time: Array, values: Array) -> SeriesSignals:
        renewed = rows.starts[self.steps.count[rows.stations] == self.mark[rows.stations]]
        self.steps.take(rows.slot, time, values, stepped := Stepped(*values.shape))
        signals = SeriesSignals.blank(rows, renewed, stepped, self.steps, self.baseline)
        if measure(self, signals, stepped, self.baseline, time, np.empty(self.width)):
            signals.moves = Moves(self.steps, self.baseline, signals.suspect, rows.slot, stepped, signals.step_size)
        return signals

    def learn(self, signals: SeriesSignals, learnable: Array) -> None:
        if self._remember(signals, learnable):
            stations = signals.rows.stations
            for slot in stations[self.room(stations) <= 0].tolist():
                self._checkpoint(slot)

    @compiled
    def _remember(self, signals: SeriesSignals, learnable: Array) -> bool:
        """Says whether a station has reached its checkpoint."""
        marks, origin, reached = self.steps.marks, self.baseline.summaries.origin, False
        for row in range(len(learnable)):
            slot, score = signals.rows.slot[row], signals.score[row]
            chosen = one_in(self.thinning[slot], self.learnt[slot])
            change_place = next_place(self.change_window, slot) if chosen else -1
            value_place = next_place(self.value_window, slot) if chosen else -1
            for variable in range(learnable.shape[1]):
                cell, level = (row, variable), signals.stepped.current[row, variable]
                if not learnable[cell]:
                    score = level = np.nan
                elif not isnan(signals.stepped.values[cell]):
                    marks[slot, signals.stepped.number[cell] % marks.shape[1], variable] |= SOUND
                if change_place >= 0:
                    step = signals.stepped.step[cell] if learnable[cell] else np.nan
                    self.change_window.points[slot, change_place, variable] = step
                if isnan(origin[slot, variable]):
                    origin[slot, variable] = level
                if value_place >= 0:
                    self.value_window.points[slot, value_place, variable] = level - origin[slot, variable]
            self.learnt[slot] += 1
            to_come = self.next_checkpoint[slot] - self.learnt[slot]
            add_score(self.regime, slot, score, to_come, self.next_checkpoint[slot] - self.mark[slot])
            reached |= to_come <= 0
        return reached

    def _checkpoint(self, slot: int) -> None:
        count, tuning = self.steps.count.item(slot), self.tuning
        readings, warming = count - self.mark.item(slot), not self.fitted[slot]
        warm_up = self._warm_up(slot) if warming else 0
        if readings == count < _first_checkpoint(warm_up):  # it stopped only to show its pace
            self.next_checkpoint[slot] = _first_checkpoint(warm_up)
            return
        if self.due[slot] or readings < SAMPLE:
            self.regime.restart(slot)
            changed = False
        else:
            changed = self.regime.has_changed(slot)
        if self.due[slot]:
            if slot in self.waiting:
                self.fit_ahead(slot)
            install(self._fits.pop(slot), slot)
        for variable, shift in self.baseline.summarise(slot, self.steps, readings, warming=warming).items():
            self.value_window.points[slot, : self.value_window.count[slot], variable] += np.float64(shift)
        self._mark(slot)

        a_day = readings_a_day(self.steps.interval.item(slot))
        period = int(max(min(count // 2, PERIOD, PERIOD_DAYS * a_day), SHORTEST_DAY))
        if not self.fitted[slot] and count < warm_up:
            period = min(warm_up - count, PERIOD)
        self.next_checkpoint[slot] = count + period
        if tuning.span:
            spanned = min(count, tuning.span / DAY * a_day) / tuning.value_window
            self.thinning[slot] = max(-(-period // self.value_window.spare), round(spanned))
        self.due[slot] = count + period >= warm_up and (changed or self._is_due(slot))
        if self.due[slot]:
            self.waiting[slot] = None

    def _warm_up(self, slot: int) -> int:
        tuning = self.tuning
        in_time = known_or(tuning.longest_warm_up / self.steps.usual_waits(slot)[0], tuning.warm_up)
        return min(tuning.warm_up, max(tuning.least_warm_up, round(in_time)))

    def _mark(self, slot: int) -> None:
        self.mark[slot], self.mark_time[slot] = self.steps.count[slot], self.steps.time[slot]
        for window in (self.change_window, self.value_window):
            window.mark[slot] = window.count[slot]

    def _is_due(self, slot: int) -> bool:
        count, fitted, tuning = self.mark.item(slot), self.fitted.item(slot), self.tuning
        variables = zip(self.baseline.unit[slot].tolist(), self.values.weights[slot].tolist(), strict=True)
        return bool(
            count >= min(fitted + tuning.refit_every, _GROWTH * fitted)
            or abs(self.mark_time.item(slot) - self.fitted_time.item(slot)) >= tuning.refit_after
            or any(unit > 0 and not weight for unit, weight in variables)  # a newcomer
        )

    def fit_ahead(self, slot: int) -> None:
        self._fits[slot] = self.on_fit(lambda: self._fit(slot))
        super().fit_ahead(slot)

    def _fit(self, slot: int) -> Update:
        tuning, values = self.tuning, self.value_window.at_mark(slot) + self.baseline.summaries.origin[slot]
        update: Update = [(self, "fitted", self.mark[slot]), (self, "fitted_time", self.mark_time[slot])]
        middle, unit, trim = self.baseline.middle[slot], self.baseline.unit[slot], tuning.trim
        if not self.by_range:
            middle, trim = mean(values, 0), np.inf
            unit = np.sqrt(mean(np.square(values - middle), 0))
            unit[~(self.baseline.scale[slot] > 0) | (unit == 0)] = np.nan
            update += [(self, "z_middle", or_else(middle, self.z_middle[slot]))]
            update += [(self, "z_unit", or_else(unit, self.z_unit[slot]))]
        first = self.first_centres(slot) if self.first_centres else None
        features = _trimmed(scaled(values - middle, unit), trim)
        update += self.values.fit(slot, features, None if first is None else (first - middle) / unit)
        if tuning.changes:
            steps = scaled(self.change_window.at_mark(slot), self.baseline.scale[slot])
            update += self.changes.fit(slot, _trimmed(steps, tuning.trim))
        return update

    def current(self, slots: Array) -> Array:
        steps = self.steps
        allowed = GAP * steps.long_wait[slots, None] * steps.stride[slots]
        return np.where(np.abs(steps.time[slots, None] - steps.last_time[slots]) <= allowed, steps.last[slots], np.nan)

    def normal(self, slot: int, values: Array) -> Normal:
        models, middle, unit = self.values, self.middle[[slot]], self.unit[[slot]]
        used = (models.shares[slot] > 0).nonzero()[0]
        centres = models.centres[slot, used] / embedding(models, np.full(self.width, 0.5))
        centres = np.where(models.weights[slot] > 0, middle + centres * unit, np.nan)
        margin = unit * (self.margin if self.fitted[slot] else np.nan)
        return Normal(middle - margin, middle + margin, centres, models.shares[slot, used])

    def release(self, slot: int) -> None:
        super().release(slot)
        self._fits.pop(slot, None)

    def resume(self, slot: int, *, retuned: bool) -> None:
        if retuned and self.fitted[slot]:
            self.changes.clear(slot)
            self.values.clear(slot)
            install(self._fit(slot), slot)
        if self.due[slot]:
            self.waiting[slot] = None

    def set_compass(self, slot: int, compass: Sequence[bool]) -> None:
        """Say which variables are degrees that wrap at 360. They have steps, but no level."""
        columns = self.steps.compass[slot, : len(compass)]
        if len(changed := (columns != compass).nonzero()[0]):
            columns[:] = compass
            self.rebaseline(slot, changed)

    def interrupt(self, slot: int, variables: Array) -> None:
        self.steps.last[slot, variables] = np.nan

    def rebaseline(self, slot: int, variables: Array) -> None:
        """The variables keep their scale of change, so jumps are still seen meanwhile."""
        self.interrupt(slot, variables)
        self.baseline.forget_level(slot, variables, self.steps)
        self.value_window.points[slot, : self.value_window.count[slot], variables] = np.nan
        self.z_middle[slot, variables] = np.nan
        self._fits.pop(slot, None)
        self.resume(slot, retuned=False)


def _first_checkpoint(warm_up: int) -> int:
    return min(warm_up * 3 // 4, PERIOD)


def _trimmed(features: Array, largest: float) -> Array:
    return np.where(np.abs(features) > largest, np.nan, features)
