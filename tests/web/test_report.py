import re
import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

from kmwatch.config import load
from kmwatch.demo.simulation import INTERVAL, START, Fault, simulate
from kmwatch.errors import UserError
from kmwatch.times import DAY, HOUR, MINUTE, iso
from kmwatch.web import report
from kmwatch.web.report import archived, make_report, write_report
from kmwatch.web.tally import Coverage, Tally
from tests.commands import run_here
from tests.servers import ROOT
from tests.web.canned import AWKWARD, Canned, action, alert, resolved, river, summary
from tests.web.judged import Shelf, judged

A4_WIDTH = 688  # in pixels, less the margins


def canned(*records, **more):
    names = [record.station[0] for record in records]
    summaries = [
        summary(name, variables=(found := record.variables[0]), units=("",) * len(found), values=[1] * len(found))
        for name, record in zip(names, records, strict=True)
    ]
    return Canned(summaries, shelf=Shelf(dict(zip(names, records, strict=True))), **more)


def subject(daemon, *stations, start=None, end=None):
    return archived(daemon, daemon.detail, daemon.rules, stations, start, end)


def text_of(daemon, *stations, **period):
    return make_report(subject(daemon, *stations, **period)).decode()


def rows_of(text, label):
    """The cells of the table with this label."""
    body = text.partition(f'aria-label="{label}')[2].partition("<tbody>")[2].partition("</tbody>")[0]
    cells = (re.findall(r"<t[hd].*?</t[hd]>", row, re.S) for row in body.split("</tr>")[:-1])
    return [[re.sub("<.*?>", "", cell).strip() for cell in row] for row in cells]


def at(row):
    return START + row * INTERVAL


@pytest.fixture
def show(page, tmp_path):
    def open_report(daemon):
        write_report(tmp_path / "report.html", subject(daemon))
        page.goto((tmp_path / "report.html").as_uri())

    return open_report


@pytest.fixture
def troubled():
    """Four weeks with five incidents, and a calm station."""
    starts = (700, 1000, 1900, 2000, 2100)
    record = river(AWKWARD, 2688, [Fault("step", "ph", start, 4, size=8) for start in starts])
    history = [resolved(alert(AWKWARD, at(start), id=f"i{start}"), at(start + 4)) for start in starts]
    history[0]["kind"] = "water"
    return canned(river("calm", 300), record, history=history)


def test_it_is_one_file_with_plots_incidents_and_weeks(page, show, troubled):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    show(troubled)
    assert asked == [page.url]
    expect(page.locator("h1")).to_have_css("font-weight", "600")
    first = page.locator("tbody tr").first
    assert first.locator("th").text_content() == AWKWARD
    assert first.locator("td").all_text_contents()[:6] == ["1", "4", "1.25", "3", "100%", "2,688"]
    expect(page.locator(".weeks .box title")).to_have_text(
        [
            "Week of 2020-01-06: 1 sensor incident",
            "Week of 2020-01-20: 3 sensor incidents",
            "Week of 2020-01-06: 1 water incident",
        ]
    )
    expect(page.locator(".series path.line")).to_have_count(5 + 5 + 5)
    first.get_by_role("link").click()
    expect(page.locator("details path.line").last).to_be_hidden()
    page.locator("summary").last.press("Enter")
    expect(page.locator("details path.line").last).to_be_visible()


def test_a_print_has_every_column_and_every_close_up(page, show, troubled):
    troubled.rules = load(None, variables={"ph": {"max": 8.5}}).rules
    page.emulate_media(media="print", color_scheme="dark")
    page.set_viewport_size({"width": A4_WIDTH, "height": 1000})
    show(troubled)
    assert page.evaluate("[...document.querySelectorAll('html, .scroll')].every(e => e.scrollWidth <= e.clientWidth)")
    assert page.locator("details .frame").evaluate_all("all => all.map(e => e.checkVisibility())") == [True] * 5
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")


