"""Trouble that is taken as normal, because it is modest and has lasted, or because a person says so."""

from collections.abc import Mapping
from typing import Any

from kmwatch.engine.checks.check import Check, Finding
from kmwatch.engine.incidents.manners import MANNERS
from kmwatch.engine.station import Accepted, Station, Watch
from kmwatch.events import number


def has_outlasted(watch: Watch, checks: Mapping[str, Check[Any]], patience: int, now: int) -> bool:
    """Whether it has been modest for longer than the patience of every check that still finds it wrong."""
    modest_for = now - watch.modest_since
    if watch.times <= MANNERS.fewest_times or modest_for < patience:
        return False
    waits = [checks[name].patience for name, symptom in watch.symptoms.items() if not symptom.calm]
    return bool(waits) and all(wait and modest_for >= wait * patience for wait in waits)


def accept(station: Station, watch: Watch, value: float, middle: float, unit: float, now: int) -> None:
    """`middle` and `unit` give the range that was normal until now."""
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
    if finding.check.jumps:
        return _is_way_back(accepted, finding, now, interval)
    if finding.check.of_level and accepted.holds(finding.observed):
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
    check, level, middle, unit = finding.check, accepted.level, accepted.middle, accepted.unit
    if check.patience is None:  # no baseline will learn a broken limit or an impossible value
        return False
    if check.of_level and level is not None and middle is not None and unit is not None:
        reach = MANNERS.worse * unit
        return min(middle, level - reach) <= finding.observed <= max(middle, level + reach)
    return finding.strength <= MANNERS.worse * accepted.strengths.get(check.name, 0)
