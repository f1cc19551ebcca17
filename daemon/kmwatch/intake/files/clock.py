"""Which columns of a table hold the time, and what the whole file shows of how to read them."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC
from functools import partial
from itertools import pairwise
from math import inf
from statistics import median

import polars as pl

from kmwatch.config.sources import DateOrder, Source
from kmwatch.errors import UserError
from kmwatch.intake import stamps
from kmwatch.intake.files.column import Column, categories
from kmwatch.intake.files.sheet import TIME, FileOptions, Sheet, each, listed
from kmwatch.intake.files.zones import in_utc
from kmwatch.intake.names import CLOCK_NAMES, TIME_NAMES, plain, timing, usual, words
from kmwatch.intake.rejections import Unreadable, quoted
from kmwatch.times import DAY, HOUR, MINUTE, SECOND, iso

_CLOCK = re.compile(r"\d\d?:\d\d")
_EPOCH = re.compile(r"1\d{9}(?:\d{3}){0,3}(?:\.\d+)?")
_TO_THE_HOUR = r"^20[0-2]\d(0[1-9]|1[0-2])[0-3]\d[0-2]\d$"
_TIME_WORDS = {"time", "date", "timestamp", "datetime", "fecha", "datum", "zeit", "year", "yy", "yyyy"}
_SMALLEST_COUNT = 10**8 * SECOND
_SPREADSHEET_DAYS = (20_000, 80_000)  # 1954 to 2119
_SPREADSHEET_1970 = 25_569
_UNITS = {"seconds": SECOND, "minutes": MINUTE, "hours": HOUR, "days": DAY}
_ORDERS: dict[DateOrder, str] = {"dmy": "day", "mdy": "month", "ymd": "year"}
_ORDER_OPTIONS = "--day-first, --month-first and --year-first"
_WRITTEN = pl.Schema({"local": pl.Int64(), "zone": pl.Categorical()})


def _is_date(cell: str) -> bool:
    return bool(stamps.cut(stamps.instant(cell)))


def _has_clock(cell: str) -> bool:
    return _is_date(cell) and bool(re.match(r"\D*\d\d?[:.h]?\d\d", re.sub(stamps.DATE, "", cell)))


def looks_like_a_time(cell: str) -> bool:
    return _is_date(cell) or bool(_EPOCH.fullmatch(cell) or re.match(_TO_THE_HOUR, cell))


def names_a_time(name: str) -> bool:
    if name.endswith(":") or "zone" in (parts := words(name)):
        return False
    return bool(_TIME_WORDS.intersection(parts)) or plain(name) in {*TIME_NAMES, "data"} - {"ts", "utc"}


def _tidy(column: pl.Series) -> pl.Series:
    return column.str.strip_chars(" \t\"'\u00a0")


def _columns(sheet: Sheet, named: str | None) -> tuple[list[str], list[str]]:
    """One column, a date's and a clock's, or the parts of a time. Then the other columns that hold times."""
    heads = {name: _tidy(sheet.cells[name].drop_nulls().head(21)).to_list() for name in sheet.names}

    def mostly(test: Callable[[str], object]) -> list[str]:
        return [name for name, head in heads.items() if 2 * sum(map(bool, map(test, head))) > len(head)]

    clocks = mostly(lambda cell: _CLOCK.match(cell) and stamps.read_clock(f" {cell}"))
    stamped, dated, times = mostly(_has_clock), mostly(_is_date), mostly(looks_like_a_time)
    timed = [name for name in sheet.names if names_a_time(name) or plain(name) in TIME_NAMES]
    # A number can pass for a date by chance, so it needs the name too.
    counts = [name for name in times if name in timed or name == sheet.names[0]]
    dated = [name for name in dated if name in counts or not heads[name][0].isdecimal()]
    if named:
        first = sheet.find(named, "--time-column")
        if first in clocks and dated:
            return [dated[0], first], []
    elif (parts := timing(sheet.names, None).parts) and not set(stamped) & set(dated) and not clocks:
        return [*parts], times
    else:
        whole = [name for name in dated if name in stamped] or [name for name in counts if name not in dated]
        by_name = [name for name in timed if plain(name) in TIME_NAMES]
        running = [name for name in times if name not in dated and heads[name][0] != heads[name][-1]]
        if not (candidates := whole or dated or by_name or running or timed):
            raise UserError(f"no column holds a time; name one of {listed(sheet.names)} with --time-column")
        utc = [name for name in candidates if {"utc", "gmt"} & {*words(name)}]
        first = next(iter(utc), None) or usual(candidates, TIME_NAMES) or candidates[0]
        twin = f"{first} #2"
        if twin in sheet.names and (differ := sheet.cells[twin].map(pl.Series.ne, sheet.cells[first]).whole()).any():
            raise UserError(
                f"columns {listed([first, twin])} hold different times, on {sheet.lines(differ)}; "
                "give each reading a row with one time, or choose a column with --time-column"
            )
    others = [name for name in times if name != first and not named]
    if first in stamped or first not in dated:
        return [first], others
    clock_names = (*CLOCK_NAMES, plain(first).replace("date", "time"))
    named_clocks = [name for name in sheet.names if name not in dated and heads[name] and plain(name) in clock_names]
    after = sheet.names[sheet.names.index(first) :]
    return [first, *sorted(clocks or named_clocks, key=lambda name: name not in after)[:1]], others


def _clock(column: Column) -> Column:
    """A clock that is a plain number is hours, hhmm or hhmmss, with no leading zeros."""
    digits = column.map(lambda part: part.filter(part.str.contains(r"^\d+$")).str.len_chars().unique()).whole().max()
    return column.map(lambda part: part.str.zfill(digits + digits % 2)) if isinstance(digits, int) else column


def _joined(year: pl.Series, *rest: pl.Series) -> pl.Series:
    century = pl.when(year.str.len_chars() > 2).then(pl.lit("")).when(year < "70").then(pl.lit("20"))
    year = pl.select(century.otherwise(pl.lit("19"))).to_series() + year
    month, day, hour, minute, second = (*(part.str.zfill(2) for part in rest), "00", "00", "00")[:5]
    spelled: pl.Series = year + "-" + month + "-" + day + " " + hour + ":" + minute + ":" + second
    return spelled


def _spelled(sheet: Sheet, columns: list[str]) -> Column:
    """Each row's time as one piece of text."""
    first, *rest = (sheet.cells[name].map(_tidy) for name in columns)
    if len(rest) > 1:
        return first.map(_joined, *rest)
    if rest:
        return first.map(lambda date, clock: date + " " + clock, _clock(rest[0]))
    if (head := first.head(100)).str.contains(_TO_THE_HOUR).all():  # No count is so regular.
        return first.map(lambda part: part + "00")
    return first.map(partial(each, read=stamps.instant, dtype=pl.String)) if head.str.contains("T.*/").any() else first