@pytest.mark.parametrize("weeks", [20, 50, 570])
def test_on_a_phone_bars_show_labels_are_apart_and_no_list_scrolls(page, show, weeks):
    time = START + np.arange(weeks) * 7 * DAY
    history = [resolved(alert("s", start), start + DAY) for start in time[:20].tolist()]
    page.set_viewport_size({"width": 320, "height": 640})
    show(canned(judged("s", time, {"ph": np.sin(time)}), history=history))
    bar = page.locator(".weeks .box").last
    assert bar.evaluate("e => getComputedStyle(e).stroke == getComputedStyle(e).fill")
    assert bar.bounding_box()["width"] >= 1
    labels = [label.bounding_box() for label in page.locator(".weeks .x:visible").all()]
    assert len(labels) >= 2
    assert all(left["x"] + left["width"] < right["x"] for left, right in pairwise(labels))
    assert page.locator(".incidents").evaluate("e => e.scrollHeight <= e.clientHeight")
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_completeness_flags_and_hours_beyond_a_limit():
    rows = np.r_[0:48, 72:96]  # a day with six hours missing
    oxygen, flags = np.full(72, 8.0), np.ones((72, 1))
    oxygen[10:20], oxygen[15], oxygen[30], flags[30], oxygen[40:46] = 3.5, 2.25, -99, 4, np.nan
    daemon = canned(judged("s", at(rows), {"DO": oxygen}, flags=flags))
    daemon.rules = load(None, variables={"do": {"min": 4, "max": 20}}).rules
    text = text_of(daemon)
    assert rows_of(text, "Stations")[0][5] == "75.0%"
    assert rows_of(text, "Completeness") == [["DO", "68.8%", "90.3%", "0%", "0%", "1.4%", "8.3%"]]
    assert rows_of(text, "Limits") == [
        ["DO", "at least 4", "2.75", "−99", "2020-01-01 07:30", "2.5", "2.25"],
        ["DO", "at most 20", "0", "–", "–", "0", "–"],
    ]


def test_a_period_counts_its_own_readings_and_holds_an_outage_at_its_end_against_the_station():
    daemon = canned(river("live", 192), river("died", 144), river("gone", 50))
    found = {row[0]: row[-4:-2] for row in rows_of(text_of(daemon, start=at(96), end=at(192)), "Stations")}
    assert found == {"live": ["100%", "96"], "died": ["50.0%", "48"], "gone": ["0%", "0"]}


def test_a_period_has_the_stations_in_service_then_and_the_verdicts_on_its_incidents():
    later = judged("later", at(np.arange(300, 310)), {"ph": np.zeros(10)})
    daemon = canned(river("live", 192), river("retired", 50), later, history=[alert("live", id="i"), alert("garbled")])
    daemon.done = [action("real", "live", START, incident="i"), action("note", "live", START, note="long before")]
    del daemon.summaries[1]
    text = text_of(daemon, start=at(96), end=at(192))
    assert [row[0] for row in rows_of(text, "Stations")] == ["garbled", "live"]
    assert "Verdict: real" in text
    assert "long before" not in text


@given(st.sets(st.integers(1, 398), max_size=60), st.integers(50, 400))
def test_each_reading_stands_for_one_interval_whatever_is_missing(missing, part_rows):
    times, coverage = np.setdiff1d(np.arange(400), list(missing)) * MINUTE, Coverage()
    for row in range(0, len(times), part_rows):
        coverage.add(times[row : row + part_rows])
    assert coverage.covered == len(times) * MINUTE


def test_a_logger_set_to_another_rate_is_still_complete():
    tally = Tally(lambda _: {})
    time = np.r_[np.arange(1000) * MINUTE, 999 * MINUTE + np.arange(1, 200) * HOUR]
    tally.add(judged("s", time, {"ph": np.zeros(len(time))}))
    assert tally.coverage.covered == tally.expected(None, None)


