"""An input that made the engine raise would be replayed or delivered again, and so stop the daemon for good."""

from operator import itemgetter

import numpy as np
import orjson
import pytest

from kmwatch.inputs import Batch
from tests.engine.driving import Run
from tests.engine.unruly import inputs


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(4, 10))
def test_nothing_raises_and_the_alerts_tell_which_incidents_are_open(seed):
    run = Run()
    for number, given in enumerate(inputs(seed, 60)):
        run.give(given)
        if number % 10 == 9:
            orjson.dumps([run.alerts, [verdicts.readings(verdicts.anomaly) for verdicts in run.verdicts]])
            run.restart().verdicts.clear()
            for station in run.engine.stations():
                run.engine.detail(station)
    announced = set()
    for alert in run.alerts:
        assert (alert["id"] in announced) == (alert["status"] == "resolved")
        announced ^= {alert["id"]}
    assert announced == {alert["id"] for summary in run.engine.fleet() for alert in summary.incidents}


@pytest.mark.parametrize("seed", range(17, 21))
def test_how_unruly_rows_are_batched_changes_nothing(seed):
    """Among them are retained rows with no time, and stations that mix profiles, parts and plain readings."""
    whole, cut, rng = Run(), Run(), np.random.default_rng(seed)
    for given in inputs(seed, 40):
        whole.give(given)
        cut.give(given, rng.integers(0, len(given) + 1, 4) if isinstance(given, Batch) else ())
    assert (cut.readings(), cut.duplicates) == (whole.readings(), whole.duplicates)
    assert sorted(cut.alerts, key=itemgetter("station")) == sorted(whole.alerts, key=itemgetter("station"))
    assert sorted(map(repr, cut.engine.fleet())) == sorted(map(repr, whole.engine.fleet()))
