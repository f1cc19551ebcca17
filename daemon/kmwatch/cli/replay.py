import sys
from pathlib import Path
from typing import Annotated

import typer

from kmwatch.cli import options

app = typer.Typer()
_READING = "Reading the files"


@app.command()
def replay(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Tables or captures, or - for standard input.")
    ],
    config: options.Config = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE.csv", help="Write a verdict for each row.")] = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write plots and incidents.")] = None,
    state: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Learn into this state folder, and send no alerts.")
    ] = None,
    labels: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Learn from this column, where 1 or true marks bad data.")
    ] = None,
    depth: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Rows that share a time are one profile.", rich_help_panel=_READING),
    ] = None,
    station: Annotated[
        str | None, typer.Option(metavar="NAME", help="In place of the file's name.", rich_help_panel=_READING)
    ] = None,
    station_column: Annotated[str | None, typer.Option(metavar="COLUMN", rich_help_panel=_READING)] = None,
    time_column: Annotated[str | None, typer.Option(metavar="COLUMN", rich_help_panel=_READING)] = None,
    timezone: Annotated[
        str | None, typer.Option(metavar="ZONE", help="For times with no offset.", rich_help_panel=_READING)
    ] = None,
    day_first: Annotated[
        bool | None,
        typer.Option("--day-first/--month-first", help="For dates such as 01/02/2024.", rich_help_panel=_READING),
    ] = None,
    year_first: Annotated[
        bool, typer.Option("--year-first", help="For dates such as 24/02/01.", rich_help_panel=_READING)
    ] = False,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="Such as shift_jis or cp1250.", rich_help_panel=_READING)
    ] = None,
    sheet: Annotated[
        str | None, typer.Option(metavar="NAME", help="Of a workbook with several.", rich_help_panel=_READING)
    ] = None,
    decimal_comma: Annotated[
        bool | None,
        typer.Option("--decimal-comma/--decimal-point", help="For numbers such as 1,234.", rich_help_panel=_READING),
    ] = None,
) -> None:
    """Run the daemon's engine over files, and say what it would have raised."""
    from kmwatch.memory import tune_for_batches

    tune_for_batches()  # first, so that the imports set off fewer collections too
    sys.setswitchinterval(0.0002)  # or each call to polars from a second thread waits 5 ms to return
    from kmwatch.config import load
    from kmwatch.intake.files import FileOptions
    from kmwatch.replay import run

    reading = FileOptions(
        depth,
        station,
        station_column,
        time_column,
        day_first,
        timezone,
        decimal_comma,
        year_first,
        encoding,
        sheet,
        labels,
    )
    settings = load(config, state={"dir": state})
    run.replay(files, reading, settings, out=out, report=report, into_state=state is not None)
