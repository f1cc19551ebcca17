import gzip
import io
import json
import sys
from datetime import datetime
from operator import itemgetter
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from benchmarks.fuzz import fuzz_files
from kmwatch.config.limits import Limits
from kmwatch.config.sources import Source
from kmwatch.errors import UserError
from kmwatch.intake.files import FileOptions, read_file, read_files
from tests.commands import run_here
from tests.intake.examples import CASES, cases, rows

CLEAN = "time,ph,cond\n2026-06-13T12:00:00Z,7.9,1234.5\n2026-06-13T13:30:00Z,-0.25,\n"
EXPECTED = [
    ("pier", "2026-06-13T12:00:00Z", {"ph": 7.9, "cond": 1234.5}),
    ("pier", "2026-06-13T13:30:00Z", {"ph": -0.25, "cond": None}),
]


def read_path(path, source=None, **options):
    return read_file(path, FileOptions(**options), source or Source(), Limits())


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "pier.csv"

    def read(content, source=None, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_path(path, source, **options)

    return read


@pytest.mark.parametrize(
    ("name", "count", "earliest", "variable", "value"),
    [
        ("campbell-toa5.dat", 2155, "2021-06-28T14:00:00Z", "wtr_surface", 25.86859),
        ("hobo-temperature.csv", 2976, "2017-07-26T21:00:00Z", "Water Temp, °C", 19.282),
        ("hobo-oxygen.csv", 5017, "2018-10-11T21:01:00Z", "DO conc, mg/L", 9.37),
        ("korexo.csv", 1149, "2021-09-08T11:48:37Z", "pH", 6.95),
        ("ndbc-realtime.txt", 6490, "2019-02-16T00:00:00Z", "WDIR", 180),
        ("usgs.rdb", 31, "2012-09-01T00:00:00Z", "01_00060_00003", 191),
        ("ebro-ph.txt", 3000, "2017-01-01T00:00:00Z", "Valor", 7.95),
        ("canary.csv", 7200, "2006-02-21T00:00:00Z", "B_CL2_VAL", 3.27),
    ],
)
def test_real_files_need_no_options(records, name, count, earliest, variable, value):
    batch = read_path(records / "field-files" / name).batch
    _, time, values = rows(batch)[batch.time.argmin()]
    assert (len(batch), time, values[variable]) == (count, earliest, value)
    assert not values.keys() & {"RECORD", "site_no", "EXO_Time", "YY", "mm"}
    assert batch.series[0].directions == (("WDIR", "MWD") if "ndbc" in name else ())


# netCDF4's wheels warn on import of the NumPy that they were built with.
@pytest.mark.filterwarnings("ignore:numpy.ndarray size changed")
def test_argo_netcdf_gives_the_same_levels_as_its_csv(records):
    batch = read_path(records / "field-files/argo-2902696_prof.nc").batch
    same = read_path(records / "labelled/argo-2902696.csv.gz", depth="PRES").batch
    assert batch.series[0].depth == same.series[0].depth == "pres"
    assert np.array_equal(batch.time, same.time)
    assert np.array_equal(batch.values, same.values, equal_nan=True)


SAVED = {
    "gzip": gzip.compress(CLEAN.encode()),
    "utf-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "windows": ("Señal del río\n\n" + CLEAN).encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "padded title": "Pier,,\nStart:,2026-06-13,\n,,\n" + CLEAN + ",,\n",
    "units": CLEAN.replace("cond\n", "cond\nUTC,pH,µS/cm\n"),
    "spaces": "time, ph, cond\n2026-06-13 12:00 , 7.9 , 1 234.5\n 2026-06-13 13:30,−0.25, NA\n",
    "european": "Datum;Zeit;ph;cond\n13.06.2026;12:00;7,9;1.234,5\n13.06.2026;13:30;-0,25;\n",
    "american": 'Date,ph,cond\n6/13/26 12:00 PM,7.9,"1,234.5"\n6/13/26 1:30 PM,(0.25),-9999\n',
    "offset in the header": '"Date Time, GMT+05:30",ph,cond\n13-Jun-2026 17:30,7.9,1234.5\n13-Jun-2026 19:00,-.25,\n',
    "mixed times": 'time,ph,cond\n"June 13, 2026 12:00",7.9,1234.5\n2026-06-13T15:30:00.000+0200,-0.25,\n',
    "zone column": "datetime\ttz_cd\tph\tcond\n2026-06-13 07:00\tEST\t7.9\t1234.5\n2026-06-13 09:30\tEDT\t-0.25\t\n",
    "epoch": "cond,ph,ts\n1234.5,7.9,1781352000\n,-0.25,1781357400000\n",
    "compact": "time,ph,cond\n202606131200,7.9,1234.5\n202606131330,-0.25,\n",
    "numeric clock": "date,time,ph,cond\n2026-06-13,1200,7.9,1234.5\n2026-06-13,1330,-0.25,\n",
    "parts": "year,month,day,hour,minute,ph,cond\n2026,6,13,12,0,7.9,1234.5\n2026,6,13,13,30,-0.25,\n",
    "spreadsheet days": "time,ph,cond\n46186.5,7.9,1234.5\n46186.5625,-0.25,\n",
    "days beside text": "time,note,ph,cond\n46186.5,ok,7.9,1234.5\n46186.5625,ok,-0.25,\n",
    "days after text": "site,time,ph,cond\npier,46186.5,7.9,1234.5\npier,46186.5625,-0.25,\n",
    "named clock": "Start date,Start time,ph,cond\n2026-06-13,1200,7.9,1234.5\n2026-06-13,1330,-0.25,\n",
    "summer time": "Time (BST),ph,cond\n2026-06-13 13:00,7.9,1234.5\n2026-06-13 14:30,-0.25,\n",
    "repeated flag": "time,ph,Status,cond,Status\n2026-06-13 12:00,7.9,1,1234.5,1\n2026-06-13 13:30,-0.25,1,,1\n",
    "aligned": "time                ph    cond\n2026-06-13 12:00   7.9  1234.5\n2026-06-13 13:30 -0.25     NaN\n",
    "index and flags": ",time,ph,ph_qc,cond,label\n0,2026-06-13 12:00,7.9,1,1234.5,0\n1,2026-06-13 13:30,-0.25,4,,1\n",
    "two tables": "time,ph,cond\n2026-06-13 12:00,7.9,1234.5\n\nph,time\npH,UTC\n-0.25,2026-06-13 13:30\n",
    "quotes": 'time,ph,cond,"a\nnote"\n2026-06-13 12:00,7.9,1234.5,6" pipe\n2026-06-13 13:30,-0.25,,"two\nlines"\n',
    "json lines": '// pier\n{"ts":1781352000,"ph":7.9,"cond":1234.5}\n\n{"ts":1781357400,"ph":"-0.25","cond":NaN}\n',
    "utc beside an offset": "TimeUTC,utc_offset,ph,cond\n2026-06-13 12:00,-8,7.9,1234.5\n2026-06-13 13:30,-8,-0.25,\n",
    "utc in lower case": "local,time_utc,tz,ph,cond\n2026-06-13 04:00,2026-06-13 12:00,PST,7.9,1234.5\n"
    "2026-06-13 05:30,2026-06-13 13:30,PST,-0.25,\n",
    "hours of offset": "time,UTC Offset,ph,cond\n2026-06-13T17:30,5.5,7.9,1234.5\n2026-06-13T23:30,10,-0.25,\n",
    "seconds of offset": "time,gmt_offset,ph,cond\n2026-06-13 05:00,-25200,7.9,1234.5\n2026-06-13 14:30,3600,-0.25,\n",
    "places": "time,timezone,ph,cond\n2026-06-13T14:00:00.0,Europe/Oslo,7.9,1234.5\n"
    "6/13/2026 9:30 AM,US/Eastern,-.25,\n",
    "offset beside a zone": "time,tz,ph,cond\n2026-06-13T12:00Z,EST,7.9,1234.5\n2026-06-13T14:30+01:00,EST,-0.25,\n",
    "place in the header": "Time (America/Denver),ph,cond\n2026-06-13 06:00,7.9,1234.5\n2026-06-13 07:30,-0.25,\n",
    "zone in the units": "time,ph,cond\nUTC+10,,uS\n2026-06-13 22:00,7.9,1234.5\n2026-06-13 23:30,-0.25,\n",
    **{
        title: f"{title}\ntime,ph,cond\n2026-06-13 14:00,7.9,1234.5\n2026-06-13 15:30,-0.25,\n"
        for title in (
            *("# Time zone: Europe/Berlin", "Timezone,UTC+02:00,", "# All times are in CEST.", "UTC Offset (h): 2"),
            *("#TZ=+0200", "Time Zone: (UTC+02:00) Cairo", "# Times are GMT+2", "# time_zone = CEST, site = pier"),
        )
    },
    "a zone that is not the rows'": "# retrieved: 2026-06-14 16:54:02 EST\n" + CLEAN.replace("Z", ""),
    "epoch beside local": "local,unix,ph,cond\n2026-06-13 05:00,1781352000,7.9,1234.5\n"
    "2026-06-13 06:30,1781357400,-.25,\n",
    "copies of the time": "time,sent,Julian Day,ymd,ph,cond\n"
    "2026-06-13T12:00Z,1781352003000,164.5,20260613,7.9,1234.5\n"
    "2026-06-13T13:30Z,1781357403000,164.56,20260613,-0.25,\n",
    "intervals": "time,ph,cond\n2026-06-13T11:00Z/2026-06-13T12:00Z,7.9,1234.5\n2026-06-13T13:30Z/PT1H,-0.25,\n",
    "year first": "Date (yy/mm/dd),Time,ph,cond\n26/06/13,12:00,7.9,1234.5\n26/06/13,13:30,-0.25,\n",
    "grades": "time,ph,F_ph,ph Grade Code,cond,cond_qartod_spike_test,Approval Level,Quality\n"
    "2026-06-13 12:00,7.9,0,31,1234.5,1,800,10\n2026-06-13 13:30,-0.25,-3,51,,9,1200,140\n",
    "long": "time,variable,value,grade\n2026-06-13 12:00,ph,7.9,1\n2026-06-13 13:30,ph,-0.25,2\n"
    "2026-06-13 12:00,cond,1234.5,1\n",
    "long, by tag": "Timestamp;TagName;Wert\n13.06.2026 12:00;ph;7,9\n13.06.2026 12:00;cond;1.234,5\n"
    "13.06.2026 13:30;ph;-0,25\n",
    "long, from Influx": "#group,false,false,true\n,result,table,_time,_value,_field\n,,0,2026-06-13T12:00:00Z,7.9,ph\n"
    ",,0,2026-06-13T13:30:00Z,-0.25,ph\n,,1,2026-06-13T12:00:00Z,1234.5,cond\n",
    "long json": '{"ts":1781352000,"name":"ph","value":7.9}\n{"ts":1781352000,"name":"cond","value":1234.5}\n'
    '{"ts":1781357400,"name":"ph","value":-0.25}\n',
    "json columns": '{"time": ["2026-06-13T12:00Z", "2026-06-13T13:30Z"], "ph": [7.9, -0.25], "cond": [1234.5, null]}',
    "commented header": "# time ph cond\n1781352000 7.9 1234.5\n1781357400 -0.25 NaN\n",
    "comment under the header": CLEAN.replace("cond\n", "cond\n# start time, end time, and more words\n"),
    "zone in title case": "Time (Pdt),ph,cond\n2026-06-13 05:00,7.9,1234.5\n2026-06-13 06:30,-0.25,\n",
    "days in a later column": "agency,site,Date-Time (UTC),ph,cond\nx,pier,46186.5,7.9,1234.5\nx,pier,"
    "46186.5625,-.25,\n",
    "flags that pandas numbered": "time,ph,Status,cond,Status.1,quality_level\n2026-06-13 12:00,7.9,1,1234.5,1,5\n"
    "2026-06-13 13:30,-0.25,1,,1,4\n",
    "pandas, twice": "Unnamed: 0,time,ph,cond\n0,2026-06-13 12:00,7.9,1234.5\n1,2026-06-13 13:30,-0.25,\n",
    "ampersand": "Model=duo\n Date & Time ph cond\n13-Jun-2026 12:00:00.000 7.9 1234.5\n"
    "13-Jun-2026 13:30:00.000 -.25\n",
    "an origin": "time,ph,cond\nhours since 2026-06-13T00:00:00Z,pH,uS\n12,7.9,1234.5\n13.5,-0.25,\n",
    "an origin in the name": "time (seconds since 2000-01-01),ph,cond\n834667200,7.9,1234.5\n834672600,-0.25,\n",
    "offsets by any name": "time,shift,ph,cond\n2026-06-13T07:00,-05:00,7.9,1234.5\n2026-06-13T08:30,-05:00,-0.25,\n",
    "two dates and clocks": "Local Date,Local Time,Date (GMT),Time (GMT),ph,cond\n"
    "2026-06-13,04:00,2026-06-13,12:00,7.9,"
    "1234.5\n2026-06-13,05:30,2026-06-13,13:30,-0.25,\n",
    "zoned beside local": "time,iso,ph,cond\n2026-06-13 04:00,2026-06-13T12:00Z,7.9,1234.5\n"
    "2026-06-13 05:30,2026-06-13T13:30Z,-0.25,\n",
    "numpy": "# t ph cond\n1781352000 7.9 1234.5\n1781357400 -0.25 nan\n",
    "numpy with commas": "# when,ph,cond\n1781352000,7.9,1234.5\n1781357400,-0.25,nan\n",
    "json": json.dumps([{"time": time, **values} for _, time, values in EXPECTED], indent=2),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it(read, form):
    assert rows(read(SAVED[form]).batch) == EXPECTED


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert rows(read_path("-", station="pier").batch) == EXPECTED


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("", "nothing in it"),
        ("time,ph\n", "no readings"),
        ("time,ph\n01/02/2026,7\n", "'01/02/2026' on line 2; give --day-first or --month-first"),
        ("time,ph\n13/02/2026,7\n02/13/2026,7\n", "two orders"),
        ('time,cond\n2026-01-01,"1,234"\n', "--decimal-comma or --decimal-point"),
        ("time,ph\n2026-01-01,7,9\n", "more cells than the header"),
        ('time,ph\n2026-01-01,7\n2026-01-02,"8\n2026-01-03,9\n', "line 3 has a quote"),
        ("a,b\n1,2\n3,4\n", "--time-column"),
        ("time,note\n2026-01-01,fine\n", "no column holds measurements"),
        ("time,ph\n1.78135E+12,7\n1.78135E+12,8\n", "rounded the times"),
        ("time,ph\n25/03/11,7\n25/03/12,7\n25/03/13,7\n", "year seems to come first"),
        ("Time (CET/CEST),ph\n2026-01-01 12:00,7\n", "names two zones"),
        ("time,ph,time,do\n2026-01-01,7,2026-01-02,9\n", "different times"),
        ("time,ph\n0,7\n60,8\n", "'0' on line 2 is a count since power-on"),
        ("time,ph\n90000000,7\n110000000,8\n130000000,8\n", "count since power-on"),
        ("time,ph\n30000,7\n30060,8\n30120,8\n", "count since power-on"),
        ("time,ph\n1970-01-01 00:00:12,7\n1970-01-01 00:01:12,8\n", "the clock was never set"),
        ("* sonde 12 of the west pier\n1781352000 7.9 14.2\n1781352060 7.9 14.3\n", "row of column names"),
        ("# made by logger, version 2, at the pier\n2026-06-13 12:00,7.9,14.2\n", "row of column names"),
        ("Interval = 900, Site = pier\n2026-06-13 12:00,7.9\n", "row of column names"),
        ("# name 0 = prdM: Pressure [db]\n# name 1 = timeJ: Julian Days\n*END*\n 1.0 164.5\n", "Sea-Bird"),
        ("#0\tDate-time:\t13.06.2026 10:00\n#1\tRecorder:\tT9\n1\t13.06.2026 12:00\t14,2\n", "row of column names"),
        ("Date Time Water Temp pH\n2026-06-13 12:00 14.2 7.9\n", "row of column names"),
        (
            "at,time,ph\n" + "".join(f"{'ab'[n % 2]},2026-01-{n + 1:02},{n % 2}\n" for n in range(12)),
            "'at' tells apart",
        ),
        ("time,tz,ph\n2026-01-01 12:00,Mars,7\n", "'Mars' on line 2 is no known zone"),
        ("time,utc_offset,ph\n2026-01-01 12:00,-300,7\n", "no known zone"),
        ("Time (LST),ph\n2026-01-01 12:00,7\n", "'LST', is in doubt"),
        ("Time zone: Eastern Time\ntime,ph\n2026-01-01 12:00,7\n", "'Eastern Time', is in doubt"),
        ('stations/a/readings {"ph": 7}\n', "no time. Capture with"),
        (b"PAR1 and then nothing", "Parquet file is damaged"),
        (b"PK\x03\x04", "cannot open it as a workbook"),
        (gzip.compress(CLEAN.encode())[:-9], "ended before"),
    ],
)
def test_a_refusal_names_its_cause(read, content, complaint):
    with pytest.raises(UserError, match=r"pier\.csv") as raised:
        read(content)
    assert complaint in str(raised.value)


