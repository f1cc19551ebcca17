"""One variable's trouble, from reading to reading: whether it goes on, has ended, or is to be taken as normal."""

from dataclasses import dataclass
from typing import Any

from kmwatch.engine.checks.check import Cell, Check, Finding
from kmwatch.engine.station import Accepted, Recurrence, Station, Symptom, Watch
from kmwatch.events import Kind, number
from kmwatch.times import DAY


@dataclass(frozen=True, slots=True)
class Manners:
    """When people are told again, and when they are not."""

    just_opened: int = 3
    """Readings in which an incident takes in other variables, since one event often upsets several sensors."""
    worse: float = 2.0
    """A departure is news at this many times the incident's worst, and so many units more."""
    settling: int = 12
    """Readings before a departure counts as the incident's worst, so that a slide is not measured against itself."""
    fewest_times: int = 12
    """Nothing is taken as normal on fewer readings or profiles, however far apart they are."""
    recurring: int = 2 * DAY
    """Trouble that comes back within this, twice over, is one standing incident."""
    longest_hold: int = 2 * DAY
    """That closes after twice the longest lull so far, and at most this."""
    accepted_for: int = 2 * DAY
    """What was taken as normal is news again once it has been gone for this long."""
    old_normal_for: int = 365 * DAY


MANNERS = Manners()


def begin(station: Station, finding: Finding, kind: Kind, now: int) -> Watch:
    """A watch on trouble that has come back twice is a standing one."""
    key = f"{finding.variable} {finding.check.name if finding.check.alone else kind}"
    watch, earlier = Watch(finding.variable, key, now, now), station.recurrences.get(key)
    if earlier and (lull := abs(now - earlier.ended)) <= MANNERS.recurring:
        watch.returns = earlier.returns + 1
        watch.hold = min(2 * max(lull, earlier.hold // 2), MANNERS.longest_hold)
    return watch


def end(station: Station, watch: Watch) -> None:
    station.recurrences[watch.key] = Recurrence(watch.last_wrong, watch.returns, watch.hold)


def add(watch: Watch, finding: Finding, kind: Kind, cell: Cell[Any], now: int) -> None:
    check = finding.check
    if not watch.symptoms:
        watch.hold = max(watch.hold, min(2 * abs(now - watch.last_wrong), MANNERS.longest_hold))
        watch.modest_since, watch.times = now, 0
    if (symptom := watch.symptoms.get(check.name)) is None:
        symptom = watch.symptoms[check.name] = Symptom(kind, number(finding.expected), check.note(finding, cell))
    elif symptom.calm or not check.departs:
        symptom.notes = check.note(finding, cell)
    symptom.calm, symptom.strength = 0, max(symptom.strength, min(finding.strength, 1e6))
    watch.last_wrong = now


def advance(watch: Watch, checks: dict[str, Check[Any]], cell: Cell[Any], found: set[str], now: int) -> None:
    """`found` names the checks with evidence in this cell. Without a value, nothing else changes."""
    watch.times, watch.time = watch.times + (now != watch.time), now
    watch.modest_since = min(watch.modest_since, now)
    if cell.value != cell.value:
        return
    for name, symptom in tuple(watch.symptoms.items()):
        check = checks.get(name)
        if check and (check.goes_on(symptom.notes, cell) or name in found):
            symptom.calm, watch.last_wrong = 0, now
            if check.is_gross(symptom.notes):
                watch.modest_since, watch.times = now, 0
        else:
            symptom.calm += 1
            if check is None or symptom.calm >= check.calm:
                del watch.symptoms[name]


def is_over(watch: Watch, now: int) -> bool:
    return not watch.symptoms and (watch.returns < 2 or abs(now - watch.last_wrong) >= watch.hold)


def is_worse(watch: Watch, departure: float) -> bool:
    """Whether the variable has stayed, for two readings, far beyond the worst that the watch has known on that side."""
    lasting = min(abs(departure), abs(watch.departure)) if departure * watch.departure > 0 else 0
    return watch.readings > MANNERS.just_opened and lasting > MANNERS.worse * (watch.worst[departure > 0] + 1)


def measure(watch: Watch, departure: float) -> None:
    if departure != departure:
        return
    if departure * watch.departure > 0:
        side = departure > 0
        watch.rising[side] = max(watch.rising[side], min(abs(departure), abs(watch.departure)))
    watch.departure, watch.readings = departure, watch.readings + 1
    if watch.readings <= MANNERS.just_opened + 1:
        watch.worst, watch.settling = watch.rising[:], watch.rising[:]
    elif not watch.readings % MANNERS.settling:
        watch.worst, watch.settling = watch.settling, watch.rising[:]


def has_outlasted(watch: Watch, checks: dict[str, Check[Any]], patience: int, now: int) -> bool:
    """Whether it has gone on so long, and so modestly, that it is to be taken as normal."""
    if watch.times <= MANNERS.fewest_times or now - watch.modest_since < patience:
        return False
    waits = [checks[name].patience for name, symptom in watch.symptoms.items() if not symptom.calm]
    return bool(waits) and all(wait and now - watch.modest_since >= wait * patience for wait in waits)


def accept(station: Station, watch: Watch, value: float, middle: float, unit: float, now: int) -> None:
    strengths = {name: symptom.strength for name, symptom in watch.symptoms.items()}
    jump = next((symptom.notes["size"] for symptom in watch.symptoms.values() if "size" in symptom.notes), None)
    station.accepted[watch.variable] = Accepted(now, now, number(value), number(middle), number(unit), jump, strengths)


def is_accepted(station: Station, finding: Finding, now: int, interval: float) -> bool:
    """Whether this is only more of what was taken as normal, or the way back to what was normal before."""
    if (accepted := station.accepted.get(finding.variable)) is None:
        return False
    if abs(now - accepted.since) > MANNERS.old_normal_for:
        del station.accepted[finding.variable]
        return False
    if finding.check.reason == "jump":
        return _is_way_back(accepted, finding, now, interval)
    if finding.check.reason == "level" and accepted.holds(finding.observed):
        return True
    if abs(now - accepted.seen) > max(MANNERS.accepted_for, MANNERS.fewest_times * interval):
        return False
    if same := _is_more_of_the_same(accepted, finding):
        accepted.seen = now
    return same


def _is_way_back(accepted: Accepted, finding: Finding, now: int, interval: float) -> bool:
    """There is only one, though checks may find it in a few readings running."""
    if accepted.returned is not None and abs(now - accepted.returned) > MANNERS.just_opened * interval:
        return False
    back = accepted.holds(finding.observed) and not accepted.holds(finding.expected)
    if accepted.jump:
        back |= 0.5 < (finding.expected - finding.observed) / accepted.jump < 1.5
    if back:
        accepted.returned = now
    return back


def _is_more_of_the_same(accepted: Accepted, finding: Finding) -> bool:
    level, middle, unit = accepted.level, accepted.middle, accepted.unit
    if finding.check.reason == "level" and level is not None and middle is not None and unit is not None:
        reach = MANNERS.worse * unit
        return not finding.check.gross and min(middle, level - reach) <= finding.observed <= max(middle, level + reach)
    return finding.strength <= MANNERS.worse * accepted.strengths.get(finding.check.name, 0)
