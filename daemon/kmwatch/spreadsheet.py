"""Tables for other programs: text that stays text in a spreadsheet, and columns whose names do not clash."""

from collections.abc import Sequence

_OF_A_VERDICT = (
    *("time", "station", "score", "anomaly", "alert", "late", "incident", "kind", "variable", "reason", "expected"),
    *("maintenance", "cluster", "grade", "line"),
)
_PREFIXES = ("flag", "low", "high", "maintenance")
_STARTS_A_FORMULA = ("=", "+", "-", "@")


def as_text(cell: str) -> str:
    return f"'{cell}" if cell.startswith(("\t", "\r")) or cell.lstrip().startswith(_STARTS_A_FORMULA) else cell


def value_columns(variables: Sequence[str]) -> list[str]:
    """Each variable's column in a table of verdicts: its own name, with `value_` in front if that is taken.

    Names are compared without case, as SQL does.
    """
    taken = {*_OF_A_VERDICT, *(f"{prefix}_{name}".casefold() for prefix in _PREFIXES for name in variables)}
    columns = []
    for name in variables:
        column = name
        while column.casefold() in taken or (column != name and column in variables):
            column = f"value_{column}"
        columns.append(column)
    return columns
