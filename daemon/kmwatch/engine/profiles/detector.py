"""Judges each profile whole, against physics and against the float's earlier profiles at like depth.

The model on changes sees how far each level sticks out from its neighbours, and the model on values how far it lies
from the earlier profiles. Profiles are rare, so both are refitted after each.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from kmcore.stream.columns import Array, Column, Update, install, newest
from kmcore.stream.evidence import Evidence, Finding, Portrait
from kmcore.stream.judge import LARGEST_VALUE, Judge
from kmcore.stream.models import Models, scaled
from kmcore.stream.rows import Rows, write
from kmcore.stream.statistics import mean, or_zero
from kmcore.stream.tuning import Tuning
from kmwatch.engine.profiles import argo
from kmwatch.engine.profiles.memory import GRID, Memory, Outlook, resample
from kmwatch.engine.profiles.offsets import deep_offset
from kmwatch.engine.profiles.profile import Profile

WINDOW = 1000
"""Levels that the models are fitted on."""
FAULTY = 4
SPIKE_SCORE = 30.0
FAR_SCORE = 40.0
UNBALANCED = 2.5
"""A salinity spike that temperature does not balance counts at this many times the usual roughness."""
ORDINARY = 2
LEAST_S = 0.35


class ProfileDetector(Judge):
    roles: Array
    """The columns of depth, temperature and salinity, or −1."""
    offset: Array
    """Whether each variable's deep offset is going on."""
    count: Array
    features: Array
    """Of each level, for the two models."""

    def __init__(self, width: int, tuning: Tuning) -> None:
        super().__init__(width, tuning)
        self.memory = Memory(width)
        pooled = tuning.spread == "pooled"
        self.changes = Models(
            width, tuning.changes or tuning.values, pooled=pooled, least_s=LEAST_S, most_points=WINDOW
        )
        self.values = Models(width, tuning.values, pooled=pooled, least_s=LEAST_S, most_points=WINDOW)
        self.declare(
            roles=Column(-1, (3,), np.int16),
            offset=Column(False, (width,), np.bool_),
            count=Column(0, (), np.int64),
            fitted=Column(0, (), np.int64),
            fitted_time=Column(np.nan),
            features=Column(np.nan, (WINDOW, 2, width), np.float32, "count"),
        )

    def name_variables(self, slot: int, variables: Sequence[str], depth: str | None) -> None:
        self.roles[slot] = argo.roles(variables, depth)

    def judge(self, rows: Rows, time: Array, values: Array) -> Iterator[Evidence]:
        begins = rows.first.copy()
        begins[1:] |= time[1:] != time[:-1]
        for start, end in pairwise([*begins.nonzero()[0].tolist(), len(time)]):
            profile = values[start:end].clip(-LARGEST_VALUE, LARGEST_VALUE)
            yield from self._judge(rows.slot.item(start), rows.number[start:end], time.item(start), profile)

    def _judge(self, slot: int, places: Array, time: int, values: Array) -> Iterator[Evidence]:
        size, depth_column = len(values), self.roles.item(slot, 0)
        evidence = Evidence(
            places,
            Rows(np.full(size, slot)),
            score=np.full(size, np.nan, np.float32),
            culprit=np.zeros(size, np.intp),
            observed=values,
            expected=np.full(values.shape, np.nan),
            low=np.full(values.shape, np.nan),
            high=np.full(values.shape, np.nan),
            evaluated=np.zeros(values.shape, np.bool_),
            findings=np.zeros(values.shape, np.uint8),
            distrusted=np.zeros(values.shape, np.bool_),
        )
        if depth_column < 0 or not len(levels := (~np.isnan(values[:, depth_column])).nonzero()[0]):
            yield evidence
            return
        depth = np.abs(values[:, depth_column])
        evidence.evaluated[levels, depth_column] = True
        disordered = argo.out_of_order(depth[levels])
        wrong = levels[disordered]
        evidence.find(Finding.PRESSURE, wrong, np.full(len(wrong), depth_column), values[wrong - 1, depth_column])

        levels = levels[~disordered]
        levels = levels[depth[levels].argsort()]
        profile = Profile.of(levels, depth[levels], values[levels], depth_column)
        outlook = self.memory.outlook(slot, profile.depth)
        protrusions = scaled(profile.beyond, np.maximum(outlook.roughness, profile.roughness()))
        features = np.stack([protrusions, scaled(profile.values - outlook.expected, outlook.spread)], axis=1)
        self._score(evidence, slot, levels, features, outlook, profile.values - profile.beyond)
        self._test_physics(evidence, slot, profile, protrusions)
        self._test_offsets(evidence, slot, profile)
        yield evidence

        if evidence.rebaselined:
            self.rebaseline(slot, np.array(evidence.rebaselined))
        distrusted = (evidence.findings[levels] > 0) | self.offset[slot]
        profile = Profile.of(levels, profile.depth, np.where(distrusted, np.nan, profile.values), depth_column)
        self.memory.learn(slot, profile)
        features[(np.abs(features) > FAULTY) | distrusted[:, None]] = np.nan
        if len(features := features[~np.isnan(features).all(axis=(1, 2))]):
            write(self.features, *Rows(np.full(len(features), slot)).append(self.count), features)
            install(self.on_fit(lambda: self._fit(slot, time)), slot)

    def _score(
        self, evidence: Evidence, slot: int, levels: Array, features: Array, outlook: Outlook, smooth: Array
    ) -> None:
        slots, tuning = np.full(len(levels), slot), self.tuning
        by_changes, by_values = (
            self.changes.score(slots, features[:, 0])[0],
            self.values.score(slots, features[:, 1])[0],
        )
        if tuning.changes is None:
            by_changes[:] = np.nan
        sizes, spiky = np.abs(or_zero(features)), by_changes > or_zero(by_values)
        evidence.score[levels] = np.fmax(by_changes, by_values)
        evidence.culprit[levels] = np.where(spiky[:, None], sizes[:, 0], sizes[:, 1]).argmax(axis=1)
        evidence.expected[levels] = np.where(spiky[:, None], smooth, outlook.expected)
        evidence.low[levels] = outlook.expected - ORDINARY * outlook.spread
        evidence.high[levels] = outlook.expected + ORDINARY * outlook.spread
        evidence.evaluated[levels] |= ~np.isnan(features).all(axis=1)

        tests = [
            (Finding.OFFSET, by_values >= FAR_SCORE / tuning.sensitivity, sizes[:, 1], outlook.expected),
            (Finding.SPIKE, by_changes >= SPIKE_SCORE / tuning.sensitivity, sizes[:, 0], smooth),
        ]
        if tuning.alerts == "anomalies":
            tests = [(Finding.DISTANCE, evidence.score[levels] >= tuning.sigmas, sizes.max(axis=1), outlook.expected)]
        for finding, guilty, blame, expected in tests:
            variable = blame[guilty].argmax(axis=1)
            evidence.find(finding, levels[guilty], variable, expected[guilty, variable])

    def _test_physics(self, evidence: Evidence, slot: int, profile: Profile, protrusions: Array) -> None:
        _, temperature, salinity = self.roles[slot].tolist()
        levels, depth, values, beyond, bends = profile
        smooth, oddness = values - beyond, np.abs(or_zero(protrusions))
        for column, limits in ((temperature, argo.TEMPERATURE_SPIKES), (salinity, argo.SALINITY_SPIKES)):
            if column < 0:
                continue
            found = argo.spikes(depth, beyond[:, column], limits)
            if column == salinity and temperature >= 0:
                # Real layers are warmer where they are saltier, which keeps their density in line.
                unbalanced = beyond[:, salinity] * bends[:, temperature] < 0
                unbalanced &= depth > argo.SEASONAL
                found |= unbalanced & (oddness[:, salinity] > UNBALANCED / self.tuning.sensitivity)
            evidence.evaluated[levels, column] = True
            evidence.find(Finding.SPIKE, levels[found], np.full(found.sum(), column), smooth[found, column])
        if temperature >= 0 and salinity >= 0:
            sound = np.where(evidence.distrusted[levels], np.nan, values)
            upper, found = argo.inversions(depth, sound[:, temperature], sound[:, salinity])
            variable = np.where(oddness[found, temperature] > oddness[found, salinity], temperature, salinity)
            evidence.find(Finding.DENSITY, levels[found], variable, smooth[found, variable])
            for pair in (upper, found):
                evidence.distrusted[np.ix_(levels[pair], (temperature, salinity))] = True

    def _test_offsets(self, evidence: Evidence, slot: int, profile: Profile) -> None:
        """Temperature is left out: its sensors hold steady, and deep water's does not."""
        sound = np.where(evidence.distrusted[profile.levels], np.nan, profile.values)
        profiles = np.concatenate((self.memory.history(slot), resample(profile.depth, sound, GRID)[None]))
        for variable in set(range(self.width)) - set(self.roles[slot, :2].tolist()):
            offset, least = deep_offset(profiles[:, :, variable], self.memory.resolution.item(slot, variable))
            if offset != offset:
                continue
            # Half the size keeps it going, so that a borderline offset does not come and go.
            going = self.offset[slot, variable]
            self.offset[slot, variable] = abs(offset) * self.tuning.sensitivity * (1 + going) > least
            if self.offset[slot, variable] and not going:
                deepest = profile.levels[(~np.isnan(sound[:, variable])).nonzero()[0][-1:]]
                evidence.find(
                    Finding.OFFSET, deepest, np.array([variable]), evidence.observed[deepest, variable] - offset
                )
        evidence.lasting[Finding.OFFSET] = np.broadcast_to(self.offset[slot], evidence.findings.shape)

    def _fit(self, slot: int, time: float) -> Update:
        window = newest(self.features[slot], self.count.item(slot), WINDOW)
        update = self.changes.fit(slot, window[:, 0]) + self.values.fit(slot, window[:, 1])
        return [*update, (self, "fitted", self.count[slot]), (self, "fitted_time", time)]

    @property
    def weights(self) -> Array:
        return self.values.weights

    def current(self, slots: Array) -> Array:
        return np.full((len(slots), self.width), np.nan)

    def portray(self, slot: int, values: Array) -> Portrait:
        """Centres are shown as departures from the mean of the expected profile."""
        outlook = self.memory.outlook(slot, np.abs(values[:, self.roles[slot, 0]]))
        used = self.values.shares[slot] > 0
        centres = mean(outlook.expected, 0) + self.values.centres[slot, used] * mean(outlook.spread, 0)
        margin = ORDINARY * outlook.spread
        return Portrait(outlook.expected - margin, outlook.expected + margin, centres, self.values.shares[slot, used])

    def resume(self, slot: int, *, retuned: bool) -> None:
        if retuned and self.fitted[slot]:
            self.changes.clear(slot)
            self.values.clear(slot)
            install(self._fit(slot, self.fitted_time.item(slot)), slot)

    def rebaseline(self, slot: int, variables: Array) -> None:
        self.memory.values[slot, : self.memory.count[slot], :, variables] = np.nan
        self.offset[slot, variables] = False
