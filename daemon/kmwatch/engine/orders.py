"""What operators' commands and the passing of time do to a station."""

import numpy as np

from kmcore.stream.signals import ORDINARY
from kmwatch.engine import alerts, ids, maintenance, silence
from kmwatch.engine.checks.check import WHOLE_STATION
from kmwatch.engine.directory import Home
from kmwatch.engine.incidents import accept, dismiss
from kmwatch.engine.station import Incident, Symptom, Watch
from kmwatch.engine.verdicts import teach
from kmwatch.events import Outcome
from kmwatch.inputs import Command
from kmwatch.times import minute


def obey(home: Home, command: Command, outcome: Outcome) -> None:
    (bank, slot), station, variable = home, home.station, command.variable
    time = _by_its_clock(home, command.now)
    if command.action == "forget":
        outcome.alerts += dismiss(station, None, "forgotten", time)
        outcome.forgotten.append(station.name)
        return
    if maintenance.is_due(station, command.now):
        advance_maintenance(home, command.now, outcome)
    if command.action == "maintenance":
        maintenance.plan(station, command)
    elif command.action == "resume":
        maintenance.cut_short(station, command)
    elif command.action == "cancel":
        maintenance.cancel(station, command)
    elif command.action == "rebaseline":
        _rebaseline(home, variable, time, outcome)
    elif command.action in ("real", "false", "unlearn"):
        teach(station, command)
        bank.configure(slot)
    advance_maintenance(home, command.now, outcome)


def _rebaseline(home: Home, variable: str | None, time: int, outcome: Outcome) -> None:
    (bank, slot), station = home, home.station
    if variable is None:
        bank.timeline.adopt(slot)
    columns, values = station.columns(variable), bank.timeline.last_values[slot]
    low, high, now = bank.low[slot], bank.high[slot], bank.timeline.latest.item(slot)
    middle, unit = (low + high) / 2, (high - low) / 2 / ORDINARY
    for column in columns:
        for watch in station.watches_on(column):
            accept(station, watch, values[column], middle[column], unit[column], now)
    inexcusable = {name for name, check in bank.detector.checks.items() if not check.excusable}
    outcome.alerts += dismiss(station, variable, "rebaselined", time, sparing=inexcusable)
    bank.detector.rebaseline(slot, np.array(columns, np.intp))


def _by_its_clock(home: Home, now: int) -> int:
    """Incidents are dated by the readings' clock, which may be far behind ours."""
    return now - max(0, int(home.bank.timeline.delay[home.slot]))


def advance_maintenance(home: Home, now: int, outcome: Outcome) -> None:
    (bank, slot), station = home, home.station
    for place, period in enumerate(station.maintenance):
        if not period.ended and now >= period.until:
            station.maintenance[place] = period._replace(begun=True, ended=True)
            bank.scorer.interrupt(slot, np.array(station.columns(period.variable), np.intp))
            if period.variable is None:
                bank.pace.heard[slot] = np.nan
        elif not period.begun and now >= period.start:
            station.maintenance[place] = period._replace(begun=True)
            outcome.alerts += dismiss(station, period.variable, "maintenance", _by_its_clock(home, now))
            bank.pace.silent[slot] &= period.variable is not None
    station.maintenance = [period for period in station.maintenance if now < period.until + maintenance.REMEMBERED]
    bank.maintained[slot], bank.troubled[slot] = bool(station.maintenance), bool(station.incidents)
    bank.announce([slot], outcome, now=now)


def report_silence(home: Home, now: int, listened: int, outcome: Outcome) -> None:
    (bank, slot), station = home, home.station
    check, heard = bank.detector.checks["silence"], now - int(listened - bank.pace.heard[slot])
    key = ids.of_silence(station, bank.timeline.last_time(slot), now)
    detail = minute(min(heard, bank.timeline.arrival.item(slot))) + silence.explain(station.lapse)
    alert = alerts.opening(station, check, now, detail=detail, id=key)
    watch = Watch(WHOLE_STATION, check.name, now, now, {check.name: Symptom(check.kind, None, {})})
    station.incidents.append(Incident(alert, now, check.name, 0, [watch], checks=alert["checks"]))
    bank.pace.silent[slot] = bank.troubled[slot] = True
    outcome.alerts.append(alert)
    bank.announce([slot], outcome, now=now)
