"""Every check, in the order in which their findings are told. See `check.py` for what one is."""

from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any, NamedTuple

import orjson

from kmcore.stream.signals import SeriesSignals, Signals
from kmwatch.engine.checks.awakening import Awakening
from kmwatch.engine.checks.blip import Blip
from kmwatch.engine.checks.check import Check
from kmwatch.engine.checks.clock import Clock
from kmwatch.engine.checks.cycle import Cycle
from kmwatch.engine.checks.dead_probe import DeadProbe
from kmwatch.engine.checks.distance import Distance
from kmwatch.engine.checks.drift import Drift
from kmwatch.engine.checks.dry import Dry
from kmwatch.engine.checks.frozen import Frozen
from kmwatch.engine.checks.gross import Gross
from kmwatch.engine.checks.impossible import Impossible
from kmwatch.engine.checks.invalid import Invalid
from kmwatch.engine.checks.jump import Jump
from kmwatch.engine.checks.level import Level
from kmwatch.engine.checks.limit import Limit
from kmwatch.engine.checks.mismatch import Mismatch
from kmwatch.engine.checks.noise import Noise
from kmwatch.engine.checks.profiles.argo_spike import ArgoSpike
from kmwatch.engine.checks.profiles.density import Density
from kmwatch.engine.checks.profiles.offset import Offset
from kmwatch.engine.checks.profiles.outlier import Outlier
from kmwatch.engine.checks.profiles.pressure import Pressure
from kmwatch.engine.checks.profiles.unbalanced import Unbalanced
from kmwatch.engine.checks.rare import Rare
from kmwatch.engine.checks.silence import Silence
from kmwatch.engine.checks.spike import Spike
from kmwatch.engine.checks.step import Step
from kmwatch.engine.checks.stuck import Stuck
from kmwatch.engine.checks.surge import Surge
from kmwatch.engine.checks.warm_up import WarmUp
from kmwatch.engine.profiles import ProfileSignals

Fitted = Mapping[str, Mapping[str, float]]


class Checks(NamedTuple):
    """Each bank of stations takes its own copies."""

    always: Sequence[Check[Signals]]
    series: Sequence[Check[SeriesSignals]]
    profiles: Sequence[Check[ProfileSignals]]
    as_printed: Sequence[Check[Signals]]
    """In place of the last two, where every anomaly is to alert."""

    def every(self) -> list[Check[Any]]:
        return [check for group in self for check in group]


def checks_with(fitted: Fitted) -> Checks:
    water = fitted["water"]["factor"]
    return Checks(
        always=(Invalid(), Impossible(), Limit(), Clock(), DeadProbe(), Silence()),
        series=(
            Dry(),
            Jump({"habit": 5, "today": 7, "record": 1.5}),
            Step(fitted["step"]),
            Spike(fitted["spike"]),
            Blip({"lately": 4, "today": 2, "range": 0.7, "sweep": 2}),
            Noise({"scale": 1.3, "habit": 0.6}),
            Stuck(),
            Frozen(fitted["frozen"]),
            Drift(),
            Cycle(),
            Mismatch(),
            Gross(),
            Awakening(),
            Surge({"scale": 2.5 * water, "habit": 1.2 * water, "today": water, "range": 0.25 * water}),
            Level(),
            Rare(reach=0.45 * water),
            WarmUp(),
        ),
        profiles=(
            Pressure(),
            ArgoSpike(),
            Unbalanced(fitted["unbalanced"]),
            Outlier(fitted["outlier"]),
            Density(),
            Offset(),
        ),
        as_printed=(Distance(),),
    )


FITTED: Fitted = orjson.loads(files(__name__).joinpath("fitted.json").read_bytes())
"""Written by `python -m benchmarks.accuracy.fit`."""
CHECKS = checks_with(FITTED)
MEANINGS = {check.name: check.meaning for check in CHECKS.every()}
"""For people: what each check looks for."""
