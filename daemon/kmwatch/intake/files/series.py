"""Several series in one column, which would be learnt as one that leaps between them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from kmwatch.config.limits import Limits
from kmwatch.config.sources import Source
from kmwatch.errors import UserError
from kmwatch.intake import names
from kmwatch.intake.files.sheet import BAD, LINE, ROWS_A_PART, STATION, TIME, Sheet, each, listed, literal
from kmwatch.intake.plans import too_many_variables
from kmwatch.intake.rejections import quoted

_LABEL, _ROW, _VALUE = "\0label", "\0row", "\0value"
_STRAY = 0.1  # The share of rows that may repeat a time by accident, as when a clock is set back.
_LEAP = 4
_LEAP_ROWS = 500_000  # Series that take turns show it from the start.


def _distinct(hashes: Iterable[pl.Series]) -> int:
    """Sorting takes a fraction of the memory that a hash table does."""
    ordered = np.concatenate([part.to_numpy() for part in hashes])
    ordered.sort()
    return 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))


def _count(cells: pl.DataFrame, *columns: str) -> int:
    """How many rows differ in these columns."""
    return _distinct(part.hash_rows() for part in cells[[*columns]].iter_slices(ROWS_A_PART))


def _overlap(cells: pl.DataFrame, series: list[str], label: str) -> bool:
    """Whether the labels of one series cover much the same time."""
    span = (pl.col(TIME).max() - pl.col(TIME).min() + 1).cast(pl.Float64)
    apart, together = (float(cells.group_by(keys).agg(span)[TIME].sum()) for keys in ([*series, label], series))
    return apart > 1.25 * together


def _leaps(cells: pl.DataFrame, series: list[str], label: str, field: pl.Series) -> bool:
    """Whether the labels come round in turn, and values move far more from one to the next than within each."""
    cells = cells.head(_LEAP_ROWS).with_columns(field.head(_LEAP_ROWS).alias(_VALUE))
    mark, value = pl.nth(cells.get_column_index(label)), pl.col(_VALUE)
    step, in_turn = value.cast(pl.Float64, strict=False).diff().abs(), mark == mark.shift(mark.n_unique())
    far = step.over(series).median() > _LEAP * step.over(*series, mark).median()
    return len(cells) >= 10 and bool(cells.select(far & (in_turn.over(series).mean() > 1 - 2 * _STRAY)).item())


def _telling(cells: pl.DataFrame, series: list[str], columns: list[str], field: pl.Series) -> str | None:
    """The first column whose values share their times, or take turns and differ in `field`, or come one after another
    in the file but not in time."""
    for name in (name for name in columns if 1 < _count(cells, name) < len(cells)):
        shared, labels = len(cells) - _count(cells, *series, TIME), cells[[*series, name]]
        if shared > _STRAY * len(cells) and len(cells) - _count(cells, *series, TIME, name) <= _STRAY * shared:
            return name
        changes = pl.select(pl.any_horizontal(column.ne_missing(column.shift()).slice(1) for column in labels).sum())
        stacked = 1 + changes.item() == _count(labels, *series, name)
        if (stacked or _leaps(cells, series, name, field)) and _overlap(cells, series, name):
            return name
    return None


def check_unmixed(sheet: Sheet, labels: list[str], fields: list[str]) -> None:
    """Refuse a file whose series one of the `labels` columns tells apart, and note shared times that none explains."""
    rows, first = sheet.rows[[STATION, TIME]], sheet.cells[fields[0]]
    for name in (name for name in labels if sheet.cells[name].count()):
        marked = rows.with_columns(sheet.cells[name].map(pl.Series.hash).whole().alias(_LABEL))
        if _telling(marked, [STATION], [_LABEL], first.head(_LEAP_ROWS)):
            raise UserError(
                f"column {quoted(name)} tells apart series that run at the same time. If they are stations, name it "
                "with --station-column; if variables or probes, as a source's `variable_path`; if neither, list it in "
                "`ignore`"
            )

    def whole_rows() -> Iterator[pl.Series]:
        for (_, keys), *cells in zip(first.cut(rows), *(sheet.cells[name] for name in fields), strict=True):
            yield keys.hstack([part.alias(str(place)) for place, part in enumerate(cells)]).hash_rows()

    time, before = rows[TIME], rows[TIME].shift()
    shared = 0 if (time > before).all() or (time < before).all() else len(rows) - _count(rows, STATION, TIME)
    if shared > _STRAY * len(rows) and len(rows) - _distinct(whole_rows()) < shared / 2:
        sheet.notes.append(
            f"Rows share a time but differ, on {sheet.lines(_sharing(rows))}. "
            "If they are levels of a profile, give --depth; if stations, --station-column."
        )


def _sharing(rows: pl.DataFrame) -> pl.Series:
    """The rows that are like another."""
    hashes = rows.hash_rows().to_numpy()
    order = hashes.argsort()
    same = (hashes := hashes[order])[1:] == hashes[:-1]
    found = np.zeros(len(rows), np.bool_)
    found[order] = np.append(same, False) | np.append(False, same)
    return pl.Series(found)


def widened(sheet: Sheet, columns: list[str], source: Source, limits: Limits, *, alone: bool) -> Sheet | None:
    """A table in long form, with a column for each variable. None for any other table, and for a lone file of one
    variable, which keeps its column's name."""
    columns = [name for name in columns if not names.dismissed(source, name) and name != source.depth]
    long = names.long_form(columns)
    labels = [sheet.find(source.variable_path, "variable_path")] if source.variable_path else [*long.labels]
    labels = labels or [name for name in columns if {"parameter", "variable"} & {*names.words(name)}][:1]
    valued = [name for name in columns if "value" in names.words(name) and not names.bookkeeping(name)]
    value = long.value or (valued[0] if len(valued) == 1 else None)
    if not (long.labels or source.variable_path or value) or value in (*source.keep, *source.rename):
        return None
    needed = dict.fromkeys([*columns, *labels, *filter(None, [source.depth])])
    cells = sheet.rows.hstack([sheet.cells[name].whole().alias(name) for name in needed])
    others = [name for name in columns if name not in (*labels, value) and names.bookkeeping(name) in (None, "an id")]
    measured = [name for name in others if not names.bookkeeping(name) and cells[name].str.contains(r"^\W?\d").any()]
    remarks = [name for name in others if cells[name].n_unique() <= limits.variables]
    if value and not labels:
        wordy = [name for name in remarks if name not in measured]
        labels = [*filter(None, [_telling(cells, [STATION], wordy, cells[value])])]
    elif value and measured and not (long.firm or source.variable_path):
        measured.insert(0, value)
        value = None
    if not labels or not (fields := [value] if value else measured):
        return None
    texts = (each(cells[name], names.last_level, pl.String) for name in labels)
    cells = cells.with_columns(pl.concat_str(texts, separator=".", ignore_nulls=True).alias(_LABEL))
    vague = names.plain(labels[-1]) in names.VAGUE_LABELS
    if not (value or source.variable_path or (not vague and _overlap(cells, [STATION], _LABEL))):
        return None
    # Two units are never one variable, nor are two depths or statistics that run at the same time.
    cells, remarks = _marked(cells, long.unit), [name for name in remarks if name not in fields]
    while mark := _telling(cells, [STATION, _LABEL, *filter(None, [source.depth])], remarks, cells[fields[0]]):
        cells = _marked(cells, mark)
        remarks.remove(mark)
    if alone and cells[_LABEL].n_unique() == 1 and not source.variable_path:
        return None
    sheet.notes.append(f"Read one row for each value, with variables named by {listed(labels)}.")
    if value and measured:
        sheet.notes.append(f"Left out {listed(measured)}: beside the value in {quoted(value)}.")
    return _spread(sheet, cells, fields, long if value else None, source, limits)