def test_options_settle_what_is_ambiguous(read):
    content = 'when,where,cond\n01/02/2026 24:00,a,"1,234"\n'
    options = {"time_column": "When", "station_column": "where", "timezone": "+01:00"}
    assert rows(read(content, day_first=True, decimal_comma=True, **options).batch) == [
        ("a", "2026-02-01T23:00:00Z", {"cond": 1.234})
    ]
    assert rows(read(content, day_first=False, decimal_comma=False, **options).batch) == [
        ("a", "2026-01-02T23:00:00Z", {"cond": 1234})
    ]


@pytest.mark.parametrize("stacked", [False, True])
def test_series_that_run_at_once_are_not_read_as_one(read, stacked):
    lines = [
        f"{place},2026-01-01 {hour:02}:{minute * stacked:02},{7 + minute}\n"
        for hour in range(20)
        for minute, place in enumerate(("weir", "mill"))
    ]
    content = "where,time,ph\n" + "".join(sorted(lines) if stacked else lines)
    with pytest.raises(UserError, match="column 'where' tells apart series"):
        read(content)
    assert len(read(content, station_column="where").batch.series) == 2
    assert "keep" not in " ".join(read(content, Source(ignore=["where"])).notes)


def test_labels_and_repeats_in_one_series_are_no_mixture(read):
    days = [*range(15, 29), *range(1, 15)]
    lines = [f"2026-01-{day:02},7,{'ab'[day > 14]},{'xy'[day % 2]}\n" for day in days]
    assert len(read("time,ph,deployment,sky\n" + "".join(lines) + "2026-01-14,8,a,y\n").batch) == 29
    assert "share" not in " ".join(read("time,ph,deployment,sky\n" + "".join(lines * 2)).notes)


