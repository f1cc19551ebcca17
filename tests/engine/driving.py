"""Drives an engine from memory, and gathers what it says by row."""

from itertools import pairwise

import numpy as np

from kmwatch.config.rules import Rules
from kmwatch.engine import Engine
from kmwatch.engine.checks import CHECKS
from kmwatch.inputs import Batch, Series, Tick
from kmwatch.times import DAY, MINUTE

NOW = 20_000 * DAY


def batch(time, values, names="abcdefgh", station="s", arrival=NOW, listened=0, **series):
    values = np.asarray(values, np.float64).reshape(len(time), -1)
    series = Series(station, tuple(names)[: values.shape[1]], **series)
    return Batch([series], np.zeros(len(time), np.int32), np.asarray(time, np.int64), values, arrival, listened)


def of(record, **options):
    return batch(record.time, record.values, record.variables, **options)


def report(run, listened, readings=1, **series):
    """Readings a minute apart, the last of which is taken now."""
    time = NOW + listened - np.arange(readings)[::-1] * MINUTE
    return run.give(batch(time, time % 7, arrival=NOW + listened, listened=listened, **series))


class Run:
    def __init__(self, checks=CHECKS, **rules):
        self.engine, self.checks, self.statuses = Engine(Rules(**rules), checks=checks), checks, []
        self.verdicts, self.alerts, self.states, self.duplicates, self.refused = [], [], [], 0, []

    def give(self, given, cuts=()):
        parts = [given.take(slice(a, b)) for a, b in pairwise([0, *sorted(cuts), None])] if len(cuts) else [given]
        for part in parts:
            self._note(self.engine.apply(part))
        return self

    def finish(self):
        self._note(self.engine.finish(NOW))
        return self

    def tick(self, now, listened):
        return self.give(Tick(self.engine.overdue(now, listened), now, listened))

    def restart(self, **rules):
        old, self.engine = self.engine, Engine(Rules(**rules) if rules else self.engine.rules, checks=self.checks)
        for name in old.stations():
            self.engine.load(name, old.dump(name))
        self.engine.rows_given = old.rows_given
        self.engine.forgotten.update(old.forgotten)
        return self

    def _note(self, outcome):
        self.verdicts += outcome.verdicts
        self.alerts += outcome.alerts
        self.statuses += outcome.statuses
        self.states += [status["state"] for status in outcome.statuses]
        self.duplicates += outcome.duplicates
        self.refused += outcome.refused.elements()

    def column(self, name):
        order = np.concatenate([verdicts.row for verdicts in self.verdicts]).argsort(kind="stable")
        return np.concatenate([getattr(verdicts, name) for verdicts in self.verdicts])[order]

    def readings(self):
        """By station, each in its own order."""
        found = [reading for verdicts in self.verdicts for reading in verdicts.readings()]
        return sorted(found, key=lambda reading: reading["station"])

    def story(self):
        return [(alert["reason"], alert["variable"], alert["resolution"] or "firing") for alert in self.alerts]

    def fired(self, *fields):
        return [tuple(alert[field] for field in fields) for alert in self.alerts if alert["status"] == "firing"]

    def opened(self, reason):
        return [alert for alert in self.alerts if (alert["reason"], alert["status"]) == (reason, "firing")]

    def summary(self, station="s"):
        return self.engine.detail(station).summary
