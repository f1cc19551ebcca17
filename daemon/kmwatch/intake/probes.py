"""Probes that take turns on one station's topic, as in `{"sensor": "inlet", "temp": 9}`.

One message cannot show whether such a label tells probes apart or is the same for ever. So a station's first probe
keeps the plain names of its variables, and those of any other come under its label.
"""

import logging
from math import isnan
from typing import NamedTuple

import orjson

from kmwatch.inputs import station_note
from kmwatch.intake.cache import Cache
from kmwatch.intake.documents import Record
from kmwatch.intake.names import last_level
from kmwatch.intake.notes import Notes
from kmwatch.intake.values import number
from kmwatch.times import DAY

log = logging.getLogger(__name__)


class _Holder(NamedTuple):
    """The probe that has the plain names."""

    label: str
    since: int
    replaced: str = ""
    alone: bool = True

    def met(self, other: str, now: int) -> _Holder:
        """One that has been alone for a day is taken to be replaced by the other, unless it comes back."""
        if other == self.replaced:
            return _Holder(other, now, alone=False)
        return self._replace(alone=False) if now - self.since < DAY else _Holder(other, now, self.label)


class Probes:
    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self.known: Cache[str, dict[str, _Holder]] = Cache(self._recall, lambda station: 1000 + len(station))
        """By station, and then by the field that has the label."""

    def _recall(self, station: str) -> dict[str, _Holder]:
        stored = orjson.loads(self._notes.recall(station_note("probes", station)) or "{}")
        return {field: _Holder(*holder) for field, holder in stored.items()}

    def stem(self, station: str, record: Record, fields: dict[str, bool], now: int) -> str | None:
        """What comes before the record's variables: "" for the first probe, or None if there is no other.

        `fields` says of each whether a number in it is a label too, and not a measurement."""
        known, stems, alone = self.known[station], [], True
        for field, numbered in fields.items():
            if not (label := _label(record[field], numbered)):
                continue
            if (holder := known.get(field)) is None or (holder.alone and label != holder.label):
                known[field] = holder.met(label, now) if holder else _Holder(label, now)
                self._notes.keep(station_note("probes", station), orjson.dumps(known, default=list).decode())
                if holder:
                    _explain(station, field, holder.label, label, known[field])
            alone &= known[field].alone
            stems += [label] * (label != known[field].label)
        return None if alone else ".".join(stems)


def _explain(station: str, field: str, old: str, new: str, holder: _Holder) -> None:
    meaning = (
        "It is taken for a replacement, unless the earlier one comes back."
        if holder.alone
        else f"The variables of any but {holder.label!r} now begin with their label. "
        "If the field tells no probes apart, list it in the source's `ignore`."
    )
    log.warning("Station %r: %.200r was %r, and is now %r. %s", station, field, old, new, meaning)


def _label(sent: object, numbered: bool) -> str:
    if type(sent) is str and (numbered or isnan(number(sent))):
        return last_level(sent[:100].encode(errors="replace").decode())
    return str(sent)[:100] if numbered and type(sent) is int else ""
