"""A logger's or agency's file, to a batch of readings."""

import gzip
import io
import sys
import zlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import polars as pl

from kmwatch.config.limits import Limits
from kmwatch.config.sources import Source
from kmwatch.errors import UserError
from kmwatch.intake.files import argo, captures, workbook
from kmwatch.intake.files.delimited import read_delimited
from kmwatch.intake.files.instruments import read_instrument
from kmwatch.intake.files.sheet import LINE, FileOptions, Readings, Sheet
from kmwatch.intake.files.tables import read_table
from kmwatch.intake.rejections import Unreadable
from kmwatch.intake.stamps import zone_of

__all__ = ["FileOptions", "Readings", "read_file", "read_files"]

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252", "cp1251", "gb18030"]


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
    found = []
    for path in paths:
        piped = str(path) == "-"
        stem = "stdin" if piped else Path(Path(path).name.removesuffix(".gz")).stem.encode(errors="replace").decode()
        try:
            content = sys.stdin.buffer.read() if piped else Path(path).read_bytes()
            content = gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
            found.append(_read(content, stem, options, sources, limits, alone=len(paths) == 1))
        except (OSError, EOFError, zlib.error, UserError, Unreadable) as error:
            reason = getattr(error, "strerror", None) or error
            raise UserError(f"{'standard input' if piped else path}: {reason}") from None
    return found


def read_file(path: Path | str, options: FileOptions, source: Source, limits: Limits) -> Readings:
    return read_files([path], options, [source], limits)[0]


def _read(
    content: bytes, stem: str, options: FileOptions, sources: Sequence[Source], limits: Limits, alone: bool
) -> Readings:
    table = partial(read_table, stem=stem, options=options, source=sources[0], limits=limits, alone=alone)
    if content.startswith(argo.SIGNATURES):
        return table(argo.read_argo(content))
    if content.startswith(workbook.SIGNATURES):
        return workbook.read_workbook(content, options.sheet, table)
    if content.startswith(b"PAR1"):
        return table(_read_parquet(content))
    text, notes = _as_utf8(content, options.encoding)
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if not text or text.isspace():
        raise UserError("there is nothing in it")
    if text[:200].lstrip().startswith((b"<?xml", b"<!DOCTYPE", b"<html")):
        raise UserError("this is XML or HTML; export the readings as CSV")
    limits = limits.model_copy(
        update={"payload_bytes": max(100 * len(text), limits.payload_bytes)}
    )  # A file has no limit.
    found = captures.read_capture(text, sources, limits) or captures.read_payloads(text, stem, sources, limits)
    if found is None and captures.JSON.match(text):
        found = table(captures.read_json(text, sources[0], limits))
    elif found is None:
        found = table(read_instrument(text) or read_delimited(text))
    elif options.labels is not None:
        raise UserError("--labels needs a table, or plain JSON records, and this is a file of messages")
    if not (series := found.batch.series):
        raise UserError(" ".join(["none of its messages gives a reading.", *found.notes]))
    if options.station:
        if len({each.station for each in series}) > 1:
            raise UserError("--station would mix the stations in it")
        series = [each._replace(station=options.station) for each in series]
    return replace(found, batch=replace(found.batch, series=series), notes=notes + found.notes)


def _as_utf8(content: bytes, encoding: str | None) -> tuple[bytes, list[str]]:
    if content.isascii() and not encoding:
        return content, []
    import chardet

    # Rows of digits say nothing of an encoding, and would drown the few lines that do.
    telling = b"".join(islice((line for line in io.BytesIO(content) if not line.isascii()), 1000))
    name = encoding or str(chardet.detect(telling, include_encodings=_ENCODINGS)["encoding"])
    try:
        text = content.decode(name).removeprefix("\ufeff").encode()
    except (UnicodeError, LookupError) as error:
        raise UserError(f"cannot read it as text ({error}); name its encoding with --encoding") from None
    return text, [] if encoding or "utf" in name.lower() else [
        f"Read it as {name}. If names look wrong, give --encoding."
    ]


def _read_parquet(content: bytes) -> Sheet:
    try:
        cells = pl.read_parquet(io.BytesIO(content))
        cells = cells.drop(
            name for name, kind in cells.schema.items() if kind.is_nested() or kind in (pl.Binary, pl.Duration)
        )
        return Sheet(cells.cast(pl.String).with_columns(pl.int_range(1, len(cells) + 1).alias(LINE)))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise UserError(f"the Parquet file is damaged: {str(error).splitlines()[0]}") from None
