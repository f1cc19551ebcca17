"""The same rows give the same readings, whether they come in a file or in messages."""

import csv
import io
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kmwatch.config.limits import Limits
from kmwatch.config.sources import Source
from kmwatch.intake.files import FileOptions, read_file
from kmwatch.times import micros
from tests.intake.examples import decode, message, rows

HOME = ZoneInfo("Asia/Kolkata")
EAST = timezone(timedelta(hours=9, minutes=30))
TIMES = [
    lambda t: {"time": f"{t:%Y-%m-%dT%H:%M:%SZ}"},
    lambda t: {"time": t.astimezone(EAST).isoformat(timespec="microseconds")},
    lambda t: {"time": f"{t.astimezone(HOME):%Y-%m-%d %-H:%M:%S}"},
    lambda t: {"time": f"{t.astimezone(HOME):%d/%m/%y %-I:%M:%S %p}"},
    lambda t: {"time": f"{t.astimezone(HOME):%a, %d %b %Y %H:%M:%S}"},
    lambda t: {"time": f"{t.astimezone(HOME):%Y%m%d%H%M%S}"},
    lambda t: {"time": f"{t - timedelta(hours=5):%B %-d, %Y %H:%M:%S} EST"},
    lambda t: {"time": f"2000-01-01T00:00:00Z/{t:%Y-%m-%dT%H:%M:%SZ}"},
    lambda t: {"time": int(t.timestamp())},
    lambda t: {"timestamp": int(t.timestamp()) * 1000},
    lambda t: {"time_utc": f"{t:%d.%m.%Y %H:%M:%S}"},
    lambda t: {"date": f"{t.astimezone(HOME):%Y/%m/%d}", "time": f"{t.astimezone(HOME):%-H:%M:%S}"},
    lambda t: {"time": f"{t.astimezone(ZoneInfo('Asia/Tokyo')):%Y-%m-%dT%H:%M:%S}", "tz": "Asia/Tokyo"},
    lambda t: {"time": f"{t.astimezone(EAST):%Y-%m-%d %H:%M:%S}", "epoch": int(t.timestamp())},
    lambda t: dict(
        zip(("year", "month", "day", "hour", "minute", "second"), t.astimezone(HOME).timetuple(), strict=False)
    ),
]
NUMBERS = [
    lambda x: x,
    lambda x: f" {x} ",
    lambda x: f"{x:.2f}".replace("-", "−"),
    lambda x: f"{x:.2f}".replace(".", ","),
    lambda x: f"{x:,.2f}",
    lambda x: f"{x:,.2f}".replace(",", "\u00a0"),
    lambda x: f"{x}%",
    lambda x: f"({-x})" if x < 0 else f"+{x}",
    lambda x: f"{x:.8E}",
]
moments = st.integers(10**9, 19 * 10**8).map(lambda count: datetime.fromtimestamp(count, UTC))
amounts = st.integers(-88_000, 10**8).map(lambda hundredths: hundredths / 100)


@pytest.fixture(scope="module")
def both_ways(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "pier.csv"

    def both_ways(records):
        writer = csv.DictWriter(text := io.StringIO(), records[0])
        writer.writeheader()
        writer.writerows(records)
        path.write_text(text.getvalue(), encoding="utf-8")
        known = {"timezone": HOME.key, "date_order": "dmy"}
        return read_file(path, FileOptions(), Source(**known), Limits()).batch, decode(*map(message, records), **known)[
            0
        ]

    return both_ways


@pytest.mark.parametrize("spell", TIMES, ids=lambda spell: str(spell(datetime(2026, 6, 1, 9, 5, tzinfo=UTC))))
@settings(max_examples=8)
@given(st.lists(st.tuples(moments, amounts, st.sampled_from(NUMBERS)), min_size=1, max_size=12))
def test_every_spelling_gives_the_right_reading_both_ways(both_ways, spell, readings):
    for batch in both_ways([spell(time) | {"x": write(amount), "y": 1} for time, amount, write in readings]):
        assert batch.time.tolist() == [micros(time) for time, *_ in readings]
        assert [values for *_, values in rows(batch)] == [{"x": amount, "y": 1} for _, amount, _ in readings]


@settings(max_examples=60)
@given(st.lists(st.floats() | st.integers() | st.text("0123456789.-−e%_ ()Na", max_size=6), max_size=20))
def test_any_cell_gives_the_same_bits(both_ways, cells):
    saved, live = both_ways([{"time": 1780315200 + row, "x": cell, "y": 1} for row, cell in enumerate([1.5, *cells])])
    assert np.array_equal(saved.values, live.values, equal_nan=True)
    assert (saved.time.tobytes(), saved.series) == (live.time.tobytes(), live.series)