def test_monthly_rows_with_short_years_are_not_taken_for_year_first(read):
    lines = [f"01/{month:02}/{year:02},7\n" for year in range(26) for month in range(1, 13)]
    assert len(read("date,ph\n" + "".join(lines), day_first=True).batch) == 312


def test_doubtful_times_get_a_note(read):
    assert "the year 1995" in read("time,ph\n803167200,7\n").notes[0]
    assert "took them as UTC" in read("time,ph\n2026-01-01 12:00,7\n").notes[0]
    assert "line 2: no readable time" in read("time,ph\n12,7\n1781352000,8\n1781352060,8\n").notes[0]
    profile = "time,pres,ph\n2026-01-01T00:00Z,5,7\n2026-01-01T00:00Z,10,8\n"
    assert "--depth" in read(profile).notes[0]
    assert not read(profile, depth="pres").notes


def test_lines_are_counted_past_a_cell_with_a_line_break(read):
    assert read('time,ph,note\n2026-01-01,7,"a\nb"\n2026-01-02,8,\n').rows["line"].to_list() == [2, 4]


def test_one_stray_comma_does_not_make_thousands(read):
    table = read('time,level\n2026-01-01,1.125\n2026-01-02,1.250\n2026-01-03,"1,5"\n')
    assert table.batch.values[:, 0].tolist() == [1.125, 1.25, 1.5]


