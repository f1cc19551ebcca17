"""A table's cells, to its stations, variables and values."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import starmap
from unicodedata import normalize

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kmwatch.config.limits import Limits
from kmwatch.config.sources import Source
from kmwatch.errors import UserError
from kmwatch.intake import names
from kmwatch.intake.files.clock import read_times
from kmwatch.intake.files.column import Column, categories
from kmwatch.intake.files.numbers import read_numbers
from kmwatch.intake.files.quality import set_labels_aside
from kmwatch.intake.files.scratch import Scratch
from kmwatch.intake.files.series import check_unmixed, widened
from kmwatch.intake.files.sheet import (
    BAD,
    LINE,
    STATION,
    TIME,
    FileOptions,
    Readings,
    Sheet,
    each,
    listed,
    literal,
    with_values,
)
from kmwatch.intake.plans import bad_name, too_many_variables
from kmwatch.intake.rejections import quoted
from kmwatch.intake.values import mask, missing_codes
from kmwatch.spreadsheet import as_text, value_columns

# NDBC's archives fill a missing value with nines, as many as the column is wide. Elsewhere 99 is an honest number.
_NDBC_NINES = {
    **dict.fromkeys(("WSPD", "GST", "WVHT", "DPD", "APD", "VIS", "TIDE"), 99),
    **dict.fromkeys(("WD", "WDIR", "MWD", "ATMP", "WTMP", "DEWP"), 999),
    **dict.fromkeys(("BAR", "PRES"), 9999),
}
_ESCAPED = r"^'(\s*[=+\-@]|[\t\r])"  # As kmwatch writes text that a spreadsheet would take for a formula.


def read_table(
    sheet: Sheet, stem: str, options: FileOptions, source: Source, limits: Limits, alone: bool, scratch: Scratch
) -> Readings:
    if options.labels is not None:
        set_labels_aside(sheet, options.labels)
    if not sheet.names or not all(_is_filled(part).all(ignore_nulls=False) for part in sheet.cells[sheet.names[0]]):
        sheet.keep_only(sheet.any_cell(_is_filled))
    if not len(sheet.rows):
        raise UserError("there are no readings in it")
    if {"time", "station", "score", "incident"} <= {*sheet.names}:
        source = _own_export(sheet, source)
    if (depth := source.depth or sheet.depth) and depth not in source.rename.values():
        source = source.model_copy(update={"depth": sheet.find(depth, "--depth")})
    used = [*read_times(sheet, options, source), _read_stations(sheet, stem, options, source)]
    if wide := widened(sheet, [name for name in sheet.names if name not in used], source, limits, alone=alone):
        sheet, used = wide, []

    unused = [name for name in sheet.names if name not in used]
    choice = names.choose([name for name in unused if not name.startswith("\0")], sheet.units, source)
    codes, columns = missing_codes(source), {}
    left_out = defaultdict(list)
    for name, kind in choice.left_out.items():
        left_out[kind].append(name)
    left_out["unnamed"] = [f"column {name[1:]}" for name in unused if name[0] == "\0" and sheet.cells[name].count()]

    def masked(name: str, numbers: Column) -> Iterator[NDArray[np.float64]]:
        for part, time in numbers.cut(sheet.rows[TIME]):
            values = mask(part.to_numpy(writable=True), time.to_numpy(), codes)
            if {"MM", "DD", "hh"} <= set(used):
                values[values == _NDBC_NINES.get(name, np.nan)] = np.nan
            yield values

    for name, numbers in read_numbers(sheet, choice.fields, source).items():
        if not any(part.count() for part in numbers):
            left_out["without numbers"].append(name)
        elif all(part.is_between(1e8, 1e19).all() for part in numbers) and all(
            np.isnan(values).all() for values in masked(name, numbers)
        ):
            left_out["a copy of the time"].append(name)
        else:
            columns[name] = numbers
    sheet.notes += [f"Left out {listed(some)}: {kind}." for kind, some in left_out.items() if some]
    if set(choice.left_out.values()) - {names.IGNORED}:
        sheet.notes.append("To watch a column whatever its name, list it in a source's `keep`.")
    if not columns:
        raise UserError(" ".join(["no column holds measurements.", *sheet.notes]))
    if len(columns) > limits.variables:
        raise too_many_variables(len(columns), limits)
    series = names.choose([*columns], sheet.units, source).series
    if source.depth and not series.depth:
        raise UserError(f"--depth: column {quoted(source.depth)} holds no numbers")

    stations, index = _numbered(sheet.rows[STATION])
    if len(stations) > limits.stations:
        raise UserError(f"{len(stations):,} stations; limits.stations is {limits.stations:,}")
    for name in (*stations, *series.variables):
        if not names.is_usable(name, limits.name_length):
            raise bad_name(name, limits)
    for some in (stations, series.variables if wide else ()):
        spellings = Counter(spelled := [re.sub(r"[\s.]*$", "", normalize("NFKC", name).casefold()) for name in some])
        if alike := [name for name, spelling in zip(some, spelled, strict=True) if spellings[spelling] > 1]:
            sheet.notes.append(f"{listed(alike)} are kept apart, though they look like spellings of one name.")
    if not series.depth:
        check_unmixed(
            sheet, [*left_out["an id"], *left_out["a station's name"], *left_out["without numbers"]], [*columns]
        )
    rows = sheet.rows.select(index=index, time=TIME, line=LINE, **{"bad": BAD} if BAD in sheet.rows else {})
    parts, start = [], 0
    for values in zip(*starmap(masked, columns.items()), strict=True):
        if size := len(values[0]):
            parts.append(scratch.keep(with_values(rows.slice(start, size), values)))
            start += size
    return Readings([series._replace(station=name) for name in stations], parts, sheet.notes)


def _numbered(coded: pl.Series) -> tuple[list[str], pl.Series]:
    """The names in the order in which they come, and each row's place among them."""
    names = coded.unique(maintain_order=True)
    codes = names.to_physical().to_numpy()
    places = np.zeros(codes.max() + 1, np.int32)
    places[codes] = np.arange(len(codes))
    return names.to_list(), pl.Series(places).gather(coded.to_physical())


