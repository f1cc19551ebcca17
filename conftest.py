"""What the examples in the checks' docstrings use."""

import numpy as np
import pytest

from kmwatch.times import MINUTE
from tests.engine.driving import Run, batch


def wave(readings):
    """A daily cycle from 9 to 11, read every 15 minutes."""
    return (10 + np.sin(2 * np.pi * np.arange(readings) / 96)).round(2)


def _sentences(run):
    return [alert["message"].removeprefix("s: ")[:-1] for alert in run.alerts if alert["status"] == "firing"]


def alerts_on(settings=(), /, **variables):
    values = np.array(list(variables.values()), np.float64).T
    return _sentences(
        Run(variables=dict(settings)).give(batch(np.arange(len(values)) * 15 * MINUTE, values, variables))
    )


def alerts_on_profile(**variables):
    values = np.array(list(variables.values()), np.float64).T
    return _sentences(Run().give(batch(np.zeros(len(values)), values, variables, depth="pres")).finish())


@pytest.fixture(autouse=True, scope="session")
def _examples(doctest_namespace):
    doctest_namespace.update(np=np, wave=wave, alerts_on=alerts_on, alerts_on_profile=alerts_on_profile)
