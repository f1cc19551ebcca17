"""Periods in which a station, or one of its variables, is neither judged nor learnt."""

import numpy as np
from numpy.typing import NDArray

from kmwatch.engine.station import Maintenance, Station
from kmwatch.inputs import Command
from kmwatch.times import DAY

REMEMBERED = 2 * DAY
"""How long after maintenance the readings taken during it are still excused."""


def covered(station: Station, time: NDArray[np.int64]) -> NDArray[np.bool_]:
    """By reading and variable. What comes while maintenance runs is covered whatever the station's clock says."""
    mask = np.zeros((len(time), max(len(station.variables), 1)), np.bool_)
    for period in station.maintenance:
        rows = period.running | (period.start <= time) & (time < period.until)
        mask[:, slice(None) if period.variable is None else station.columns(period.variable)] |= rows[:, None]
    return mask


def is_due(station: Station, now: int) -> bool:
    """Whether a period should by now have begun, ended or been forgotten."""
    return any(
        now >= (period.until + period.ended * REMEMBERED if period.begun else period.start)
        for period in station.maintenance
    )


def plan(station: Station, command: Command) -> None:
    """A period that starts at once takes the place of one that is running."""
    assert command.until is not None
    start, variable = command.now if command.start is None else command.start, command.variable
    if command.until <= command.now:
        station.maintenance.append(Maintenance(variable, start, command.until, ended=True))
        return
    if start <= command.now:
        running = [period for period in station.maintenance if period.variable == variable and period.running]
        station.maintenance = [period for period in station.maintenance if period not in running]
        start = min([start, *(period.start for period in running)])
    station.maintenance.append(Maintenance(variable, start, command.until, begun=False))


def cut_short(station: Station, command: Command) -> None:
    station.maintenance = [
        period._replace(until=command.now) if period.running and command.variable in (None, period.variable) else period
        for period in station.maintenance
    ]


def set_back(station: Station, duration: int) -> None:
    """The daemon's clock has been set back. What has begun lasts as long as it was meant to. Plans keep their dates."""
    station.maintenance = [
        period._replace(start=period.start - duration, until=period.until - duration)
        if period.begun or period.ended
        else period
        for period in station.maintenance
    ]


def cancel(station: Station, command: Command) -> None:
    station.maintenance = [
        period
        for period in station.maintenance
        if period.begun or command.variable not in (None, period.variable) or command.start not in (None, period.start)
    ]
