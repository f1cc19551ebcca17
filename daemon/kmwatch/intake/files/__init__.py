"""A logger's or agency's file, to a batch of readings."""

import gzip
import shutil
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO

import polars as pl

from kmwatch.config.limits import Limits
from kmwatch.config.sources import Source
from kmwatch.errors import UserError
from kmwatch.intake.files import argo, captures, workbook
from kmwatch.intake.files.delimited import read_delimited
from kmwatch.intake.files.instruments import read_instrument
from kmwatch.intake.files.scratch import Scratch, temporary_file
from kmwatch.intake.files.sheet import LINE, ROWS_A_PART, FileOptions, Readings, Sheet
from kmwatch.intake.files.tables import read_table
from kmwatch.intake.files.text import read_text
from kmwatch.intake.rejections import Unreadable
from kmwatch.intake.stamps import zone_of

__all__ = ["FileOptions", "Readings", "read_file", "read_files"]


def read_files(
    paths: Sequence[Path | str], options: FileOptions, sources: Sequence[Source], limits: Limits
) -> list[Readings]:
    """Read files, or standard input for "-". Raises UserError."""
    if options.timezone and not (zone := zone_of(options.timezone)):
        raise UserError(f"--timezone: {options.timezone!r} is no time zone; give one such as Europe/Madrid or -05:00")
    given = {
        "timezone": options.timezone and str(zone),
        "date_order": "ymd" if options.year_first else {True: "dmy", False: "mdy", None: None}[options.day_first],
        "decimal_comma": options.decimal_comma,
        "depth": options.depth,
    }
    sources = [
        each.model_copy(update={key: value for key, value in given.items() if value is not None}) for each in sources
    ]
    found, scratch = [], Scratch(shares=2)
    for path in paths:
        piped = str(path) == "-"
        stem = "stdin" if piped else Path(Path(path).name.removesuffix(".gz")).stem.encode(errors="replace").decode()
        try:
            with _opened(None if piped else Path(path)) as stream:
                found.append(_read(stream, stem, options, sources, limits, len(paths) == 1, scratch))
        except (OSError, EOFError, zlib.error, UserError, Unreadable) as error:
            reason = getattr(error, "strerror", None) or error
            raise UserError(f"{'standard input' if piped else path}: {reason}") from None
    return found


def read_file(path: Path | str, options: FileOptions, source: Source, limits: Limits) -> Readings:
    return read_files([path], options, [source], limits)[0]


@contextmanager
def _opened(path: Path | None) -> Iterator[IO[bytes]]:
    """It is read more than once, so what comes from a pipe or is compressed is copied first."""
    with ExitStack() as stack:

        def copied(source: IO[bytes] | gzip.GzipFile) -> IO[bytes]:
            shutil.copyfileobj(source, copy := stack.enter_context(temporary_file()))
            copy.seek(0)
            return copy

        stream: IO[bytes] = stack.enter_context(path.open("rb")) if path else sys.stdin.buffer
        stream = stream if path and stream.seekable() else copied(stream)
        yield copied(gzip.GzipFile(fileobj=stream, mode="rb")) if _start(stream).startswith(b"\x1f\x8b") else stream


def _start(stream: IO[bytes]) -> bytes:
    start = stream.read(8)
    stream.seek(0)
    return start


def _read(
    stream: IO[bytes],
    stem: str,
    options: FileOptions,
    sources: Sequence[Source],
    limits: Limits,
    alone: bool,
    scratch: Scratch,
) -> Readings:
    table = partial(
        read_table, stem=stem, options=options, source=sources[0], limits=limits, alone=alone, scratch=scratch
    )
    if (start := _start(stream)).startswith(argo.SIGNATURES):
        return table(argo.read_argo(stream.read()))
    if start.startswith(workbook.SIGNATURES):
        return workbook.read_workbook(stream.read(), options.sheet, table)
    if start.startswith(b"PAR1"):
        return table(Sheet.of(_read_parquet(stream)))
    rest, notes = read_text(stream, options.encoding)
    text, capture = next(rest), None
    if not text or text.isspace():
        raise UserError("there is nothing in it")
    if text[:200].lstrip().startswith((b"<?xml", b"<!DOCTYPE", b"<html")):
        raise UserError("this is XML or HTML; export the readings as CSV")
    if captures.may_be_messages(text):
        text = b"".join([text, *rest])
        # A file has no limit.
        limits = limits.model_copy(update={"payload_bytes": max(100 * len(text), limits.payload_bytes)})
        capture = captures.read_capture(text, sources, limits) or captures.read_payloads(text, stem, sources, limits)
    if capture is None and captures.JSON.match(text):
        found = table(captures.read_json(text, sources[0], limits))
    elif capture is None:
        found = table(read_instrument(text, rest) or read_delimited(text, rest))
    elif options.labels is not None:
        raise UserError("--labels needs a table, or plain JSON records, and this is a file of messages")
    else:
        found = Readings.of(capture.batch, capture.notes, scratch, line=capture.lines)
    if not (series := found.series):
        raise UserError(" ".join(["none of its messages gives a reading.", *found.notes]))
    if options.station:
        if len({each.station for each in series}) > 1:
            raise UserError("--station would mix the stations in it")
        series = [each._replace(station=options.station) for each in series]
    return replace(found, series=series, notes=notes + found.notes)


def _read_parquet(stream: IO[bytes]) -> Iterator[pl.DataFrame]:
    try:
        cells = pl.scan_parquet(stream)
        kinds = cells.collect_schema().items()
        cells = cells.drop(name for name, kind in kinds if kind.is_nested() or kind in (pl.Binary, pl.Duration))
        for start in range(0, max(cells.select(pl.len()).collect().item(), 1), ROWS_A_PART):
            yield cells.slice(start, ROWS_A_PART).cast(pl.String).collect().with_row_index(LINE, 1 + start)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise UserError(f"the Parquet file is damaged: {str(error).splitlines()[0]}") from None
