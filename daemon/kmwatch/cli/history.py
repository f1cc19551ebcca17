"""Commands that list what has happened, what people did about it, and what that has taught."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from kmwatch.cli.daemon import (
    PANEL,
    AnyStation,
    AsJson,
    From,
    To,
    connect,
    say,
    sentence,
    show,
    subject,
    table,
    to_the_second,
)
from kmwatch.cli.options import Config, Listen, State
from kmwatch.errors import writing

if TYPE_CHECKING:
    from kmwatch.web.client import Client

app = typer.Typer()

_ROWS_ON_SCREEN = 50
_ROWS_IN_EXPORT = 1_000_000

Limit = Annotated[int | None, typer.Option(min=1, help=f"By default {_ROWS_ON_SCREEN}, or all in an export.")]
Format = Annotated[Literal["csv", "json"] | None, typer.Option(help="Export, in place of the table.")]
Out = Annotated[Path | None, typer.Option(metavar="FILE", help="Export to this .csv or .json file.")]


@app.command(rich_help_panel=PANEL)
def incidents(
    station: AnyStation = None,
    open_only: Annotated[bool, typer.Option("--open", help="Only those that are still open.")] = False,
    start: From = None,
    end: To = None,
    limit: Limit = None,
    format: Format = None,
    out: Out = None,
    config: Config = None,
    state: State = None,
    listen: Listen = None,
) -> None:
    """List or export incidents, newest first."""
    query = {"station": station, "open": open_only, "from": start, "to": end}
    _list_or_export(connect(config, state, listen), "incidents", query, _incident_row, limit, format, out)


@app.command(rich_help_panel=PANEL)
def actions(
    station: AnyStation = None,
    incident: Annotated[str | None, typer.Option(metavar="ID", help="Only those on this incident.")] = None,
    start: From = None,
    end: To = None,
    limit: Limit = None,
    format: Format = None,
    out: Out = None,
    config: Config = None,
    state: State = None,
    listen: Listen = None,
) -> None:
    """List or export what people did: acknowledgements, notes, verdicts, maintenance and the rest."""
    query = {"station": station, "incident": incident, "from": start, "to": end}
    _list_or_export(connect(config, state, listen), "actions", query, _action_row, limit, format, out)


@app.command(rich_help_panel=PANEL)
def lessons(
    station: AnyStation = None,
    as_json: AsJson = False,
    config: Config = None,
    state: State = None,
    listen: Listen = None,
) -> None:
    """Show what verdicts have taught."""
    show(connect(config, state, listen).get("lessons", station=station), _show_lessons, verbatim=as_json)


def _show_lessons(lessons: list[dict[str, Any]]) -> None:
    rows = [
        (
            *(str(each[key]) for key in ("station", "variable", "check", "kind", "real", "false")),
            f"× {each['factor']:.2f}",
        )
        for each in lessons
    ]
    table(
        ("Station", "Variable", "Check", "Kind", "Real", "False", "Evidence needed"),
        rows,
        "Verdicts have taught nothing.",
    )


def _list_or_export(
    client: Client,
    name: str,
    query: dict[str, Any],
    row_of: Callable[[dict[str, Any]], dict[str, str]],
    limit: int | None,
    format: str | None,
    out: Path | None,
) -> None:
    if out and not format:
        format = "json" if out.suffix.lower() == ".json" else "csv"
    most = limit or (_ROWS_IN_EXPORT if format else _ROWS_ON_SCREEN)
    response = client.get(name, **query, limit=most, format=format)
    if out:
        with writing(out):
            out.write_bytes(response.content)
    elif format:
        sys.stdout.buffer.write(response.content)
    else:
        rows = [*map(row_of, response.json())]
        table([*rows[0]] if rows else [], [[*row.values()] for row in rows], f"No {name}.")
        if len(rows) == most and not limit:
            say(f"These are the newest {most}. Use --limit or --out for more.")


def _incident_row(alert: dict[str, Any]) -> dict[str, str]:
    return {
        "Started (UTC)": to_the_second(alert["started"]),
        "Station": alert["station"],
        "Severity": alert["severity"],
        "Outcome": alert["resolution"] or "open",
        "Kind": alert["kind"],
        "Id": alert["id"],
        "Seen by": alert.get("acknowledged_by", "-"),
        "Verdict": alert.get("verdict", "-"),
        "Message": sentence(alert),
    }


def _action_row(action: dict[str, Any]) -> dict[str, str]:
    about = f"incident {action['incident']}" if action["incident"] else ""
    if action["until"] == action["start"]:
        about = f"from {to_the_second(action['start'])}, cancelled"
    elif action["until"]:
        about = f"{to_the_second(action['start'])} to {to_the_second(action['until'])}"
    elif action["start"] != action["time"] and not about:
        about = to_the_second(action["start"])
    return {
        "Time (UTC)": to_the_second(action["time"]),
        "By": action["by"],
        "Action": action["action"],
        "Where": subject(action["station"], action["variable"]),
        "About": about or "-",
        "Note": action["note"],
    }
