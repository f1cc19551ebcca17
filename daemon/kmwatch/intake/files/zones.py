"""A table's times, from the clock on the wall to UTC."""

import re
from datetime import UTC, tzinfo
from typing import Literal
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kmwatch.config.sources import Source
from kmwatch.errors import UserError
from kmwatch.intake import names, stamps
from kmwatch.intake.files.sheet import ROWS_A_PART, Sheet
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
        return local - micros(offset) if offset else local

    def read(times: pl.Series, ambiguous: Literal["earliest", "latest"]) -> pl.Series:
        placed = times.cast(pl.Datetime("us")).dt.replace_time_zone(zone.key, ambiguous=ambiguous, non_existent="null")
        return placed.cast(pl.Int64)

    parts = [part.to_series() for part in local.to_frame().iter_slices(ROWS_A_PART)]
    twice = pl.concat(read(part, "earliest") != read(part, "latest") for part in parts).arg_true()
    second = _second_passes(local.to_numpy(), twice)
    placed = pl.concat(read(part, "earliest").fill_null(read(part - HOUR, "earliest") + HOUR) for part in parts)
    return placed.scatter(second, read(local.gather(second), "latest")) if len(second) else placed


def _second_passes(local: NDArray[np.int64], twice: pl.Series) -> pl.Series:
    """When clocks go back an hour comes twice. Of the rows in such hours, its second pass starts at a step against
    the file's order, or where one time has more rows than usual."""
    rises, falls = np.count_nonzero(local[1:] > local[:-1]), np.count_nonzero(local[1:] < local[:-1])
    step, ascending = pl.col("time").diff(), bool(rises >= falls)
    hour = (pl.col("row") - pl.int_range(pl.len())).rle_id()
    rows = pl.DataFrame({"row": twice, "time": local[twice.to_numpy()]}).with_columns(hour=hour)
    rows = rows.with_columns(run=pl.struct("hour", "time").rle_id()).with_columns(
        extra=pl.int_range(pl.len()).over("run") >= round(len(local) / (1 + rises + falls)),
        back=(step < 0 if ascending else step > 0).fill_null(False).over("hour"),
    )
    turn = pl.when(pl.col("back").any()).then("back").otherwise("extra").cum_max().over("hour")
    return rows.filter(turn == ascending)["row"]


def _note_summer_time(sheet: Sheet, time: pl.Series) -> None:
    falls = time <= time.shift()
    if 0 < falls.sum() < len(time) / 10 and (back := falls & (time.diff().diff() == -HOUR)).any():
        sheet.notes.append(
            f"The clock goes back an hour on {sheet.lines(back)}. If it follows summer time, name its place with "
            "--timezone, such as America/Vancouver."
        )


def in_utc(sheet: Sheet, rows: pl.DataFrame, columns: list[str], source: Source, *, forced: bool) -> pl.Series:
    """`rows` have the `local` time, and the `zone` that was written with it. `forced` is for --timezone."""
    zones, local = rows["zone"], rows["local"]
    plainly = (
        name
        for name in sheet.names
        if sheet.cells[name].head(20).str.contains(_ONLY_A_ZONE).sum() > 0.5 * min(len(rows), 20)
    )
    column = names.timing(sheet.names, None).zone or next(plainly, None)
    if forced:
        zones = zones.fill_null(source.timezone)
    elif column and not names.dismissed(source, column) and UTC not in stamps.zones_in(" ".join(columns)):
        given = sheet.cells[column].map(lambda part: part.str.strip_chars().replace("", None).cast(zones.dtype))
        zones = zones.fill_null(given.whole())
    time, timed = local, local.is_not_null()
    for text in zones.filter(timed).unique(maintain_order=True):
        own = timed & (zones.is_in([text]) if text else zones.is_null()).fill_null(False)
        if not (zone := stamps.zone_of(text) if text else _stated(sheet, columns, source)):
            raise UserError(f"{sheet.example(zones, own)} is no known zone; give --timezone")
        if own.all():
            time = _shifted(local, zone)
        else:
            time = time.clone().scatter(own.arg_true(), _shifted(local.filter(own), zone))
    if rows["zone"].null_count() == len(rows):
        _note_summer_time(sheet, time)
    return time