def _marked(cells: pl.DataFrame, column: str | None) -> pl.DataFrame:
    """With the column's text added to each label for which it varies."""
    if column is None:
        return cells
    mark, label = pl.nth(cells.get_column_index(column)), pl.col(_LABEL)
    varies = mark.is_not_null() & (mark.drop_nulls().n_unique().over(STATION, label) > 1)
    return cells.with_columns(
        pl.when(varies).then((label + "." + mark).str.strip_prefix(".")).otherwise(label).alias(_LABEL)
    )


def _spread(
    long: Sheet, cells: pl.DataFrame, fields: list[str], roles: names.LongForm | None, source: Source, limits: Limits
) -> Sheet:
    """With `roles`, the one field is a bare value."""
    keys, unit = [STATION, TIME, *filter(None, [source.depth])], roles and roles.unit
    again = pl.int_range(pl.len()).over(*keys, _LABEL)  # A value that comes again at one time starts another row.
    cells = cells.with_row_index(_ROW).with_columns(again.alias("\0again"))
    cells = cells.with_columns(pl.col(_ROW).min().over(*keys, "\0again").rank("dense") - 1)
    cells = cells.with_columns(pl.col(BAD).any().over(_ROW)) if BAD in cells else cells
    wide = cells.filter(pl.col(_ROW).is_first_distinct())[[LINE, *[BAD] * (BAD in cells), *keys]]
    units: dict[str, str] = {}
    if (count := cells[_LABEL].n_unique() * len(fields)) > 16 * limits.variables:
        raise too_many_variables(count, limits)
    for (label,), rows in cells.partition_by(_LABEL, as_dict=True).items():
        for field in fields:
            name = (label or field) if roles else f"{label}.{field}".lstrip(".")
            column = pl.repeat(None, len(wide), dtype=pl.String, eager=True)
            if names.choose([name], {}, source).fields:
                if len(units) == limits.variables:
                    raise too_many_variables(count, limits)
                column.scatter(rows[_ROW], rows[field])
                units[name] = next(iter(rows[unit].drop_nulls()), "") if unit else long.units.get(field, "")
            wide = wide.with_columns(column.alias(literal(name.replace("\0", ""))))
    return replace(Sheet.of([wide]), units=units, notes=long.notes, separator=long.separator)
