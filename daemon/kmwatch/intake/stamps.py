"""Times as messages and files write them. Text is a date and then a clock, and each is read by itself."""

import calendar
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kmwatch.config.sources import DateOrder, parse_zone
from kmwatch.intake.names import HOUR_NAMES, Timing, plain
from kmwatch.intake.rejections import Unreadable, quoted
from kmwatch.times import DAY, HOUR, MINUTE, SECOND, micros

EARLIEST, LATEST, YEAR_2000 = (micros(datetime(year, 1, 1, tzinfo=UTC)) for year in (1000, 9000, 2000))
UNSET_CLOCK = 365 * DAY
"""A clock that was never set counts from 1970."""
_LIKE_A_DATE = 2 * 10**15  # From here on, as before 2000, a count may be digits such as 20260601120000.
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

# Abbreviations that other regions share (CST, PST, AST) are read as the US agencies and loggers mean them.
_ZONE_HOURS = {
    **{"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9},
    **{"AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "AST": -4, "ADT": -3, "EST": -5, "EDT": -4, "CST": -6},
    **{"CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AKST": -9, "AKDT": -8, "HST": -10, "BST": 1},
    **{"MEZ": 1, "MESZ": 2, "SAST": 2, "AWST": 8, "KST": 9, "ACST": 9.5, "ACDT": 10.5, "MSK": 3, "HKT": 8, "SGT": 8},
}
PLACE = r"(?:A(?:frica|merica|sia|tlantic|ustralia|ntarctica|rctic)|Europe|Indian|Pacific|Etc|US|Canada)/[\w/+-]+"
ZONE = rf"(?:UTC|GMT)? ?[+-][01]?\d(?::?[0-5]\d)?|{PLACE}|{'|'.join(_ZONE_HOURS)}"
_ZONE_IN_NAME = re.compile(rf"(?<![A-Za-z])(?=[A-Z][A-Za-z/]{{2}}|[+-]\d\d:)({ZONE})(?![A-Za-z])")

_MONTHS = {name.lower(): n for names in (calendar.month_name, calendar.month_abbr) for n, name in enumerate(names) if n}
_PART = rf"({'|'.join(_MONTHS)}|[0-9]{{4}}|[0-9][0-9]?)(?:st|nd|rd|th)?"
DATE = (
    r"(?i)^(?:((?:19|20)[0-9][0-9])([01][0-9])([0-3][0-9])|(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"{_PART}(?:[-/年]|\.? |\.){_PART}(?:[-/月]|[.,]? |\.)([0-9]{{4}}|[0-9][0-9]?)日?)"
)
"""The date at the start of a time. Python and polars both read this pattern."""
_DATE = re.compile(DATE)
_CLOCK = re.compile(
    r"(?:(?:(?:[T_]|,? +(?:at )?)(\d\d?)[:.h]?|(\d\d)(?=\d\d))(?:([0-5]\d)(?:[:.]?([0-5]\d)(?:[.,](\d+))?)?)?"
    rf"(?: ?([ap])\.?m\.?)?)? *({ZONE})?(?:\[{PLACE}\])?",
    re.IGNORECASE | re.ASCII,
)
_COUNT = re.compile(r"\d{1,19}(\.\d*)?", re.ASCII)
_UTC_LINES = re.compile(r"(?:2\d\d\d-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,9}+)?+Z\n)*+", re.ASCII)
_INTERVAL = re.compile(r"(\d{4}-\d\d-\d\dT[^/]+)/(?:P.*|(\d.*))")


@lru_cache(1024)
def zone_of(text: str) -> tzinfo | None:
    """An abbreviation, a place, an offset, or a number of hours or seconds. Minutes are too like hhmm to be read."""
    text = text.strip()
    with suppress(ValueError, OverflowError):
        if re.fullmatch(r"[-+]?([1-9]\d{3,4}|\d\d?(\.\d+)?)", text) and not 24 <= abs(count := float(text)) < 1800:
            return timezone(timedelta(hours=count if abs(count) < 24 else count / 3600))
        if text.upper() in _ZONE_HOURS:
            return timezone(timedelta(hours=_ZONE_HOURS[text.upper()]))
        if re.fullmatch(ZONE, text, re.IGNORECASE) and not re.fullmatch(r"[-+][1-9]\d\d", text):
            return parse_zone(text)
    return None


def zones_in(name: str) -> set[tzinfo]:
    """Those that a field's name states, as in `Date Time, GMT-04:00` or `timeUtc`."""
    spelled = re.sub(r"(?i)(utc|gmt)(?![a-z])|(?<=\()[a-z]{3,4}(?=\))", lambda found: " " + found[0].upper(), name)
    return set(filter(None, map(zone_of, _ZONE_IN_NAME.findall(spelled))))


def read_date(text: str) -> dict[DateOrder, int]:
    """Its midnight, in each order in which it is a date."""
    if not (match := _DATE.fullmatch(text)):
        return {}
    a, b, c = map(str.lower, filter(None, match.groups()))
    if a.isalpha() or len(a) == 4:
        midnight = _midnight(c, a, b) if a.isalpha() else _midnight(a, b, c)
        return {} if midnight is None else dict.fromkeys(("dmy", "mdy", "ymd"), midnight)
    ways: dict[DateOrder, int | None] = {"dmy": _midnight(c, b, a), "ymd": _midnight(a, b, c)}
    ways["mdy"] = ways["dmy"] if b.isalpha() else _midnight(c, a, b)
    return {order: midnight for order, midnight in ways.items() if midnight is not None}


def _midnight(year: str, month: str, day: str) -> int | None:
    whole = int(year) + (0 if len(year) != 2 else 2000 if year < "70" else 1900)
    try:
        days = date(whole, int(_MONTHS.get(month, month)), int(day)).toordinal() - _EPOCH.toordinal()
    except ValueError:
        return None
    return days * DAY if EARLIEST <= days * DAY < LATEST - 2 * DAY else None


def read_clock(text: str) -> tuple[int, str] | None:
    """What follows a date: the time since midnight, and the zone or ""."""
    if not (match := _CLOCK.fullmatch(text)):
        return None
    hours, compact, minutes, seconds, fraction, half, zone = match.groups("")
    hour = int(hours or compact or 0)
    if hour > (12 if half else 24) or (zone and not zone_of(zone)):
        return None
    hour = hour % 12 + 12 * (half in "pP") if half else hour
    return hour * HOUR + int(minutes or 0) * MINUTE + int(seconds or 0) * SECOND + int(f"{fraction:0<6.6}"), zone


def cut(text: str) -> tuple[dict[DateOrder, int], tuple[int, str]] | None:
    """The date and the clock of text that has a date."""
    match = len(text) < 100 and _DATE.match(text)
    if not match or not (clock := read_clock(text[match.end() :])):
        return None
    return (dates, clock) if (dates := read_date(match[0])) else None


def from_count(stamp: object) -> int | None:
    """Seconds, milliseconds, microseconds or nanoseconds since 1970, which size tells apart for any time since 1973."""
    if type(stamp) is str and (digits := _COUNT.fullmatch(stamp)):
        stamp = float(stamp) if digits[1] else int(stamp)
    if (type(stamp) is not int and type(stamp) is not float) or not 0 <= stamp < 10**19:
        return None
    if stamp < 10**14:
        return round(stamp * (1_000_000 if stamp < 10**11 else 1_000))
    return round(stamp) if stamp < 10**17 else int(stamp) // 1_000


def is_time(value: object) -> bool:
    return (from_count(value) or 0) >= YEAR_2000 or (type(value) is str and bool(cut(value)))


def instant(text: str) -> str:
    """The end of an interval, or the one time that it gives. Any other text is as it was."""
    return interval[2] or interval[1] if (interval := _INTERVAL.fullmatch(text)) else text


def is_same_instant(local: Any, true: Any) -> Any:
    """Whether two times, or columns of them, differ by a zone's offset. The local one may lack its seconds."""
    ahead = local - true + MINUTE
    nepal = abs(local - true - 345 * MINUTE) < MINUTE
    return (abs(ahead) < 15 * HOUR) & ((ahead % (30 * MINUTE) < 2 * MINUTE) | nepal)


def stamp_of(record: Mapping[str, Any], timing: Timing) -> object:
    """The time that several fields give together."""
    stamp, *rest = (record[key] for key in timing.parts)
    if len(rest) > 1:
        stamp = "{}-{}-{} {}:{:0>2}:{:0>2}".format(stamp, *rest, 0, 0, 0)
    elif rest and re.match(r"\s*(\d\d?:\d\d|\d{1,6}$)", clock := str(rest[0])):
        stamp = f"{str(stamp).strip()} {clock.strip().zfill(2 if plain(timing.parts[1]) in HOUR_NAMES else 4)}"
    elif rest and rest[0] is not None:
        stamp = rest[0]
    written = cut(str(stamp).strip())
    counted = (from_count(stamp) or 0) >= YEAR_2000
    if written[1][1] if written else counted:
        return stamp
    local = [midnight + written[1][0] for midnight in written[0].values()] if written else []
    for key in timing.twins:
        with suppress(Unreadable):
            true = parse_time(record[key], UTC, 0)
            if true and all(time < UNSET_CLOCK for time in local) | any(is_same_instant(time, true) for time in local):
                return true
    zone = next(iter(zones_in(timing.parts[-1])), None)
    if zone is not UTC and timing.zone and record[timing.zone] not in (None, ""):
        zone = zone_of(str(record[timing.zone])[:60]) or record[timing.zone]
    return f"{stamp} {zone}" if written and zone else stamp


def utc_times(stamps: Sequence[Any]) -> NDArray[np.int64] | None:
    """Their times, if all are RFC 3339 in UTC. Those need none of `parse_time`'s rules, so NumPy can read them."""
    with suppress(TypeError, ValueError):
        if _UTC_LINES.fullmatch(text := "\n".join(stamps) + "\n") and text.count("\n") == len(stamps):
            return np.array(text.split("Z\n")[:-1], "datetime64[us]").view(np.int64)
    return None


def parse_time(stamp: Any, zone: tzinfo, received: int, order: DateOrder | None = None) -> int | None:
    """A message's time, or None for a count since power-on."""
    try:
        if type(stamp) is str and stamp[4:14:3] in ("--T:", "-- :"):
            try:
                moment = datetime.fromisoformat(stamp)
            except ValueError:
                moment = _spelled(stamp, order)
        elif (time := from_count(stamp)) and YEAR_2000 <= time < _LIKE_A_DATE:
            return time
        elif time is not None and not (str(stamp).startswith("20") and cut(str(stamp))):
            if time >= LATEST:
                raise ValueError
            return time if time >= YEAR_2000 else None
        else:
            moment = _spelled(str(stamp), order)
        since = (moment if moment.tzinfo else _local(moment, zone, received)) - _EPOCH
        time = (since.days * 86_400 + since.seconds) * SECOND + since.microseconds  # dividing is slower
        if UNSET_CLOCK <= time < LATEST or EARLIEST <= time < 0:
            return time
        if 0 <= time < UNSET_CLOCK:
            return None
    except ValueError, OverflowError:
        pass
    raise Unreadable("bad_time", f"{quoted(stamp)} is neither a date, in a known zone, nor a count since 1970")


def _spelled(text: str, order: DateOrder | None) -> datetime:
    if not (written := cut(text := instant(text.strip()))):
        raise ValueError
    dates, (clock, zone) = written
    likely = {dates.get(each) for each in ([order] if order else usual_orders(text))} - {None}
    if len(likely) != 1:
        raise Unreadable("bad_time", f"the order of day, month and year in {quoted(text)} is in doubt; see date_order")
    return _EPOCH.replace(tzinfo=zone_of(zone)) + timedelta(microseconds=(likely.pop() or 0) + clock)


def usual_orders(text: str) -> tuple[DateOrder, ...]:
    return ("dmy",) if re.match(r"\d\d?\. ?\d\d?\.", text) else ("dmy", "mdy")  # Nobody writes month.day.year.


def _local(moment: datetime, zone: tzinfo, received: int) -> datetime:
    first, second = moment.replace(tzinfo=zone), moment.replace(tzinfo=zone, fold=1)
    # When clocks go back an hour comes twice, and the reading cannot be from one that has yet to come.
    twice = (first.utcoffset() or timedelta()) > (second.utcoffset() or timedelta())
    return second if twice and received > (micros(first) + micros(second)) // 2 else first
