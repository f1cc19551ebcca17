"""Commands that ask the running daemon how things stand."""

from collections.abc import Iterable
from typing import Annotated, Any

import typer
from rich.filesize import decimal

from kmwatch.cli.daemon import PANEL, AnyStation, AsJson, connect, say, sentence, show, table, to_the_second
from kmwatch.cli.options import Config, Listen, State

app = typer.Typer()


@app.command(rich_help_panel=PANEL)
def status(
    station: AnyStation = None,
    as_json: AsJson = False,
    config: Config = None,
    state: State = None,
    listen: Listen = None,
) -> None:
    """Show the stations, worst first, or one of them."""
    client = connect(config, state, listen)
    if station is None:
        show(client.get("stations"), lambda fleet: _show_fleet(client.get("status").json(), fleet), verbatim=as_json)
    else:
        show(client.get("station", name=station), _show_station, verbatim=as_json)


@app.command(rich_help_panel=PANEL)
def rejected(
    limit: Annotated[int, typer.Option(min=1, help="How many to show.")] = 20,
    as_json: AsJson = False,
    config: Config = None,
    state: State = None,
    listen: Listen = None,
) -> None:
    """Show the latest messages that could not be used, and why."""
    show(connect(config, state, listen).get("rejected", limit=limit), _show_rejected, verbatim=as_json)


def _show_rejected(messages: list[dict[str, Any]]) -> None:
    if not messages:
        say("No message has been rejected.")
    for message in messages:
        say(f"{to_the_second(message['time'])} UTC  {message['topic']}")
        say(f"  {message['reason']}: {message['detail']}")
        if message["payload"]:
            say(f"  {message['payload']}")


def _show_fleet(service: dict[str, Any], stations: list[dict[str, Any]]) -> None:
    for problem in service["problems"]:
        say(f"Not ready: {problem}")
    for warning in service["warnings"]:
        say(f"Check the settings: {warning}")
    rows = [
        (
            each["station"],
            each["state"],
            f"{each['readings']:,}",
            to_the_second(each["last_seen"]),
            " ".join(_remarks(each)),
        )
        for each in stations
    ]
    table(("Station", "State", "Readings", "Heard (UTC)", ""), rows, "No station has reported yet.")
    counts = [f"{count:,} {state}" for state, count in service["stations"].items() if count]
    counts += [f"{sum(service['rejected'].values()):,} rejected", f"{sum(service['outbox'].values()):,} to be sent"]
    print()
    say(f"Stations: {', '.join(counts[:-2]) or 'none'}. Messages: {', '.join(counts[-2:])}.")
    archive = service["archive"]
    reach = (
        f"back to {to_the_second(archive['since'])} UTC, {decimal(archive['bytes'])}" if archive["since"] else "empty"
    )
    say(f"Archive: {reach}." if archive["enabled"] else "Archive: switched off.")


def _show_station(station: dict[str, Any]) -> None:
    say(f"{station['station']}: {station['state']}")
    say(f"Readings: {station['readings']:,}. Anomalies: {station['anomalies']:,}.")
    heard, timed = to_the_second(station["last_seen"]), to_the_second(station["last_reading"])
    say(f"Heard {heard} UTC, with a reading timed {timed} UTC")
    for remark in _remarks(station):
        say(remark)
    for work in station["scheduled"]:
        period = f"{to_the_second(work['start'])} to {to_the_second(work['until'])} UTC"
        say(f"Maintenance of {work['variable'] or 'the station'} is scheduled from {period}.")
    weights = {name: "-" if weight is None else f"{weight:.2f}" for name, weight in station["weights"].items()}
    rows = [
        (name, "-" if value is None else f"{value:.7g}", station["units"].get(name, ""), weights[name])
        for name, value in station["values"].items()
    ]
    print()
    table(("Variable", "Value", "Unit", "Weight"), rows, "It has no variables.")


def _remarks(station: dict[str, Any]) -> Iterable[str]:
    for incident in station["incidents"]:
        yield sentence(incident)
    for work in station["maintenance"]:
        yield f"Maintenance of {work['variable'] or 'the station'} until {to_the_second(work['until'])} UTC."
