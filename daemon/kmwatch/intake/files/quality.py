"""A table's own quality labels, which say of each row whether its data are bad."""

import polars as pl

from kmwatch.errors import UserError
from kmwatch.intake.files.sheet import BAD, Sheet, each
from kmwatch.intake.rejections import quoted
from kmwatch.intake.values import MISSING_WORDS, number, tidied

_WORDS = {"true": True, "yes": True, "false": False, "no": False, **dict.fromkeys(MISSING_WORDS, False)}


def _is_bad(cell: str) -> bool | None:
    return _WORDS.get(tidied(cell).strip().lower(), {1.0: True, 0.0: False}.get(number(cell)))


def set_labels_aside(sheet: Sheet, name: str) -> None:
    """Put `BAD` in place of their column, before anything else can take it for a variable, a station or a series."""
    cells = sheet.cells.pop(column := sheet.find(name, "--labels"))
    bad = cells.map(lambda part: each(part.fill_null(""), _is_bad, pl.Boolean)).whole()
    if bad.null_count():
        raise UserError(
            f"--labels: column {quoted(column)} holds {sheet.example(cells, bad.is_null())}; "
            "write 1 or true for bad data, and 0, false or nothing for the rest"
        )
    if not bad.any():
        sheet.notes.append(f"Column {quoted(column)} labels no row as bad, so every sensor incident counts as false.")
    sheet.set(BAD, bad)
