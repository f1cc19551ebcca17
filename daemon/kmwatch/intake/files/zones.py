"""A table's times, from the clock on the wall to UTC."""

import re
from datetime import UTC, tzinfo
from zoneinfo import ZoneInfo

import polars as pl

from kmwatch.config.sources import Source
from kmwatch.errors import UserError
from kmwatch.intake import names, stamps
from kmwatch.intake.files.sheet import Sheet
from kmwatch.intake.rejections import quoted
from kmwatch.times import HOUR, micros

_SETTING = re.compile(r"(?i)(?:time[ _]?zone|\btz|(?:time|utc|gmt)[ _]offset)(?: \(\w+\))?[ \"]*(?:[:=,;\t]| is )(.*)")
_ONLY_A_ZONE = rf"^((UTC|GMT)?[+-][01]\d:[034][05]|{stamps.PLACE})$"
_REMARK = re.compile(r"(?i)(?:times|timestamps|dates)(?:(?: \w+){0,3} in| are) (.*)")
_ZONE_BY_NAME = re.compile(r"(?<=[(\[])[A-Z]{1,3}[SD]T(?=[)\]])|(?i:\w+ (?:standard|daylight|summer) time)")


def _stated(sheet: Sheet, columns: list[str], source: Source) -> tzinfo:
    """The zone in the time column's name or unit, or else above the header, or else the source's."""
    heading = " ".join(f"{name} {sheet.units.get(name, '')}" for name in columns)
    settings = [text for found in _SETTING.findall(sheet.preamble) if (text := found.strip(' \t",;.'))]
    remarks = " ".join(_REMARK.findall(sheet.preamble))
    offsets = {stamps.zone_of(re.sub(r"(:\d\d):00$|\s*h(ours?|rs?)?$", r"\1", text)) for text in settings}
    zones = stamps.zones_in(heading) or {*filter(None, offsets)} or stamps.zones_in(" ".join([*settings, remarks]))
    if len(zones) > 1:
        raise UserError("the file names two zones for its times; give --timezone, such as Europe/Madrid")
    if not zones and "timezone" not in source.model_fields_set:
        if unknown := [*_ZONE_BY_NAME.findall(f"{heading} {remarks}"), *settings]:
            raise UserError(f"the file's zone, {quoted(unknown[0])}, is in doubt; give --timezone, such as -05:00")
        sheet.notes.append("Times have no zone: took them as UTC. --timezone gives another.")
    return zones.pop() if zones else source.zone


def _shifted(local: pl.Series, zone: tzinfo) -> pl.Series:
    if not isinstance(zone, ZoneInfo):
        offset = zone.utcoffset(None)
        return local - (micros(offset) if offset else 0)

    def read(times: pl.Expr, ambiguous: pl.Expr) -> pl.Expr:
        placed = times.cast(pl.Datetime("us")).dt.replace_time_zone(zone.key, ambiguous=ambiguous, non_existent="null")
        return placed.cast(pl.Int64)

    # When clocks go back an hour comes twice. Its second pass starts at a step against the file's order, or where
    # one time has more rows than usual.
    time, ascending = pl.col("time"), (local.diff() > 0).sum() >= (local.diff() < 0).sum()
    back = time.diff() < 0 if ascending else time.diff() > 0
    extra = pl.int_range(pl.len()).over("run") >= round(len(local) / len(local.rle()))
    twice = (read(time, pl.lit("earliest")) != read(time, pl.lit("latest"))).fill_null(False)
    rows = local.to_frame("time").with_columns(twice=twice, hour=twice.rle_id(), run=time.rle_id()).with_row_index()
    again = (
        rows.filter("twice").with_columns(extra=extra).with_columns(back.fill_null(False).over("hour").alias("back"))
    )
    turn = pl.when(pl.col("back").any()).then("back").otherwise("extra").cum_max().over("hour")
    which = pl.when(pl.col("index").is_in(again.filter(turn == ascending)["index"].implode()))
    placed = read(time, which.then(pl.lit("latest")).otherwise(pl.lit("earliest")))
    return rows.select(placed.fill_null(read(time - HOUR, pl.lit("earliest")) + HOUR)).to_series()


def _note_summer_time(sheet: Sheet, time: pl.Series) -> None:
    steps = time.diff()
    if (steps <= 0).sum() < len(steps) / 10 and (back := (steps <= 0) & (steps == steps.shift() - HOUR)).any():
        sheet.notes.append(
            f"The clock goes back an hour on {sheet.lines(back)}. If it follows summer time, name its place with "
            "--timezone, such as America/Vancouver."
        )


def in_utc(sheet: Sheet, rows: pl.DataFrame, columns: list[str], source: Source, *, forced: bool) -> pl.Series:
    """`rows` have the `local` time, and the `zone` that was written with it. `forced` is for --timezone."""
    zones, time = rows["zone"], rows["local"].clear(len(rows))
    plainly = (
        name
        for name in sheet.names
        if sheet.cells[name].head(20).str.contains(_ONLY_A_ZONE).sum() > 0.5 * min(len(rows), 20)
    )
    column = names.timing(sheet.names, None).zone or next(plainly, None)
    if forced:
        zones = zones.fill_null(source.timezone)
    elif column and not names.dismissed(source, column) and UTC not in stamps.zones_in(" ".join(columns)):
        zones = zones.fill_null(sheet.cells[column].str.strip_chars().replace("", None))
    parts = rows.with_columns(zone=zones).with_row_index().drop_nulls("local").partition_by("zone", as_dict=True)
    for (text,), part in parts.items():
        if not (zone := stamps.zone_of(text) if text else _stated(sheet, columns, source)):
            raise UserError(f"{sheet.example(zones, zones == text)} is no known zone; give --timezone")
        time.scatter(part["index"], _shifted(part["local"], zone))
    if rows["zone"].null_count() == len(rows):
        _note_summer_time(sheet, time)
    return time
