"""A scorer and the checks that read its signals, for the stations of one bank."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kmcore.stream.columns import Array, Columns
from kmcore.stream.scorer import Scorer
from kmcore.stream.series import SeriesScorer
from kmcore.stream.signals import Signals
from kmcore.stream.tuning import Tuning
from kmwatch.config.rules import Detection, Policy
from kmwatch.engine.checks import Checks
from kmwatch.engine.checks.check import WHOLE_STATION, Check, Finding, Named, Readings, Screen, Sensitivities
from kmwatch.engine.checks.evidence import Evidence
from kmwatch.engine.profiles import ProfileScorer
from kmwatch.engine.station import Station
from kmwatch.engine.verdicts import lessons
from kmwatch.times import micros


@dataclass(slots=True)
class Examination:
    """What the checks make of some rows."""

    readings: Readings
    signals: Signals
    findings: dict[int, list[Finding]]
    """By row, in the order of their checks, and the strongest first within each."""


def tuning_of(detection: Detection) -> Tuning:
    shared = {"scaling", "spread", "sigmas", "window", "value_window", "refit_every"}
    tuning = Tuning(
        **detection.model_dump(include=shared),
        changes=detection.changes.recipe() if detection.changes.enabled else None,
        values=detection.values.recipe(),
        span=Tuning().span if detection.thinning else None,
        refit_after=micros(detection.refit_after),
    )
    readings = detection.warm_up
    return tuning if readings == "auto" else replace(tuning, warm_up=readings, least_warm_up=readings)


class Detector(Columns):
    def __init__(self, width: int, policy: Policy, checks: Checks, *, profiles: bool) -> None:
        self.policy, tuning = policy, tuning_of(policy.detection)
        self.scorer: Scorer[Any] = ProfileScorer(width, tuning) if profiles else SeriesScorer(width, tuning)
        own: Sequence[Check[Any]] = checks.profiles if profiles else checks.series
        own = checks.as_printed if policy.detection.alerts == "anomalies" else own
        self.checks: dict[str, Check[Any]] = {check.name: replace(check) for check in (*checks.always, *own)}
        self._screens = [check for check in self.checks.values() if isinstance(check, Screen)]
        self._sensitivities = Sensitivities(self.checks, width)
        for check in self.checks.values():
            check.set_up(width, policy, self._sensitivities)
        self.include(self.scorer, self._sensitivities, *self.checks.values())

    def configure(self, slot: int, station: Station) -> None:
        """Set the columns that follow from the station's variables, the settings and people's verdicts."""
        names, general = station.variables, self.policy.detection.sensitivity
        variables = [Named(*each, self.policy.settings_of(each[0])) for each in zip(names, station.units, strict=True)]
        set_to = [each.settings.sensitivity or general for each in variables]
        factors = self._sensitivities.factors[slot]
        factors[:, : len(names)] = set_to
        for lesson in lessons(station, self.checks):
            factors[self._sensitivities.places[lesson.check], station.columns(lesson.variable)] /= lesson.factor
        for check in self.checks.values():
            check.configure(slot, variables)
        if isinstance(self.scorer, ProfileScorer):
            self.scorer.depth_column[slot] = names.index(station.depth) if station.depth in names else -1
        elif isinstance(self.scorer, SeriesScorer):
            self.scorer.set_compass(slot, [name in station.directions for name in names])

    def examine(self, readings: Readings, time: Array) -> Examination:
        """`time` is by which the scorer cut these rows as one of its parts. Call its `learn` before the next."""
        findings: dict[int, list[Finding]] = {}
        for screen in self._screens:
            if evidence := screen.screen(readings):
                _note(findings, screen, evidence, readings.values)
                readings.values = readings.values.copy()
                readings.values[evidence.row, evidence.variable] = np.nan
        signals = self.scorer.score(readings.rows, time, readings.values)
        for check in self.checks.values():
            if evidence := check.find(readings, signals):
                _note(findings, check, evidence, readings.values)
        return Examination(readings, signals, findings)

    def rebaseline(self, slot: int, variables: Array) -> None:
        self.scorer.rebaseline(slot, variables)
        for check in self.checks.values():
            check.forget(slot, variables)


def _note(findings: dict[int, list[Finding]], check: Check[Any], evidence: Evidence, values: Array) -> None:
    if not len(strong := (evidence.strength >= 1).nonzero()[0]):
        return
    # Rounded, so that the order is the same in any units.
    strong = strong[np.argsort(-np.log(evidence.strength[strong]).round(3), kind="stable")]
    row, variable = evidence.row[strong], evidence.variable[strong]
    observed = values[row, variable] if evidence.observed is None else evidence.observed[strong]
    observed = np.where(variable == WHOLE_STATION, np.nan, observed)
    fresh = np.ones(len(row), np.bool_) if evidence.fresh is None else evidence.fresh[strong]
    columns = (row, variable, evidence.strength[strong], evidence.expected[strong], observed, fresh)
    for at, *fields in zip(*(column.tolist() for column in columns), strict=True):
        findings.setdefault(at, []).append(Finding(check, *fields))