def _is_filled(cells: pl.Series) -> pl.Series:
    return cells.str.contains(r"[^\s\x00\x1a]")


def _own_export(sheet: Sheet, source: Source) -> Source:
    """Each variable has a column of flags. All else is kmwatch's opinion."""
    variables = [name.removeprefix("flag_") for name in sheet.names if name.startswith("flag_")]
    measured = {
        column: column if name in ("time", "station") else name
        for name, written in zip(variables, value_columns(variables), strict=True)
        for column in {written, as_text(written)} & {*sheet.names}
    }
    if measured:
        stations = sheet.cells["station"].map(lambda part: part.str.replace(_ESCAPED, "$1"))
        values = {literal(name): sheet.cells[column] for column, name in measured.items()}
        sheet.cells = {"time": sheet.cells["time"], "station": stations, **values}
    return source.model_copy(update={"keep": (*source.keep, *measured.values())})


def _read_stations(sheet: Sheet, stem: str, options: FileOptions, source: Source) -> str | None:
    """Give each row its station, and say which column names it."""
    unclaimed = [name for name in sheet.names if name not in (*source.keep, *source.rename)]
    column = (
        sheet.find(options.station_column, "--station-column")
        if options.station_column
        else names.usual(unclaimed, names.STATION_NAMES)
    )
    stations: pl.Expr | pl.Series = pl.lit(options.station or stem, categories())
    if column:
        named = sheet.cells[column].map(lambda part: each(part, names.last_level, pl.String).replace("", None)).coded()
        if options.station and named.drop_nulls().n_unique() > 1:
            raise UserError(f"--station would mix the stations in column {quoted(column)}")
        if not options.station:
            sheet.notes.append(f"Stations are named by column {quoted(column)}.")
            if named.count() and named.null_count():
                sheet.notes.append(
                    f"No station on {sheet.lines(named.is_null())}: took the one above, or else {stem!r}."
                )
            stations = named.forward_fill().fill_null(stem)
    sheet.set(STATION, stations)
    return column
