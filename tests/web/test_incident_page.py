import pytest
from playwright.sync_api import expect

from kmwatch.config import load
from kmwatch.demo.simulation import INTERVAL, START, Fault
from kmwatch.engine.checks import CHECKS, MEANINGS
from kmwatch.times import iso
from tests.web.canned import Canned, action, alert, resolved, river, summary
from tests.web.judged import Shelf


def at(row):
    return START + row * INTERVAL


def spill(station, row, **changes):
    facts = {"kind": "water", "variable": "conductivity", "variables": ["conductivity"], "expected": 430.0}
    message = f"{station}: conductivity jumped to 900."
    return resolved(alert(station, at(row), id=station, message=message, **facts | changes), at(row + 20))


@pytest.fixture
def basin():
    """A spill at the mill, long past. It reaches the weir two hours later, and the lake is in another group."""
    faults = [Fault("step", "conductivity", 500, 20, size=25), Fault("step", "do", 501, 10, size=-3)]
    kept = {name: river(name, 3000) for name in ("bridge", "ford", "lake")}
    kept |= {"mill": river("mill", 3000, faults), "weir": river("weir", 3000, [faults[0]._replace(start=508)])}
    kept["mill"].values[510, 3], kept["mill"].values[400, 3], kept["mill"].flags[400, 3] = 912, -9999, 4
    history = [
        spill("mill", 500, variables=["conductivity", "do"], worst=912.0, worst_time=iso(at(510))),
        spill("weir", 508),
        spill("lake", 500),
        spill("bridge", 2000),
        resolved(alert("ford", at(490)), at(505)),
        alert("mill", at(515), id="worse", follows="mill"),
    ]
    rules = load(None, groups=[{"stations": ["lake"]}]).rules
    done = [action("ack", "mill", at(500), incident="mill", note="on my way")]
    return Canned([summary(name) for name in kept], history, done=done, shelf=Shelf(kept), rules=rules)


def test_every_variable_is_in_place_with_what_was_expected_and_how_it_ended(serve, page, basin):
    page.goto(f"{serve(basin).base_url}/station?name=mill&incident=mill")
    expect(page.locator("h1")).to_have_text("mill: conductivity jumped to 900.")
    expect(page.locator(".involved strong")).to_have_text(["conductivity", "do"])
    worst = page.locator(".involved .plot").first
    expect(worst).to_contain_text("Worst 912 µS/cm at 2020-01-06 07:30")
    expect(worst).to_contain_text("Expected then 4")
    expect(worst).to_contain_text("Runs off the scale, to −9999.")
    assert worst.locator(".y").all_text_contents() == ["400", "600", "800"]
    expect(page.locator("#now")).to_contain_text("Recovered after 5 hours")
    expect(page.locator("#now")).to_contain_text("By ann")
    expect(page.locator("#story")).to_contain_text("on my way")
    page.locator(".notice", has_text="followed").get_by_role("link").click()
    expect(page.locator("#story li").first).to_contain_text("conductivity jumped to 900")


def test_its_group_is_beside_it_with_those_that_alerted_first(serve, page, basin):
    page.goto(f"{serve(basin).base_url}/incident?id=mill")
    expect(page.locator("#elsewhere h3")).to_have_text("1 of 3 others alerted on conductivity too")
    expect(page.locator(".neighbours figcaption")).to_have_text(
        ["weir Alerted 2 hours later", "ford Alerted on ph 2 hours earlier", "bridge No alert"]
    )
    quiet = page.locator(".neighbours .plot").last
    assert quiet.locator("path.line").bounding_box()["height"] < quiet.locator(".frame").bounding_box()["height"] / 4


def test_an_open_incident_is_shown_as_it_is_now_and_stands_for_the_one_that_it_follows(serve, basin):
    first, worse = alert("mill", at(2990), id="first"), alert("mill", at(2995), id="then", follows="first")
    since = worse | {"variables": ["ph", "do"], "worst": 9.25, "worst_time": iso(at(2998))}
    basin.history, basin.summaries = [worse, first], [summary("mill", "alerting", incidents=(first, since))]
    client = serve(basin)
    text = client.get("/incident?id=then").text
    assert (text.count("Worst so far"), text.count("<b>9.25</b>")) == (2, 1)
    assert "A value changed far faster" in text
    assert "id=first" not in client.get("/?state=alerting").text
    for graver_or_other in ({"severity": "critical"}, {"kind": "water"}):
        basin.summaries = [summary("mill", "alerting", incidents=(first | graver_or_other, since))]
        assert "id=first" in client.get("/?state=alerting").text


def test_an_incident_with_no_variable_and_one_of_a_forgotten_station_have_pages(serve, basin):
    basin.history += [
        alert("mill", at(3100), id="quiet", variable=None, variables=[], reason="silence"),
        alert("retired", id="old"),
    ]
    client = serve(basin)
    assert client.get("/incident?id=quiet").text.count('<path class="line"') == 5
    assert "No readings in this period" in client.get("/incident?id=old").text


def test_every_check_can_be_explained():
    assert [check.name for check in CHECKS.every() if not MEANINGS[check.name]] == []
