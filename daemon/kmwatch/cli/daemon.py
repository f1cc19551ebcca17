"""What the commands that talk to the daemon share."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kmwatch.terminal import printable

if TYPE_CHECKING:
    from httpx import Response

    from kmwatch.web.client import Client

PANEL = "With the running daemon"

AnyStation = Annotated[str | None, typer.Argument(metavar="[STATION]", help="Only this station.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
From = Annotated[
    str | None,
    typer.Option("--from", metavar="TIME", help="Such as 2026-06-01 or 2026-06-01T14:30; UTC unless stated."),
]
To = Annotated[str | None, typer.Option("--to", metavar="TIME", help="The end, which is not included.")]


def connect(config: Path | None, state: Path | None, listen: str | None) -> Client:
    from kmwatch.config import load
    from kmwatch.web.client import Client

    return Client(load(config, state={"dir": state}, http={"listen": listen}))


def show(response: Response, describe: Callable[[Any], None], *, verbatim: bool) -> None:
    """Print the daemon's answer as it came, or have its JSON described for people."""
    if verbatim:
        sys.stdout.buffer.write(response.content)
    else:
        describe(response.json())


def table(headings: Sequence[str], rows: Sequence[Sequence[str]], if_empty: str) -> None:
    """One line for each row, never wrapped or cut, so that grep works on it."""
    from rich.cells import cell_len, set_cell_size

    lines = [[printable(cell) for cell in row] for row in (headings, *rows)] if rows else [[if_empty]]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        say("  ".join([*map(set_cell_size, line[:-1], widths, strict=False), line[-1]]).rstrip())


def say(line: str) -> None:
    print(printable(line))


def sentence(incident: dict[str, Any]) -> str:
    return str(incident["message"]).removeprefix(f"{incident['station']}: ")


def subject(station: str, variable: str | None) -> str:
    return station if variable is None else f"{variable} at {station}"


def to_the_second(time: str) -> str:
    return time[:19].replace("T", " ")
