"""What state format 1 held of a station, in today's terms."""

from typing import Any

import numpy as np
import orjson

from kmcore.stream.columns import Array
from kmwatch.engine.repeats import dated
from kmwatch.engine.snapshots import Snapshot, pack, unpack

_OF_THE_WATER = ("level", "limit")


def alert(old: dict[str, Any]) -> dict[str, Any]:
    return old | {
        "kind": "water" if old["reason"] in _OF_THE_WATER else "sensor",
        "variables": [] if old["variable"] is None else [old["variable"]],
        "follows": None,
        "worst": old["observed"] if old["status"] == "firing" else None,
        "worst_time": old["time"] if old["status"] == "firing" and old["observed"] is not None else None,
        "depth": None,
        "depth_unit": None,
    }


def snapshot(old: Snapshot) -> Snapshot:
    head = orjson.loads(old.head)
    for incident in head["incidents"]:
        incident["opening"] = alert(incident["opening"])
    head["silent_after"] = head.pop("last_opened")[0]
    station, arrays = unpack(Snapshot(orjson.dumps(head), old.window))
    return pack(station, arrays | _timeline(arrays))


def _timeline(old: dict[str, Array]) -> dict[str, Array]:
    """A pause may have been learnt from outages, so it is kept as a rest, which a steady station soon forgets."""
    times, values, count = old["timeline.times"], old["timeline.values"], int(old["timeline.count"])
    last = values[(count - 1) % len(values)] if count else np.full(values.shape[1], np.nan)
    pause, rests = old["pace.pause"], bool(old["pace.outage"])
    return {
        "timeline.fingerprints": dated(old["timeline.fingerprints"], times),
        "timeline.unsealed": np.array(len(times)),
        "timeline.highest": np.array(times.max(initial=int(old["timeline.latest"]))),
        "timeline.values": values.astype(np.float32),
        "timeline.last_values": last,
        "timeline.sent": np.where(last == last, last, old.get("detector.steps.last", last)),
        "pace.pause": np.array(0.0 if rests else pause),
        "pace.rest": np.array(pause if rests else 0.0),
        "pace.woke": np.array(np.nan_to_num(old["pace.heard"])),
    }
