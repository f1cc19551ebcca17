import tomllib

import pytest

from kmwatch.cli.sniff import _describe
from kmwatch.config import load
from kmwatch.config.limits import Limits
from kmwatch.config.service import Broker
from kmwatch.config.sources import Source
from kmwatch.intake.guess import as_toml, guess
from kmwatch.intake.messages import Decoder
from tests.commands import run_here
from tests.intake.examples import EXAMPLES, NOW, message, rows
from tests.intake.sparkplug import Node
from tests.servers import Mosquitto, free_port


def sniff(url, *options):
    return run_here("sniff", "--broker", url, "--seconds", "0.5", *options)


def test_the_printed_configuration_reads_every_format_on_a_broker(mosquitto, tmp_path):
    examples = {example["topic"]: example for example in reversed(EXAMPLES) if example["expect"]}
    del examples["cs/v1/data/cr6/400/Sonde"]
    others = [("kmwatch/status/pier", {"readings": 3}), ("camera/jetty", b"\xff\xd8\x1b[2J")]
    mosquitto.publish([*((topic, example["payload"]) for topic, example in examples.items()), *others], retain=True)
    done = sniff(mosquitto.url)
    assert done.returncode == 0, done.stderr
    assert "station kelp-07, at 2026-06-01T12:00:00Z: water_temp 14.62" in done.stderr
    assert "camera/jetty\n    no reading" in done.stderr
    assert "\x1b" not in done.stderr
    assert "kmwatch/status" not in done.stderr

    (tmp_path / "kmwatch.toml").write_text(done.stdout, encoding="utf-8")
    settings = load(tmp_path / "kmwatch.toml")
    assert settings.broker.url == mosquitto.url
    for topic, example in examples.items():
        batch, _ = Decoder(settings.sources, settings.limits).decode([message(example["payload"], topic)], NOW)
        expected = [(row["station"] or "station-1", row["values"]) for row in example["expect"]]
        assert [(station, values) for station, _, values in rows(batch)] == expected


def test_a_field_of_text_is_pointed_out(mosquitto):
    mosquitto.publish([("stations/pier/readings", {"logged": "2026-06-01 12:00", "ph": 7})], retain=True)
    assert (
        "on arrival: ph 7\n    no number in logged; if the time is there, set time_path" in sniff(mosquitto.url).stderr
    )


def test_sparkplug_is_recognised_with_or_without_its_births(mosquitto):
    born, unborn = Node("a"), Node("b")
    change = {"alias": 1, "float_value": 8.5}
    mosquitto.publish([born.sonde(), born.data(change), unborn.data(change)], retain=True)
    done = sniff(mosquitto.url)
    assert tomllib.loads(done.stdout)["sources"] == [{"format": "sparkplug", "topic": "spBv1.0/#"}]
    assert "pH 7.9, ORP -120" in done.stderr
    assert "rejected (no_birth)" in done.stderr


@pytest.mark.parametrize(("hours", "pointed_out"), [(-7, True), (2, True), (0, False), (-0.4, False)])
def test_a_local_clock_is_pointed_out(hours, pointed_out):
    said = _describe(Decoder([Source()], Limits()), message({"time": NOW / 10**6 + 3600 * hours - 3, "ph": 7}))
    assert (f"{hours:+} h from its arrival" in " ".join(said)) == pointed_out


def test_each_failure_is_a_sentence(mosquitto, running, tmp_path):
    closed = running(Mosquitto(tmp_path / "closed", anonymous=False))
    for done, said in (
        (sniff(mosquitto.url), "give more --seconds"),
        (sniff(mosquitto.url, "--topic", "a/#/b"), "--topic a/#/b"),
        (sniff(closed.url), "Not authorized"),
        (sniff(f"mqtt://127.0.0.1:{free_port()}"), "cannot reach"),
    ):
        assert (done.returncode, done.stdout) == (1, "")
        assert said in done.stderr
        assert "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("topics", "payload", "pattern"),
    [
        (["b1/data", "b2/data"], {"ph": 7}, "{station}/data"),
        (["bay/b1/ctd", "bay/b2/ctd"], {"ph": 7}, "bay/{station}/ctd"),
        (["bay/n/b1", "bay/s/b1", "bay/s/b2"], {"ph": 7}, "bay/{station}/{station}"),
        (["bay/b1", "bay/b2"], {"site": "a", "ph": 7}, "bay/+"),
        (["farm/pond/ph", "farm/pond/do"], "7", "farm/{station}/{variable}"),
    ],
)
def test_topics_of_one_shape_become_one_source(topics, payload, pattern):
    found = guess({topic: [message(payload, topic)] for topic in topics}, [Source()], Limits())
    assert [source.topic for source in found] == [pattern]


def test_two_formats_under_one_usual_topic_are_both_read():
    examples = [example for example in EXAMPLES if example["name"].startswith("campbell")]
    sent = [message(example["payload"], example["topic"]) for example in examples]
    sources = guess({each[0].decode(): [each] for each in sent}, [], Limits())
    batch, rejections = Decoder(sources, Limits()).decode(sent, NOW)
    assert (len(batch), rejections) == (3, [])


def test_known_settings_are_kept_but_the_password_is_not():
    source = Source(rename={'a"b': "溶解氧"}, missing=[99, "x"], join="90s", timezone="Asia/Tokyo")
    text = as_toml(Broker(username="me", password="hunter2"), [source])
    assert Source(**tomllib.loads(text)["sources"][0]) == source
    assert "hunter2" not in text


def test_an_uplink_with_no_formatter_still_finds_its_source():
    example = next(example for example in EXAMPLES if example["name"] == "tts-undecoded")
    found = guess({example["topic"]: [message(example["payload"], example["topic"])]}, [], Limits())
    assert [source.format for source in found] == ["tts"]
