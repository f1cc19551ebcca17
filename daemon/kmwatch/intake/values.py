"""Numbers as messages and files write them, and the ways in which stations say that they have none."""

import math
import re
import unicodedata

import numpy as np
from numpy.typing import NDArray

from kmwatch.config.sources import Source
from kmwatch.times import HOUR

MISSING_CODES = (-9999, -9999.9, -9999.99, -7999, -6999, -999, -999.9, -999.99, -888.88, -99999, -999999, -2147483648)
MISSING_WORDS = frozenset(
    ("", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "mm", "-", "--", "---", "unknown", "unavailable")
)
WITH_COMMA = r"^[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][-+]?\d+)?$"
WITH_POINT = r"^[-+]?(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?([eE][-+]?\d+)?$"
"""A number with this decimal mark, and perhaps the other between thousands. 1,234 and 1.234 are both."""
_LARGEST = 1e30  # Fill values and overflowed floats lie above this, and their squares would ruin a model.
_SMALLEST_TIME = 1e8
_NEGATIVE = re.compile(r"^(?:[−–](.+)|\(([\d.,]+)\)|([\d.,]+)-)$")
_THOUSANDS = re.compile(r"[\s'\u2019](?=\d{3}\b)")


def tidied(text: str) -> str:
    """With a plain sign, and no quotes, percent sign or spaces."""
    bare = unicodedata.normalize("NFKC", text).strip().strip("\"'").removesuffix("%").rstrip()
    return _THOUSANDS.sub("", _NEGATIVE.sub(r"-\1\2\3", bare))


def number(cell: object, decimal_comma: bool | None = None) -> float:
    """NaN for booleans and words, and for 1,234 if the mark is unknown."""
    if type(cell) is float:
        return cell
    if type(cell) is str:
        if not decimal_comma and cell.removeprefix("-").replace(".", "", 1).isdecimal():
            return float(cell)
        cell = tidied(cell)
        comma, point = re.match(WITH_COMMA, cell), re.match(WITH_POINT, cell)
        if comma and (decimal_comma or not point):
            cell = cell.replace(".", "").replace(",", ".")
        elif point and (decimal_comma is False or not comma):
            cell = cell.replace(",", "")
    if type(cell) is int or (type(cell) is str and "_" not in cell):
        try:
            return float(cell)
        except ValueError, OverflowError:
            pass
    return math.nan


def is_value(cell: object, source: Source) -> bool:
    """Whether a cell is a number or says that one is missing, as opposed to other text."""
    if isinstance(cell, str):
        missing = cell.strip().lower() in MISSING_WORDS or cell.strip() in source.missing
        return missing or not math.isnan(number(cell, source.decimal_comma))
    return not isinstance(cell, bool)


def missing_codes(source: Source) -> NDArray[np.float64]:
    """In order."""
    codes = np.array([*MISSING_CODES, *map(number, source.missing)])
    return np.sort(codes[np.isfinite(codes)])


def mask(values: NDArray[np.float64], time: NDArray[np.int64], codes: NDArray[np.float64]) -> NDArray[np.float64]:
    """Put NaN in place of all that is missing, and of each value that is only its own time again, as a count."""
    values += 0.0  # Readers differ on the sign of zero.
    suspect = ~((values > codes[-1]) & (values < _SMALLEST_TIME))
    if len(few := values[suspect]):
        real = (np.abs(few) < _LARGEST) & (codes.take(codes.searchsorted(few), mode="clip") != few)
        for unit in (1e6, 1e3, 1, 1e-3) if (few >= _SMALLEST_TIME).any() else ():
            real &= (np.abs(few - time[suspect] / unit) > 15 * HOUR / unit) | (few < _SMALLEST_TIME)
        values[suspect] = np.where(real, few, np.nan)
    return values
