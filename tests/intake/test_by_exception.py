"""What the engine makes of a Sparkplug device that sends only changes."""

import numpy as np

from kmwatch.config import load
from kmwatch.config.sources import Source
from kmwatch.engine import Engine
from kmwatch.intake.messages import Decoder
from tests.intake.examples import message
from tests.intake.sparkplug import Node, properties


def test_a_steady_metric_is_well_and_one_of_bad_quality_falls_silent():
    settings, node, noise = load(None), Node(), np.random.default_rng(0).normal
    decoder, engine = Decoder([Source(format="sparkplug")], settings.limits), Engine(settings.rules)

    def opened(*sent):
        now = node.now * 1000
        batch, rejections = decoder.decode([message(body, topic, received=now) for topic, body in sent], now)
        assert not rejections
        return [(each["reason"], each["variable"]) for each in engine.apply(batch).alerts if each["status"] == "firing"]

    def ph():
        return {"alias": 1, "float_value": 7.9 + noise(0, 0.02)}

    both = [node.birth(), node.sonde()]
    both += [node.data(ph(), {"alias": 2, "int_value": round(noise(-120, 3)) % 2**32}) for _ in range(1500)]
    assert opened(*both) == []
    assert opened(*(node.data(ph()) for _ in range(4000))) == []
    failed = node.data({"alias": 2, "int_value": 0, "properties": properties(Quality=0)})
    assert opened(failed, *(node.data(ph()) for _ in range(4000))) == [("silence", "ORP")]