def test_weeks_without_data_do_not_count():
    time = START + np.r_[np.arange(14), 365 + np.arange(14)] * DAY
    daemon = canned(judged("s", time, {"ph": np.zeros(28)}), history=[alert("s"), alert("s", START + DAY)])
    assert rows_of(text_of(daemon), "Stations")[0][3] == "0.50"


def test_grades_and_clusters_are_given_where_classes_are_configured():
    grades = np.array(["II", "II", "worse than V", "IV", None], object)
    record = judged("s", at(np.arange(5)), {"pH": np.zeros(5)}, grade=grades, cluster=np.array([1, 1, 2, 2, 0]))
    text = text_of(canned(record, rules=load(ROOT / "configs" / "haihe.toml").rules))
    counted = [row for row in rows_of(text, "GB 3838-2002 grade") if row[1] != "0"]
    assert counted[:3] == [["II", "2", "50.0%"], ["IV", "1", "25.0%"], ["worse than V", "1", "25.0%"]]
    assert rows_of(text, "Quality cluster")[:2] == [["1", "2", "50.0%"], ["2", "2", "50.0%"]]
    assert "Cluster 1" not in text


def test_incidents_go_by_kind_with_the_gravest_first():
    def incident(name, row, worst, severity="critical", kind="water", variable="ph", expected=7.7):
        facts = {"variable": variable, "variables": [variable], "worst": worst, "expected": expected}
        return resolved(
            alert("s", at(row), id=name, message=f"It is {name}.", severity=severity, kind=kind, **facts), at(row + 4)
        )

    history = [
        incident("mild", 100, 20.0, "warning"),
        incident("conductivity", 200, 480.0, variable="conductivity", expected=430.0),
        incident("probe", 300, 0.0, kind="sensor"),
        incident("acid", 400, 2.0),
        incident("mistaken", 500, 0.0),
    ]
    daemon = canned(river("s"), history=history, done=[action("false", "s", at(500), incident="mistaken")])
    assert re.findall(r"It is (\w+)", "".join(re.findall('class="what">(.*?)<', text_of(daemon), re.S))) == [
        *("acid", "conductivity", "mild", "mistaken"),
        "probe",
    ]


def test_one_profile_has_one_close_up_that_marks_each_incidents_depth():
    depth = np.tile(np.arange(5.0, 500, 10), 12)
    time = START + np.repeat(np.arange(12) * 10 * DAY, 50)
    record = judged("float", time, {"pressure": depth, "ph": 8 - depth / 1000})
    history = [alert("float", time.item(-1), id=f"i{n}", depth=5.0 + 10 * n, message=f"Level {n}") for n in range(9)]
    daemon = canned(record, history=history, depth="pressure")
    daemon.summaries[0] = daemon.summaries[0]._replace(units=("dbar", ""))
    text = text_of(daemon)
    assert re.findall(r'class="plot profile">\s*<figcaption>\s*<strong>(\w+)', text) == ["ph", "ph"]
    assert (text.count("against pressure (dbar)"), text.count('class="guide"'), text.count("Level ")) == (2, 9, 9)


def test_a_station_that_was_never_judged_is_not_called_calm():
    text = text_of(canned(judged("s", at(np.arange(30)), {"ph": np.zeros(30)}, flags=2, score=np.nan)))
    assert rows_of(text, "Stations")[0][1] == "Too few readings to judge"
    assert "None." not in text


@pytest.mark.parametrize(
    ("name", "unit", "times"), [("Temp °C", "°C", 1), ("do_mg/L", "mg/L", 1), ("T (°C)", "°C", 1), ("mm", "m", 3)]
)
def test_a_unit_is_said_once(name, unit, times):
    daemon = canned(judged("s", [START], {name: [1]}))
    daemon.summaries[0] = daemon.summaries[0]._replace(units=(unit,))
    assert rows_of(text_of(daemon), "Completeness")[0][0].count(unit) == times


