"""What people's verdicts teach: how strong each check's evidence must be, for each variable."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from kmwatch.engine.checks.check import Check
from kmwatch.engine.station import Station, Verdict
from kmwatch.inputs import Command
from kmwatch.views import Lesson

AFTER_REAL = 0.75
"""What a real incident multiplies the evidence that is needed by, for the check that opened it."""
AFTER_FALSE = (1.4, 3.0)
MARGIN = 1.2
"""A false one raises it for all its checks, to this much more than they found, by a factor within those two."""
KEPT = 0.88
"""Each verdict first takes what was learnt to this power, so that the latest count most."""
BOUNDS = (0.3, 8.0)
REMEMBERED = 100
"""Verdicts for each variable. Older ones have long since been outweighed."""


def teach(station: Station, command: Command) -> None:
    if (alert := command.alert) is None:
        station.verdicts = [each for each in station.verdicts if command.variable not in (None, each.variable)]
        return
    station.verdicts = [each for each in station.verdicts if each.incident != alert["id"]]
    if command.action != "unlearn" and alert["variable"]:
        # An incident that is still open may have had more evidence since its last message.
        found = next((each.checks for each in station.incidents if each.opening["id"] == alert["id"]), alert["checks"])
        alike = [each for each in station.verdicts if each.variable == alert["variable"]]
        if len(alike) >= REMEMBERED:
            station.verdicts.remove(alike[0])
        station.verdicts.append(Verdict(alert["id"], alert["variable"], dict(found), command.action == "real"))


def lessons(station: Station, checks: Mapping[str, Check[Any]]) -> Iterator[Lesson]:
    factors: dict[tuple[str, str], float] = {}
    counts: Counter[tuple[str, str, bool]] = Counter()
    for _, variable, found, real in station.verdicts:
        for name, strength in list(found.items())[: 1 if real else None]:
            if name in checks and checks[name].teachable:
                step = AFTER_REAL if real else _within(MARGIN * strength, AFTER_FALSE)
                factors[variable, name] = _within(factors.get((variable, name), 1) ** KEPT * step, BOUNDS)
                counts[variable, name, real] += 1
    for (variable, name), factor in factors.items():
        yield Lesson(
            variable, name, checks[name].kind, counts[variable, name, True], counts[variable, name, False], factor
        )


def _within(number: float, bounds: tuple[float, float]) -> float:
    return min(max(number, bounds[0]), bounds[1])
