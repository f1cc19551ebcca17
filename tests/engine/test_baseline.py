"""Each way in which a baseline keeps to what is usual."""

import numpy as np
import pytest

from kmcore.stream.rows import Rows
from kmcore.stream.series import SeriesScorer
from kmcore.stream.tuning import Tuning
from kmwatch.times import MINUTE
from tests.engine.rivers import A_DAY


def days(count):
    """A daily cycle from 9 to 11, whose steps are at most 0.1."""
    rows = np.arange(count * A_DAY)
    return (10 + np.sin(2 * np.pi * rows / A_DAY) + np.random.default_rng(0).uniform(-0.01, 0.01, len(rows))).round(2)


def by_day(values):
    return values.reshape(-1, A_DAY)


class Learner:
    """Its attributes are the baseline's, for its one variable."""

    def __init__(self, compass=False):
        self.scorer = SeriesScorer(1, Tuning())
        self.scorer.reserve(1)
        self.scorer.clear(0)
        self.scorer.set_compass(0, [compass])

    def take(self, values, learnable=True):
        time = (self.scorer.steps.count[0] + np.arange(len(values))) * 15 * MINUTE
        for places, rows in self.scorer.parts(Rows.of_one(len(values)), time):
            signals = self.scorer.score(rows, time[places], values[places, None])
            self.scorer.learn(signals, np.broadcast_to(learnable, values.shape)[places, None])
        return self

    def __getattr__(self, name):
        return getattr(self.scorer.baseline, name)[0, ..., 0]


def test_a_plain_cycle_is_described():
    learnt = Learner().take(days(40))
    assert (learnt.middle, learnt.unit, learnt.long_up) == pytest.approx((10, 1, 1), abs=0.15)
    assert (learnt.resolution, learnt.jitter, learnt.scale) == pytest.approx((0.01, 0.04, 0.08), rel=0.3)
    assert not learnt.still


def test_a_few_bad_days_move_no_range_but_are_the_record():
    values = days(60)
    by_day(values)[[40, 43, 46], 70:80] += [[50], [20], [9]]
    learnt = Learner().take(values)
    assert max(learnt.unit, learnt.long_up, 10 * learnt.habit) < 1.3
    assert learnt.record == pytest.approx([19, 1], abs=0.5)


def test_what_happens_often_is_a_habit_but_not_ordinary():
    values = days(60)
    by_day(values)[::3, 70:80] += 20
    learnt = Learner().take(values)
    assert min(learnt.habit, learnt.sweep, 2 * learnt.unit, learnt.long_up) > 19
    assert max(learnt.scale, learnt.jitter) < 0.2
    assert learnt.long_middle == pytest.approx(10, abs=0.2)


def test_frequent_spikes_are_neither_range_nor_sweep_and_a_clean_week_forgets_them():
    values = days(60)
    by_day(values)[:45:3, 30] += 20
    learnt = Learner().take(values)
    assert learnt.habit > 19
    assert max(learnt.unit, learnt.long_up, 5 * learnt.sweep, 5 * learnt.lately) < 1.3


def test_the_usual_range_forgets_a_season_that_the_long_range_remembers():
    values = days(100)
    by_day(values)[:40] += 5
    learnt = Learner().take(values)
    assert learnt.middle + learnt.unit < 11.5 < 15 < learnt.long_middle + learnt.long_up


def test_a_spell_of_days_is_taken_in_before_it_is_a_share_of_the_month():
    learnt = Learner().take(days(60))
    learnt.take(days(5)[: learnt.scorer.room(0)])
    learnt.take(np.r_[days(2)[:-48], days(4)[48:] + 3])
    assert min(learnt.middle + learnt.unit, learnt.long_middle + learnt.long_up) > 13.5


def test_a_young_range_is_wider():
    assert Learner().take(days(4)).unit > 1.3 * Learner().take(days(40)).unit


def test_what_may_not_be_learnt_leaves_the_baseline_as_it_was_however_long_it_lasts():
    values = days(150)
    values[30 * A_DAY :] *= 20
    learnt = Learner().take(values, np.arange(len(values)) < 31 * A_DAY)
    assert (learnt.middle, learnt.unit) == pytest.approx((10, 1), abs=0.15)
    assert learnt.scale < 0.2


def test_a_variable_that_holds_one_value_is_still_and_has_a_range_of_some_steps():
    values = np.full(40 * A_DAY, 7.0)
    values[::50] = 7.1
    learnt = Learner().take(values)
    assert learnt.still
    assert min(learnt.unit, learnt.scale, learnt.habit) > 0.19


def test_a_gross_value_in_warm_up_is_left_out():
    values = days(3)[:200]
    values[40:70] += 100
    learnt = Learner().take(values)
    assert learnt.unit < 3
    assert learnt.left_out > 100


def test_a_newcomer_has_no_range_until_it_has_shown_enough():
    learnt = Learner().take(np.full(30 * A_DAY, np.nan))
    late = np.r_[np.full(learnt.scorer.room(0) - 20, np.nan), days(1)[:20]]
    assert np.isnan(learnt.take(late).unit)
    assert learnt.take(days(5)).unit > 1


def test_a_forgotten_level_is_learnt_afresh_and_the_steps_are_kept():
    learnt = Learner().take(days(40))
    learnt.scorer.rebaseline(0, np.array([0]))
    assert np.isnan(learnt.middle)
    assert learnt.scale > 0
    learnt.take(days(10) + 50)
    assert (learnt.middle, learnt.long_middle) == pytest.approx((60, 60), abs=0.2)
    assert learnt.long_down < 3


def test_a_compass_has_steps_and_no_range():
    learnt = Learner(compass=True).take((days(20) - 10) * 20 % 360)
    assert np.isnan(learnt.middle)
    assert learnt.habit < 3


def test_a_wild_first_value_costs_the_range_no_precision():
    plain, wild = (Learner().take(np.r_[first, days(10)]) for first in (10, 1e12))
    np.testing.assert_allclose([wild.middle, wild.unit], [plain.middle, plain.unit], atol=0.02)
