"""Commands that lead to pages: a link that signs in, and the report."""

from pathlib import Path
from typing import Annotated

import typer

from kmwatch.cli import archive
from kmwatch.cli.daemon import PANEL, From, To, say
from kmwatch.cli.options import Config, Listen, State
from kmwatch.cli.orders import login_name
from kmwatch.errors import UserError

app = typer.Typer()


@app.command(rich_help_panel=PANEL)
def login(
    incident: Annotated[str | None, typer.Argument(metavar="[INCIDENT]", help="Open this incident's page.")] = None,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="Who, for the record. By default, your login.")
    ] = None,
    config: Config = None,
    state: State = None,
    listen: Listen = None,
) -> None:
    """Print a link that signs a browser in, so that the pages' buttons work."""
    from urllib.parse import quote

    from kmwatch.config import load
    from kmwatch.web.client import Client

    settings = load(config, state={"dir": state}, http={"listen": listen})
    answer = Client(settings).order("login", name=name or login_name())
    say(f"Open this within an hour to sign in as {answer['name']}. It works once.")
    if not settings.http.url:
        say("If you reach the pages at another address, put that before /signin, or set http.url.")
    say(settings.pages_url + answer["path"] + (f"&incident={quote(incident, safe='')}" if incident else ""))


@app.command(rich_help_panel=archive.PANEL)
def report(
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="Where to write it.")],
    stations: Annotated[list[str] | None, typer.Argument(metavar="[STATION]...", help="By default, all.")] = None,
    start: From = None,
    end: To = None,
    config: Config = None,
    state: State = None,
) -> None:
    """Write a report on a period of the archive. The daemon need not be running."""
    from kmwatch.config import load
    from kmwatch.store import open_records, read_engine
    from kmwatch.web.queries import parse_time
    from kmwatch.web.report import archived, write_report

    try:
        period = [None if text is None else parse_time(text) for text in (start, end)]
    except ValueError as error:
        raise UserError(str(error)) from None
    if not out.parent.is_dir():
        raise UserError(f"cannot write {out}: there is no folder {out.parent}")
    settings = load(config, state={"dir": state})
    with open_records(settings.state) as records:
        engine = read_engine(settings.state)
        subject = archived(records, engine.detail, engine.rules, stations or [], *period)
        if not subject.stations:
            archive.fail_if_incomplete(records.damaged())
            raise UserError(f"the archive in {settings.state.dir} has no readings{' then' if start or end else ''}")
        write_report(out, subject)
        say(f"Wrote {out}.")
        archive.fail_if_incomplete(records.damaged())
