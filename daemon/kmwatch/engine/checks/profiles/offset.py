"""Drift of a float's sensor, seen in the deepest water, which hardly changes from one profile to the next."""

from dataclasses import dataclass, field

import numpy as np

from kmcore.stream.columns import Array, Column
from kmwatch.engine.checks.check import Cell, Notes, Readings
from kmwatch.engine.checks.evidence import Evidence
from kmwatch.engine.checks.profiles.seawater import OnSeawater
from kmwatch.engine.profiles import ProfileSignals
from kmwatch.engine.profiles.memory import GRID, resample


@dataclass(eq=False)
class Offset(OnSeawater):
    """Temperature is left out: its sensors hold steady, and deep water's does not."""

    name = reason = "offset"
    sentence = "{variable} is {observed}{depth}; earlier profiles suggest {expected}"
    meaning = "The deepest water has differed from the earlier profiles for several profiles running."
    patience = 1

    deep_nodes: int = 4
    reference: int = 8
    """The oldest profiles in memory, whose median the deep water should still have."""
    latest: int = 3
    """The profiles that must agree."""
    changes: float = 7.0
    """An offset counts at this many times the deep water's common change between profiles."""
    gross_strength: float = 4.0

    strength: Array = field(init=False)
    """Of each variable's offset while it goes on, and otherwise zero."""

    def columns(self, width: int) -> dict[str, Column]:
        return super().columns(width) | {"strength": Column(0, (width,), np.float32)}

    def find(self, readings: Readings, signals: ProfileSignals) -> Evidence | None:
        slot, profile, memory = signals.slot, signals.profile, signals.memory
        if not len(profile.levels):
            return None
        profiles = np.concatenate((memory.history(slot), resample(profile.depth, profile.smooth, GRID)[None]))
        found = []
        for variable in sorted(set(range(profiles.shape[2])) - {signals.depth_column, self.roles.item(slot, 0)}):
            if (measured := self._measure(profiles[:, :, variable], memory.resolution.item(slot, variable))) is None:
                continue
            offset, enough = measured
            strength, going = abs(offset) / enough * self.sensitivity[slot, variable], self.strength[slot, variable] > 0
            # Half the size keeps it going, so that a borderline offset does not come and go.
            self.strength[slot, variable] = strength * (strength * (1 + going) >= 1)
            if strength >= 1 and not going:
                row = profile.levels[(~np.isnan(profile.smooth[:, variable])).nonzero()[0][-1]]
                found.append((row, variable, strength, signals.values[row, variable] - offset))
        return Evidence(*map(np.array, zip(*found, strict=True))) if found else None

    def _measure(self, profiles: Array, resolution: float) -> tuple[float, float] | None:
        """One variable's offset in the last of some gridded profiles, and the size at which it counts."""
        known = profiles == profiles
        shared = (known[-1] & (2 * known.sum(axis=0) > known.any(axis=1).sum())).nonzero()[0]
        if len(shared) < self.deep_nodes or resolution != resolution:
            return None
        deep = profiles[:, shared[-self.deep_nodes :]].mean(axis=1)
        if len(deep := deep[deep == deep]) < self.reference + self.latest:
            return None
        offsets = deep[-self.latest :] - np.median(deep[: self.reference])
        change = float(np.quantile(np.abs(np.diff(deep[: -self.latest])), 0.75))
        return float(np.clip(0, offsets.min(), offsets.max())), self.changes * max(change, 2 * resolution)

    def goes_on(self, notes: Notes, cell: Cell[ProfileSignals]) -> bool:
        notes["strength"] = self.strength.item(cell.signals.slot, cell.variable)
        return notes["strength"] > 0

    def is_gross(self, notes: Notes) -> bool:
        return notes.get("strength", 0) >= self.gross_strength

    def forget(self, slot: int, variables: Array) -> None:
        self.strength[slot, variables] = 0