def _order(sheet: Sheet, dates: pl.Series, read: dict[str, dict[DateOrder, int]], given: DateOrder | None) -> DateOrder:
    """`read` has each distinct date, in the file's order."""

    def example(test: Callable[[dict[DateOrder, int]], bool]) -> str:
        text = next((text for text, ways in read.items() if test(ways)), None)
        return sheet.example(dates, dates.is_in([text])) if text else ""

    def step(order: DateOrder) -> float:
        return median([abs(b[order] - a[order]) for a, b in pairwise(read.values()) if order in a.keys() & b] or [inf])

    if all(len(ways) == 3 and ways["dmy"] == ways["mdy"] == ways["ymd"] for ways in read.values()):
        return "ymd"
    if given:
        if contrary := example(lambda ways: given not in ways and ways.keys() != {"ymd"}):
            raise UserError(f"{contrary} is not {_ORDERS[given]} first; see {_ORDER_OPTIONS}")
        return given
    short = example(lambda ways: "ymd" in ways and ways["ymd"] != ways.get("dmy"))
    if short and (not example(lambda ways: ways.keys() != {"ymd"}) or 10 * step("ymd") < min(step("dmy"), step("mdy"))):
        if len(dates) < 2 * len(read):  # They may be yearly samples.
            raise UserError(f"the year seems to come first, as in {short}; give one of {_ORDER_OPTIONS}")
        sheet.notes.append(f"Read the year first, as in {short}: otherwise each day would be a year after the last.")
        return "ymd"
    day = example(lambda ways: "dmy" in ways and "mdy" not in ways)
    month = example(lambda ways: "mdy" in ways and "dmy" not in ways)
    if day and month:
        raise UserError(f"dates are in two orders: day first in {day}, and month first in {month}")
    differ = example(lambda ways: ways.get("dmy") != ways.get("mdy"))
    if differ and not (day or month) and "mdy" in stamps.usual_orders(next(iter(read))):
        raise UserError(f"day and month cannot be told apart, as in {differ}; give --day-first or --month-first")
    if short and len(read) == 1:
        sheet.notes.append(f"Read the year last in {short}. If it is first, give --year-first.")
    return "mdy" if month else "dmy"


