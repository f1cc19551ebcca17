from collections import defaultdict, deque
from contextlib import closing
from tempfile import TemporaryDirectory

from hypothesis import given, settings
from hypothesis import strategies as st

from kmwatch.config import load
from kmwatch.service.lanes import Lane
from kmwatch.store import Store

TOPICS = [b"a", b"b", b"c"]


@settings(max_examples=60)
@given(
    st.lists(st.sampled_from(TOPICS), min_size=1, max_size=25),
    st.lists(st.sampled_from(["send", "send", "answer", "answer", "answer", "retry", "lose", *TOPICS]), max_size=80),
    st.sets(st.sampled_from(TOPICS)),
)
def test_whatever_is_refused_and_when_each_topic_ends_whole_and_in_order(topics, steps, forbidden):
    with TemporaryDirectory() as folder:
        given = load(None, state={"dir": folder})
        with closing(Store(given.state, given.rules)) as store:
            queue = store.outbox.alerts
            queue.put([b"%b\t%d" % (topic, number) for number, topic in enumerate(topics)])
            store.commit()
            lane, travelling, passed_on = Lane(queue), deque(), defaultdict(list)
            for step in [*steps, "allow", *["send", "retry", *["answer"] * 4] * 40]:
                if step == "send":
                    travelling += lane.take(3)
                elif step == "retry" and lane.refusals:
                    travelling.append(lane.retry())
                elif step == "answer" and travelling:
                    if (message := travelling.popleft()).topic in forbidden:
                        lane.refuse(message, "no")
                    else:
                        passed_on[message.topic].append(int(message.payload))
                        lane.accept(message)
                elif step == "lose":
                    travelling.clear()
                    lane.rewind()
                elif step == "allow":
                    forbidden = set()
                elif step in TOPICS:
                    forbidden = forbidden ^ {step}
            assert (len(queue), lane.refusals) == (0, {})
    for topic in TOPICS:
        last_of_each = list(dict.fromkeys(reversed(passed_on[topic])))[::-1]
        assert last_of_each == [number for number, each in enumerate(topics) if each == topic]
