"""A variable that has stopped having values while its station goes on.

Its waits are counted in the station's readings, so an outage or a bad clock is no fault of the probe's.
"""

from dataclasses import dataclass, field

import numpy as np

from kmcore.stream.columns import Array, Column
from kmcore.stream.signals import Signals
from kmcore.stream.statistics import quantiles
from kmwatch.engine.checks.check import Cell, Check, Evidence, Readings, evidence_at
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
        rows, silence = readings.rows, self.policy.silence
        if len(signals.renewed):
            self._learn(rows.slot[signals.renewed])
        heard, stations = (readings.given == readings.given) | readings.excused, rows.stations
        self.seen[stations] += np.add.reduceat(heard, rows.starts, dtype=np.int64)
        time = np.broadcast_to(readings.time[:, None].astype(np.float64), heard.shape)
        self._last_heard = rows.fill(time, heard, rows.of(self.heard))
        rows.keep(self.heard, self._last_heard)

        carried = self.absent.take(stations, axis=0)
        absent = rows.streak(~heard, heard, self.absent)
        waited = np.roll(absent, 1, axis=0)
        waited[rows.starts] = carried
        longest = np.fmax.reduceat(np.where(heard, waited + 1, np.nan), rows.starts)
        self.longest[stations, 0] = np.fmax(self.longest[stations, 0], longest)

        dead = (absent >= rows.of(self.allowed)) & (np.abs(time - self._last_heard) >= micros(silence.minimum))
        return evidence_at(dead & ~rows.shift(dead, self.told) & silence.enabled)

    def _learn(self, slots: Array) -> None:
        """The usual wait is the middle one of the last periods' longest, so that outages are not learnt."""
        for slot in slots.tolist():
            longest = self.longest[slot]
            (usual,) = quantiles(longest, 0.49)
            allowed = self.policy.silence.missed * np.maximum(usual, self.shortest_wait)
            self.allowed[slot] = np.where(self.seen[slot] >= self.fewest_values, allowed, np.nan)
            ended = longest[0] == longest[0]
            longest[1:, ended], longest[0] = longest[:-1, ended], np.nan

    def detail(self, cell: Cell[Signals]) -> str:
        return minute(int(self._last_heard[cell.row, cell.variable]))

    def forget(self, slot: int, variables: Array) -> None:
        """A probe that is silent now has been taken away."""
        gone = variables[self.told[slot, variables]]
        self.seen[slot, gone], self.allowed[slot, gone] = 0, np.nan
