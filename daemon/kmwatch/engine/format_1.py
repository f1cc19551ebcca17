"""What state format 1 held of a station, in today's terms."""

from typing import Any

import orjson

from kmwatch.engine.snapshots import Snapshot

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
    return Snapshot(orjson.dumps(head), old.window)
