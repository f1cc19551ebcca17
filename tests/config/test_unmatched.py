import tomllib

import pytest

from kmwatch.config import Settings
from kmwatch.config.unmatched import unmatched

FLEET = {"weir": ("Water Temp", "DO"), "buoy-1": ("salinity",)}


def settings(text):
    return Settings.model_validate(tomllib.loads(text))


def test_settings_that_match_are_not_mentioned():
    text = 'variables.do.min = 4\ngroups = [{stations = ["buoy-*"], variables.Salinity.max = 40}]'
    assert unmatched(settings(text), FLEET) == []


@pytest.mark.parametrize(
    ("text", "start", "end"),
    [
        ("variables.water_temp.max = 20", "variables: no station has sent 'water_temp'", "mean 'Water Temp'?"),
        ("variables.ph.page = false", "variables: no station has sent 'ph'", "are 'DO', 'Water Temp', 'salinity'."),
        ("detection.values.centres.do = [1]", "detection.values.centres: no station has sent 'do'", "mean 'DO'?"),
        ('groups = [{stations = ["weir", "bouy-*"]}]', "groups[0].stations: no station so far", "mean 'buoy-1'?"),
        ('groups = [{stations = ["mill"], variables.x.min = 1}]', "groups[0].stations", "matches 'mill'."),
        ('groups = [{stations = ["*"]}, {stations = ["weir"]}]', "groups[1].stations: all of these", "does nothing."),
        ('groups = [{stations = ["buoy-1"], variables.do.min = 4}]', "groups[0].variables", "are 'salinity'."),
    ],
)
def test_each_setting_that_does_nothing_gets_one_sentence(text, start, end):
    (note,) = unmatched(settings(text), FLEET)
    assert (note[: len(start)], note[-len(end) :]) == (start, end)


def test_a_worker_tells_only_of_misspellings_since_others_have_the_rest():
    text = 'variables = {ph.min = 6, salinty.max = 40}\ngroups = [{stations = ["buoy-2"]}]'
    (note,) = unmatched(settings(text), FLEET, whole=False)
    assert "'salinty'" in note


def test_a_group_adds_to_a_variables_general_settings_in_any_letter_case():
    rules = settings('variables.DO.valid_max = 20\ngroups = [{stations = ["weir"], variables.do.min = 4}]').rules
    found = rules.groups[0].settings_of("Do")
    assert (found.min, found.valid_max) == (4, 20)
