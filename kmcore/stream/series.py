"""Scores readings that follow one another in time, under a k-means model on changes and another on values.

A station's checkpoints fall by its count of readings. At each, its baseline is drawn afresh. Models that are due are
fitted on the windows as they stood then, and take effect at the next checkpoint. So a fit may be done at any moment in
between, and the scores depend neither on that moment nor on how the rows were batched.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from kmcore.recipe import Recipe
from kmcore.stream import regime
from kmcore.stream.baseline import Baseline
from kmcore.stream.columns import Array, Column, Update, install, newest
from kmcore.stream.models import Models, scaled
from kmcore.stream.rows import Rows, write
from kmcore.stream.scorer import Normal, Scorer
from kmcore.stream.signals import SeriesSignals
from kmcore.stream.statistics import mean, one_in, or_else, or_zero
from kmcore.stream.steps import GAP, Steps, readings_a_day
from kmcore.stream.tuning import DAY, LARGEST_VALUE, PERIOD, SHORTEST_DAY, Tuning
from kmcore.stream.window import Window

_PERIOD_DAYS = 5
_STALE_DAYS = 15
"""After an outage of this many days, the usual range is twice as wide until the next checkpoint."""
_GROWTH = 1.4
"""A station that has this many times the readings of its last fit is refitted."""


class Scores(NamedTuple):
    changes: Array
    step_size: Array
    values: Array
    nearest: Array
    departure: Array
    news: Array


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
    first_sample: Array
    scored: Array
    scores: Array

    def __init__(self, width: int, tuning: Tuning) -> None:
        super().__init__(width, tuning)
        pooled, thinned = tuning.spread == "pooled", tuning.span is not None
        if tuning.scaling == "z-score":
            self.margin = tuning.sigmas
        self.steps, self.baseline = Steps(width), Baseline(width, tuning.memory)
        self.changes = Models("changes", width, tuning.changes or Recipe(), pooled=pooled, least_s=tuning.least_s[0])
        self.values = Models("values", width, tuning.values, pooled=pooled, least_s=tuning.least_s[1])
        self._change_window = Window("change_window", tuning.window, width, np.float32, thinned=thinned)
        self._value_window = Window("value_window", tuning.value_window, width, np.float64, thinned=thinned)
        self.include(self.steps, self.baseline, self.changes, self.values, self._change_window, self._value_window)
        self.declare(
            "series",
            **dict.fromkeys(("mark", "fitted", "scored"), Column(0, (), np.int64)),
            **dict.fromkeys(("mark_time", "fitted_time"), Column(np.nan)),
            **dict.fromkeys(("z_middle", "z_unit"), Column(np.nan, (width,))),
            next_checkpoint=Column(min(tuning.warm_up * 3 // 4, PERIOD), (), np.int64),
            thinning=Column(1, (), np.int64),
            due=Column(False, (), np.bool_),
            was_large=Column(False, (width,), np.bool_),
            first_sample=Column(np.nan, (regime.SAMPLE,), np.float32),
            scores=Column(np.nan, (PERIOD,), np.float16, "scored"),
        )
        self._fits: dict[int, Update] = {}

    def room(self, slots: Array | int) -> Array:
        """How many more readings fall under the parameters now in force."""
        room: Array = self.next_checkpoint[slots] - self.steps.count[slots]
        return room

    def parts(self, rows: Rows, time: Array) -> Iterator[tuple[Array, Rows]]:
        stations, starts, stops = rows.stations, rows.starts, rows.ends + 1
        while len(stations):
            sizes = np.minimum(stops - starts, self.room(stations))
            part = rows if sizes.sum() == len(rows.slot) else Rows(stations.repeat(sizes))
            yield starts.repeat(sizes) + part.rank, part
            unfinished = starts + sizes < stops
            stations, starts, stops = stations[unfinished], (starts + sizes)[unfinished], stops[unfinished]

    def range_of(self, slot: Array) -> tuple[Array, Array]:
        """The middle and unit by which the model on values measures."""
        by_range = self.tuning.scaling == "range"
        middle, unit = (self.baseline.middle, self.baseline.unit) if by_range else (self.z_middle, self.z_unit)
        return middle.take(slot, axis=0), unit.take(slot, axis=0)

    def measure(self, slot: Array, step: Array, values: Array, earlier: Array, middle: Array, unit: Array) -> Scores:
        """Both models' scores. This changes nothing."""
        step_size, departure = scaled(step, self.baseline.scale.take(slot, axis=0)), scaled(values - middle, unit)
        news = departure
        if self.tuning.scaling == "range" and (np.abs(departure) > 1).any():
            # As far as a value was already out of range a day ago, it is no news.
            known, beyond = or_zero(scaled(earlier - middle, unit)), departure - departure.clip(-1, 1)
            known -= known.clip(-1, 1)
            news = departure - beyond.clip(np.minimum(known, 0), np.maximum(known, 0))
        by_changes, _ = self.changes.score(slot, step_size)
        return Scores(by_changes, step_size, *self.values.score(slot, news), departure, news)

    def score(self, rows: Rows, time: Array, values: Array) -> SeriesSignals:
        time, values = time.astype(np.float64), values.clip(-LARGEST_VALUE, LARGEST_VALUE)
        baseline, judged = self.baseline, rows.of(self.fitted) > 0
        renewed = rows.starts[self.steps.count[rows.stations] == self.mark[rows.stations]]
        stepped = self.steps.take(rows, time, values)

        middle, unit = self.range_of(rows.slot)
        stretch = self._staleness(rows, time, judged)
        unit *= stretch
        scores = self.measure(rows.slot, stepped.step, values, stepped.earlier, middle, unit)
        above = values - rows.of(baseline.long_middle)
        rarity = np.maximum(above / rows.of(baseline.long_up), -above / rows.of(baseline.long_down)) / stretch

        large = (np.abs(scores.step_size) > 1) & (scores.changes >= self.tuning.suspect)[:, None]
        # Months of spikes raise a scale, and make clusters of their own, but hardly move the ordinary step.
        large |= (np.abs(stepped.step) > self.tuning.suspect_jitter * rows.of(baseline.jitter)) & judged[:, None]
        was_large = rows.shift(rows.fill(large, stepped.present, rows.of(self.was_large)), self.was_large)
        stepping = scores.step_size == scores.step_size
        usual, s = self.values.mean[rows.slot, scores.nearest], self.values.s[rows.slot, scores.nearest]
        score = np.fmax(scores.changes, scores.values)
        distance = usual + scores.values * s
        odd = (score >= self.tuning.sigmas) | (distance >= 1)
        culprit, expected = self._blame(rows, scores, odd, stepped.before, middle, unit)
        return SeriesSignals(
            rows,
            score,
            culprit,
            values,
            expected,
            middle,
            unit,
            scores.departure,
            evaluated=(stepping | (scores.departure == scores.departure)) & judged[:, None],
            stepped=stepped,
            step_size=scores.step_size,
            suspect=(large | was_large) & stepping,
            value_score=scores.values,
            distance=distance,
            usual_distance=usual,
            rarity=rarity,
            judged=judged,
            renewed=renewed,
            steps=self.steps,
            baseline=baseline,
        )

    def _staleness(self, rows: Rows, time: Array, judged: Array) -> Array:
        """[row, 1]: how much wider the ranges are for being old, and NaN in warm-up."""
        day = np.fmax(DAY, SHORTEST_DAY * rows.of(self.steps.interval))
        overdue = np.fmax(np.abs(time - rows.of(self.mark_time)) / day - 2 * _PERIOD_DAYS, 0)
        return np.where(judged, 1 + np.minimum(overdue / _STALE_DAYS, 2), np.nan)[:, None]

    def _blame(
        self, rows: Rows, scores: Scores, odd: Array, before: Array, middle: Array, unit: Array
    ) -> tuple[Array, Array]:
        """For each odd row, the variable most to blame, and what the model that finds it odder expected."""
        culprit, expected = np.zeros(len(odd), np.intp), before.copy()
        if len(row := odd.nonzero()[0]):
            slot, departure = rows.slot[row], scores.news[row]
            centres = self.values.expected(slot, departure, scores.nearest[row])
            blame = or_zero(np.square(departure - centres)) * self.values.weights[slot]
            by_values = ~(scores.changes[row] >= np.fmax(scores.values[row], self.tuning.sigmas))
            change = or_zero(np.abs(scores.step_size[row]))
            culprit[row] = np.where(by_values, blame.argmax(axis=1), change.argmax(axis=1))
            expected[row[by_values]] = (middle[row] + centres * unit[row])[by_values]
        return culprit, expected

    def learn(self, signals: SeriesSignals, learnable: Array) -> None:
        rows, stepped, score = signals.rows, signals.stepped, signals.score
        step, current = stepped.step, stepped.current
        if not learnable.all():
            step, current = np.where(learnable, step, np.nan), np.where(learnable, current, np.nan)
            score = np.where(learnable.all(axis=1), score, np.nan)
        self.baseline.take(rows, stepped, learnable)
        slot, numbers = rows.append(self.scored)
        write(self.scores, slot, numbers, score.clip(-100, 100))
        chosen = one_in(rows.of(self.thinning), numbers)
        self._change_window.take(rows, chosen, step)
        self._value_window.take(rows, chosen, current)
        for slot in rows.stations[self.room(rows.stations) <= 0].tolist():
            self._checkpoint(slot)

    def _checkpoint(self, slot: int) -> None:
        count, tuning = self.steps.count.item(slot), self.tuning
        readings, warming = count - self.mark.item(slot), not self.fitted[slot]
        changed = self._has_new_regime(slot, readings)
        if self.due[slot]:
            if slot in self.waiting:
                self.fit_ahead(slot)
            install(self._fits.pop(slot), slot)
        self.baseline.summarise(slot, self.steps, readings, warming=warming)
        self._mark(slot)

        a_day = readings_a_day(self.steps.interval[slot])
        period = int(max(min(count // 2, PERIOD, _PERIOD_DAYS * a_day), SHORTEST_DAY))
        if not self.fitted[slot] and count < tuning.warm_up:
            period = min(tuning.warm_up - count, PERIOD)
        self.next_checkpoint[slot] = count + period
        if tuning.span:
            spanned = min(count, tuning.span / DAY * a_day) / tuning.value_window
            self.thinning[slot] = max(-(-period // self._value_window.spare), round(spanned))
        self.due[slot] = count + period >= tuning.warm_up and (changed or self._is_due(slot))
        if self.due[slot]:
            self.waiting[slot] = None

    def _mark(self, slot: int) -> None:
        self.mark[slot], self.mark_time[slot] = self.steps.count[slot], self.steps.time[slot]
        for window in (self._change_window, self._value_window):
            window.mark[slot] = window.count[slot]

    def _has_new_regime(self, slot: int, readings: int) -> bool:
        if self.due[slot] or readings < regime.SAMPLE:
            self.first_sample[slot] = np.nan
            return False
        sample = regime.sample(newest(self.scores[slot], self.scored.item(slot), readings).astype(np.float32))
        if np.isnan(self.first_sample[slot]).all():
            self.first_sample[slot] = sample
        return regime.has_changed(self.first_sample[slot], sample)

    def _is_due(self, slot: int) -> bool:
        count, fitted, tuning = self.mark.item(slot), self.fitted.item(slot), self.tuning
        newcomers = (self.baseline.unit[slot] > 0) & (self.values.weights[slot] == 0)
        return bool(
            count >= min(fitted + tuning.refit_every, _GROWTH * fitted)
            or abs(self.mark_time[slot] - self.fitted_time[slot]) >= tuning.refit_after
            or newcomers.any()
        )

    def fit_ahead(self, slot: int) -> None:
        self._fits[slot] = self.on_fit(lambda: self._fit(slot))
        super().fit_ahead(slot)

    def _fit(self, slot: int) -> Update:
        tuning, values = self.tuning, self._value_window.at_mark(slot)
        update: Update = [(self, "fitted", self.mark[slot]), (self, "fitted_time", self.mark_time[slot])]
        middle, unit, trim = self.baseline.middle[slot], self.baseline.unit[slot], tuning.trim
        if tuning.scaling == "z-score":
            middle, trim = mean(values, 0), np.inf
            unit = np.sqrt(mean(np.square(values - middle), 0))
            unit[~(self.baseline.scale[slot] > 0) | (unit == 0)] = np.nan
            update += [(self, "z_middle", or_else(middle, self.z_middle[slot]))]
            update += [(self, "z_unit", or_else(unit, self.z_unit[slot]))]
        first = self.first_centres(slot) if self.first_centres else None
        features = _trimmed(scaled(values - middle, unit), trim)
        update += self.values.fit(slot, features, None if first is None else (first - middle) / unit)
        if tuning.changes:
            steps = scaled(self._change_window.at_mark(slot), self.baseline.scale[slot])
            update += self.changes.fit(slot, _trimmed(steps, tuning.trim))
        return update

    def current(self, slots: Array) -> Array:
        steps = self.steps
        allowed = GAP * steps.long_wait[slots, None] * steps.stride[slots]
        return np.where(np.abs(steps.time[slots, None] - steps.last_time[slots]) <= allowed, steps.last[slots], np.nan)

    def normal(self, slot: int, values: Array) -> Normal:
        models, (middle, unit) = self.values, self.range_of(np.array([slot]))
        used = (models.shares[slot] > 0).nonzero()[0]
        centres = models.expected(np.full(len(used), slot), np.ones((len(used), self.width)) / 2, used)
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
        self.baseline.forget_level(slot, variables)
        self._value_window.points[slot, : self._value_window.count[slot], variables] = np.nan
        self.z_middle[slot, variables] = np.nan
        self._fits.pop(slot, None)
        self.resume(slot, retuned=False)


def _trimmed(features: Array, largest: float) -> Array:
    return np.where(np.abs(features) > largest, np.nan, features)
