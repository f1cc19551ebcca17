from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st
from paho.mqtt.client import topic_matches_sub

from kmwatch.service.filters import covers, fewest, overlap
from tests.servers import Mosquitto
from tests.service.brokers import Watch

TOPICS = ["/".join(levels) for size in range(1, 5) for levels in product(["a", "b", "c", "$s"], repeat=size)]
FILTERS = st.builds(
    lambda levels, rest: "/".join(levels + rest) or "#",
    st.lists(st.sampled_from(["a", "b", "$s", "+"]), max_size=3),
    st.sampled_from([[], ["#"]]),
)


def matched(topic_filter):
    return {topic for topic in TOPICS if topic_matches_sub(topic_filter, topic)}


@given(FILTERS, FILTERS)
def test_filters_overlap_and_cover_as_their_topics_do(one, other):
    assert overlap(one, other) == bool(matched(one) & matched(other))
    assert covers(one, other) == (matched(one) >= matched(other)) or (one, other) == ("+/#", "#")


@given(st.dictionaries(FILTERS, st.integers(0, 1), min_size=1, max_size=4))
def test_the_fewest_filters_lose_no_topic_and_no_qos(filters):
    kept = fewest(filters)
    for each, qos in filters.items():
        assert any(covers(wide, each) and kept[wide] >= qos for wide in kept)


@pytest.mark.parametrize("protocol", ["3.1.1", "auto"])
@pytest.mark.parametrize("name", ["mosquitto", "mosquitto-2.0.20"])
def test_a_message_that_matches_several_sources_counts_once(name, protocol, program, running, tmp_path, monkeypatch):
    """With no time in them, and all alike: a station's own repeats count, and the broker's copies do not."""
    monkeypatch.setattr("kmwatch.service.batching._BATCH_PACKETS", 2)
    broker = running(Mosquitto(tmp_path / "broker", program=program(name)))
    topics = ["bay/{station}/ctd", "bay/{station}/+", "+/{station}/ctd", "+/north/{station}"]
    sources = [{"topic": topic, "qos": number % 2} for number, topic in enumerate(topics)]
    messages = [("bay/north/ctd", {"ph": 7})] * 5 + [("bay/north/ctd", "CAL"), ("bay/last/x", {"ph": 7})]
    for total in (1, 2):
        with Watch(tmp_path, broker.url, {"protocol": protocol}, sources=sources) as watch:
            watch.ready()
            if total == 1:
                broker.publish(messages)
            watch.until(lambda: {each.station: each.readings for each in watch.fleet()}.get("last") == total)  # noqa: B023
            stats = watch.stats()
            assert (stats.messages, stats.readings, sum(stats.rejected.values())) == (7 * total, 6 * total, total)
        broker.publish(messages)