def test_what_is_skipped_is_said_with_its_line(read):
    table = read(
        "# pier\ntime,ph,seq\n?,6,0\n2026-01-01,7,1\n\n2026-01-02,,2\n2026-01-03,<4,3\n2026-01-04,7,9,4\n"
        "time,ph,seq\n2026-01-05,8,5\n"
    )
    assert table.rows["line"].to_list() == [4, 6, 7, 10]
    for said in ("line 3: no readable time", "line 8: more cells", "'<4' on line 7", "'seq': a counter"):
        assert said in " ".join(table.notes)


@pytest.mark.parametrize("order", [1, -1])
def test_the_hour_that_comes_twice_follows_the_files_order(read, order):
    lines = [f"2026-10-25 {clock},7\n" for clock in ("01:30", "02:00", "02:30", "02:00", "02:30", "03:00")][::order]
    table = read("time,ph\n" + "".join(lines), Source(timezone="Europe/Madrid"))
    assert set(np.diff(table.batch.time)) == {order * 1800 * 10**6}


@pytest.mark.parametrize("minutes", [20, 60])
@pytest.mark.parametrize("stacked", [False, True])
def test_the_hour_that_comes_twice_is_told_for_each_station(read, minutes, stacked):
    times = [
        datetime.fromtimestamp(1792879200 + 60 * minute, ZoneInfo("Europe/Madrid")) for minute in range(0, 420, minutes)
    ]
    sent = [(site, time) for time in times for site in "ab"]
    sent = sorted(sent, key=itemgetter(0)) if stacked else sent
    table = read(
        "site,time,ph\n" + "".join(f"{site},{time:%F %T},7\n" for site, time in sent), timezone="Europe/Madrid"
    )
    assert table.batch.time.tolist() == [time.timestamp() * 10**6 for _, time in sent]


