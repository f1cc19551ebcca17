"""What people ask to be done, through the API or a page: checked, turned into commands, and answered."""

import time
from collections.abc import Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from kmwatch.config.base import Duration, Section
from kmwatch.errors import UserError
from kmwatch.events import Alert
from kmwatch.inputs import Command, Verb
from kmwatch.times import iso, micros
from kmwatch.views import Action, Daemon, Summary
from kmwatch.web.queries import Time

Answer = dict[str, Any]
_Note = Annotated[str, StringConstraints(strip_whitespace=True, max_length=4000)]


class _Order(Section):
    by: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)] = "api"
    note: _Note = ""

    def carry_out(self, daemon: Daemon, now: int) -> Answer:
        raise NotImplementedError

    def _command(self, action: Verb, station: str, now: int, **fields: Any) -> Command:
        return Command(action, station, now, by=self.by, note=self.note, **fields)

    def _submit(self, daemon: Daemon, action: Verb, station: str, now: int, **fields: Any) -> Answer:
        daemon.submit(command := self._command(action, station, now, **fields))
        incident = {"incident": command.alert["id"]} if command.alert else {}
        return {"action": action, "station": station, "variable": command.variable, "until": None, **incident}

    def _submit_on(self, daemon: Daemon, action: Verb, incident: str, now: int) -> Answer:
        alert = _find_incident(daemon, incident)
        return self._submit(daemon, action, alert["station"], now, variable=alert["variable"], alert=alert)

    def _one_of(self, first: str, second: str) -> Self:
        if (getattr(self, first) is None) == (getattr(self, second) is None):
            raise ValueError(f"give either {first} or {second}")
        return self


class _Forget(_Order):
    station: str

    def carry_out(self, daemon: Daemon, now: int) -> Answer:
        return self._submit(daemon, "forget", self.station, now)


class _Rebaseline(_Order):
    station: str
    variable: str | None = None

    def carry_out(self, daemon: Daemon, now: int) -> Answer:
        return self._submit(daemon, "rebaseline", self.station, now, variable=self.variable)


class _Ack(_Order):
    incident: str

    def carry_out(self, daemon: Daemon, now: int) -> Answer:
        return self._submit_on(daemon, "ack", self.incident, now)


class _Verdict(_Order):
    incident: str
    verdict: Literal["real", "false"]

    def carry_out(self, daemon: Daemon, now: int) -> Answer:
        return self._submit_on(daemon, self.verdict, self.incident, now)


class _OnIncidentOrStation(_Order):
    incident: str | None = None
    station: str | None = None
    variable: str | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.incident is not None and self.variable is not None:
            raise ValueError("a variable goes with a station, not with an incident")
        return self._one_of("incident", "station")


class _AddNote(_OnIncidentOrStation):
    note: Annotated[_Note, Field(min_length=1)]
    at: Time | None = None

    def carry_out(self, daemon: Daemon, now: int) -> Answer:
        if self.station is not None:
            return self._submit(daemon, "note", self.station, now, variable=self.variable, start=self.at)
        if self.at is not None:
            raise UserError("a time goes with a note on a station, not on an incident")
        return self._submit_on(daemon, "note", self.incident or "", now)


class _Unlearn(_OnIncidentOrStation):
    def carry_out(self, daemon: Daemon, now: int) -> Answer:
        if self.station is not None:
            return self._submit(daemon, "unlearn", self.station, now, variable=self.variable)
        incident = _find_incident(daemon, self.incident or "")["id"]
        if "verdict" not in standing(daemon.records.actions(incident=incident)).get(incident, {}):
            raise UserError(f"incident {incident} has no verdict to undo")
        return self._submit_on(daemon, "unlearn", incident, now)


class _OnStations(_Order):
    station: str | None = None
    stations: Annotated[list[str], Field(min_length=1)] | None = None
    """Names, or patterns such as `buoy-*`."""
    variable: str | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        return self._one_of("station", "stations")

    def _chosen(self, daemon: Daemon) -> list[Summary]:
        """A pattern passes over the stations that lack the variable."""
        fleet, chosen = {summary.station: summary for summary in daemon.fleet()}, dict[str, Summary]()
        for name in self.stations or [self.station or ""]:
            matched = [name] if name in fleet else [each for each in fleet if self.stations and fnmatchcase(each, name)]
            if not matched:
                raise UserError(f"there is no station {name!r}")
            if not (having := [each for each in matched if self.variable in (None, *fleet[each].variables)]):
                known = ", ".join(fleet[matched[0]].variables)
                raise UserError(f"{matched[0]!r} has no variable {self.variable!r}; it has {known}")
            chosen |= {each: fleet[each] for each in having}
        return list(chosen.values())

    def _answer(self, action: Verb, stations: list[str], **more: object) -> Answer:
        return {"action": action, "station": self.station, "stations": stations, "variable": self.variable, **more}


