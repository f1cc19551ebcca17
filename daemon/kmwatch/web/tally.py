"""A station's figures for a period, added up part by part as its readings go by."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kmwatch.events import FAIL, Verdicts
from kmwatch.web.tracks import run_starts

_NEIGHBOURS = 101
_GAP = 1.5
"""A wait this many times the usual one means that a reading is missing."""


@dataclass(slots=True)
class Coverage:
    """The time that readings stand for. Each stands for the wait before it or, after a gap, for the usual wait.

    The usual wait is the median of those nearby, so a logger that is set to another rate stays complete.
    """

    covered: int = 0
    first: int | None = None
    last: int | None = None
    lead: int = 0
    """The time that the first reading stands for."""

    def add(self, times: NDArray[np.int64]) -> NDArray[np.int64]:
        """Give each of the distinct times its share."""
        if not len(times):
            return times
        waits = np.diff(times, prepend=times[0] if self.last is None else self.last)
        nearby = pl.Series(waits).replace(0, None).rolling_median(_NEIGHBOURS, min_samples=1, center=True)
        usual = nearby.fill_null(0).cast(pl.Int64).to_numpy()
        shares = np.where(waits > _GAP * usual, usual, waits)
        if self.first is None:
            shares[0] = self.lead = usual.item(0)
            self.first = times.item(0)
        self.covered, self.last = self.covered + shares.sum().item(), times.item(-1)
        return shares


@dataclass(slots=True)
class Excess:
    """Time beyond a limit, and the worst value in it."""

    duration: int = 0
    worst: float | None = None
    worst_time: int | None = None


@dataclass(slots=True)
class Breach:
    side: str
    limit: float
    in_all: Excess = field(default_factory=Excess)
    trusted: Excess = field(default_factory=Excess)
    """Without the readings that failed or were under maintenance."""


@dataclass(slots=True)
class VariableTally:
    breaches: list[Breach]
    coverage: Coverage = field(default_factory=Coverage)
    flags: Counter[int] = field(default_factory=Counter)

    def add(self, part: Verdicts, column: int, timely: NDArray[np.bool_]) -> None:
        self.flags.update(dict(enumerate(np.bincount(part.flags[:, column]).tolist())))
        rows = np.flatnonzero(timely & np.isfinite(part.values[:, column]))
        time, values = part.time[rows], part.values[rows, column]
        starts = run_starts(time)
        shares = self.coverage.add(time[starts])
        trusted = part.flags[rows, column] != FAIL
        if part.maintained is not None:
            trusted &= ~part.maintained[rows, column]
        for breach in self.breaches:
            sign = 1 if breach.side == "above" else -1
            beyond = sign * values > sign * breach.limit
            for excess, chosen in ((breach.in_all, beyond), (breach.trusted, beyond & trusted)):
                if chosen.any():
                    # A profile is beyond a limit if any of its levels is.
                    excess.duration += shares[np.logical_or.reduceat(chosen, starts)].sum().item()
                    worst = np.where(chosen, sign * values, -np.inf).argmax()
                    if excess.worst is None or sign * values[worst] > sign * excess.worst:
                        excess.worst, excess.worst_time = values.item(worst), time.item(worst)


@dataclass(slots=True)
class Tally:
    limits: Callable[[str], Mapping[str, float]]
    """A variable's limits, by side."""
    readings: int = 0
    anomalies: int = 0
    scored: int = 0
    untimely: int = 0
    """Readings with a faulty clock."""
    coverage: Coverage = field(default_factory=Coverage)
    variables: dict[str, VariableTally] = field(default_factory=dict)
    grades: Counter[str] = field(default_factory=Counter)
    clusters: Counter[int] = field(default_factory=Counter)

    def add(self, part: Verdicts) -> None:
        timely = part.reason != "clock"
        self.readings += len(timely)
        self.anomalies += int(part.anomaly.sum())
        self.scored += int(np.isfinite(part.score).sum())
        self.untimely += int((~timely).sum())
        self.coverage.add(np.unique(part.time[timely]))
        for column, name in enumerate(part.variables[0]):
            if name not in self.variables:
                self.variables[name] = VariableTally([Breach(*limit) for limit in self.limits(name).items()])
            self.variables[name].add(part, column, timely)
        for counts, classes in ((self.grades, part.grade), (self.clusters, part.cluster)):
            if classes is not None:
                counts.update(filter(None, classes.tolist()))

    @property
    def flags(self) -> Counter[int]:
        return sum((variable.flags for variable in self.variables.values()), Counter())

    def expected(self, start: int | None, end: int | None) -> int:
        """The time that readings should have covered. An end that is not given is the station's own."""
        first, last, lead = self.coverage.first, self.coverage.last, self.coverage.lead
        if first is None or last is None or not lead:
            return 0
        missed_before = 0 if start is None else (first - start) // lead
        missed_after = 0 if end is None else (end - 1 - last) // lead
        return last - first + lead * (1 + missed_before + missed_after)
