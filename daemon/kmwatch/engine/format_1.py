"""What state format 1 held of a station, in today's terms."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import orjson

from kmcore.stream.columns import Array, newest
from kmcore.stream.rows import Rows
from kmcore.stream.series import SeriesScorer
from kmwatch.config.rules import Policy, Rules
from kmwatch.engine.checks import CHECKS
from kmwatch.engine.checks.check import GRAVEST, WHOLE_STATION, Readings
from kmwatch.engine.detector import Detector, tuning_of
from kmwatch.engine.repeats import HASH_BITS, dated
from kmwatch.engine.snapshots import Snapshot, pack, unpack
from kmwatch.engine.station import Incident, Station, Symptom, Watch, Worst
from kmwatch.events import FAIL, Alert
from kmwatch.times import DAY, parse_iso

_OF_THE_WATER = ("level", "limit")
_CHECK_OF_REASON = {"spike": "argo_spike"}
_PROFILE_KEYS = {
    "detector.memory.": "profiles.",
    "detector.changes.": "changes.",
    "detector.values.": "values.",
    "detector.": "levels.",
}


def alert(old: dict[str, Any]) -> dict[str, Any]:
    return old | {
        "kind": "water" if old["reason"] in _OF_THE_WATER else "sensor",
        "variables": [] if old["variable"] is None else [old["variable"]],
        "checks": {_CHECK_OF_REASON.get(old["reason"], old["reason"]): 1.0},
        "follows": None,
        "worst": old["observed"] if old["status"] == "firing" else None,
        "worst_time": old["time"] if old["status"] == "firing" and old["observed"] is not None else None,
        "depth": None,
        "depth_unit": None,
    }


def snapshot(old: Snapshot, rules: Rules) -> Snapshot:
    head = orjson.loads(old.head)
    incidents, head["incidents"], head["silent_after"] = head["incidents"], [], head.pop("last_opened")[0]
    station, arrays = unpack(Snapshot(orjson.dumps(head), old.window))
    station.incidents = [_incident(station, alert(each["opening"]), each["watches"]) for each in incidents]
    kept = {
        f"bank.{key}" if "." not in key else key: each
        for key, each in arrays.items()
        if not key.startswith(("detector.", "bounds"))
    }
    policy = rules.policies[rules.policy_of(station.name)]
    if station.depth is not None:
        kept |= _of_profiles(arrays)
    elif arrays["timeline.count"]:
        kept |= _relearnt(station, arrays, policy)
    return pack(station, kept | _timeline(arrays))


def take_up(station: Station, announced: Iterable[Alert], known: set[str]) -> None:
    """Today's checks have replayed the log's tail, and may have found other incidents than those that were announced.

    `announced` are those that are open, oldest first, and `known` the ids of any that are not.
    """
    found = {incident.opening["id"]: incident for incident in station.incidents}
    kept = [replace(found.get(each["id"]) or _incident(station, each, []), opening=each) for each in announced]
    naming, news = {incident.opening["variable"]: incident for incident in kept}, []
    for incident in (each for key, each in found.items() if key not in known):
        if same := naming.get(incident.opening["variable"]):
            same.watches += [watch for watch in incident.watches if not same.watch_on(watch.variable)]
        else:
            incident.opening["follows"] = None
            news.append(incident)
    station.incidents = kept + news


def _incident(station: Station, opening: Any, watches: list[dict[str, Any]]) -> Incident:
    since, reason, observed = parse_iso(opening["started"]), opening["reason"], opening["observed"]
    named = next(iter(station.columns(opening["variable"] or "")), WHOLE_STATION)
    own: dict[int, Watch] = {}
    for old in watches or [{"reason": reason, "variable": named, "since": since, "origin": opening["expected"]}]:
        variable = WHOLE_STATION if old["variable"] is None else old["variable"]
        watch = own.setdefault(variable, Watch(variable, "", old["since"], since, modest_since=old["since"]))
        value = observed if variable == named else old.get("last")
        origin = opening["expected"] if old["reason"] == "drift" and variable == named else old["origin"]
        notes = {"seen": old.get("latest", since), "age": 100} | ({} if value is None else {"value": value})
        if value is not None and origin is not None and value != origin:
            notes |= {"origin": origin, "size": value - origin}
        watch.symptoms[_CHECK_OF_REASON.get(old["reason"], old["reason"])] = Symptom(opening["kind"], origin, notes)
    worst = None if observed is None else Worst(observed, since)
    check, gravity = _CHECK_OF_REASON.get(reason, reason), GRAVEST * (opening["severity"] == "critical")
    return Incident(
        opening, since, check, gravity, list(own.values()), readings=100, worst=worst, checks=dict(opening["checks"])
    )


def _of_profiles(old: Mapping[str, Array]) -> dict[str, Array]:
    renamed = {}
    for key, array in old.items():
        if prefix := next((prefix for prefix in _PROFILE_KEYS if key.startswith(prefix)), None):
            renamed[_PROFILE_KEYS[prefix] + key.removeprefix(prefix)] = array
    renamed["check.offset.strength"] = renamed.pop("levels.offset").astype(np.float32)
    del renamed["levels.roles"]  # the checks work these out from the names
    return renamed


def _relearnt(station: Station, old: Mapping[str, Array], policy: Policy) -> dict[str, Array]:
    """Format 1 kept the last 1,000 readings and some weeks of daily extremes, from which a baseline is drawn again."""
    count = int(old["timeline.count"])
    time, values, flags = (
        newest(old[f"timeline.{name}"], count, len(old["timeline.times"])) for name in ("times", "values", "flags")
    )
    if old["detector.fitted"] and tuning_of(policy.detection).warm_up > len(time):
        policy = policy.model_copy(update={"detection": policy.detection.model_copy(update={"warm_up": len(time)})})
    detector = Detector(values.shape[1], policy, CHECKS, profiles=False)
    detector.reserve(2)  # with one slot, columns would have another layout, and the checks be compiled again
    detector.clear(0)
    detector.configure(0, station)
    scorer, never = detector.scorer, np.zeros(len(time), np.bool_)
    assert isinstance(scorer, SeriesScorer)

    summaries = old["detector.days.summaries"]
    days = newest(summaries, int(old["detector.days.count"]), len(summaries))[:, :2]
    days = days[: max(len(days) - 1 - int(np.ptp(time) // max(old["detector.days.length"], DAY)), 0)]
    kept = scorer.baseline.summaries
    kept.days[0, : len(days)], kept.origin[0] = days, 0
    kept.day_count[0] = kept.age[0] = len(days)

    rows, excused = Rows.of_one(len(time)), np.zeros(values.shape, np.bool_)
    readings = Readings(rows, time, time, time, never, never, values, values, excused)
    for places, part in scorer.parts(rows, time):
        examination = detector.examine(readings.part(places, part), time[places])
        detector.scorer.learn(examination.signals, flags[places] != FAIL)
    scorer.baseline.left_out[0] = np.nan  # its warm-up is long past
    return detector.dump(0)


def _timeline(old: dict[str, Array]) -> dict[str, Array]:
    """A pause may have been learnt from outages, so it is kept as a rest, which a steady station soon forgets."""
    times, values, count = old["timeline.times"], old["timeline.values"], int(old["timeline.count"])
    last = values[(count - 1) % len(values)] if count else np.full(values.shape[1], np.nan)
    pause, rests = old["pace.pause"], bool(old["pace.outage"])
    return {
        "timeline.fingerprints": dated((old["timeline.fingerprints"] >> (64 - HASH_BITS)).view(np.int64), times),
        "timeline.unsealed": np.array(len(times)),
        "timeline.highest": np.array(times.max(initial=int(old["timeline.latest"]))),
        "timeline.values": values.astype(np.float32),
        "timeline.last_values": last,
        "timeline.sent": np.where(last == last, last, old.get("detector.steps.last", last)),
        "pace.pause": np.array(0.0 if rests else pause),
        "pace.rest": np.array(pause if rests else 0.0),
        "pace.woke": np.array(np.nan_to_num(old["pace.heard"])),
    }