def test_stations_keep_their_names_and_rows_their_order(read):
    content = "site_no,time,ph\n007,2026-01-02,7\n=b,2026-01-01,8\n"
    assert [(station, time[:10]) for station, time, _ in rows(read(content).batch)] == [
        ("007", "2026-01-02"),
        ("=b", "2026-01-01"),
    ]
    with pytest.raises(UserError, match="mix the stations"):
        read(content, station="one")


def test_a_sources_settings_apply(read):
    source = Source(rename={"ph": "acidity"}, units={"acidity": "pH"}, ignore=["c*"], missing=[7.9])
    batch = read(CLEAN, source).batch
    assert [values for *_, values in rows(batch)] == [{"acidity": None}, {"acidity": -0.25}]
    assert batch.series[0].units == ("pH",)


def test_nines_are_missing_only_in_a_buoy_archive(read):
    archive = "#YY  MM DD hh mm WDIR WSPD\n2019 04 02 13 50  99 99.0\n2019 04 02 14 50 999  2.0\n"
    assert [values for *_, values in rows(read(archive).batch)] == [
        {"WDIR": 99, "WSPD": None},
        {"WDIR": None, "WSPD": 2},
    ]
    assert read("time,WSPD\n2026-01-01,99\n").batch.values.tolist() == [[99]]