def _written(sheet: Sheet, cells: Column, head: pl.Series, order: DateOrder | None) -> pl.DataFrame:
    """The `local` time, and the `zone` that is written with it. Many rows share a date, and many a clock."""
    # With fractions of a second, no two clocks are alike.
    fractions = bool(head.str.contains(r":\d\d:\d\d[.,]0*[1-9]").any())
    kinds = categories(), categories()
    parts = [_cut(part, kinds, fractions) for part in cells]
    dates = pl.concat(part["date"] for part in parts)
    read = {text: ways for text in dates.drop_nulls().unique(maintain_order=True) if (ways := stamps.read_date(text))}
    if not read:
        return pl.DataFrame(schema=_WRITTEN).clear(len(sheet.rows))
    order = _order(sheet, dates, read, order)
    all_dates, all_clocks = (kind.categories.to_series() for kind in kinds)
    days = pl.Series([read.get(text, {}).get(order) for text in all_dates], dtype=pl.Int64)
    known = pl.DataFrame([stamps.read_clock(text or "") or (None, None) for text in all_clocks], _WRITTEN, orient="row")
    known = known.with_columns(pl.when(pl.col("zone") != "").then("zone"))

    def placed(part: pl.DataFrame) -> pl.DataFrame:
        found = known[part["clock"].to_physical().fill_null(0)]
        local = found["local"] + days.gather(part["date"].to_physical())
        return found.with_columns(local + part["fraction"] if fractions else local)

    return pl.concat(map(placed, parts))


def _cut(cells: pl.Series, kinds: tuple[pl.Categorical, pl.Categorical], fractions: bool) -> pl.DataFrame:
    """The `date`, the `clock` that follows one and, if asked, its `fraction` in microseconds."""
    clocks = cells.str.replace(stamps.DATE, "")
    length = cells.str.len_chars() - clocks.str.len_chars()
    columns = {"date": cells.str.head(length).cast(kinds[0])}
    if fractions:
        columns["fraction"] = clocks.str.extract(r":\d\d[.,](\d{1,6})").str.pad_end(6, "0").cast(pl.Int32).fill_null(0)
        clocks = clocks.str.replace(r"(:\d\d)[.,]\d+", "$1")
    return pl.DataFrame(columns | {"clock": clocks.set(length == 0, "").cast(kinds[1])})


def _as_number(cells: pl.Series) -> pl.Series:
    return cells.str.replace(",", ".").cast(pl.Float64, strict=False)


def _since_an_origin(sheet: Sheet, cells: Column, head: pl.Series, column: str) -> pl.DataFrame | None:
    """For a unit such as `days since 1900-01-01`, and for a spreadsheet's days."""
    head = _as_number(head.head(21)).drop_nulls()
    stated = re.search(rf"({'|'.join(_UNITS)}) since ([^)\]\n]*)", f"{column}\n{sheet.units.get(column, '')}")
    if len(head) and stated and (written := stamps.cut(stated[2])) and "ymd" in written[0]:
        unit, origin, zone = _UNITS[stated[1]], written[0]["ymd"] + written[1][0], written[1][1] or "Z"
    # Seconds since power-on may be as large, but they climb faster.
    elif len(head) and head.is_between(*_SPREADSHEET_DAYS).all() and 2 * (head.diff().abs() > 31).sum() < len(head):
        sheet.notes.append(f"Read {quoted(column)} as a spreadsheet's count of days.")
        unit, origin, zone = DAY, -_SPREADSHEET_1970 * DAY, None
    else:
        return None

    def read(part: pl.Series) -> pl.Series:
        local = ((_as_number(part) * (unit / SECOND)).round(3 * (unit == SECOND)) * SECOND + origin).round()
        return local.set(~local.is_between(stamps.EARLIEST, stamps.LATEST), None).cast(pl.Int64)

    return cells.map(read).whole().to_frame("local").with_columns(zone=pl.lit(zone, _WRITTEN["zone"]))


def _absolute(text: str) -> int | None:
    with suppress(Unreadable):
        return stamps.parse_time(text, UTC, 0)
    return None


