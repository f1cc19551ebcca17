"""Scores rows from many stations at once, learns from them, and refits each station's models as they fall due.

Parameters are frozen between a station's checkpoints, which fall by its count of readings. What is fitted on the
windows as they stood at one checkpoint takes effect at the next. So the fit may be done at any moment in between,
and the verdicts depend neither on that moment nor on how the rows were batched.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kmcore.stream import regime
from kmcore.stream.changes import FEWEST_STEPS, Changes
from kmcore.stream.columns import Array, Column, Update, install, newest
from kmcore.stream.days import MOST_AT_ONCE, Days
from kmcore.stream.evidence import Evidence, Finding, Portrait
from kmcore.stream.judge import LARGEST_VALUE, Judge
from kmcore.stream.rows import Rows, write
from kmcore.stream.statistics import or_zero
from kmcore.stream.steps import Steps
from kmcore.stream.stuck import Stuck
from kmcore.stream.tuning import DAY, LAG, Tuning
from kmcore.stream.values import ORDINARY, Placed, Values

LONGEST_LAG = 6 * DAY
SHORTEST_LAG = 8
GROWTH = 1.4
"""A window that has grown by this much is refitted."""


class Scores(NamedTuple):
    changes: Array
    change_features: Array
    values: Array
    nearest: Array
    placed: Placed

    @property
    def larger(self) -> Array:
        larger: Array = np.fmax(self.changes, self.values)
        return larger


class Detector(Judge):
    clock: Array
    next_checkpoint: Array
    mark: Array
    """At the last checkpoint: the count of readings, and of entries in the windows of changes and of values."""
    mark_time: Array
    scored: Array
    scores: Array

    def __init__(self, width: int, tuning: Tuning) -> None:
        super().__init__(width, tuning)
        self._margin = ORDINARY if tuning.scaling == "range" else tuning.sigmas
        self.steps = Steps(width)
        self.changes = Changes(width, tuning)
        self.values = Values(width, tuning)
        self.stuck = Stuck(width, tuning.sensitivity)
        self.days = Days(width, tuning)
        self.declare(
            clock=Column(-np.inf),
            next_checkpoint=Column(tuning.warm_up * 3 // 4, (), np.int64),
            mark=Column(0, (3,), np.int64),
            mark_time=Column(np.nan),
            fitted=Column(0, (), np.int64),
            fitted_time=Column(np.nan),
            scored=Column(0, (), np.int64),
            scores=Column(np.nan, (2 * LAG,), np.float32, "scored"),
        )
        self._reviewed: dict[int, Update] = {}

    def judge(self, rows: Rows, time: Array, values: Array) -> Iterator[Evidence]:
        time = time.astype(np.float64)
        values = values.clip(-LARGEST_VALUE, LARGEST_VALUE)
        clock = rows.highest(time, self.clock)
        in_order = bool((clock == time).all())
        stations, starts, stops = rows.stations, rows.starts, rows.ends + 1
        while len(stations):
            # Each station goes as far as its next checkpoint, and as many days as its rings can take at once.
            sizes = np.minimum(stops - starts, self.room(stations))
            horizon = clock[starts] + (MOST_AT_ONCE - 1) * self.days.length[stations]
            for long in (clock[starts + sizes - 1] >= horizon).nonzero()[0].tolist():
                sizes[long] = clock[starts[long] : stops[long]].searchsorted(horizon[long])
            part = rows if sizes.sum() == len(rows.slot) else Rows(stations.repeat(sizes))
            taken = starts.repeat(sizes) + part.rank
            yield from self._judge(taken, part, time[taken], clock[taken], values.take(taken, axis=0), in_order)
            unfinished = starts + sizes < stops
            stations, starts, stops = stations[unfinished], (starts + sizes)[unfinished], stops[unfinished]

    def room(self, slots: Array | int) -> Array:
        """How many more readings fall under the parameters now in force."""
        room: Array = self.next_checkpoint[slots] - self.steps.count[slots]
        return room

    def score(self, slot: Array, step: Array, values: Array, low: Array, high: Array) -> Scores:
        """Both models' scores, which change nothing. `low` and `high` are the usual range, or NaN."""
        features = self.changes.features(slot, step)
        placed = self.values.place(slot, values, low, high, self.changes.scale)
        by_changes, _ = self.changes.models.score(slot, features)
        return Scores(by_changes, features, *self.values.models.score(slot, placed.features), placed)

    def _judge(
        self, places: Array, rows: Rows, time: Array, clock: Array, values: Array, in_order: bool
    ) -> Iterator[Evidence]:
        stepped = self.steps.take(rows, time, values, in_order=in_order)
        today = self.days.take(rows, clock, stepped.current)
        scores = self.score(rows.slot, stepped.step, np.where(rows.of(self.steps.compass), np.nan, values), *today[:2])
        evidence = self._weigh(
            places, rows, scores, np.where(values == values, values, stepped.current), stepped.before
        )

        if self.tuning.alerts == "evidence":
            self.changes.check(evidence, stepped, scores.change_features, self.steps.recent)
            self.values.check(evidence, scores.placed, scores.values, scores.nearest, today)
            self.days.check(evidence, today, self.changes.scale)
            flat_runs = self.stuck.check(evidence, stepped, self.steps.recent, self.changes.resolution)
            yield evidence
            distrusted = evidence.distrusted
            self.stuck.learn(rows, flat_runs * ~distrusted)
        else:
            row = (evidence.score >= self.tuning.sigmas).nonzero()[0]
            evidence.find(Finding.DISTANCE, row, evidence.culprit[row], evidence.expected[row, evidence.culprit[row]])
            yield evidence
            distrusted = np.zeros_like(evidence.distrusted)

        score = evidence.score
        if distrusted.any():
            stepped.step[distrusted] = stepped.current[distrusted] = np.nan
            score = np.where(distrusted.any(axis=1), np.nan, score)
        self.changes.learn(rows, stepped.numbers, stepped.step)
        self.values.learn(rows, stepped.numbers, stepped.current)
        write(self.scores, *rows.append(self.scored), score)
        rows.keep(self.clock, clock)
        if len(due := rows.stations[self.room(rows.stations) <= 0]):
            self._checkpoint(due)

    def _weigh(self, places: Array, rows: Rows, scores: Scores, observed: Array, before: Array) -> Evidence:
        """The 3σ rule's verdict: for each anomaly, the variable to blame and what it was expected to read."""
        score, placed = scores.larger, scores.placed
        culprit, expected = np.zeros(len(score), np.intp), before.copy()
        if len(anomalies := (score >= self.tuning.sigmas).nonzero()[0]):
            centres, blame = self.values.expected(rows.slot, placed, scores.nearest, anomalies)
            by_values = scores.values[anomalies] == score[anomalies]
            change = or_zero(np.abs(scores.change_features[anomalies]))
            culprit[anomalies] = np.where(by_values, blame.argmax(axis=1), change.argmax(axis=1))
            expected[anomalies[by_values]] = centres[by_values]
        margin = placed.unit * self._margin
        return Evidence(
            places,
            rows,
            score,
            culprit,
            observed,
            expected,
            low=placed.middle - margin,
            high=placed.middle + margin,
            evaluated=(placed.features == placed.features) | (scores.change_features == scores.change_features),
            findings=np.zeros(observed.shape, np.uint8),
            distrusted=np.zeros(observed.shape, np.bool_),
        )

    def _checkpoint(self, slots: Array) -> None:
        for slot in slots.tolist():
            if slot in self.waiting:
                self.review(slot)
            install(self._reviewed.pop(slot, []), slot)
            self.waiting[slot] = None
        count, interval = self.steps.count[slots], self.steps.interval[slots]
        self.stuck.checkpoint(slots, interval, self.changes.resolution[slots])
        self.days.checkpoint(slots, interval)
        self.values.checkpoint(slots, count, interval)
        self._mark(slots)
        self.mark_time[slots] = self.clock[slots]
        lag = np.fmin(np.minimum(count // 2, LAG), LONGEST_LAG / np.fmin.reduce(interval, axis=1))
        lag = np.where(count < self.tuning.warm_up, self.tuning.warm_up - count, np.maximum(lag, SHORTEST_LAG))
        self.next_checkpoint[slots] = count + np.minimum(lag, LAG)

    def _mark(self, slots: Array) -> None:
        self.mark[slots] = np.stack([part.count[slots] for part in (self.steps, self.changes, self.values)], axis=1)

    def review(self, slot: int) -> None:
        """Work out what takes effect at the slot's next checkpoint."""
        super().review(slot)
        update = self.steps.fit(slot, self.mark.item(slot, 0))
        self._reviewed[slot] = update + self.on_fit(lambda: self._fit(slot)) if self._is_due(slot) else update

    def _is_due(self, slot: int) -> bool:
        count, fitted, tuning = self.mark.item(slot, 0), self.fitted.item(slot), self.tuning
        if count + LAG < tuning.warm_up:
            return False
        if count >= min(fitted + tuning.refit_every, GROWTH * fitted):
            return True
        if self.mark_time[slot] - self.fitted_time[slot] >= tuning.refit_after:
            return True
        if (unknown := np.isnan(self.values.unit[slot]) & ~self.steps.compass[slot]).any():
            steps = newest(self.steps.recent[slot], count, LAG)[:, unknown]
            if ((steps == steps).sum(axis=0) >= FEWEST_STEPS)[(np.abs(steps) > 0).any(axis=0)].any():
                return True
        return tuning.alerts == "evidence" and regime.has_changed(
            newest(self.scores[slot], count, min(LAG, count - fitted))
        )

    def _fit(self, slot: int) -> Update:
        count, changes, values = self.mark[slot].tolist()
        scale, update = self.changes.fit(slot, changes)
        update += self.values.fit(slot, values, scale, self.first_centres(slot) if self.first_centres else None)
        return [*update, (self, "fitted", count), (self, "fitted_time", self.mark_time[slot])]

    def current(self, slots: Array) -> Array:
        steps = self.steps
        return np.where(
            self.clock[slots, None] <= np.fmax(steps.last_time[slots], -LARGEST_VALUE) + steps.gap[slots],
            steps.last[slots],
            np.nan,
        )

    def portray(self, slot: int, values: Array) -> Portrait:
        models, slots = self.values.models, np.array([slot])
        low, high = self.days.ranges[slots, (self.days.count[slot] - 1) % self.days.ranges.shape[1]].transpose(1, 0, 2)
        middle, unit, _ = self.values.place(slots, low, low, high, self.changes.scale)
        used = (models.shares[slot] > 0).nonzero()[0]
        centres = models.expected(slots.repeat(len(used)), np.ones((len(used), self.width)) / 2, used)
        centres = np.where(models.weights[slot] > 0, middle + centres * unit, np.nan)
        return Portrait(middle - unit * self._margin, middle + unit * self._margin, centres, models.shares[slot, used])

    @property
    def weights(self) -> Array:
        return self.values.models.weights

    def release(self, slot: int) -> None:
        super().release(slot)
        self._reviewed.pop(slot, None)

    def resume(self, slot: int, *, retuned: bool) -> None:
        if retuned and self.fitted[slot]:
            self.changes.models.clear(slot)
            self.values.models.clear(slot)
            self._mark(np.array([slot]))
            install(self._fit(slot), slot)
        if self.mark[slot, 0]:
            self.waiting[slot] = None

    def interrupt(self, slot: int, variables: Array) -> None:
        self.steps.last[slot, variables] = np.nan

    def rebaseline(self, slot: int, variables: Array) -> None:
        """The variables keep their scale of change, so jumps are still seen meanwhile."""
        self.interrupt(slot, variables)
        self.days.forget(slot, variables)
        self.values.window[slot, : self.values.count[slot], variables] = np.nan
        self.values.middle[slot, variables] = self.values.unit[slot, variables] = np.nan
        # The station's clock may have been set back, so only the other variables still say what time it is.
        self.steps.last_time[slot, variables] = -np.inf
        self.clock[slot] = self.steps.last_time[slot].max()
        if self._reviewed.pop(slot, None) is not None:
            self.waiting[slot] = None
