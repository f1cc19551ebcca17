"""What people's verdicts teach: how strong the evidence must be, for each variable and kind of alert."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from kmcore.stream.columns import Array
from kmwatch.engine.checks.check import KINDS, Check
from kmwatch.engine.station import Station, Verdict
from kmwatch.events import Kind
from kmwatch.inputs import Command
from kmwatch.views import Lesson

AFTER_FALSE = 1.3
AFTER_REAL = 0.8
"""What each verdict multiplies the strength that is needed by."""
BOUNDS = (0.35, 4.0)
REMEMBERED = 50
"""Verdicts for each variable and kind. Older ones have long since been outweighed."""


def teach(station: Station, command: Command, checks: Iterable[Check[Any]]) -> None:
    teachable = {check.reason for check in checks if check.teachable}
    if (alert := command.alert) is None:
        station.verdicts = [each for each in station.verdicts if command.variable not in (None, each.variable)]
        return
    station.verdicts = [each for each in station.verdicts if each.incident != alert["id"]]
    if command.action != "unlearn" and alert["variable"] and alert["reason"] in teachable:
        new = Verdict(alert["id"], alert["variable"], alert["kind"], command.action == "real")
        alike = [each for each in station.verdicts if each[1:3] == new[1:3]]
        if len(alike) >= REMEMBERED:
            station.verdicts.remove(alike[0])
        station.verdicts.append(new)


def lessons(station: Station) -> Iterator[Lesson]:
    given: dict[tuple[str, Kind], list[bool]] = {}
    for verdict in station.verdicts:
        given.setdefault((verdict.variable, verdict.kind), []).append(verdict.real)
    for (variable, kind), reals in given.items():
        factor = 1.0
        for real in reals:
            factor = min(max(factor * (AFTER_REAL if real else AFTER_FALSE), BOUNDS[0]), BOUNDS[1])
        yield Lesson(variable, kind, sum(reals), len(reals) - sum(reals), factor)


def factors(station: Station) -> Array:
    """[kind, variable]."""
    table = np.ones((len(KINDS), len(station.variables)))
    for lesson in lessons(station):
        table[KINDS.index(lesson.kind), station.columns(lesson.variable)] = lesson.factor
    return table
