"""Scores each profile whole, against the float's earlier profiles at like depth.

The model on changes sees how far each level sticks out from its neighbours, and the model on values how far it lies
from the earlier profiles. Profiles are rare, so both are refitted after each.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from kmcore.stream.columns import Array, Column, Update, install, newest
from kmcore.stream.models import Models, scaled
from kmcore.stream.rows import Rows
from kmcore.stream.scorer import Normal, Scorer
from kmcore.stream.signals import Signals
from kmcore.stream.statistics import mean, or_zero
from kmcore.stream.tuning import LARGEST_VALUE, Tuning
from kmwatch.engine.profiles.memory import Memory
from kmwatch.engine.profiles.order import out_of_order
from kmwatch.engine.profiles.profile import Profile

_WINDOW = 1000
"""Levels that the models are fitted on."""
_LEAST_S = 0.35


@dataclass
class ProfileSignals(Signals):
    """Of one profile. The arrays that it adds follow `profile.levels`, which are its sound rows in order of depth."""

    slot: int
    time: int
    depth_column: int
    disordered: Array
    """The rows that are out of order."""
    profile: Profile
    protrusion: Array
    """[level, variable]: how far it sticks out from its neighbours, in units of the usual roughness."""
    change_score: Array
    value_score: Array
    memory: Memory


class ProfileScorer(Scorer[ProfileSignals]):
    margin = 2
    depth_column: Array
    count: Array
    features: Array
    """[slot, level, (protrusion, departure), variable]."""

    def __init__(self, width: int, tuning: Tuning) -> None:
        super().__init__(width, tuning)
        pooled = tuning.spread == "pooled"
        self.memory = Memory(width)
        self.changes = Models("changes", width, tuning.changes or tuning.values, pooled=pooled, least_s=_LEAST_S)
        self.values = Models("values", width, tuning.values, pooled=pooled, least_s=_LEAST_S)
        self.include(self.memory, self.changes, self.values)
        self.declare(
            "levels",
            depth_column=Column(-1, (), np.int16),
            count=Column(0, (), np.int64),
            fitted=Column(0, (), np.int64),
            fitted_time=Column(np.nan),
            features=Column(np.nan, (_WINDOW, 2, width), np.float32, "count"),
        )

    def parts(self, rows: Rows, time: Array) -> Iterator[tuple[Array, Rows]]:
        begins = np.append(True, (time[1:] != time[:-1]) | (rows.slot[1:] != rows.slot[:-1]))
        for start, end in pairwise([*begins.nonzero()[0].tolist(), len(time)]):
            yield np.arange(start, end), Rows.of_one(end - start, rows.slot.item(start))

    def score(self, rows: Rows, time: Array, values: Array) -> ProfileSignals:
        slot, values = rows.slot.item(0), values.clip(-LARGEST_VALUE, LARGEST_VALUE)
        column = self.depth_column.item(slot)
        depth = np.abs(values[:, column]) if column >= 0 else np.full(len(values), np.nan)
        placed = (depth == depth).nonzero()[0]
        wrong = out_of_order(depth[placed])
        levels = placed[~wrong]
        levels = levels[np.unique(depth[levels], return_index=True)[1]]
        profile = Profile.of(levels, depth[levels], values[levels], column)

        outlook = self.memory.outlook(slot, profile.depth)
        protrusion = scaled(profile.beyond, np.maximum(outlook.roughness, profile.roughness()))
        departure = scaled(profile.values - outlook.expected, outlook.spread)
        by_changes, by_values = np.full((2, len(levels)), np.nan)
        self.values.score(slot, np.ascontiguousarray(departure, np.float64), by_values)
        if self.tuning.changes:
            self.changes.score(slot, np.ascontiguousarray(protrusion, np.float64), by_changes)
        spiky = (by_changes > or_zero(by_values))[:, None]

        def by_row(array: Array, fill: float = np.nan) -> Array:
            whole = np.full((len(values), *array.shape[1:]), fill, array.dtype)
            whole[levels] = array
            return whole

        evaluated = by_row(profile.beyond == profile.beyond, False)
        evaluated[placed, column] = True
        return ProfileSignals(
            rows,
            score=by_row(np.fmax(by_changes, by_values)),
            culprit=by_row(np.abs(or_zero(np.where(spiky, protrusion, departure))).argmax(axis=1), 0),
            values=values,
            expected=by_row(np.where(spiky, profile.smooth, outlook.expected)),
            middle=by_row(outlook.expected),
            unit=by_row(outlook.spread),
            departure=by_row(departure),
            evaluated=evaluated,
            renewed=rows.starts,
            slot=slot,
            time=time.item(0),
            depth_column=column,
            disordered=placed[wrong],
            profile=profile,
            protrusion=protrusion,
            change_score=by_changes,
            value_score=by_values,
            memory=self.memory,
        )

    def learn(self, signals: ProfileSignals, learnable: Array) -> None:
        slot, (levels, depth, values, _, _) = signals.slot, signals.profile
        if not len(levels):
            return
        learnable = learnable[levels]
        self.memory.learn(slot, Profile.of(levels, depth, np.where(learnable, values, np.nan), signals.depth_column))
        features = np.stack([signals.protrusion, signals.departure[levels]], axis=1)
        features[(np.abs(features) > self.tuning.trim) | ~learnable[:, None]] = np.nan
        if len(features := features[~np.isnan(features).all(axis=(1, 2))]):
            self.features[slot, (self.count[slot] + np.arange(len(features))) % self.features.shape[1]] = features
            self.count[slot] += len(features)
            install(self.on_fit(lambda: self._fit(slot, signals.time)), slot)

    def _fit(self, slot: int, time: float) -> Update:
        window = newest(self.features[slot], self.count.item(slot), _WINDOW)
        update = self.changes.fit(slot, window[:, 0]) + self.values.fit(slot, window[:, 1])
        return [*update, (self, "fitted", self.count[slot]), (self, "fitted_time", time)]

    def current(self, slots: Array) -> Array:
        return np.full((len(slots), self.width), np.nan)

    def normal(self, slot: int, values: Array) -> Normal:
        """Centres are shown as departures from the mean of the expected profile."""
        outlook = self.memory.outlook(slot, np.abs(values[:, self.depth_column[slot]]))
        used = self.values.shares[slot] > 0
        centres = mean(outlook.expected, 0) + self.values.centres[slot, used] * mean(outlook.spread, 0)
        margin = self.margin * outlook.spread
        return Normal(outlook.expected - margin, outlook.expected + margin, centres, self.values.shares[slot, used])

    def resume(self, slot: int, *, retuned: bool) -> None:
        if retuned and self.fitted[slot]:
            self.changes.clear(slot)
            self.values.clear(slot)
            install(self._fit(slot, self.fitted_time.item(slot)), slot)

    def rebaseline(self, slot: int, variables: Array) -> None:
        self.memory.values[slot, : self.memory.count[slot], :, variables] = np.nan
