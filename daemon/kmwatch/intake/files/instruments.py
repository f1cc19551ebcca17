"""Files that describe their columns one to a line, far above the rows."""

import re
from collections.abc import Iterable

import polars as pl

from kmwatch.errors import UserError
from kmwatch.intake.files.delimited import as_sheet, read_cells
from kmwatch.intake.files.sheet import Sheet
from kmwatch.intake.stamps import YEAR_2000, cut
from kmwatch.times import SECOND

_END_OF_HEAD = re.compile(rb"^(?:\*END\*|\[Data\]\s+\d+) *\n", re.MULTILINE)
_LONGEST_HEAD = 200_000
_SEA_BIRD_COLUMN = re.compile(r"^# name \d+ = ([^:\n]+):[^[\n]*(?:\[(?:.*, )?(.*)\])?", re.MULTILINE)
_SOLINST_CHANNEL = re.compile(r"\[Channel \d+ from data header\]\s+Identification *=(.*)(?:\s+Unit *=(.*))?")


def read_instrument(text: bytes, rest: Iterable[bytes]) -> Sheet | None:
    """Sea-Bird's .cnv, and the .lev and .mon of Solinst's and Van Essen's loggers."""
    if not (end := _END_OF_HEAD.search(text, 0, _LONGEST_HEAD)):
        return None
    head = text[: end.end()].decode()
    sea_bird = _SEA_BIRD_COLUMN.findall(head)
    units: dict[str, str] = {}
    for name, unit in sea_bird or [("date", ""), ("time", ""), *_SOLINST_CHANNEL.findall(head)]:
        units[f"{name.strip()} #{len(units)}" if name.strip() in units else name.strip()] = unit.strip()
    body = b"".join([text[end.end() :], *rest]).partition(b"END OF DATA")[0].replace(b"-9.990e-29", b" NaN")
    sheet = as_sheet([read_cells(memoryview(body), head.count("\n") + 1, [*units], " ")], units, " ", head.encode())
    if sea_bird:
        origins = {"timeK": YEAR_2000, "timeQ": YEAR_2000, "timeY": 0, "timeN": 0}
        if (line := re.search(r"# start_time = (.{20})", head)) and (start := cut(line[1])):
            origins["timeS"] = start[0]["mdy"] + start[1][0]
        if not (clock := next((name for name in origins if name in units), None)):
            raise UserError(f"this Sea-Bird file has none of the times {', '.join(origins)}; convert it with one")
        counts, origin = sheet.cells[clock].map(lambda part: part.cast(pl.Float64, strict=False)), origins[clock]
        time = counts.map(lambda part: (part * SECOND + origin).round().cast(pl.Int64, strict=False).cast(pl.String))
        sheet.cells = {name: cells for name, cells in sheet.cells.items() if not name.startswith("time")}
        sheet.cells["time"] = time
    return sheet
