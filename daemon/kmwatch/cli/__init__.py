"""The `kmwatch` command. Its modules import what they need inside each command, so that `--help` is instant."""

import io
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from kmwatch.errors import UserError

_MODULES = (
    "demo",
    "run",
    "replay",
    "check",
    "sniff",
    "status",
    "history",
    "orders",
    "archive",
    "pages",
    "classes",
    "schema",
    "cluster",
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"kmwatch {version('kmwatch')}")
        raise typer.Exit


def _root(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    pass


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A station's name may be beyond the terminal's encoding.
    app = typer.Typer(
        help="Learn what is normal at each buoy and water station, and say when a reading is not.",
        callback=_root,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    for name in _MODULES:
        app.add_typer(import_module(f"{__name__}.{name}").app)
    try:
        app(arguments, prog_name="kmwatch")
    except UserError as error:
        print(f"kmwatch: {error}", file=sys.stderr)
        sys.exit(1)
