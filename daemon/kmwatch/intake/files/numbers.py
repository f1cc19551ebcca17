"""A table's numbers. The whole file shows whether its decimal mark is a comma."""

from functools import partial

import polars as pl

from kmwatch.config.sources import Source
from kmwatch.errors import UserError
from kmwatch.intake.files.column import Column
from kmwatch.intake.files.sheet import Sheet, each
from kmwatch.intake.rejections import quoted
from kmwatch.intake.values import WITH_COMMA, WITH_POINT, is_value, number, tidied


def _proofs(column: Column, pattern: str, other: str) -> int:
    return sum(int((part.str.contains(pattern) & ~part.str.contains(other)).sum()) for part in column)


def _has_decimal_comma(sheet: Sheet, names: list[str], untidy: list[str]) -> bool:
    """Cells such as 7,95 or 7.95 settle what 1,234 and 1.234 mean."""
    if not any(part.str.contains(",", literal=True).any() for name in untidy for part in sheet.cells[name]):
        return False
    tidy = partial(each, read=tidied, dtype=pl.String)
    columns = [sheet.cells[n].map(tidy).kept(sheet.scratch) if n in untidy else sheet.cells[n] for n in names]
    commas = sum(_proofs(column, WITH_COMMA, WITH_POINT) for column in columns)
    points = sum(_proofs(column, WITH_POINT, WITH_COMMA) for column in columns)
    if commas and not points and sheet.separator != ";":  # One stray 7,95 must not turn every 7.125 into thousands.
        points = sum(_proofs(column, r"^[-+\d]+\.\d{3}$", ",") for column in columns)
    for column in columns if commas == points else ():
        if (doubtful := column.map(lambda part: part.str.contains(r"^[-+]?[1-9]\d{0,2},\d{3}$")).whole()).any():
            if sheet.separator == ";":
                return True
            raise UserError(
                f"the comma in {sheet.example(column, doubtful)} may mark decimals or thousands; "
                "give --decimal-comma or --decimal-point"
            )
    return commas > points


def read_numbers(sheet: Sheet, names: list[str], source: Source) -> dict[str, Column]:
    """These columns, with null for any cell that is no number. Words other than those for "missing" get a note."""
    numbers = {
        name: sheet.cells[name].map(lambda part: part.cast(pl.Float64, strict=False)).kept(sheet.scratch)
        for name in names
    }
    untidy = [name for name in names if numbers[name].count() < sheet.cells[name].count()]
    comma = _has_decimal_comma(sheet, names, untidy) if source.decimal_comma is None else source.decimal_comma
    for name in names if comma else untidy:
        cells = sheet.cells[name]
        its_comma = comma and not _proofs(cells, WITH_POINT, WITH_COMMA)  # A column may keep to points.
        numbers[name] = cells.map(partial(_read_untidy, comma=its_comma), numbers[name]).kept(sheet.scratch)
        wordy = cells.map(partial(_is_wordy, source=source), numbers[name]).whole()
        if wordy.any() and numbers[name].count():
            example = sheet.example(cells, wordy)
            sheet.notes.append(f"Took {wordy.sum():,} of the cells in {quoted(name)} as missing, such as {example}.")
    return numbers


def _read_untidy(cells: pl.Series, plain: pl.Series, comma: bool) -> pl.Series:
    rest = cells if comma else cells.set(plain.is_not_null(), None)
    read = each(rest, partial(number, decimal_comma=comma), pl.Float64).fill_nan(None)
    return read if comma else plain.fill_null(read)


def _is_wordy(cells: pl.Series, numbers: pl.Series, source: Source) -> pl.Series:
    return ~each(cells.set(numbers.is_not_null(), None), partial(is_value, source=source), pl.Boolean).fill_null(True)