def test_damaged_files_crash_nothing():
    assert min(fuzz_files(300).values()) > 30


@pytest.mark.parametrize("case", cases("files"), ids=lambda case: case["file"])
def test_other_peoples_layouts(case):
    if complaint := {"hydrolab.txt": "'Time' holds no dates", "solinst.xle": "XML"}.get(case["file"]):
        with pytest.raises(UserError, match=complaint):
            read_path(CASES / case["file"])
        return
    found = read_path(CASES / case["file"])
    if case["file"] == "year-first-one-day.csv":
        assert "--year-first" in found.notes[0]
        found = read_path(CASES / case["file"], year_first=True)
    if "last_time" in case:
        assert "goes back an hour on line 12" in found.notes[0]
        found = read_path(CASES / case["file"], timezone="America/Vancouver")
        assert rows(found.batch)[-1][1] == case["last_time"]
    batch = found.batch
    assert (len(batch), rows(batch)[0][1], [*batch.series[0].variables]) == itemgetter(
        "rows", "first_time", "variables"
    )(case)


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("gbk", ["溶解氧", "水温"]),
        ("cp1251", ["Кислород", "Мутность"]),
        ("cp1252", ["Temp °C", "Cond µS/cm"]),
        ("cp1252", ["Trübung", "Débit m³/s"]),
    ],
)
def test_headers_in_old_encodings(read, encoding, names):
    found = read((f"time,{','.join(names)}\n" + "2026-06-13T12:00Z,7.9,8\n" * 2000).encode(encoding))
    assert [*found.batch.series[0].variables] == names
    assert "--encoding" in found.notes[0]


def test_hours_in_digits_are_no_count(read):
    assert rows(read("MESS_DATUM;ph\n2026061312;7\n2026061313;7\n").batch)[0][1] == "2026-06-13T12:00:00Z"


def test_an_encoding_can_be_named(read):
    content = "time,水温\n2026-06-13,7\n".encode("shift_jis")
    assert read(content, encoding="shift_jis").batch.series[0].variables == ("水温",)
    for encoding in ("utf-8", "klingon", "hex"):
        with pytest.raises(UserError, match="--encoding"):
            read(content, encoding=encoding)


