"""Settings that name a variable or a station that there is not, and so do nothing."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from fnmatch import filter as matching
from itertools import islice

from kmwatch.config.rules import Policy
from kmwatch.config.settings import Settings

_MOST_COMPARED = 2000
_MOST_LISTED = 10


def unmatched(settings: Settings, stations: Mapping[str, Sequence[str]], *, whole: bool = True) -> list[str]:
    """A sentence for each, given each station's variables.

    Of a fleet that is not `whole`, only a variable that looks misspelt is told, since the rest may be elsewhere.
    """
    if not stations:
        return []
    members: dict[int, set[str]] = defaultdict(set)
    variables: dict[int, set[str]] = defaultdict(set)
    for station, names in stations.items():
        members[place := settings.rules.policy_of(station)].add(station)
        variables[place].update(names)
    notes = [*_of_variables("", settings, set().union(*variables.values()), whole)]
    for place, group in enumerate(settings.groups):
        prefix, absent = f"groups[{place}].", [n for n in group.stations if n not in stations]
        if whole and (absent := [name for name in absent if not matching(stations, name)]):
            others = [station for station in stations if station not in members[place]]
            hint = next(filter(None, (_hint(name, others) for name in absent[:_MOST_LISTED])), "")
            notes.append(f"{prefix}stations: no station so far matches {_listed(absent)}.{hint}")
        elif whole and not members[place]:
            notes.append(f"{prefix}stations: all of these belong to earlier groups, so this one does nothing.")
        notes += _of_variables(prefix, group, variables[place], whole)
    return notes


def _of_variables(prefix: str, policy: Policy, heard: Collection[str], whole: bool) -> Iterator[str]:
    if not heard:
        return
    folded, taken = {name.casefold() for name in heard}, {name.casefold() for name in policy.variables}
    absent = [
        *(("variables", name) for name in policy.variables if name.casefold() not in folded),
        *(("detection.values.centres", name) for name in policy.detection.values.centres if name not in heard),
    ]
    for table, name in absent:
        hint = _hint(name, sorted(each for each in heard if table != "variables" or each.casefold() not in taken))
        if hint or whole:
            yield (
                f"{prefix}{table}: no station{' of the group' * bool(prefix)} has sent {name!r}, so its settings do "
                f"nothing.{hint or f' The variables are {_listed(sorted(heard))}.'}"
            )


def _hint(name: str, known: Iterable[str]) -> str:
    spellings = {_plain(each): each for each in islice(known, _MOST_COMPARED)}
    near = get_close_matches(_plain(name), spellings, n=1)
    return f" Did you mean {spellings[near[0]]!r}?" if near else ""


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold()) or name


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _MOST_LISTED
    return ", ".join(map(repr, names[:_MOST_LISTED])) + (f" and {more:,} more" if more > 0 else "")
