"""How each reading of a series stands against its station's baseline and two models."""

from math import isnan
from typing import TYPE_CHECKING

import numpy as np

from kmcore.stream.baseline import Baseline
from kmcore.stream.columns import Array
from kmcore.stream.compiling import compiled
from kmcore.stream.models import embedding, scaled, score_of
from kmcore.stream.signals import SeriesSignals
from kmcore.stream.statistics import largest_known, smaller
from kmcore.stream.steps import Stepped
from kmcore.stream.tuning import DAY, SHORTEST_DAY

if TYPE_CHECKING:
    from kmcore.stream.series import SeriesScorer

PERIOD_DAYS = 5
"""The most days between two checkpoints."""
_STALE_DAYS = 15
"""After an outage of this many days, the usual range is twice as wide until the next checkpoint."""


@compiled
def measure(
    scorer: SeriesScorer, signals: SeriesSignals, stepped: Stepped, baseline: Baseline, times: Array, news: Array
) -> bool:
    """Fill in the signals, and say whether any value is suspect. `news` is room for a row."""
    any_suspect = False
    for row in range(len(times)):
        slot = signals.rows.slot[row]
        judged = signals.judged[row] = scorer.fitted[slot] > 0
        stretch = _staleness(scorer, slot, times[row]) if judged else np.nan
        for variable in range(len(news)):
            own, cell, value = (slot, variable), (row, variable), signals.values[row, variable]
            middle, unit = signals.middle[cell], signals.unit[cell] = scorer.middle[own], scorer.unit[own] * stretch
            signals.step_size[cell] = scaled(stepped.step[cell], baseline.scale[own])
            signals.departure[cell] = scaled(value - middle, unit)
            news[variable] = news_in(signals.departure[cell], stepped.earlier[cell] - middle, unit, scorer.by_range)
            above = value - baseline.long_middle[own]
            signals.rarity[cell] = above / (baseline.long_up[own] if above > 0 else -baseline.long_down[own]) / stretch
            signals.expected[cell] = stepped.before[cell]

        by_changes = score_of(scorer.changes, slot, signals.step_size[row])[0]
        by_values, nearest = score_of(scorer.values, slot, news)
        signals.score[row], signals.value_score[row] = largest_known(by_changes, by_values), by_values
        usual = signals.usual_distance[row] = scorer.values.mean[slot, nearest]
        signals.distance[row] = usual + by_values * scorer.values.s[slot, nearest]
        signals.culprit[row] = 0
        if by_changes >= largest_known(by_values, scorer.tuning.sigmas):
            _blame_a_step(signals, row)
        elif by_values >= scorer.tuning.sigmas or signals.distance[row] >= 1:
            _blame_a_value(scorer, signals, row, news, nearest)

        for variable in range(len(news)):
            own, cell, size = (slot, variable), (row, variable), abs(signals.step_size[row, variable])
            large = size > 1 and by_changes >= scorer.tuning.suspect
            # Months of spikes raise a scale, and make clusters of their own, but hardly move the ordinary step.
            large |= judged and abs(stepped.step[cell]) > scorer.tuning.suspect_jitter * baseline.jitter[own]
            signals.suspect[cell] = (large or scorer.was_large[own]) and not isnan(size)
            signals.evaluated[cell] = judged and not (isnan(size) and isnan(signals.departure[cell]))
            any_suspect |= signals.suspect[cell]
            if not isnan(signals.values[cell]):
                scorer.was_large[own] = large
    return any_suspect


def news_in(departure: float, earlier: float, unit: float, by_range: bool) -> float:
    """As far as a value was already out of range a day ago, it is no news. `earlier` is measured from the middle."""
    if not (by_range and abs(departure) > 1):
        return departure
    side = 1 if departure > 0 else -1
    return departure - side * smaller(abs(departure) - 1, largest_known(side * scaled(earlier, unit) - 1, 0.0))


def _staleness(scorer: SeriesScorer, slot: int, time: int) -> float:
    """How much wider the ranges are for being old."""
    day = largest_known(float(DAY), SHORTEST_DAY * scorer.steps.interval[slot])
    overdue = largest_known(abs(time - scorer.mark_time[slot]) / day - 2 * PERIOD_DAYS, 0.0)
    return 1 + smaller(overdue / _STALE_DAYS, 2.0)


def _blame_a_step(signals: SeriesSignals, row: int) -> None:
    most = 0.0
    for variable in range(signals.values.shape[1]):
        size = abs(signals.step_size[row, variable])
        if size > most:
            signals.culprit[row], most = variable, size


def _blame_a_value(scorer: SeriesScorer, signals: SeriesSignals, row: int, news: Array, nearest: int) -> None:
    """What was expected is then the nearest centre."""
    slot, most, shrink = signals.rows.slot[row], 0.0, embedding(scorer.values, news)
    for variable in range(len(news)):
        centre = scorer.values.centres[slot, nearest, variable] / shrink
        signals.expected[row, variable] = signals.middle[row, variable] + centre * signals.unit[row, variable]
        gap = news[variable] - centre
        blame = gap * gap * scorer.values.weights[slot, variable]
        if blame > most:
            signals.culprit[row], most = variable, blame
