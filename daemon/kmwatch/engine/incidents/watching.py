"""One variable's trouble from reading to reading: whether it goes on, gets worse, ends, or keeps coming back."""

from collections.abc import Container, Mapping
from typing import Any

from kmwatch.engine.checks.check import Cell, Check, Finding
from kmwatch.engine.incidents.manners import MANNERS
from kmwatch.engine.station import Recurrence, Station, Symptom, Watch
from kmwatch.events import Kind, number

_STRONGEST = 1e6
"""Strengths are stored, so they must be finite."""


def begin(station: Station, finding: Finding, kind: Kind, now: int) -> Watch:
    """If the same trouble ended only lately, the new watch counts this as a return."""
    key = f"{finding.variable} {finding.check.name if finding.check.alone else kind}"
    watch, earlier = Watch(finding.variable, key, now, now), station.recurrences.get(key)
    if earlier and (lull := abs(now - earlier.ended)) <= MANNERS.recurring:
        watch.returns, watch.hold = earlier.returns + 1, earlier.hold
        _hold_through(watch, lull)
    return watch


def end(station: Station, watch: Watch) -> None:
    station.recurrences[watch.key] = Recurrence(watch.last_wrong, watch.returns, watch.hold)


def is_over(watch: Watch, now: int) -> bool:
    """Trouble that keeps coming back must stay away for longer than it has yet."""
    standing = watch.returns >= MANNERS.returns
    return not watch.symptoms and not (standing and abs(now - watch.last_wrong) < watch.hold)


def _hold_through(watch: Watch, lull: int) -> None:
    watch.hold = min(max(watch.hold, 2 * lull), MANNERS.longest_hold)


def add(watch: Watch, finding: Finding, kind: Kind, cell: Cell[Any], now: int) -> None:
    """Start a symptom, or renew it."""
    check = finding.check
    if not watch.symptoms:
        _hold_through(watch, abs(now - watch.last_wrong))
        watch.since, watch.modest_since, watch.times = now, now, 0
    if (symptom := watch.symptoms.get(check.name)) is None:
        symptom = watch.symptoms[check.name] = Symptom(kind, number(finding.expected), check.note(finding, cell))
    elif symptom.calm or not check.departs:  # a value that is still away must come back to where it first left
        symptom.notes = check.note(finding, cell)
    symptom.calm, symptom.strength = 0, max(symptom.strength, min(finding.strength, _STRONGEST))
    watch.last_wrong = now


def advance(watch: Watch, checks: Mapping[str, Check[Any]], cell: Cell[Any], found: Container[str], now: int) -> None:
    """Ask each symptom whether it goes on. `found` names the checks with evidence in this cell."""
    watch.times, watch.time = watch.times + (now != watch.time), now
    watch.modest_since = min(watch.modest_since, now)  # the clock may have been set back
    for name, symptom in tuple(watch.symptoms.items()):
        if (check := checks.get(name)) is None:  # the settings have changed
            del watch.symptoms[name]
        elif cell.value != cell.value:  # without a value, nothing is known to have changed
            continue
        elif check.goes_on(symptom.notes, cell) or name in found:
            symptom.calm, watch.last_wrong = 0, now
            if check.is_gross(symptom.notes):
                watch.modest_since, watch.times = now, 0
        else:
            symptom.calm += 1
            if symptom.calm >= check.calm:
                del watch.symptoms[name]


def measure(watch: Watch, departure: float) -> None:
    """Keep the farthest departure on each side. It becomes old news at first at once, and later with a delay."""
    if departure != departure:
        return
    side = departure > 0
    watch.rising[side] = max(watch.rising[side], _lasting(watch, departure))
    watch.departure, watch.readings = departure, watch.readings + 1
    if watch.readings <= MANNERS.onset + 1:
        watch.worst, watch.settling = watch.rising[:], watch.rising[:]
    elif not watch.readings % MANNERS.settling:
        watch.worst, watch.settling = watch.settling, watch.rising[:]


def is_worse(watch: Watch, departure: float, *, milder: bool = False) -> bool:
    """Whether the variable has stayed far beyond the worst that is old news, on that side."""
    enough = MANNERS.worse * (watch.worst[departure > 0] + 1)
    enough = max(enough, (MANNERS.milder_trifle if milder else MANNERS.trifle) * max(watch.worst))
    return watch.readings > MANNERS.onset and _lasting(watch, departure) > enough


def _lasting(watch: Watch, departure: float) -> float:
    """As much of a departure as the reading before had too, so that a spike counts for nothing."""
    return min(abs(departure), abs(watch.departure)) if departure * watch.departure > 0 else 0
