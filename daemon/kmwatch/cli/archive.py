"""Commands that copy data out of the state folder, whether or not its daemon is running."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Literal

import typer

from kmwatch.cli.daemon import From, To, connect, say
from kmwatch.cli.options import Config, Listen, State
from kmwatch.errors import UserError, writing
from kmwatch.outfile import drafted

if TYPE_CHECKING:
    from kmwatch.config.service import State as StateSettings

app = typer.Typer()

PANEL = "With the state folder"


@app.command(rich_help_panel=PANEL)
def export(
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="A .csv or .parquet file, or - for CSV on standard output.")
    ],
    stations: Annotated[list[str] | None, typer.Argument(metavar="[STATION...]", help="By default, all.")] = None,
    start: From = None,
    end: To = None,
    config: Config = None,
    state: State = None,
    listen: Listen = None,
) -> None:
    """Write readings from the archive, with their flags, scores, expected ranges and incidents."""
    from pydantic import ValidationError

    from kmwatch.store import open_records
    from kmwatch.web.queries import ReadingsQuery, explain

    if str(out) != "-" and out.suffix.lower() not in (".csv", ".parquet"):
        raise UserError(f"give --out a name that ends in .csv or .parquet, not {out.name}")
    format: Literal["csv", "parquet"] = "parquet" if out.suffix.lower() == ".parquet" else "csv"
    fields = {"station": stations or [], "from": start, "to": end}
    try:
        query = ReadingsQuery.model_validate(fields)
    except ValidationError as error:
        raise UserError(explain(error)) from None
    if (settings := _at_hand(config, state, listen, out)) is None:
        if format == "parquet":
            raise UserError(
                "Parquet is written from the state folder. Name it with --state, as a user who can read it."
            )
        with _whole(out) as stream:
            damaged = connect(config, state, listen).download("readings", stream, **fields, format=format)
        _report(out, f"Wrote {out}.")
        fail_if_incomplete([f"Damaged files in the archive: {damaged}. A station's page names them."] * bool(damaged))
        return
    with open_records(settings) as records:
        write = records.export(query.station, query.start, query.end, format)
        with _whole(out) as stream:
            count = write(stream)
        _report(out, f"Wrote {count:,} reading{'' if count == 1 else 's'} to {out}.")
        fail_if_incomplete(records.damaged())


@app.command(rich_help_panel=PANEL)
def backup(
    out: Annotated[Path, typer.Option(metavar="FILE.tar", help="The file to write, or - for standard output.")],
    config: Config = None,
    state: State = None,
    listen: Listen = None,
) -> None:
    """Copy all the state and the archive, as they are at one moment, to a tar file."""
    from kmwatch.config import load
    from kmwatch.store import open_records

    if out.suffix.lower() in (".gz", ".tgz", ".xz", ".bz2", ".zst", ".zip"):
        raise UserError(f"a backup is a plain tar file, which {out.name} would belie; end its name in .tar")
    settings = load(config, state={"dir": state}).state
    _keep_out_of(settings.dir, out)
    with open_records(settings, any_format=True) as records, _whole(out, mode=0o600) as stream:
        records.back_up(stream, None if str(out) == "-" else out.parent)
    _report(out, f"Wrote {out}. To restore it, unpack it into an empty state folder.")


def fail_if_incomplete(damaged: Sequence[str]) -> None:
    """All else has been written, but a script must not take it for the whole."""
    if damaged:
        raise UserError("\n".join(["some readings may be left out.", *damaged]))


def _at_hand(config: Path | None, state: Path | None, listen: str | None, out: Path) -> StateSettings | None:
    """The state's settings, unless it is the daemon that was named, or only the daemon can read its folder."""
    from kmwatch.config import load
    from kmwatch.store.database import FILE

    settings = load(config, state={"dir": state}).state
    _keep_out_of(settings.dir, out)
    if state is None and listen is not None:
        return None
    return settings if (state and not listen) or os.access(settings.dir / FILE, os.R_OK) else None


def _keep_out_of(folder: Path, out: Path) -> None:
    from kmwatch.store.database import ARCHIVE, FILE

    place = out.resolve()
    if place.is_relative_to((folder / ARCHIVE).resolve()) or (place.parent == folder.resolve() and FILE in out.name):
        raise UserError(f"{out} would be among the daemon's own files; write it somewhere else")


@contextmanager
def _whole(out: Path, mode: int = 0o666) -> Iterator[IO[bytes]]:
    if str(out) == "-":
        yield sys.stdout.buffer
        return
    with writing(out):
        if out.exists() and not out.is_file():
            raise UserError(f"{out} is not an ordinary file; give a file's name, or - for standard output")
        with drafted(out, mode) as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())


def _report(out: Path, line: str) -> None:
    if str(out) != "-":
        say(line)
