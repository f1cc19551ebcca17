"""A file that is too long for memory goes through in parts. Here the parts are made small instead."""

import gzip
import sys
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl
import pytest

from benchmarks.web.usage import run
from kmwatch.config import Settings
from kmwatch.demo.simulation import Fault, simulate
from kmwatch.engine import rehearse
from kmwatch.errors import UserError
from kmwatch.intake.files import FileOptions, scratch
from kmwatch.replay.run import replay
from kmwatch.times import MINUTE
from tests.intake.examples import rows
from tests.intake.test_files import read_path

SMALL = {
    "kmwatch.intake.files.scratch.ROOM": 100,
    "kmwatch.intake.files.text.BLOCK_BYTES": 1000,
    "kmwatch.intake.files.delimited._HEADER_BYTES": 100,
    "kmwatch.intake.files.sheet.ROWS_A_PART": 17,
    "kmwatch.replay.history.ROWS_A_PART": 190,
    "kmwatch.replay.play.ROWS_AT_ONCE": 80,
    "kmwatch.replay.sheet.ROWS_AT_ONCE": 100,
}
HOURS = [datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=hour) for hour in range(300)]
AUTUMN = [datetime(2026, 10, 24, 20, tzinfo=UTC) + timedelta(minutes=2 * step) for step in range(300)]


@pytest.fixture
def shrink(monkeypatch):
    return lambda: [monkeypatch.setattr(name, value) for name, value in SMALL.items()]


def table(station, length, **options):
    record = simulate("buoy", length, seed=len(station), faults=[Fault("step", "ph", length - 40, 10)], **options)
    columns = {"time": pl.Series(record.time).cast(pl.Datetime("us")), "station": station}
    return pl.DataFrame(columns | dict(zip(record.variables, record.values.T, strict=True)))


def text(line, times=HOURS, header="time,ph"):
    return "\n".join([header, *(line(row, time) for row, time in enumerate(times))])


