"""A few made-up readings that pass through every compiled loop, so that no real reading waits for the compiler."""

from collections.abc import Callable
from functools import cache

import numpy as np

from kmcore.stream.compiling import before_compiling
from kmwatch.config.rules import Rules
from kmwatch.engine.engine import Engine
from kmwatch.inputs import Batch, Series
from kmwatch.times import MINUTE

FIRST_START = "Compiling the detector for this computer. That takes some seconds, and is done only once."
_READINGS = 200


def rehearse(say: Callable[[str], object]) -> None:
    """`say` is given a line for people if the loops are not yet in Numba's cache."""
    with before_compiling(lambda: say(FIRST_START)):
        _play()


@cache
def _play() -> None:
    rules = Rules.model_validate({"detection": {"warm_up": 120}, "variables": {"a": {"max": 1000}}})
    count = np.arange(_READINGS)
    values = np.stack([np.sin(count), count], axis=1)
    values[-3:] = 100  # a jump, and then a frozen logger
    engine, index = Engine(rules), np.zeros(_READINGS, np.int32)
    engine.apply(Batch([Series("buoy", ("a", "b"))], index, count * MINUTE, values, 0))
    engine.apply(Batch([Series("float", ("a", "b"), depth="b")], index[:3], 0 * count[:3], values[:3], 0))
    engine.finish(0)
