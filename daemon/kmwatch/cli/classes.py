"""`kmwatch classes fit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kmwatch.cli.options import Config
from kmwatch.errors import UserError
from kmwatch.terminal import printable

if TYPE_CHECKING:
    from kmwatch.classes.tables import Rows
    from kmwatch.config.classes import ClassModel

app = typer.Typer()
_classes = typer.Typer(help="Water-quality classes, by the MIWAS paper's method.", no_args_is_help=True)
app.add_typer(_classes, name="classes")

_NO_MAPPING = """say which variable holds each indicator, in a file given by --config:

[classes]
model = "classes.json"
columns = { pH = "ph", DO = "do", CODMn = "codmn", NH3-N = "ammonia" }"""


@_classes.command("fit")
def fit_classes(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="The history of one or more stations.")],
    config: Config = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the model here, in place of classes.model.")
    ] = None,
    station_column: Annotated[str | None, typer.Option(metavar="COLUMN", help="It names the station.")] = None,
    time_column: Annotated[str | None, typer.Option(metavar="COLUMN", help="It holds the time.")] = None,
    day_first: Annotated[bool | None, typer.Option("--day-first/--month-first", help="How to read 01/02/2026.")] = None,
    decimal_comma: Annotated[
        bool | None, typer.Option("--decimal-comma/--decimal-point", help="How to read 1,234.")
    ] = None,
) -> None:
    """Fit clusters on the pooled history of many stations, print them, and save them for `run` and `replay`."""
    from kmwatch.classes.fit import fit
    from kmwatch.classes.history import pool
    from kmwatch.classes.tables import tables
    from kmwatch.config import load
    from kmwatch.intake.files import FileOptions, read_files

    settings = load(config)
    if (classes := settings.classes) is None:
        raise UserError(_NO_MAPPING)
    if (target := out or classes.model) is None:
        raise UserError("say where to save the model, with --out or classes.model")
    if target.resolve() in [path.resolve() for path in (*files, config) if path]:
        raise UserError(f"the model would overwrite {target}, which is an input")

    options = FileOptions(
        station_column=station_column, time_column=time_column, day_first=day_first, decimal_comma=decimal_comma
    )
    batches = []
    for path, table in zip(files, read_files(files, options, settings.sources, settings.limits), strict=True):
        batches.append(table.batch)
        for note in table.notes:
            typer.echo(f"{path}: {note}", err=True)
    grading = classes.unfitted()
    history = pool(batches, grading.columns)
    found = fit(classes, history.values)
    _save(found.model, target)

    print(f"Fitted on {len(found.rows):,} of {len(history.values) + history.repeats:,} readings", end=" ")
    print(f"in {found.clustering.n_iter} iterations; weighted SSE {found.sse:,.1f}.")
    left_out = {"repeated": history.repeats} | found.left_out
    if reasons := [f"{count:,} {why}" for why, count in left_out.items() if count]:
        print(f"Left out: {', '.join(reasons)}.")
    for title, rows in tables(grading, history, found).items():
        _print_table(title, rows)
    print(f"\nClusters are numbered from the cleanest water. A cluster is not a legal grade.\nSaved to {target}")


def _save(model: ClassModel, target: Path) -> None:
    """Written beside the target and then moved, so that a daemon never reads half a model."""
    draft = target.parent / f"{target.name}.part"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(model.model_dump_json(indent=2) + "\n", encoding="utf-8")
        try:
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"cannot save the model to {target}: {error.strerror}") from error


def _print_table(title: str, rows: Rows) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    header, *body = ([printable(cell) for cell in row] for row in rows)
    columns = (Column(name, justify="right" if at else "left", overflow="fold") for at, name in enumerate(header))
    table = Table(*columns, box=None, pad_edge=False)
    for row in body:
        table.add_row(*row)
    console = Console(markup=False, emoji=False, highlight=False)
    console.print(f"\n{title}", style="bold")
    console.print(table)
