import re
import subprocess

from prometheus_client.parser import text_string_to_metric_families

from tests.servers import ROOT
from tests.web.canned import AWKWARD, Canned, alert, summary


def samples(client):
    return [
        sample for family in text_string_to_metric_families(client.get("/metrics").text) for sample in family.samples
    ]


def stations_in(found, name):
    return {sample.labels["station"] for sample in found if sample.name == f"kmwatch_station_{name}"}


def every_kind():
    variables = ("do_mg/L", "溶解氧", 'a"b', "c\\", "d\n")
    twice = (alert("b"), alert("b", id="another"))
    return Canned(
        [
            summary(AWKWARD, variables=variables, cluster=2, grade="III", maintenance={None: 5, "c\\": 6}),
            summary("b", "alerting", incidents=twice, units=()),
        ]
    )


def test_promtool_accepts_them_whatever_the_names(serve, program):
    client = serve(every_kind())
    check = subprocess.run(
        [program("promtool"), "check", "metrics"], input=client.get("/metrics").content, capture_output=True
    )
    assert (check.returncode, check.stderr) == (0, b"")
    found = samples(client)
    assert stations_in(found, "value") == {AWKWARD, "b"}
    assert len({(sample.name, *sample.labels.items()) for sample in found}) == len(found)


def test_the_docs_list_exactly_the_metrics(serve):
    exported = set(re.findall(r"# TYPE (kmwatch_\w+)", serve(every_kind()).get("/metrics").text))
    assert set(re.findall(r"^\| `(kmwatch_\w+)", (ROOT / "docs" / "metrics.md").read_text("utf-8"), re.M)) == exported


def test_a_silent_stations_last_values_are_not_exported(serve):
    client = serve(Canned([summary("heard"), summary("quiet", "silent")]))
    found = samples(client)
    assert stations_in(found, "value") == stations_in(found, "score") == {"heard"}
    assert stations_in(found, "last_seen_timestamp_seconds") == {"heard", "quiet"}
    assert set(client.get("/api/station?name=quiet").json()["values"].values()) == {None}


def test_the_cap_keeps_every_state_then_the_details_of_those_in_trouble(serve):
    fleet = Canned([*(summary(f"calm-{number}") for number in range(99)), summary("troubled", "alerting")])
    found = samples(serve(fleet, metrics={"max_series": 125}))
    assert sum("station" in sample.labels for sample in found) <= 125
    assert len(stations_in(found, "state")) == 100
    assert stations_in(found, "value") == {"troubled"}
    totals = {(sample.name, *sample.labels.values()): sample.value for sample in found}
    assert totals["kmwatch_stations", "normal"] == 99
    assert totals["kmwatch_stations_omitted", "details"] == 99
    assert totals["kmwatch_stations_omitted", "state"] == 0


def test_flags_and_ranges_are_exported_and_incidents_are_split_by_kind(serve):
    latest = {"variables": ("ph", "do"), "units": (), "values": [7, 2], "weights": [0.5, 0.5], "flags": [2, 1]}
    latest |= {"low": [float("nan"), 8], "high": [float("nan"), 10]}
    fleet = [summary("a", incidents=(alert("a", kind="water"),), **latest), summary("b", "silent", **latest)]
    found = {(sample.name[8:], *sample.labels.values()): sample.value for sample in samples(serve(Canned(fleet)))}
    assert {key: value for key, value in found.items() if re.search("flag|expected", key[0])} == {
        ("station_flag", "a", "ph"): 2,
        ("station_flag", "a", "do"): 1,
        ("station_expected_low", "a", "do"): 8,
        ("station_expected_high", "a", "do"): 10,
    }
    assert (found["open_incidents", "water", "warning"], found["open_incidents", "sensor", "warning"]) == (1, 0)