class _Maintenance(_OnStations):
    start: Time | None = None
    until: Time | None = None
    duration: Duration | None = None

    @model_validator(mode="after")
    def _check_end(self) -> Self:
        return self._one_of("duration", "until")

    def carry_out(self, daemon: Daemon, now: int) -> Answer:
        start = now if self.start is None else self.start
        until = start + micros(self.duration) if self.duration else self.until or 0
        if until <= start:
            raise UserError(f"maintenance that starts at {iso(start)} cannot end at {iso(until)}")
        names = [summary.station for summary in self._chosen(daemon)]
        command = self._command("maintenance", "", now, variable=self.variable, start=start, until=until)
        daemon.submit(*(replace(command, station=name) for name in names))
        state = "scheduled" if start > now else "running" if until > now else "past"
        return self._answer("maintenance", names, start=iso(start), until=iso(until), state=state)


class _Resume(_OnStations):
    def carry_out(self, daemon: Daemon, now: int) -> Answer:
        """One variable stays under maintenance for as long as its whole station does."""
        chosen = self._chosen(daemon)
        running = {each.station: {key: end for key, end in each.maintenance.items() if end > now} for each in chosen}
        ended = [name for name, ends in running.items() if self.variable in ends or (ends and self.variable is None)]
        still = {name: iso(ends[None]) for name, ends in running.items() if None in ends and self.variable is not None}
        daemon.submit(*(self._command("resume", name, now, variable=self.variable) for name in ended))
        return self._answer("resume", list(running), until=None, ended=ended, still=still)


class _Cancel(_OnStations):
    start: Time | None = None

    def carry_out(self, daemon: Daemon, now: int) -> Answer:
        names = [summary.station for summary in self._chosen(daemon)]
        planned = {
            action.station
            for action in scheduled(daemon, None, now)
            if self.variable in (None, action.variable) and self.start in (None, action.start)
        }
        cancelled = [name for name in names if name in planned]
        command = self._command("cancel", "", now, variable=self.variable, start=self.start)
        daemon.submit(*(replace(command, station=name) for name in cancelled))
        return self._answer("cancel", names, cancelled=cancelled)


ORDERS: dict[str, type[_Order]] = {
    "ack": _Ack,
    "note": _AddNote,
    "verdict": _Verdict,
    "unlearn": _Unlearn,
    "maintenance": _Maintenance,
    "resume": _Resume,
    "cancel": _Cancel,
    "rebaseline": _Rebaseline,
    "forget": _Forget,
}


def carry_out(daemon: Daemon, name: str, fields: Mapping[str, object] | bytes) -> Answer:
    """Return once the order is on the disk. Its fields may be given as JSON."""
    model = ORDERS[name]
    order = model.model_validate_json(fields) if isinstance(fields, bytes) else model.model_validate(fields)
    return order.carry_out(daemon, time.time_ns() // 1000)


def scheduled(daemon: Daemon, station: str | None, now: int) -> list[Action]:
    """Maintenance that has yet to begin, soonest first."""
    ahead = daemon.records.actions(station, start=now)
    planned = (each for each in ahead if each.action == "maintenance" and now < each.start < each.until)
    return sorted(planned, key=lambda action: action.start)


def standing(actions: list[Action]) -> dict[str, dict[str, str]]:
    """By incident, who first acknowledged it and the verdict that stands. The actions come newest first."""
    found: dict[str, dict[str, str]] = {}
    for action in reversed(actions):
        if action.incident is None:
            continue
        entry = found.setdefault(action.incident, {})
        if action.action == "ack":
            entry.setdefault("acknowledged_by", action.by)
        elif action.action in ("real", "false"):
            entry["verdict"] = action.action
        elif action.action == "unlearn":
            entry.pop("verdict", None)
    return found


def _find_incident(daemon: Daemon, incident: str) -> Alert:
    if (alert := daemon.records.incident(incident.strip().lower())) is None:
        raise UserError(f"there is no incident {incident!r}; `kmwatch incidents` lists their ids")
    return alert
