"""A variable that has stopped having values while its station goes on.

Its waits are counted in the station's readings, so an outage or a bad clock is no fault of the probe's.
"""

from dataclasses import dataclass, field
from math import isnan

import numpy as np

from kmcore.stream.columns import Array, Column
from kmcore.stream.compiling import compiled
from kmcore.stream.signals import Signals
from kmcore.stream.statistics import from_top, larger
from kmwatch.engine.checks.check import Cell, Check, Readings
from kmwatch.engine.checks.evidence import Evidence, Found, report
from kmwatch.times import micros, minute

_PERIODS = 5


@dataclass(eq=False)
class DeadProbe(Check[Signals]):
    """
    >>> alerts_on(a=wave(400), b=[*wave(300), *[None] * 100])
    ['b has had no value since 1970-01-04 02:45 UTC']
    """

    name, reason = "dead_probe", "silence"
    sentence = "{variable} has had no value since {detail}"
    meaning = "A probe has sent no value for far longer than it usually waits."
    calm, alone = 1, True
    absence, teachable = True, False

    shortest_wait: int = 2
    """Readings. `silence.missed` of these may pass, even for a variable that is in every one."""
    fewest_values: int = 12
    """A field that was sent only a few times is no probe."""

    absent: Array = field(init=False)
    seen: Array = field(init=False)
    heard: Array = field(init=False)
    allowed: Array = field(init=False)
    told: Array = field(init=False)
    longest: Array = field(init=False)

    def columns(self, width: int) -> dict[str, Column]:
        return {
            **dict.fromkeys(("absent", "seen"), Column(0, (width,), np.int64)),
            **dict.fromkeys(("heard", "allowed"), Column(np.nan, (width,))),
            "told": Column(False, (width,), np.bool_),
            "longest": Column(np.nan, (_PERIODS, width), np.float32),
        }

    def find(self, readings: Readings, signals: Signals) -> Evidence | None:
        silence, found = self.policy.silence, readings.found
        self.last_heard = np.empty(readings.values.shape)
        self._scan(readings, signals.renewed, found, float(silence.missed), micros(silence.minimum), np.empty(_PERIODS))
        evidence = found.collect()
        return evidence if silence.enabled else None

    @compiled
    def _scan(self, readings: Readings, renewed: Array, found: Found, missed: float, least: int, spare: Array) -> None:
        for row in renewed:
            for variable in range(readings.values.shape[1]):
                _learn(self, readings.rows.slot[row], variable, missed, spare)
        for row, slot in enumerate(readings.rows.slot):
            for variable in range(readings.values.shape[1]):
                own, cell, time = (slot, variable), (row, variable), readings.time[row]
                if not isnan(readings.given[cell]) or readings.excused[cell]:
                    if not self.longest[slot, 0, variable] > self.absent[own]:
                        self.longest[slot, 0, variable] = self.absent[own] + 1
                    self.seen[own] += 1
                    self.absent[own], self.heard[own], self.told[own] = 0, time, False
                else:
                    self.absent[own] += 1
                    dead = self.absent[own] >= self.allowed[own] and abs(time - self.heard[own]) >= least
                    if dead and not self.told[own]:
                        report(found, cell, 1.0, np.nan, np.nan, True)
                    self.told[own] = dead
                self.last_heard[cell] = self.heard[own]

    def detail(self, cell: Cell[Signals]) -> str:
        return minute(int(self.last_heard[cell.row, cell.variable]))

    def forget(self, slot: int, variables: Array) -> None:
        """A probe that is silent now has been taken away."""
        gone = variables[self.told[slot, variables]]
        self.seen[slot, gone], self.allowed[slot, gone] = 0, np.nan


def _learn(check: DeadProbe, slot: int, variable: int, missed: float, spare: Array) -> None:
    """The usual wait is the middle one of the last periods' longest, so that outages are not learnt."""
    longest, known = check.longest[slot, :, variable], 0
    for wait in longest:
        spare[known] = wait
        known += not isnan(wait)
    usual = larger(from_top(spare, known, known // 2), float(check.shortest_wait))
    check.allowed[slot, variable] = missed * usual if check.seen[slot, variable] >= check.fewest_values else np.nan
    if not isnan(longest[0]):
        for age in range(_PERIODS - 1, 0, -1):
            longest[age] = longest[age - 1]
        longest[0] = np.nan
