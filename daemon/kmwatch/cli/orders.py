"""Commands that give the running daemon an order. Each is kept on record, with who gave it and why."""

import getpass
import os
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from kmwatch.cli.daemon import PANEL, From, connect, say, subject, to_the_second
from kmwatch.cli.options import Config, Listen, State
from kmwatch.errors import UserError
from kmwatch.terminal import printable

if TYPE_CHECKING:
    from kmwatch.web.client import Client

app = typer.Typer()


def login_name() -> str:
    """Commands are often run through sudo, as the service's user. A container's user may have no name."""
    with suppress(KeyError, OSError):
        return os.environ.get("SUDO_USER") or getpass.getuser()
    return f"user {os.getuid()}"


Station = Annotated[str, typer.Argument(metavar="STATION", help="The station's name.")]
Incident = Annotated[str, typer.Argument(metavar="INCIDENT", help="Its id, from the alert or `kmwatch incidents`.")]
Subject = Annotated[str, typer.Argument(metavar="INCIDENT|STATION", help="An incident's id, or a station's name.")]
Variable = Annotated[str | None, typer.Option("--variable", metavar="NAME", help="Only this variable.")]
Note = Annotated[str, typer.Option("--note", metavar="TEXT", help="Why, for the record.")]
By = Annotated[
    str | None,
    typer.Option(
        "--by",
        metavar="NAME",
        help="Who, for the record. By default, your login.",
        callback=lambda by: by or login_name(),
    ),
]


@app.command(rich_help_panel=PANEL)
def ack(
    incident: Incident,
    note: Note = "",
    by: By = None,
    config: Config = None,
    state: State = None,
    listen: Listen = None,
) -> None:
    """Let others know that you have seen an incident."""
    done = connect(config, state, listen).order("ack", incident=incident, note=note, by=by)
    say(f"Incident {done['incident']} at {done['station']} is acknowledged.")


@app.command(rich_help_panel=PANEL)
def note(
    about: Subject,
    text: Annotated[str, typer.Argument(metavar="TEXT")],
    at: Annotated[str | None, typer.Option(metavar="TIME", help="When it happened, if not now.")] = None,
    variable: Variable = None,
    by: By = None,
    config: Config = None,
    state: State = None,
    listen: Listen = None,
) -> None:
    """Write a note on an incident or a station."""
    client = connect(config, state, listen)
    done = client.order("note", **_incident_or_station(client, about), variable=variable, at=at, note=text, by=by)
    say(f"Noted, on {_subject_of(done)}.")


@app.command(rich_help_panel=PANEL)
def verdict(
    incident: Incident,
    verdict: Annotated[Literal["real", "false"], typer.Argument(metavar="real|false")],
    note: Note = "",
    by: By = None,
    config: Config = None,
    state: State = None,
    listen: Listen = None,
) -> None:
    """Say whether an incident was worth its alert, which makes others like it more or less likely."""
    client = connect(config, state, listen)
    done = client.order("verdict", incident=incident, verdict=verdict, note=note, by=by)
    say(f"Incident {done['incident']} at {done['station']} is marked {verdict}.")
    for lesson in client.get("lessons", station=done["station"]).json():
        if lesson["variable"] == done["variable"]:
            alerts = f"{lesson['check']} alerts on {lesson['variable']}"
            say(f"There, {alerts} now need {lesson['factor']:.2f} times the usual evidence.")


@app.command(rich_help_panel=PANEL)
def unlearn(
    about: Subject,
    variable: Variable = None,
    note: Note = "",
    by: By = None,
    config: Config = None,
    state: State = None,
    listen: Listen = None,
) -> None:
    """Undo the verdict on an incident, or all that verdicts have taught a station."""
    client = connect(config, state, listen)
    done = client.order("unlearn", **_incident_or_station(client, about), variable=variable, note=note, by=by)
    say(f"What verdicts on {_subject_of(done)} had taught is undone.")