@pytest.mark.parametrize(
    ("header", "cells", "variables"),
    [
        ("parameter,value,unit", ["P,1,mg/L", "P,900,ug/L", "N,3,mg/L"], {"P.mg/L": 1, "P.ug/L": 900, "N": 3}),
        ("parameter,depth,value", ["temp,1,17", "temp,10,6", "ph,1,7"], {"temp.1": 17, "temp.10": 6, "ph": 7}),
        (
            "parameter_code,statistic_id,value",
            ["00010,00001,17", "00010,00002,6"],
            {"00010.00001": 17, "00010.00002": 6},
        ),
        ("sensor,type,value", ["a,temp,17", "b,temp,6"], {"a.temp": 17, "b.temp": 6}),
        ("probe,temp,ph", ["a,17,7", "b,6,8"], {"a.temp": 17, "a.ph": 7, "b.temp": 6, "b.ph": 8}),
        ("Parameter/Paramètre,Value/Valeur", ["46,7", "47,9"], {"46": 7, "47": 9}),
        ("Messgröße,Wert", ["ph,7", "do,9"], {"ph": 7, "do": 9}),
        ("Parameter,Mean Value,Lab", ["ph,7,x", "do,9,y"], {"ph": 7, "do": 9}),
    ],
)
def test_long_tables_keep_their_series_apart(read, header, cells, variables):
    lines = [f"2026-01-0{day},{cell}\n" for day in (1, 2, 3) for cell in cells]
    assert [values for *_, values in rows(read(f"time,{header}\n" + "".join(lines)).batch)] == [variables] * 3


def test_a_long_table_has_stations_units_and_profiles(read):
    lines = [
        f"{site},2026-01-01,{z},{name},{z},{unit}\n"
        for name, unit in (("t", "C"), ("s", ""))
        for site in "ab"
        for z in (1, 2)
    ]
    found = read("site,time,z,variable,value,units\n" + "".join(lines), depth="z")
    assert [(site, values) for site, _, values in rows(found.batch)] == [
        (site, dict.fromkeys("zts", z)) for site in "ab" for z in (1, 2)
    ]
    assert (found.batch.series[0].units, found.rows["line"].to_list()) == (("", "C", ""), [2, 3, 4, 5])


def test_probes_that_take_turns_stay_apart_and_one_that_replaces_another_does_not(read):
    def variables(probes):
        lines = [f"2026-01-{day + 1:02},{probe},7\n" for day, probe in enumerate(probes)]
        return read("time,sensor_id,ph\n" + "".join(lines)).batch.series[0].variables

    assert (variables("abababab"), variables("aaaabbbb")) == (("a.ph", "b.ph"), ("ph",))


@pytest.mark.parametrize("header", ["type,v,ph", "name,pH value,DO value", "id,value,ph"])
def test_a_remark_beside_a_value_does_not_make_long_form(read, header):
    lines = [f"2026-01-{day + 1:02},{'ab'[day % 2]},{day},7\n" for day in range(12)]
    assert [*read(f"time,{header}\n" + "".join(lines)).batch.series[0].variables] == header.split(",")[1:]


def test_words_that_describe_a_value_are_no_series(read):
    degrees = np.random.default_rng(0).integers(0, 360, 200)
    lines = [f"{1781352000 + n},{value},point {value // 45}\n" for n, value in enumerate(degrees)]
    assert read("time,value,compass\n" + "".join(lines)).batch.series[0].variables == ("value",)


@pytest.mark.parametrize("name", ["*", "^a$"])
def test_a_name_is_never_a_pattern(read, name):
    assert read(f"{name},time\n7,2026-01-01\n8,2026-01-01\n").batch.values.tolist() == [[7], [8]]
    assert read(f"time,tag,v\n2026-01-01,{name},7\n2026-01-01,b,8\n").batch.values.tolist() == [[7, 8]]


def test_files_of_one_variable_each_are_not_mixed(tmp_path):
    for name in ("ph", "do"):
        (tmp_path / name).write_text(f"site,time,parameter,value\npier,2026-01-01,{name},7\n")
    found = read_files([tmp_path / "ph", tmp_path / "do"], FileOptions(), [Source()], Limits())
    assert [each.batch.series[0].variables for each in found] == [("ph",), ("do",)]


def test_spellings_of_one_name_get_a_note(read):
    found = read("site,time,ph\nRi\u0301o,2026-01-01,7\nRío ,2026-01-02,7\nRÍO.,2026-01-03,7\n")
    assert [series.station for series in found.batch.series] == ["Río", "RÍO."]
    assert "spellings of one name" in found.notes[-1]


