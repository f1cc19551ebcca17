"""What operators' commands and the passing of time do to a station."""

import numpy as np

from kmwatch.engine import alerts, ids, maintenance, silence
from kmwatch.engine.directory import Home
from kmwatch.engine.incidents import dismiss
from kmwatch.engine.station import Incident, Watch
from kmwatch.events import Outcome
from kmwatch.inputs import Command
from kmwatch.times import spoken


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
        outcome.alerts += dismiss(station, variable, "rebaselined", time)
        bank.detector.rebaseline(slot, np.array(station.columns(variable), np.intp))
        if variable is None and bank.timeline.adopt(slot):
            station.settling.clear()  # its deadlines are by the old clock
    advance_maintenance(home, command.now, outcome)


def _by_its_clock(home: Home, now: int) -> int:
    """Incidents are dated by the readings' clock, which may be far behind ours."""
    return now - max(0, int(home.bank.timeline.delay[home.slot]))


def advance_maintenance(home: Home, now: int, outcome: Outcome) -> None:
    (bank, slot), station = home, home.station
    for place, period in enumerate(station.maintenance):
        if not period.ended and now >= period.until:
            station.maintenance[place] = period._replace(begun=True, ended=True)
            bank.detector.interrupt(slot, np.array(station.columns(period.variable), np.intp))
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
    wait = int(listened - bank.pace.heard[slot])
    key = ids.of_silence(station, bank.timeline.last_time(slot), now)
    alert = alerts.opening(station, "silence", now, detail=spoken(wait) + silence.explain(station.lapse), id=key)
    station.incidents.append(Incident(alert, now, [Watch("silence", None, now)]))
    bank.pace.silent[slot] = bank.troubled[slot] = True
    outcome.alerts.append(alert)
    bank.announce([slot], outcome, now=now)