FAR_APART = {
    "the order of dates shows at the end": text(lambda _, time: f"{time:%m/%d/%Y %H:%M},7"),
    "the decimal mark shows at the end": text(lambda row, time: f'{time},"{"7,5" if row == 299 else "7,125"}"'),
    "a variable begins at the end": text(lambda row, time: f"{time},7,{'8' * (row > 290)}", header="time,ph,do"),
    "a station is named once": text(lambda row, time: f"{time},{'weir' * (row == 3)},7", header="time,site,ph"),
    "an hour comes twice": text(lambda _, time: f"{time.astimezone(ZoneInfo('Europe/Madrid')):%F %T},7", AUTUMN),
    "cells have line breaks": text(lambda _, time: f'{time},7,"a\nb\nc"', header="time,ph,remark"),
    "a quote is stray": text(lambda row, time: f"{time},7,6{'"' * (row % 50 == 0)} pipe", header="time,ph,remark"),
    "lines end in two bytes": text(lambda row, time: f"{time},{row}").replace("\n", "\r\n"),
    "rows are skipped": text(lambda row, time: {50: "", 90: "soon,7", 200: f"{time},7,8"}.get(row, f"{time},7")),
    "the header comes again": text(lambda row, time: f"{time},7" if row % 7 else f"time,v{row % 3}\n,mg/L\n{time},8"),
    "a name at the end is not ASCII": text(
        lambda row, time: f"{time},{'Río' if row == 299 else 'a'},7", header="time,site,ph"
    ),
}


@pytest.mark.parametrize("case", FAR_APART)
def test_parts_are_read_as_the_whole_is(case, shrink, tmp_path):
    (path := tmp_path / "pier.csv.gz").write_bytes(gzip.compress(FAR_APART[case].encode()))
    whole = read_path(path, timezone="Europe/Madrid")
    shrink()
    parts = read_path(path, timezone="Europe/Madrid")
    assert len(parts.parts) > 10 * len(whole.parts)
    assert (rows(parts.batch), parts.series, parts.notes) == (rows(whole.batch), whole.series, whole.notes)
    assert parts.rows["line"].equals(whole.rows["line"])
    assert len(set(parts.batch.time)) > 295


def orders():
    weir, mill = table("weir", 330), table("old mill", 330).drop("do")
    both = pl.concat([weir, mill, weir[5:9]], how="diagonal")
    levels = pl.concat(weir.head(90).with_columns(pres=depth) for depth in range(7)).sort("time", maintain_order=True)
    return {
        "in order": [both.sort("time")],
        "newest first": [both.sort("time", descending=True)],
        "shuffled": [both.sample(fraction=1, shuffle=True, seed=0)],
        "several files": [mill, weir.reverse(), weir[5:9]],
        "profiles": [levels],
    }


@pytest.mark.parametrize("order", orders())
def test_verdicts_are_the_same_in_parts_and_in_the_order_of_the_input(order, shrink, tmp_path):
    tables, options = orders()[order], FileOptions(depth="pres" if order == "profiles" else None)
    files = [tmp_path / f"{number}.csv" for number in range(len(tables))]
    for each, file in zip(tables, files, strict=True):
        each.write_csv(file)
    replay(files, options, Settings(), out=tmp_path / "whole.csv")
    shrink()
    replay(files, options, Settings(), out=tmp_path / "parts.csv")
    assert (tmp_path / "parts.csv").read_text() == (tmp_path / "whole.csv").read_text()
    found = pl.read_csv(tmp_path / "parts.csv", infer_schema_length=None)
    assert found["station", "ph"].equals(pl.concat(each["station", "ph"] for each in tables))
    assert found["flag_ph"].null_count() == (found["reason"] == "duplicate").sum() == (0 if options.depth else 4)


def test_no_room_for_the_rows_is_a_clear_error_and_leaves_earlier_verdicts(shrink, tmp_path, monkeypatch):
    table("weir", 300).write_csv(tmp_path / "weir.csv")
    (out := tmp_path / "out.csv").write_text("earlier")
    monkeypatch.setenv("TMPDIR", str(tmp_path / "gone"))
    monkeypatch.setattr(scratch, "ROOM", 100)
    with pytest.raises(UserError, match="name a folder that has room in TMPDIR"):
        replay([tmp_path / "weir.csv"], FileOptions(), Settings(), out=out)
    assert out.read_text() == "earlier"


def test_verdicts_replace_earlier_ones_only_when_complete_and_stay_as_private(tmp_path, monkeypatch):
    table("weir", 300).write_csv(tmp_path / "weir.csv")
    (out := tmp_path / "out.csv").write_text("earlier")
    out.chmod(0o600)
    with monkeypatch.context() as patch:
        patch.setattr("kmwatch.engine.Engine.fleet", lambda _: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            replay([tmp_path / "weir.csv"], FileOptions(), Settings(), out=out)
    assert (out.read_text(), len([*tmp_path.iterdir()])) == ("earlier", 2)
    replay([tmp_path / "weir.csv"], FileOptions(), Settings(), out=out)
    assert (len(pl.read_csv(out)), out.stat().st_mode & 0o777) == (300, 0o600)


MODEST = """
from kmwatch.intake.files import scratch, text
from kmwatch.replay import history
scratch.ROOM, text.BLOCK_BYTES, history.ROWS_A_PART = 1_000_000, 1_000_000, 20_000
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_grows_slowly_enough_for_ten_million_rows_in_a_gigabyte(tmp_path):
    shuffled, peaks = table("weir", 450_000, interval=MINUTE).sample(fraction=1, shuffle=True, seed=0), []
    rehearse(print)  # since compiling takes memory too
    for length in (50_000, 450_000):
        shuffled.head(length).write_csv(tmp_path / "weir.csv")
        peaks.append(run("replay", tmp_path / "weir.csv", "--out", tmp_path / "out.csv", prelude=MODEST).megabytes)
    assert peaks[0] + (peaks[1] - peaks[0]) / 400_000 * 9_950_000 < 1000
