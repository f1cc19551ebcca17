"""A simulated river with a healthy past, and a future for a test to spoil."""

from functools import cache

import numpy as np

from kmwatch.demo.simulation import simulate
from kmwatch.inputs import Command
from kmwatch.times import MINUTE
from tests.engine.driving import Run, batch, of

PAST = 2880
AN_HOUR, A_DAY = 4, 96
"""Readings, at the usual interval."""
RANGES = {"temperature": 3.6, "ph": 0.42, "do": 2.3, "conductivity": 35, "turbidity": 4.2}
"""Over a month, roughly."""


@cache
def _healthy(interval):
    record = simulate("river", PAST, seed=1, start=0, interval=interval)
    return Run().give(of(record)).engine.dump("s")


def ramp(rows, over):
    return np.minimum(np.arange(1, rows + 1) / over, 1)


class River:
    """`river["ph"]` is the future's values, to change in place."""

    def __init__(self, rows, interval=15 * MINUTE):
        record = simulate("river", PAST + rows, seed=1, start=0, interval=interval)
        self.names, self.units, self.interval = record.variables, record.units, interval
        self.time, self.values = record.time[PAST:].copy(), record.values[PAST:]

    def __getitem__(self, name):
        return self.values[:, self.names.index(name)]

    def add(self, name, ranges, start=0, stop=None, over=1):
        """Move a variable by so many of its ranges, which takes `over` readings."""
        part = self[name][start:stop]
        part += ranges * RANGES[name] * ramp(len(part), over)
        return self

    def start(self, stations=("s",), **settings):
        """A run that has seen the past. Its rows count from the future's first."""
        run = Run(**settings)
        for station in stations:
            run.engine.load(station, _healthy(self.interval))
        return run

    def rows(self, start=0, stop=None, **options):
        options = {"units": self.units} | options
        return batch(self.time[start:stop], self.values[start:stop].round(3), self.names, **options)

    def run(self, **settings):
        return self.start(**settings).give(self.rows())

    def flags(self, run, name):
        return run.column("flags")[:, self.names.index(name)]


def opening_rows(run, variable):
    """The rows that open an incident about the variable."""
    ids = [each for each, named in run.fired("id", "variable") if named == variable]
    return [run.column("incident").tolist().index(each) for each in ids]


def order(run, action, variable=None, **more):
    return run.give(Command(action, "s", 0, variable, **more))
