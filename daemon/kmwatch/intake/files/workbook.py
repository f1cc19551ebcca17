"""Excel and OpenDocument workbooks. A sheet is read as the text that it would be saved as."""

import csv
import io
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta

from kmwatch.errors import UserError
from kmwatch.intake.files.delimited import read_delimited
from kmwatch.intake.files.sheet import Readings, Sheet, listed

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def _text(cell: object) -> object:
    if type(cell) is float:
        return int(cell) if cell.is_integer() and abs(cell) < 1e20 else cell  # A station's number has no decimals.
    if type(cell) is timedelta:
        return f"{cell.days * 24 + cell.seconds // 3600}:{str(cell).partition(':')[2]}"
    return cell


def read_workbook(content: bytes, wanted: str | None, read: Callable[[Sheet], Readings]) -> Readings:
    """The sheet that is wanted, or else the only one that holds readings."""
    from python_calamine import CalamineError, CalamineWorkbook

    found: dict[str, Readings] = {}
    faults: list[str] = []
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        if wanted is not None and wanted not in book.sheet_names:
            raise UserError(f"--sheet: there is no sheet {wanted!r}; the sheets are {listed(book.sheet_names)}")
        for name in book.sheet_names if wanted is None else [wanted]:
            rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            csv.writer(text := io.StringIO(), delimiter="\t", lineterminator="\n").writerows(
                map(_text, row) for row in rows
            )
            try:
                found[name] = read(read_delimited(text.getvalue().encode()))
            except UserError as error:
                faults.append(f"sheet {name!r}: {error}")
    except CalamineError as error:
        raise UserError(f"cannot open it as a workbook ({error}); if it is a zip archive, unpack it") from None
    if len(found) > 1:
        raise UserError(f"sheets {listed([*found])} each hold readings; choose one with --sheet")
    if not found:
        raise UserError("; ".join(faults[:3]) or "there is nothing in it")
    ((name, readings),) = found.items()
    others = [f"Read sheet {name!r}, and not {listed([each for each in book.sheet_names if each != name])}."]
    return replace(readings, notes=others * bool(faults) + readings.notes)
