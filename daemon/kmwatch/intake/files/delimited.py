"""A table in text, among titles, comments and rows of units. Its rows are known by the times in them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice, pairwise

import numpy as np
import polars as pl

from kmwatch.errors import UserError
from kmwatch.intake.files.clock import looks_like_a_time, names_a_time
from kmwatch.intake.files.sheet import LINE, Sheet, lines
from kmwatch.intake.values import MISSING_WORDS

Row = list[str]

_SEPARATORS = ("\t", ";", "|", ",", " ")
_HEAD_LINES, _HEADER_BYTES = 2_000, 1_000_000
_OPEN_QUOTE = re.compile(rb'(?:^|[\t;|,])"[^"]*$')
_BODY_SAMPLE = 100
_NUMBER = re.compile(r"[-+−]?[\d.,]*\d[\d.,]*(?:[eE][-+]?\d+)?")
_YEAR_MONTH_DAY = re.compile(r"\b(19|20)?\d\d\t(0?[1-9]|1[0-2])\t[0-3]?\d\t")
_COUNT_OF_DAYS = re.compile(r"[2-7]\d{4}([.,]\d+)?")
_COLUMN_WIDTH = re.compile(r"\d+[sdn]")
_SERIAL_NUMBERS = re.compile(r"\s*\([^()]*S/N:[^()]*\)")
_UNIT_IN_NAME = re.compile(r"(?:, |\s?[(\[])([^()\[\],]+)[)\]]?$")
_SETTING = re.compile(r"\W*[\w /()]+(=|: |\s:$)")
_COMMENT = re.compile(r"(#|\*|%|//|!)+(\s|\w+ )")
_OVERFLOW = "\0overflow"


def _split(line: str, separator: str) -> Row:
    if separator == " ":
        line = line.strip().replace("\t", " ").replace(" & ", " ")
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
    except csv.Error:
        return []


def _time_position(row: Row) -> int | None:
    """Where a row of data has its time, or None for any other row."""
    if len(row) < 2 or row[0].startswith("#"):
        return None
    position = next((place for place, cell in enumerate(row) if looks_like_a_time(cell)), None)
    if position is None:  # A time may be in parts, or a plain count.
        counted = _NUMBER.fullmatch(row[0]) or any(map(_COUNT_OF_DAYS.fullmatch, row[1:4]))
        numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in row)
        return -1 if _YEAR_MONTH_DAY.search("\t".join(row)) or (counted and numbers > 1) else None
    return None if position and row[position - 1].endswith(":") else position


def _sample(head: list[bytes], separator: str) -> tuple[list[Row], list[int | None]]:
    rows, positions, dated = [], [], 0
    for line in head:
        rows.append(_split(line.decode(), separator))
        positions.append(_time_position(rows[-1]))
        if (dated := dated + (positions[-1] is not None)) == _BODY_SAMPLE:
            break
    return rows, positions


def _words(row: Row) -> int:
    return len({cell for cell in row if cell and not _NUMBER.fullmatch(cell)})


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _find_header(rows: list[Row], positions: list[int | None], separator: str) -> int | None:
    dated = [place for place, position in enumerate(positions) if position is not None]
    if not dated:
        return None
    usual = Counter(positions[place] for place in dated).most_common(1)[0][0]
    width = Counter(_filled(rows[place]) for place in dated).most_common(1)[0][0]
    room = max(len(rows[place]) for place in dated)

    def fitness(place: int) -> tuple[bool, bool, int, int]:
        row = rows[place]
        timed = any(map(names_a_time, row))
        # A title comes before a header that names the time; units come after one that does not.
        return timed, not _COMMENT.match(row[0]), min(_words(row), room), place if timed else -place

    def may_be_header(row: Row) -> bool:
        """A comment may if it names the time. Words between spaces must be as many as the columns."""
        if not _words(row) or any(map(looks_like_a_time, row)):
            return False
        start = " ".join(row[: 3 if separator == " " else 1])
        # As NumPy writes a header: `# t ph`, or `# when,ph`.
        terse = row[1:2] == ["t"] if separator == " " else " " not in "".join(row).lstrip("# ")
        if _COMMENT.match(start) and not (terse or any(map(names_a_time, row))):
            return False
        if row[0].startswith("#") and any(cell.endswith(":") for cell in row):
            return False
        if _SETTING.match(start) and (separator == " " or all(map(_SETTING.match, filter(None, row)))):
            return False
        if separator == " ":
            return width - 2 <= len(row) - (row[0] == "#") <= room and len(row) > 1
        return _filled(row) >= max(2, width / 2) or (len(row) == room == 2 and not row[0])  # As pandas writes an index.

    headers: list[int] = []
    for place, row in enumerate(rows):
        if positions[place] == usual and headers:
            return max(headers, key=fitness)
        if positions[place] is None and may_be_header(row):
            headers.append(place)
    return None


def _names(header: Row, below: list[Row]) -> tuple[Row, dict[str, str]]:
    header = [_SERIAL_NUMBERS.sub("", cell).replace("\0", "") for cell in header]
    header[0] = header[0].lstrip("# ") or header[0]
    seen: Counter[str] = Counter()
    names = []
    for place, cell in enumerate(header):
        name = cell or f"\0{place + 1}"
        while seen[name]:
            seen[name] += 1
            name = f"{name} #{seen[name]}"
        seen[name] = 1
        names.append(name)
    if below and not all(map(_COLUMN_WIDTH.fullmatch, filter(None, below[0]))):
        return names, {name: unit.strip("()[]") for name, unit in zip(names, below[0], strict=False)}
    return names, {name: unit[1] for name in names if (unit := _UNIT_IN_NAME.search(name))}


def _head(text: bytes | memoryview) -> list[bytes]:
    """The first lines. A quoted name with a line break in it is all on its first line, and leaves the next empty."""
    head = list(islice(io.BytesIO(text), _HEAD_LINES))
    for place in range(len(head) - 1):
        if head[place].count(b'"') % 2 and head[place + 1].count(b'"') % 2 and _OPEN_QUOTE.search(head[place]):
            head[place : place + 2] = head[place].replace(b"\n", b" ") + head[place + 1], b""
    return head


def _requoted(content: bytes, separator: str, first_line: int) -> bytes:
    """With strict quoting, for cells such as `6" pipe`."""
    target = io.StringIO()
    writer = csv.writer(target, delimiter=separator, lineterminator="\n")
    reader = csv.reader(io.StringIO(content.decode()), delimiter=separator, skipinitialspace=True, strict=True)
    line = first_line
    try:
        for row in reader:
            writer.writerow(row)
            line = first_line + reader.line_num
    except csv.Error:
        raise UserError(f'line {line} has a quote (") that does not enclose a whole cell') from None
    return target.getvalue().encode()


def read_cells(body: memoryview, first_line: int, names: Row, separator: str) -> pl.DataFrame:
    if separator == " ":
        body = memoryview(b"\n".join(b" ".join(line.split()) for line in bytes(body).split(b"\n")))
    columns = [*names, _OVERFLOW]
    # A first line as wide as the widest row that matters lets rows be shorter or longer than the header.
    content = (separator.join(map(str, range(len(columns)))) + "\n").encode() + body
    read = partial(pl.read_csv, separator=separator, infer_schema=False, truncate_ragged_lines=True)
    try:
        cells = read(content)
    except pl.exceptions.PolarsError:
        cells = read(_requoted(content, separator, first_line - 1))
    cells.columns = columns
    line = pl.int_range(first_line, first_line + len(cells))
    if b'"' in content and _line_ends(content) > len(cells) + 1:
        line += pl.sum_horizontal(pl.all().str.count_matches("\n")).cum_sum().shift(fill_value=0)
    return cells.with_columns(line.alias(LINE))


def _read_header(text: memoryview, separator: str) -> tuple[Row, dict[str, str], list[bytes]]:
    """The names and units of a table that starts with its header, and the lines that they take up."""
    head = _head(text[:_HEADER_BYTES])
    rows = (_split(line.decode(errors="replace"), separator) for line in head)
    header, below, first = next(rows), [], 1
    if separator == " " and header[0] == "#":
        del header[0]
    # Rows of units and the like hold no numbers. Any other row is data, even if its time is bad.
    for row in rows:
        if _time_position(row) is not None or any(map(_NUMBER.fullmatch, row)):
            if separator == " " and len(row) == len(header) + 1 and ":" in row[1]:
                header.insert(1, "clock time")  # The space inside each time splits it too.
            break
        if set(map(str.lower, row[1:])) - MISSING_WORDS and not _COMMENT.match(row[0]):
            below.append(row)
        first += 1
    return *_names(header, below), head[:first]


def _header_starts(text: bytes, header: Row, separator: str) -> Iterator[int]:
    """Exports of several sites or deployments repeat the header, often with other columns."""
    name = next(filter(names_a_time, header), None) or max(header, key=len)
    if name.encode() not in text:  # which is far quicker to find out than the pattern is
        return
    for found in re.compile(re.escape(name.encode()) + rb'(?=["\s,;|]).*').finditer(text):
        line_start = text.rfind(b"\n", 0, found.start()) + 1
        row = _split(text[line_start : found.end()].decode(), separator)
        if name in row and _filled(row) > 1 and _time_position(row) is None:
            yield line_start


def _tables(
    blocks: Iterable[bytes], line: int, header: Row, separator: str, units: dict[str, str]
) -> Iterator[pl.DataFrame]:
    """One for each block, of text that starts with a header on this line. Fills in `units`."""
    names, waiting = Row(), b""
    for block in chain(filter(None, blocks), [b""]):
        text, tables = waiting + block, []
        starts = {*_header_starts(text, header, separator), *([0] if waiting or not names else [])}
        # A header's units may be in the next block.
        stop = max(starts) if block and starts and len(text) - max(starts) < _HEADER_BYTES else len(text)
        for start, end in pairwise(sorted({0, *starts, stop})):
            body, above = memoryview(text)[start:end], list[bytes]()
            if start in starts:
                names, its_units, above = _read_header(body, separator)
                units |= its_units
            tables.append(read_cells(body[sum(map(len, above)) :], line + len(above), names, separator))
            line += _line_ends(body)
        waiting = text[stop:]
        if tables:
            yield pl.concat(tables, how="diagonal")


def _line_ends(text: bytes | memoryview) -> int:
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))


def read_delimited(text: bytes, rest: Iterable[bytes] = ()) -> Sheet:
    """The header must be in the first block of lines."""
    head = _head(text)
    samples = {separator: _sample(head, separator) for separator in _SEPARATORS if separator.encode() in b"".join(head)}
    headers = {
        separator: place for separator, rows in samples.items() if (place := _find_header(*rows, separator)) is not None
    }
    if not headers:
        raise UserError(
            "found no readings: a table needs a row of column names, one for each column, then rows that each have "
            "a full date, such as 2026-06-01 12:00"
        )
    dated = {separator: sum(place is not None for place in samples[separator][1]) for separator in headers}
    separator = next(separator for separator in headers if 2 * dated[separator] >= max(dated.values()))
    header = headers[separator]

    preamble, units = text[: sum(map(len, head[:header]))], dict[str, str]()
    blocks = chain([text[len(preamble) :]], rest)
    tables = _tables(blocks, 1 + preamble.count(b"\n"), samples[separator][0][header], separator, units)
    return as_sheet(tables, units, separator, preamble)


def as_sheet(tables: Iterable[pl.DataFrame], units: dict[str, str], separator: str, preamble: bytes) -> Sheet:
    spills = [pl.Series(dtype=pl.Int64)]

    def without_spills(table: pl.DataFrame) -> pl.DataFrame:
        if (more := table.drop_in_place(_OVERFLOW)).count():
            spilt = more.str.strip_chars().fill_null("") != ""
            spills.append(table[LINE].filter(spilt))
            return table.filter(~spilt)
        return table

    sheet = replace(Sheet.of(map(without_spills, tables)), units=units, separator=separator, preamble=preamble.decode())
    header, spilt = sheet.preamble.count("\n"), pl.concat(spills)
    if len(spilt) > len(sheet.rows):
        raise UserError(
            f"rows have more cells than the header on line {header + 1} has names ({lines(spilt)}); "
            "name every column, and quote numbers that hold a comma"
        )
    if len(spilt):
        sheet.notes.append(f"Skipped {lines(spilt)}: more cells than the header has names.")
    return sheet