@app.command(rich_help_panel=PANEL)
def maintenance(
    stations: Annotated[list[str], typer.Argument(metavar="STATION...", help="Names, or patterns such as 'buoy-*'.")],
    duration: Annotated[
        str | None, typer.Option("--for", metavar="DURATION", help="Such as 30m, 4h or 2d. By default 2h.")
    ] = None,
    start: From = None,
    until: Annotated[str | None, typer.Option("--to", "--until", metavar="TIME", help="In place of --for.")] = None,
    variable: Variable = None,
    end: Annotated[bool, typer.Option("--end", help="End the maintenance now.")] = False,
    cancel: Annotated[
        bool, typer.Option("--cancel", help="Drop what is scheduled: all of it, or that which starts at --from.")
    ] = False,
    note: Note = "",
    by: By = None,
    config: Config = None,
    state: State = None,
    listen: Listen = None,
) -> None:
    """Stop alerts and learning for a while. With --from, schedule that, or enter it afterwards."""
    if duration and until:
        raise UserError("give --for or --to, not both")
    if (end and (cancel or start or until)) or (cancel and (duration or until)):
        raise UserError("--end takes no times, and --cancel only --from. Give one or the other.")
    client = connect(config, state, listen)
    fields: dict[str, object] = {"stations": stations, "variable": variable, "note": note, "by": by}
    if end:
        done, describe = client.order("resume", **fields), _ended
    elif cancel:
        done, describe = client.order("cancel", **fields, start=start), _cancelled
    else:
        length = {"until": until} if until else {"duration": duration or "2h"}
        done, describe = client.order("maintenance", **fields, start=start, **length), _planned
    for station in done["stations"]:
        say(describe(done, station, subject(station, variable)))


def _planned(done: dict[str, Any], station: str, what: str) -> str:
    if done["state"] == "running":
        return f"{what} is under maintenance until {to_the_second(done['until'])} UTC."
    tense = "will be" if done["state"] == "scheduled" else "is on record as having been"
    return (
        f"{what} {tense} under maintenance from {to_the_second(done['start'])} to {to_the_second(done['until'])} UTC."
    )


def _ended(done: dict[str, Any], station: str, what: str) -> str:
    if until := done["still"].get(station):
        return f"{what} is still under maintenance, as the whole station is until {to_the_second(until)} UTC."
    return f"Maintenance of {what} has ended." if station in done["ended"] else f"{what} was not under maintenance."


def _cancelled(done: dict[str, Any], station: str, what: str) -> str:
    if station in done["cancelled"]:
        return f"The scheduled maintenance of {what} is cancelled."
    return f"{what} had no such maintenance scheduled."


@app.command(rich_help_panel=PANEL)
def rebaseline(
    station: Station,
    variable: Variable = None,
    note: Note = "",
    by: By = None,
    config: Config = None,
    state: State = None,
    listen: Listen = None,
) -> None:
    """Learn what is normal afresh, after a calibration or a new probe."""
    connect(config, state, listen).order("rebaseline", station=station, variable=variable, note=note, by=by)
    say(f"{subject(station, variable)} will be learnt afresh from its next readings.")


@app.command(rich_help_panel=PANEL)
def forget(
    station: Station,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    note: Note = "",
    by: By = None,
    config: Config = None,
    state: State = None,
    listen: Listen = None,
) -> None:
    """Remove a retired station and all that was learnt from it. Its archive and its incidents stay."""
    client = connect(config, state, listen)
    readings = client.get("station", name=station).json()["readings"]
    if not yes and sys.stdin.isatty():
        typer.confirm(printable(f"Forget {station} and all that was learnt from {readings:,} readings?"), abort=True)
    client.order("forget", station=station, note=note, by=by)
    say(f"{station} is forgotten. If it reports again, it will be a new station.")


def _incident_or_station(client: Client, name: str) -> dict[str, str]:
    if client.has("incident", id=name.strip().lower()):
        return {"incident": name}
    if client.has("station", name=name):
        return {"station": name}
    raise UserError(f"there is no incident or station {name!r}")


def _subject_of(done: dict[str, Any]) -> str:
    return f"incident {done['incident']}" if "incident" in done else subject(done["station"], done["variable"])
