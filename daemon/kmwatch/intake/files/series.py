"""Several series in one column, which would be learnt as one that leaps between them."""

from dataclasses import replace

import polars as pl

from kmwatch.config.limits import Limits
from kmwatch.config.sources import Source
from kmwatch.errors import UserError
from kmwatch.intake import names
from kmwatch.intake.files.sheet import BAD, STATION, TIME, Sheet, each, listed, literal
from kmwatch.intake.plans import too_many_variables
from kmwatch.intake.rejections import quoted

_LABEL, _ROW = "\0label", "\0row"
_STRAY = 0.1  # The share of rows that may repeat a time by accident, as when a clock is set back.
_LEAP = 4


def _overlap(cells: pl.DataFrame, series: list[str], label: str) -> bool:
    """Whether the labels of one series cover much the same time."""
    span = (pl.col(TIME).max() - pl.col(TIME).min() + 1).cast(pl.Float64)
    apart, together = (float(cells.group_by(keys).agg(span)[TIME].sum()) for keys in ([*series, label], series))
    return apart > 1.25 * together


def _leaps(cells: pl.DataFrame, series: list[str], label: str, field: str) -> bool:
    """Whether the labels come round in turn, and values move far more from one to the next than within each."""
    mark, value = (pl.nth(cells.get_column_index(name)) for name in (label, field))
    step, in_turn = value.cast(pl.Float64, strict=False).diff().abs(), mark == mark.shift(mark.n_unique())
    far = step.over(series).median() > _LEAP * step.over(*series, mark).median()
    return len(cells) >= 10 and bool(cells.select(far & (in_turn.over(series).mean() > 1 - 2 * _STRAY)).item())


def _telling(cells: pl.DataFrame, series: list[str], columns: list[str], field: str) -> str | None:
    """The first column whose values share their times, or take turns and differ in `field`, or come one after another
    in the file but not in time."""
    for name in (name for name in columns if 1 < cells[name].n_unique() < len(cells)):
        shared, labels = len(cells) - cells[[*series, TIME]].n_unique(), cells[[*series, name]].to_struct()
        if shared > _STRAY * len(cells) and len(cells) - cells[[*series, TIME, name]].n_unique() <= _STRAY * shared:
            return name
        stacked = len(labels.rle()) == labels.n_unique()
        if (stacked or _leaps(cells, series, name, field)) and _overlap(cells, series, name):
            return name
    return None


def check_unmixed(sheet: Sheet, labels: list[str], fields: list[str]) -> None:
    """Refuse a file whose series one of the `labels` columns tells apart, and note shared times that none explains."""
    if name := _telling(sheet.cells, [STATION], labels, fields[0]):
        raise UserError(
            f"column {quoted(name)} tells apart series that run at the same time. If they are stations, name it with "
            "--station-column; if variables or probes, as a source's `variable_path`; if neither, list it in `ignore`"
        )
    steps, rows = sheet.cells[TIME].diff(), sheet.cells[[STATION, TIME]]
    shared = 0 if (steps > 0).all() or (steps < 0).all() else len(rows) - rows.n_unique()
    if shared > _STRAY * len(rows) and len(rows) - sheet.cells[[STATION, TIME, *fields]].n_unique() < shared / 2:
        sheet.notes.append(
            f"Rows share a time but differ, on {sheet.lines(rows.is_duplicated())}. "
            "If they are levels of a profile, give --depth; if stations, --station-column."
        )


def widened(sheet: Sheet, columns: list[str], source: Source, limits: Limits, *, alone: bool) -> Sheet | None:
    """A table in long form, with a column for each variable. None for any other table, and for a lone file of one
    variable, which keeps its column's name."""
    columns = [name for name in columns if not names.dismissed(source, name) and name != source.depth]
    long, cells = names.long_form(columns), sheet.cells
    labels = [sheet.find(source.variable_path, "variable_path")] if source.variable_path else [*long.labels]
    labels = labels or [name for name in columns if {"parameter", "variable"} & {*names.words(name)}][:1]
    valued = [name for name in columns if "value" in names.words(name) and not names.bookkeeping(name)]
    value = long.value or (valued[0] if len(valued) == 1 else None)
    if not (long.labels or source.variable_path or value) or value in (*source.keep, *source.rename):
        return None
    others = [name for name in columns if name not in (*labels, value) and names.bookkeeping(name) in (None, "an id")]
    measured = [name for name in others if not names.bookkeeping(name) and cells[name].str.contains(r"^\W?\d").any()]
    remarks = [name for name in others if cells[name].n_unique() <= limits.variables]
    if value and not labels:
        wordy = [name for name in remarks if name not in measured]
        labels = [*filter(None, [_telling(cells, [STATION], wordy, value)])]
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
    while mark := _telling(cells, [STATION, _LABEL, *filter(None, [source.depth])], remarks, fields[0]):
        cells = _marked(cells, mark)
        remarks.remove(mark)
    if alone and cells[_LABEL].n_unique() == 1 and not source.variable_path:
        return None
    sheet.notes.append(f"Read one row for each value, with variables named by {listed(labels)}.")
    if value and measured:
        sheet.notes.append(f"Left out {listed(measured)}: beside the value in {quoted(value)}.")
    return _spread(replace(sheet, cells=cells), fields, long if value else None, source, limits)


def _marked(cells: pl.DataFrame, column: str | None) -> pl.DataFrame:
    """With the column's text added to each label for which it varies."""
    if column is None:
        return cells
    mark, label = pl.nth(cells.get_column_index(column)), pl.col(_LABEL)
    varies = mark.is_not_null() & (mark.drop_nulls().n_unique().over(STATION, label) > 1)
    return cells.with_columns(
        pl.when(varies).then((label + "." + mark).str.strip_prefix(".")).otherwise(label).alias(_LABEL)
    )


def _spread(long: Sheet, fields: list[str], roles: names.LongForm | None, source: Source, limits: Limits) -> Sheet:
    """With `roles`, the one field is a bare value."""
    keys, unit = [STATION, TIME, *filter(None, [source.depth])], roles and roles.unit
    again = pl.int_range(pl.len()).over(*keys, _LABEL)  # A value that comes again at one time starts another row.
    cells = long.cells.with_row_index(_ROW).with_columns(again.alias("\0again"))
    cells = cells.with_columns(pl.col(_ROW).min().over(*keys, "\0again").rank("dense") - 1)
    cells = cells.with_columns(pl.col(BAD).any().over(_ROW)) if BAD in cells else cells
    wide = Sheet(cells.filter(pl.col(_ROW).is_first_distinct())[[*long.origin, *keys]], {}, long.notes, long.separator)
    if (count := cells[_LABEL].n_unique() * len(fields)) > 16 * limits.variables:
        raise too_many_variables(count, limits)
    for (label,), rows in cells.partition_by(_LABEL, as_dict=True).items():
        for field in fields:
            name = (label or field) if roles else f"{label}.{field}".lstrip(".")
            column = pl.repeat(None, len(wide.cells), dtype=pl.String, eager=True)
            if names.choose([name], {}, source).fields:
                if len(wide.units) == limits.variables:
                    raise too_many_variables(count, limits)
                column.scatter(rows[_ROW], rows[field])
                wide.units[name] = next(iter(rows[unit].drop_nulls()), "") if unit else long.units.get(field, "")
            wide.cells = wide.cells.with_columns(column.alias(literal(name.replace("\0", ""))))
    return wide