def _from_twin(sheet: Sheet, rows: pl.DataFrame, twins: list[str]) -> pl.DataFrame:
    """A count since 1970, or a time with its zone, is surer than a local time of the same moment."""
    for name in twins if rows["zone"].null_count() else ():
        cells = sheet.cells[name].map(_tidy)
        if (first := stamps.cut(cells.drop_nulls().head(1).item())) and not first[1][1]:
            continue
        true = cells.map(partial(each, read=_absolute, dtype=pl.Int64)).kept(sheet.scratch)
        same = pl.concat(
            stamps.is_same_instant(local, part).fill_null(False) for part, local in true.cut(rows["local"])
        )
        if same.sum() > 0.9 * true.count():
            better = pl.when(same, pl.col("zone").is_null())
            return rows.select(
                local=better.then(true.whole()).otherwise("local"),
                zone=better.then(pl.lit("Z", _WRITTEN["zone"])).otherwise("zone"),
            )
    return rows


def _from_counts(cells: pl.Series) -> pl.Series:
    whole = cells.cast(pl.Int64, strict=False)  # polars reads the digits far faster than Python
    counts = whole if whole.count() == cells.count() else cells
    return pl.Series([*map(stamps.from_count, counts.to_list())], dtype=pl.Int64)


def _counted(sheet: Sheet, columns: list[str], cells: Column) -> pl.Series:
    if any(part.str.contains(r"^\d[.,]\d{0,6}[eE]\+?\d+$").any() for part in cells):
        example = sheet.example(cells, cells.map(pl.Series.is_not_null).whole())
        raise UserError(f"a spreadsheet has rounded the times, as in {example}")
    time = cells.map(_from_counts).whole()
    early = (time < _SMALLEST_COUNT).fill_null(False)
    if early.any() and (time < stamps.YEAR_2000).sum() > time.count() / 2:
        raise UserError(
            f"{listed(columns)} holds no dates: {sheet.example(cells, early)} is a count since power-on, or a clock "
            "with no day. Give each row a date, or name another column with --time-column"
        )
    time = time.set(early | (time >= stamps.LATEST), None)
    if time.count() and not time.is_between(stamps.YEAR_2000, 2 * 10**15).any():
        sheet.notes.append(
            f"Read {listed(columns)} as a count since 1970, which gives the year {iso(time.drop_nulls()[0])[:4]}. If "
            "it has another origin, name that in the header, as in `time (seconds since 2000-01-01)`."
        )
    return time


def _stated_order(text: str) -> DateOrder | None:
    return next((order for order in _ORDERS if re.search(r"\b{}+\W{}+\W{}+\b".format(*order), text.lower())), None)


def read_times(sheet: Sheet, options: FileOptions, source: Source) -> list[str]:
    """Give each row its time, and say which columns hold times. Rows with none leave the sheet, with a note."""
    columns, others = _columns(sheet, options.time_column)
    cells = _spelled(sheet, columns)
    head = cells.head(100)
    if (rows := _since_an_origin(sheet, cells, head, columns[0])) is None:
        stated = _stated_order(f"{columns[0]} {sheet.units.get(columns[0], '')}")
        rows = _written(sheet, cells, head, source.date_order or stated)
    local = rows["local"]
    if local.null_count() > len(local) / 2 and (counted := _counted(sheet, columns, cells)).count() > local.count():
        time = counted
    else:
        if local.is_between(1, DAY - 1).any() and not local.is_between(stamps.UNSET_CLOCK, stamps.YEAR_2000).any():
            rows = rows.with_columns(local.set(local < stamps.UNSET_CLOCK, None))
        rows = _from_twin(sheet, rows, [name for name in others if name not in columns])
        time = in_utc(sheet, rows, columns, source, forced=bool(options.timezone))
    sheet.set(TIME, time)
    if time.null_count():
        _skip_untimed(sheet, columns, cells)
    return [*columns, *(name for name in others if names_a_time(name))]


def _skip_untimed(sheet: Sheet, columns: list[str], cells: Column) -> None:
    untimed = sheet.rows[TIME].is_null()
    # Such as `MEAN VALUE:` between a sonde's sessions.
    unread = untimed & ~sheet.any_cell(lambda part: part.str.ends_with(":"))
    if unread.sum() > (~untimed).sum() or untimed.all():
        unset = any(part.str.contains("1970").any() for part in cells.filter(untimed))
        raise UserError(
            f"cannot read the times in {listed(columns)}, such as {sheet.example(cells, untimed)}; "
            + (
                "the clock was never set"
                if unset
                else "write them as 2026-06-01 12:00:00, or name another column with --time-column"
            )
        )
    written = cells.filter(untimed).drop_nulls().head(1)
    such_as = f" (the first has {quoted(written[0])})" if len(written) else ""
    sheet.notes.append(f"Skipped {sheet.lines(untimed)}: no readable time{such_as}.")
    sheet.keep_only(~untimed)
