import re

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from kmwatch.times import DAY, MINUTE
from kmwatch.web.axes import GRID, time_axis
from kmwatch.web.plots import plot_track
from kmwatch.web.tracks import Slices, Tracks, extremes
from tests.web.judged import Shelf, judged


def tracks(time, values, depth=None, part_rows=100_000, slices=800, **judging):
    whole = judged("s", time, values, **judging)
    found = Tracks(Slices(whole.time.item(0), whole.time.item(-1), slices), depth)
    for part in Shelf({"s": whole}, part_rows).readings("s"):
        found.add(part)
    return found.worth_showing()


def plot(time, values, flags=1, depths=None, focus=None, **judging):
    columns = {"x": values} if depths is None else {"x": values, "depth": depths}
    track = tracks(time, columns, None if depths is None else "depth", flags=np.c_[flags], **judging)["x"]
    return plot_track(track, focus=focus)


def points(path):
    return np.array(re.findall(r"(-?\d+) (-?\d+)", path), int)


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(-9, 9))))
def test_thinning_keeps_each_bins_least_and_greatest(pairs):
    bins, values = np.array(sorted(pairs, key=lambda pair: pair[0]), np.int64).reshape(-1, 2).T
    kept = extremes(values, bins)
    for each in set(bins):
        whole, thinned = values[bins == each], values[kept][bins[kept] == each]
        assert sorted(thinned) == sorted({whole.min(), whole.max()})


@given(st.lists(st.tuples(st.integers(-9, 9), st.sampled_from([1, 3, 4])), min_size=1), st.integers(1, 9))
def test_thinning_part_by_part_gives_the_same_as_all_at_once(readings, part_rows):
    values, flags = np.array(readings).T
    whole, by_parts = (
        tracks(np.arange(len(values)), {"x": values}, None, rows, 3, flags=np.c_[flags])["x"].readings
        for rows in (len(values), part_rows)
    )
    assert whole["time"].tolist() == by_parts["time"].tolist()


def test_one_spike_in_a_million_readings_is_drawn():
    values = np.random.default_rng(0).normal(size=1_000_000)
    values[250_001] = 20
    drawn = plot(np.arange(len(values)) * MINUTE, values)
    line = points(drawn.paths["line"])
    assert len(line) < 2000
    assert line[line[:, 1].argmin()].tolist() == [GRID // 4, drawn.y.place(20)]


def test_a_wild_value_goes_to_the_edge_and_is_named():
    values = np.r_[np.sin(np.arange(500)), 99_999]
    drawn = plot(np.arange(501) * MINUTE, values, np.r_[np.ones(500), 4])
    assert drawn.y.start < 30
    assert "99999" in drawn.note
    assert points(drawn.paths["failed"]).tolist() == [[GRID, 0]]


def test_a_value_that_is_believed_or_in_focus_is_in_place():
    time, values = np.arange(501) * MINUTE, np.r_[np.sin(np.arange(500)), 912]
    assert plot(time, values).y.start > 912
    assert plot(time, values, np.r_[np.ones(500), 4], focus=(time[-1], time[-1])).y.start > 912


def test_a_doubted_stretch_is_not_flattened_against_the_edge():
    values = np.r_[430 + 10 * np.sin(np.arange(480)), np.full(20, 912)]
    assert plot(np.arange(500) * MINUTE, values, np.where(values > 900, 4, 1)).y.start > 912


def test_the_expected_range_does_not_set_the_scale():
    drawn = plot(np.arange(50) * MINUTE, np.linspace(0.5, 8, 50), low=-20, high=40)
    assert -1 < drawn.y.end < 0.5
    assert 8 < drawn.y.start < 12


def test_readings_under_maintenance_are_marked_and_do_not_set_the_scale():
    lifted = np.arange(501) // 50 == 4
    drawn = plot(np.arange(501) * MINUTE, np.where(lifted, 0, 400 + np.arange(501) % 5), maintained=np.c_[lifted])
    assert [(box.style, box.left, box.width) for box in drawn.boxes] == [("maintenance", 40, 9.8)]
    assert drawn.y.end > 390


def test_the_line_breaks_at_an_outage_but_not_between_a_slow_variables_readings():
    values = np.where(np.arange(2000) % 20, np.nan, 1.0)
    time = np.arange(2000) * MINUTE
    assert plot(time, values).paths["line"].count("M") == 1
    time[1000:] += DAY
    assert plot(time, values).paths["line"].count("M") == 2


def test_the_depth_is_plotted_only_when_it_is_at_fault():
    values = {"x": [20, 19, 18], "depth": [0, 100, 50]}
    assert list(tracks([0, 0, 0], values, "depth")) == ["x"]
    track = tracks([0, 0, 0], values, "depth", flags=[[1, 1], [1, 1], [1, 4]])["depth"]
    assert track.readings[["depth", "value"]].tolist() == [(1, 0), (2, 100), (3, 50)]


def test_profiles_run_downwards_with_the_last_in_front():
    depths = np.tile([0, 100, 200], 4)
    drawn = plot(np.repeat(np.arange(4) * DAY, 3), 20 - depths / 20, depths=depths)
    across, down = points(drawn.paths["latest"]).T
    assert across[0] > across[1] > across[2]
    assert down[0] < down[1] < down[2]
    assert drawn.paths["earlier"].count("M") == 3


def test_many_profiles_are_thinned_to_a_few_whole_ones_and_every_failed_level():
    depths, flags = np.tile([0, 100, 200], 400), np.ones(1200)
    flags[[4, 301]] = 4
    drawn = plot(np.repeat(np.arange(400) * DAY, 3), 20 - depths / 20, flags, depths, part_rows=100)
    lines = drawn.paths["earlier"].split("M")[1:]
    assert 10 < len(lines) < 25
    assert {len(points(line)) for line in lines} == {3}
    assert len(points(drawn.paths["failed"])) == 2


def test_a_profiles_close_up_marks_its_own_failures_alone():
    depths, flags = np.tile([0, 100, 200], 3), [4, 1, 1, 1, 4, 1, 1, 1, 4]
    drawn = plot(np.repeat(np.arange(3) * DAY, 3), 20 - depths / 20, flags, depths, focus=(2 * DAY, 2 * DAY))
    assert points(drawn.paths["failed"])[:, 1].tolist() == [drawn.y.place(200)]


@given(
    st.lists(st.tuples(st.integers(0, 200 * 365 * DAY), st.floats(allow_nan=False, allow_infinity=False)), min_size=1)
)
def test_any_finite_readings_land_on_the_plot(readings):
    drawn = plot(*zip(*sorted(readings), strict=True))
    line = points(drawn.paths["line"])
    assert 0 <= line.min() <= line.max() <= GRID
    assert 1 <= len(drawn.y.ticks) <= 6


@given(st.integers(-DAY * 20_000, DAY * 40_000), st.floats(0, 15.5))
def test_a_time_axis_has_a_readable_number_of_labels(start, power):
    assert 2 <= len(time_axis(start, start + int(10**power)).ticks) <= 9
