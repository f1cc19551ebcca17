"""One variable's readings over a period, thinned as they are read, so that any period fits in little memory."""

from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kmwatch.events import FAIL, SUSPECT, Verdicts

FLAGS = {"suspect": SUSPECT, "failed": FAIL}
SLICES = 800
_PROFILES = 25
_LAYERS = 100
_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")

POINT = np.dtype(
    [
        *(("time", "i8"), ("value", "f8"), ("depth", "f8"), ("low", "f4"), ("high", "f4")),
        *(("flag", "u1"), ("maintained", "?"), ("joined", "?")),
    ]
)
"""`joined` is false for a level that is kept for its flag, when the rest of its profile is not."""


class Slices(NamedTuple):
    """A period, cut into equal parts."""

    start: int
    end: int
    parts: int = SLICES

    @property
    def length(self) -> int:
        return (self.end - self.start) // self.parts + 1

    def of(self, time: NDArray[np.int64]) -> NDArray[np.int64]:
        return (time - self.start) // self.length


@dataclass(slots=True)
class Track:
    variable: str
    depth: str | None
    """The name and unit of what these readings form profiles along."""
    slices: Slices
    readings: NDArray[np.void] = field(default_factory=lambda: np.empty(0, POINT))
    """Records of `POINT` in time order, none with its value missing."""
    interval: float = 0
    """The usual time between readings, before they were thinned."""

    def add(self, points: NDArray[np.void]) -> None:
        self.interval = max(self.interval, usual_step(points["time"]))
        thin = _thin_profiles if self.depth else _thin_series
        self.readings = thin(np.concatenate([self.readings, points]), self.slices)


class Tracks:
    """A track for each variable. The depth is the others' axis, and is itself shown along the levels as they came."""

    def __init__(
        self, slices: Slices, depth: str | None, only: Container[str] | None = None, depth_unit: str = ""
    ) -> None:
        self._slices, self._depth, self._only = slices, depth, only
        self._along = f"{depth} ({depth_unit})" if depth and depth_unit else depth
        self.by_variable: dict[str, Track] = {}

    def add(self, part: Verdicts) -> None:
        # One time in 2099 would squeeze the real record into a corner.
        rows, names = np.flatnonzero(part.reason != "clock"), part.variables[0]
        time = part.time[rows]
        levels = part.values[rows, names.index(self._depth)] if self._depth in names else np.nan
        for column, name in enumerate(names):
            if self._only is not None and name not in self._only:
                continue
            depth, points = self._along, np.empty(len(rows), POINT)
            points["time"], points["depth"], points["joined"] = time, levels, True
            points["value"], points["flag"] = part.values[rows, column], part.flags[rows, column]
            points["low"], points["high"] = part.low[rows, column], part.high[rows, column]
            points["maintained"] = part.maintained is not None and part.maintained[rows, column]
            if name == self._depth:
                depth, points["depth"] = "level", 1 + np.arange(len(time)) - np.searchsorted(time, time)
            points = points[np.isfinite(points["value"]) & (depth is None or np.isfinite(points["depth"]))]
            track = self.by_variable.setdefault(name, Track(name, depth, self._slices))
            if len(points):
                track.add(points)

    def worth_showing(self) -> dict[str, Track]:
        """All, but the depth only if it is at fault."""
        return {n: t for n, t in self.by_variable.items() if n != self._depth or flagged(t.readings).any()}


def flagged(readings: NDArray[np.void]) -> NDArray[np.bool_]:
    return np.isin(readings["flag"], list(FLAGS.values()))


def trusted(readings: NDArray[np.void]) -> NDArray[np.bool_]:
    return np.asarray(~flagged(readings) & ~readings["maintained"])


def usual_step(time: NDArray[np.int64]) -> float:
    steps = np.diff(time)
    return float(np.median(steps[steps > 0])) if steps.any() else 0


def run_starts(keys: NDArray[np.int64]) -> NDArray[np.intp]:
    return np.flatnonzero(np.diff(keys, prepend=keys[:1] - 1))


def extremes(values: NDArray[Any], slices: NDArray[np.int64]) -> NDArray[np.intp]:
    """Where the least and the greatest value of each slice are, so that thinning never loses a spike."""
    starts = run_starts(slices)
    lengths = np.diff(starts, append=len(slices))
    found = []
    for extreme in (np.minimum, np.maximum):
        matches = np.flatnonzero(values == np.repeat(extreme.reduceat(values, starts), lengths))
        found.append(matches[np.searchsorted(matches, starts)])
    return np.union1d(*found)


def _thin_series(readings: NDArray[np.void], slices: Slices) -> NDArray[np.void]:
    """Each slice's extremes, for each flag that is drawn, for maintenance and for the rest."""
    return readings[_extremes_by_flag(readings, slices.of(readings["time"]))]


def _thin_profiles(readings: NDArray[np.void], slices: Slices) -> NDArray[np.void]:
    """A few profiles spread over the period, ending with the last, and the flagged levels of the others."""
    time = readings["time"]
    if len(run_starts(time)) > _PROFILES or not readings["joined"].all():
        part = slices._replace(parts=_PROFILES).of(time)
        readings["joined"] &= time == time[np.searchsorted(part, part, "right") - 1]
    joined, doubted = np.flatnonzero(readings["joined"]), np.flatnonzero(flagged(readings))
    # A profile of very many levels is cut into slices in its turn.
    first, after = (np.searchsorted(time[joined], time[joined], side) for side in _SIDES)
    layer = first * _LAYERS + (np.arange(len(joined)) - first) * _LAYERS // (after - first)
    kept = joined[_extremes_by_flag(readings[joined], layer)]
    batch = np.arange(len(doubted)) * slices.parts // (2 * len(doubted) + 1)
    return readings[np.union1d(kept, doubted[extremes(readings["value"][doubted], batch)])]


def _extremes_by_flag(readings: NDArray[np.void], slices: NDArray[np.int64]) -> NDArray[np.intp]:
    classes = [trusted(readings), readings["maintained"], *(readings["flag"] == flag for flag in FLAGS.values())]
    found = [rows[extremes(readings["value"][rows], slices[rows])] for rows in map(np.flatnonzero, classes)]
    return np.unique(np.concatenate(found))
