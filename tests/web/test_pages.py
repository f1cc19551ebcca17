import html
import json
import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from playwright.sync_api import expect

from kmwatch.demo.simulation import INTERVAL, START, Fault
from kmwatch.times import parse_iso
from kmwatch.views import Lesson
from kmwatch.web import pages
from tests.web.canned import AWKWARD, Canned, action, alert, resolved, river, summary
from tests.web.judged import Shelf, rows_of

expect.set_options(timeout=30_000)
NAMES = ".stations > li > a"


@pytest.fixture
def fleet():
    spill = alert("mill", START + 900 * INTERVAL, severity="critical", kind="water")
    past = resolved(alert("mill", START + 300 * INTERVAL), START + 320 * INTERVAL)
    stations = [
        summary("anchor"),
        summary("weir", "silent"),
        summary("bridge", "alerting"),
        summary("mill", "alerting", incidents=(spill,)),
        summary("new", "warming"),
    ]
    done = [
        action("maintenance", "mill", START + 500 * INTERVAL, START + 520 * INTERVAL, variable="do", note="new cap"),
        action("note", "mill", START + 700 * INTERVAL, note="dredging upstream"),
    ]
    shelf = Shelf({"mill": river("mill", faults=[Fault("step", "ph", 900, 20)])})
    return Canned(stations, [spill, past], done=done, shelf=shelf)


def test_the_fleet_is_worst_first_and_loads_nothing_from_outside(serve, page, fleet):
    site, asked = str(serve(fleet).base_url), []
    page.on("request", lambda request: asked.append(request.url))
    response = page.goto(site)
    expect(page.locator(NAMES)).to_have_text(["mill", "bridge", "weir", "new", "anchor"])
    expect(page.locator("h1")).to_have_text("3 of 5 stations need attention")
    expect(page.locator("li.silent")).not_to_contain_text("14.2")
    assert "default-src 'none'" in response.headers["content-security-policy"]
    assert len(asked) > 2
    assert all(url.startswith(site) for url in asked)


def test_one_station_in_ten_thousand_is_reached_by_keyboard(serve, page):
    page.goto(str(serve(Canned([summary(f"river-{number}") for number in range(10_000)])).base_url))
    expect(page.locator(NAMES)).to_have_count(100)
    page.get_by_role("link", name="Next").press("Enter")
    expect(page.get_by_text("Page 2 of 100")).to_be_visible()
    page.wait_for_load_state()
    page.keyboard.press("/")
    page.keyboard.type("RIVER 9876")
    expect(page.locator(NAMES)).to_have_text(["river-9876"])
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("h1")).to_contain_text("river-9876")


def test_the_page_follows_the_fleet_keeps_the_focus_and_says_when_it_cannot(serve, page, fleet):
    client = serve(fleet)
    page.clock.install()
    page.goto(str(client.base_url))
    anchor = page.get_by_role("link", name="anchor", exact=True)
    anchor.focus()
    fleet.summaries[0] = summary("anchor", "alerting")
    fleet.problems = ["The broker is away."]
    page.clock.fast_forward(6000)
    expect(page.locator("h1")).to_have_text("4 of 5 stations need attention")
    expect(page.locator("#problems")).to_contain_text("The broker is away.")
    expect(anchor).to_be_focused()
    client.server.stop()
    page.clock.fast_forward(600_000)
    expect(page.get_by_role("alert")).to_contain_text("kmwatch is not answering")


def test_a_stall_is_told_in_view_and_does_not_put_off_the_next_refresh(serve, page, fleet):
    page.clock.install()
    page.goto(f"{serve(fleet).base_url}/station?name=mill")
    page.locator("footer").scroll_into_view_if_needed()
    held = []
    page.route("**/station?*", lambda route: held.append(route))
    with page.expect_request("**/station?*"):
        page.clock.run_for(15_000)
    expect(page.get_by_role("alert")).to_contain_text("slow to answer. This page is as it was at")
    expect(page.get_by_role("alert")).to_be_in_viewport()
    held[0].continue_()
    expect(page.get_by_role("alert")).to_be_hidden()
    with page.expect_request("**/station?*", timeout=4000):
        page.clock.run_for(5100)
    page.unroute_all(behavior="ignoreErrors")