def test_what_kmwatch_writes_is_read_back(tmp_path):
    def kmwatch(*words):
        run_here(*words, cwd=tmp_path).check_returncode()

    (tmp_path / "in.csv").write_text("site,time,ph,score,-x\n=a,2026-06-13T12:00Z,7.9,1,2\nb,2026-06-13T12:00Z,8,,3\n")
    kmwatch("replay", "in.csv", "--state", "state", "--out", "verdicts.csv")
    for name in ("out.csv", "out.parquet"):
        kmwatch("export", "--state", "state", "--out", name)
    for name in ("verdicts.csv", "out.csv", "out.parquet"):
        assert rows(read_path(tmp_path / name).batch) == rows(read_path(tmp_path / "in.csv").batch)


def workbook(**sheets):
    with xlsxwriter.Workbook(content := io.BytesIO(), {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        for name, table in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(table):
                sheet.write_row(number + 1, 1, row)
    return content.getvalue()


def test_a_workbooks_sheet_of_readings_is_found(read):
    table = [
        ["site", "time", "ph", "cond"],
        *(["pier", datetime.fromisoformat(time[:-1]), *values.values()] for _, time, values in EXPECTED),
    ]
    found = read(workbook(About=[["Serial", 12]], Data=[["A title"], *table]))
    assert (rows(found.batch), found.rows["line"].to_list()) == (EXPECTED, [4, 5])
    with pytest.raises(UserError, match="'North', 'South' each hold readings; choose one with --sheet"):
        read(workbook(North=table, South=table[:2]))
    assert rows(read(workbook(North=table, South=table[:2]), sheet="South").batch) == EXPECTED[:1]


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kolkata"])
def test_parquet(read, zone):
    table = pl.read_csv(CLEAN.encode(), try_parse_dates=True).with_row_index("__index_level_0__")
    table.with_columns(
        pl.col("time").dt.convert_time_zone(zone), pl.col("ph").cast(pl.Float32), tags=[1]
    ).write_parquet(content := io.BytesIO())
    assert rows(read(content.getvalue()).batch) == EXPECTED


@pytest.mark.parametrize(
    "line",
    [
        "stations/pier/readings {json}",
        "{epoch}.000000000 bay/pier/data {values}",
        '{{"tst": "{time}", "topic": "stations/pier/readings", "qos": 0, "payload": {values}}}',
        "{time} telegraf/hut/water water,station=pier {fields}",
        "water,station=pier {fields} {epoch}000000000",
        '{{"ts": {epoch}000, "values": {values}}}',
        '{{"end_device_ids": {{"device_id": "pier"}}, "received_at": "{time}", "uplink_message": {{"f_cnt": 1, '
        '"decoded_payload": {values}}}}}',
        '[{{"bn": "pier:", "bt": {epoch}, "n": "ph", "v": {ph}}}, {{"n": "cond", "v": {cond}}}]',
    ],
)
def test_a_capture_of_messages(read, line):
    lines = [
        line.format(
            json=json.dumps({"time": time} | values, indent=1 if "stations" in line else None),
            values=json.dumps(values),
            time=time,
            epoch=int(datetime.fromisoformat(time).timestamp()),
            fields=f"ph={values['ph']},cond={values['cond'] or -9999}",
            ph=values["ph"],
            cond=values["cond"] or -9999,
        )
        for _, time, values in EXPECTED
    ]
    assert rows(read("\n".join(lines)).batch) == EXPECTED


def test_a_capture_is_read_by_the_configured_sources_and_says_what_they_reject(tmp_path):
    (path := tmp_path / "capture").write_text(
        "1781352000 farm/a/ph 7.9\n1781352001 farm/a/do CAL\n1781352002 farm/b/T 14\n"
    )
    sources = [Source(), Source(format="bare", topic="farm/{station}/{variable}", rename={"T": "temp"})]
    (found,) = read_files([path], FileOptions(), sources, Limits())
    assert [(station, values) for station, _, values in rows(found.batch)] == [("a", {"ph": 7.9}), ("b", {"temp": 14})]
    assert (found.rows["line"].to_list(), found.notes) == ([1, 3], ["Skipped line 2: 'CAL' is not a number."])


def test_the_parts_of_a_captured_reading_are_judged_together(tmp_path):
    (tmp_path / "capture").write_text("1781352000 farm/a/ph 7.9\n1781352001 farm/a/do 9\n")
    run_here("replay", "capture", "--out", "out.csv", cwd=tmp_path).check_returncode()
    assert pl.read_csv(tmp_path / "out.csv")["reason"].to_list() == [None, "joined"]