def test_past_its_bounds_it_counts_everything_and_says_what_it_left_out(monkeypatch):
    for name, most in {"MOST_PLOTS": 12, "MOST_INCIDENTS": 10, "MOST_CLOSE_UPS": 4}.items():
        monkeypatch.setattr(report, name, most)
    history = [resolved(alert("s4", at(row)), at(row + 1)) for row in range(40)] + [alert("s3")]
    text = text_of(canned(*(river(f"s{number}", 50) for number in range(5)), history=history))
    assert re.findall(r"<h2>(\w+)</h2>", text) == ["s4", "s3", "s0", "s1", "s2"]
    assert (text.count("<h3>Readings"), text.count("<h3>Completeness"), text.count("<details")) == (2, 5, 4)
    for words in ("Only the first 2 stations", "The gravest 9 of 40", "gravest 3 have close-ups", "<dd>250</dd>"):
        assert words in text


def test_replay_leaves_a_bad_clock_off_the_plots_and_says_what_it_left_out(tmp_path):
    times = [iso(at(row)) for row in (*range(30), 29)]
    times[20] = "2099-01-01T00:00:00Z"
    (tmp_path / "weir.csv").write_text("time,ph,crew\n" + "".join(f"{time},7.5,ann\n" for time in times))
    run_here("replay", "weir.csv", "--report", "report.html", cwd=tmp_path).check_returncode()
    text = (tmp_path / "report.html").read_text("utf-8")
    assert rows_of(text, "Stations")[0][-3:] == ["30", "2020-01-01", "2020-01-01"]
    for words in (">06:00</text>", "1 reading with a faulty clock", "1 row repeated", "crew"):
        assert words in text


def test_a_replay_and_the_archive_that_it_fills_give_the_same_report(tmp_path):
    record = simulate(
        "river", 1200, faults=[Fault("step", name, row, 9, 9) for name, row in (("ph", 800), ("ph", 1100))]
    )
    rows = (",".join(map(str, record.message(row).values())) for row in range(1200))
    (tmp_path / "weir.csv").write_text("\n".join([",".join(record.message(0)), *rows]))
    for words in ("replay weir.csv --report replayed.html", "report --out archived.html"):
        run_here(*words.split(), "--state", "state", cwd=tmp_path).check_returncode()
    replayed, archived = ((tmp_path / f"{name}.html").read_text("utf-8") for name in ("replayed", "archived"))
    assert replayed.count("<details") >= 2
    assert replayed.replace("weir.csv", "All stations") == archived


def test_memory_does_not_grow_with_the_record():
    def peak(rows):
        daemon = canned(judged("s", np.arange(rows) * MINUTE, {"ph": np.sin(np.arange(rows))}))
        tracemalloc.start()
        text_of(daemon)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(30_000) * 1.5 > peak(300_000)


def test_what_cannot_be_reported_on_gets_a_clear_error(tmp_path):
    assert "<dd>0</dd>" in text_of(Canned())
    with pytest.raises(UserError, match="no station named 'wier'"):
        subject(canned(river("weir", 5)), "wier")
    with pytest.raises(UserError, match=iso(START)[:10]):
        subject(Canned(), start=START + DAY, end=START)
    with pytest.raises(UserError, match="cannot write"):
        write_report(tmp_path / "nowhere" / "report.html", subject(Canned()))


def test_close_ups_cost_no_more_searches_of_the_archive_and_are_the_same(troubled, monkeypatch):
    troubled.shelf.part_rows, searches, search = 1000, [], troubled.shelf.readings
    troubled.readings = lambda *asked: searches.append(asked) or search(*asked)
    remembered = text_of(troubled)
    assert len(searches) == 2
    monkeypatch.setattr("kmwatch.web.remembered._MOST_VALUES", 0)
    assert (text_of(troubled), len(searches)) == (remembered, 2 + 2 + 5)