def test_a_selection_holds_only_its_own_part_and_a_pause_is_told(serve, page, fleet):
    page.clock.install()
    page.goto(f"{serve(fleet).base_url}/station?name=mill")
    page.locator(".commands code").first.click()
    fleet.summaries[3] = summary("mill", "silent")
    page.clock.fast_forward(6000)
    expect(page.locator("h1")).to_contain_text("Silent")
    assert page.evaluate("String(getSelection())") == "kmwatch maintenance --for 2h mill"
    page.locator("h1").select_text()
    fleet.summaries[3] = summary("mill")
    page.clock.fast_forward(31_000)
    expect(page.get_by_role("alert")).to_contain_text("The part with selected text is as it was")
    expect(page.locator("h1")).to_contain_text("Silent")
    page.evaluate("getSelection().removeAllRanges()")
    expect(page.locator("h1")).to_contain_text("Normal")
    page.get_by_role("button", name="Pause").click()
    expect(page.get_by_role("alert")).to_contain_text("Paused. This page is as it was")


@pytest.mark.parametrize(
    ("query", "found", "counts"),
    [
        ({"q": "rio ebro"}, ["Río Ebro"], "All 1 Maintenance 1 Normal 1"),
        ({"q": "LODZ"}, ["Łódź"], "All 1 Normal 1"),
        ({"q": "critical"}, ["mill"], "All 1 Alerting 1 Water 1"),
        ({"q": "maintenance turbidity"}, ["Río Ebro"], "All 1 Maintenance 1 Normal 1"),
        ({"q": "bro", "state": "maintenance"}, ["Río Ebro"], "All 1 Maintenance 1 Normal 1"),
        ({"q": "jumped", "kind": "sensor"}, ["bridge"], "All 2 Alerting 2 Water 1 Sensor 1"),
    ],
)
def test_search_finds_what_a_row_says_and_the_counts_follow_it(serve, fleet, query, found, counts):
    fleet.summaries += [summary("Río Ebro", maintenance={"turbidity": START}), summary("Łódź")]
    text = serve(fleet).get("/", params=query).text
    assert re.findall(r'<a href="station\?name=[^"]*">(.*?)</a>', text) == found
    assert " ".join(re.sub("<.*?>", "", re.search('<nav id="states".*?</nav>', text, re.S)[0]).split()) == counts


def test_a_station_shows_its_plots_model_and_incidents(serve, page, fleet):
    page.goto(f"{serve(fleet).base_url}/station?name=mill&span=all")
    expect(page.locator(".open path.failed")).to_be_visible()
    expect(page.locator("#readings path.band")).to_have_count(5)
    for style, count in {"water": 1, "sensor": 1, "maintenance": 1, "remark": 5}.items():
        expect(page.locator(f"#readings .box.{style}")).to_have_count(count)
    expect(page.locator("#model tbody tr").first).to_contain_text("0.30")
    closed = page.locator("#incidents li", has_text="Recovered after 5 hours")
    assert closed.text_content().lower().count("recovered") == 1
    closed.get_by_role("link").click()
    expect(page.locator("#period h2")).to_contain_text("2020-01-02 01:00 to 2020-01-04 20:30")


@pytest.mark.parametrize("archived", [slice(0), slice(300)], ids=["off", "switched off"])
def test_what_the_archive_lacks_is_shown_from_memory(serve, archived):
    record = river("mill", 700)
    kept = rows_of(record, archived)
    daemon = Canned([summary("mill")], shelf=Shelf({"mill": kept} if len(kept.time) else {}), recent=record)
    text = html.unescape(serve(daemon).get("/station?name=mill&span=all").text)
    assert json.loads(re.search(r'data-points="({.*?})"', text)[1])["time"] == record.time.tolist()


def test_a_long_read_holds_up_no_scrape_and_lets_no_pages_pile_up(serve, fleet, monkeypatch):
    monkeypatch.setattr(pages, "_LONGEST_WAIT_SECONDS", 0.05)
    began, released, client = Event(), Event(), serve(fleet)
    fleet.shelf.span = lambda _: (began.set(), released.wait(60), None)[-1]
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(client.get, "/station?name=mill")
        began.wait(60)
        answers = [client.get(path).status_code for path in ("/metrics", "/", "/station?name=weir")]
        released.set()
    assert [*answers, slow.result().status_code] == [200, 200, 503, 200]


