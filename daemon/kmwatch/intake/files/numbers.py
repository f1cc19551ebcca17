"""A table's numbers. The whole file shows whether its decimal mark is a comma."""

from functools import partial

import polars as pl

from kmwatch.config.sources import Source
from kmwatch.errors import UserError
from kmwatch.intake.files.sheet import Sheet, each
from kmwatch.intake.rejections import quoted
from kmwatch.intake.values import WITH_COMMA, WITH_POINT, is_value, number, tidied


def _proofs(column: pl.Series, pattern: str, other: str) -> int:
    return int((column.str.contains(pattern) & ~column.str.contains(other)).sum())


def _has_decimal_comma(sheet: Sheet, names: list[str], untidy: list[str]) -> bool:
    """Cells such as 7,95 or 7.95 settle what 1,234 and 1.234 mean."""
    if not any(sheet.cells[name].str.contains(",", literal=True).any() for name in untidy):
        return False
    columns = [each(sheet.cells[name], tidied, pl.String) if name in untidy else sheet.cells[name] for name in names]
    commas = sum(_proofs(column, WITH_COMMA, WITH_POINT) for column in columns)
    points = sum(_proofs(column, WITH_POINT, WITH_COMMA) for column in columns)
    if commas and not points and sheet.separator != ";":  # One stray 7,95 must not turn every 7.125 into thousands.
        points = sum(_proofs(column, r"^[-+\d]+\.\d{3}$", ",") for column in columns)
    for column in columns if commas == points else ():
        if (doubtful := column.str.contains(r"^[-+]?[1-9]\d{0,2},\d{3}$")).any():
            if sheet.separator == ";":
                return True
            raise UserError(
                f"the comma in {sheet.example(column, doubtful)} may mark decimals or thousands; "
                "give --decimal-comma or --decimal-point"
            )
    return commas > points


def read_numbers(sheet: Sheet, names: list[str], source: Source) -> dict[str, pl.Series]:
    """These columns, with null for any cell that is no number. Words other than those for "missing" get a note."""
    columns = sheet.cells.select(
        pl.nth(sheet.cells.get_column_index(name)).cast(pl.Float64, strict=False) for name in names
    )
    numbers = columns.to_dict()
    untidy = [name for name in names if numbers[name].null_count() > sheet.cells[name].null_count()]
    comma = _has_decimal_comma(sheet, names, untidy) if source.decimal_comma is None else source.decimal_comma
    for name in names if comma else untidy:
        cells = sheet.cells[name]
        its_comma = comma and not _proofs(cells, WITH_POINT, WITH_COMMA)  # A column may keep to points.
        rest = cells if its_comma else cells.set(numbers[name].is_not_null(), None)
        read = each(rest, partial(number, decimal_comma=its_comma), pl.Float64).fill_nan(None)
        numbers[name] = read if its_comma else numbers[name].fill_null(read)
        wordy = ~each(rest.set(read.is_not_null(), None), partial(is_value, source=source), pl.Boolean).fill_null(True)
        if wordy.any() and numbers[name].count():
            example = sheet.example(cells, wordy)
            sheet.notes.append(f"Took {wordy.sum():,} of the cells in {quoted(name)} as missing, such as {example}.")
    return numbers