def test_a_station_with_no_reading_or_with_a_note_and_lessons_has_a_page(serve):
    empty = summary("garbled", "silent", readings=0, variables=(), units=(), values=[], weights=[], fitted_at=None)
    taught = summary("weir", note="Its times are 2 hours ahead.", lessons=(Lesson("ph", "jump", "sensor", 0, 3, 1.5),))
    client = serve(Canned([empty, taught]))
    assert client.get("/station?name=garbled").status_code == 200
    assert "2 hours ahead" in client.get("/").text
    for words in ("2 hours ahead", "1.5 × the usual"):
        assert words in client.get("/station?name=weir").text


def test_a_plot_gives_values_zooms_and_steps_back(serve, page, fleet):
    page.goto(f"{serve(fleet).base_url}/station?name=mill&from=2020-01-01&to=2020-01-11")
    plot = page.locator('#readings [data-name="do"]')
    plot.scroll_into_view_if_needed()
    box = plot.bounding_box()

    def move(days):
        page.mouse.move(box["x"] + box["width"] * days / 10, box["y"] + 30)

    move(510 / 96)
    expect(page.locator(".tip")).to_contain_text("Maintenance of do by ann: new cap")
    time = parse_iso(page.locator(".tip p").nth(1).text_content().removesuffix(" UTC"))
    assert abs(time - START - 510 * INTERVAL) < 6 * INTERVAL
    value = fleet.shelf.kept["mill"].values[(time - START) // INTERVAL, 2]
    expect(page.locator(".tip p").first).to_have_text(f"{value:g} mg/L")
    move(2.5)
    page.mouse.down()
    move(4.5)
    page.mouse.up()
    expect(page.locator("#period h2")).to_contain_text(re.compile("2020-01-03 1[12]:.. to 2020-01-05 1[12]:"))
    expect(plot).to_be_in_viewport()
    assert "from=2020-01-03T1" in page.get_by_role("link", name="Download these").get_attribute("href")
    page.go_back()
    expect(page.locator("#period h2")).to_contain_text("2020-01-01 00:00 to 2020-01-11 00:00")
    page.get_by_text("Dates").click()
    page.get_by_label("To, UTC").fill("2020-01-02T00:00")
    page.get_by_role("button", name="Show").click()
    expect(page.locator("#period h2")).to_contain_text("2020-01-01 00:00 to 2020-01-02 00:00")
    page.get_by_role("link", name="Later").click()
    expect(page.locator("#period h2")).to_contain_text("2020-01-02 00:00 to 2020-01-03 00:00")
    plot.press("Home")
    expect(page.locator(".tip")).to_contain_text("2020-01-02 00:00 UTC")


def test_a_finger_gets_values_too(serve, browser, fleet):
    with browser.new_context(has_touch=True, is_mobile=True, viewport={"width": 360, "height": 700}) as phone:
        page = phone.new_page()
        page.goto(f"{serve(fleet).base_url}/station?name=mill")
        page.locator('#readings [data-name="conductivity"]').tap()
        expect(page.locator(".tip")).to_contain_text("µS/cm")
        expect(page.locator(".tip")).to_be_in_viewport(ratio=1)


@pytest.mark.parametrize("name", [AWKWARD, "..", "--help", "x" * 200])
def test_any_name_stays_text_and_fits_a_phone(serve, page, name):
    page.set_viewport_size({"width": 320, "height": 640})
    daemon = Canned([summary(name, "alerting"), summary(f"{name}2")], [alert(name)], shelf=Shelf({name: river(name)}))
    page.goto(str(serve(daemon).base_url))
    assert page.locator(NAMES).first.text_content() == name
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    page.locator(NAMES).first.click()
    assert shlex.split(page.locator(".commands code").first.text_content())[-1] == name
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    assert page.locator("main img").count() == 0
    page.locator(".open h2 a").click()
    assert page.locator(".back a").last.text_content() == name
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    assert page.locator("main img").count() == 0


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/", 200, "Waiting for the first reading"),
        ("/?page=99&utm_source=mail", 200, "Waiting"),
        ("/?state=odd", 400, "alerting"),
        ("/station?name=gone", 404, "no station named"),
        ("/station?name=a&from=yesterday", 400, "not a time such as"),
        ("/incident?id=gone", 404, "no incident"),
        ("/station", 400, "required"),
        ("/no/such/page", 404, 'href="../../"'),
    ],
)
def test_an_empty_daemon_and_wrong_addresses_are_explained(serve, path, status, words):
    response = serve(Canned()).get(path)
    assert response.status_code == status
    assert words in response.text
