"""Each edge node's session: its births and deaths, and when to ask for its births again."""

import re
from dataclasses import dataclass, field
from sys import intern
from typing import Any, NamedTuple

import orjson

from kmwatch.intake.documents import Record
from kmwatch.intake.names import choose
from kmwatch.intake.plans import Hints, Parsed, Route, too_many_variables
from kmwatch.intake.rejections import Unreadable, quoted
from kmwatch.intake.sparkplug.metrics import Metrics, scans
from kmwatch.intake.sparkplug.payload import rebirth_request, unpack
from kmwatch.intake.sparkplug.sessions import Sessions
from kmwatch.times import HOUR, MINUTE

_TOPIC = re.compile(r"(?P<group>spBv1\.0/[^/]+)/[ND](?P<verb>BIRTH|DEATH|DATA)/(?P<node>[^/]+)(?P<device>/[^/]+)?$")
_FROM_HOSTS = re.compile(r"spBv1\.0/(STATE/|[^/]+/[ND]CMD/)")
_COUNTERS = 256
_LONGEST_WAIT = 6 * HOUR


class _Watched(NamedTuple):
    """What holds for a station's messages until a birth, or until a metric's quality changes."""

    keys: dict[str, str]
    """By metric."""
    unchanged: Record
    hints: Hints


@dataclass
class _Node:
    name: str
    commands: bytes
    """The topic on which it takes them."""
    session: int | None = None
    """The `bdSeq` of its birth, which its death must have too."""
    stations: dict[str, Metrics] = field(default_factory=dict)
    """Its own and its devices', as `group/node` and `group/node/device`."""
    watched: dict[str, _Watched] = field(default_factory=dict)
    seq: int | None = None
    asked: int = 0
    wait: int = 0
    """Before it is asked again. It doubles while asking does not help, so that a plant is not pestered."""


class Nodes:
    def __init__(self, sessions: Sessions) -> None:
        self._sessions = sessions
        self._nodes: dict[str, _Node] = {}
        self._count = 0

    def parse(self, sent: bytes, route: Route, received: int) -> Parsed | None:
        if not (topic := _TOPIC.search(route.topic)):
            if _FROM_HOSTS.search(route.topic):
                return None
            raise Unreadable(
                "wrong_shape", "the topic is not spBv1.0/GROUP/VERB/NODE or spBv1.0/GROUP/VERB/NODE/DEVICE"
            )
        payload, node = unpack(sent, route.limits.payload_bytes), self._node(topic, route)
        owner, verb = node.name + (topic["device"] or ""), topic["verb"]
        if owner not in node.stations:
            self._admit(owner, route)
            node.stations[owner] = Metrics()
            self._save(node)
        if verb == "DEATH" and owner == node.name:
            self._die(node, payload, route)
            return None
        if verb == "BIRTH" and owner == node.name:
            self._forget(node, *node.stations)
            node.session = _session(payload)
            self._save(node)
        elif node.seq is None or payload.seq != (node.seq + 1) % _COUNTERS:
            self._ask(node, route, received)  # Messages come at QoS 0, and a change that is lost is not sent again.
        node.seq = payload.seq
        if verb == "DEATH":
            self._sessions.deaths += [owner] if node.stations[owner].well and not route.station else []
            self._forget(node, owner)
            return None
        return self._readings(node, owner, payload, route, received, birth=verb == "BIRTH")

    def _readings(
        self, node: _Node, owner: str, payload: Any, route: Route, received: int, birth: bool
    ) -> Parsed | None:
        metrics = node.stations[owner] = Metrics(born=True) if birth else node.stations[owner]
        if not metrics.born:
            self._ask(node, route, received)
        before, watched = metrics.well.copy(), node.watched.pop(owner, None)
        try:
            changes = metrics.read(payload, route.limits, birth=birth)
        except Unreadable as fault:
            if fault.reason == "no_birth":
                self._ask(node, route, received)
            raise
        if altered := birth or metrics.well != before:
            self._sessions.keep(f"sparkplug metrics {owner}", orjson.dumps(metrics).decode())
        keys, unchanged, hints = node.watched[owner] = (
            watched if watched and not altered else _watch(metrics, owner, route)
        )
        if not changes:
            return None
        if len(unchanged) > route.limits.variables:
            raise too_many_variables(len(unchanged), route.limits)
        return [
            {"station": owner, "time": time or None, **unchanged} | {keys[name]: value for name, value in scan.items()}
            for time, scan in scans(changes)
        ], hints

    def _die(self, node: _Node, payload: Any, route: Route) -> None:
        """A broker may send an old session's will after the next session's birth."""
        ended = _session(payload)
        if node.session is not None and ended is not None and 0 < (node.session - ended) % _COUNTERS < _COUNTERS // 2:
            return
        if not route.source.station:  # Otherwise other nodes may share the station.
            self._sessions.deaths += {route.station or owner: None for owner, its in node.stations.items() if its.well}
        self._forget(node, *node.stations)
        node.session = node.seq = None
        self._save(node)

    def _ask(self, node: _Node, route: Route, now: int) -> None:
        if route.source.rebirth and (since := abs(now - node.asked)) >= node.wait:
            node.asked, node.wait = (
                now,
                MINUTE if not node.wait or since > 2 * node.wait + HOUR else min(2 * node.wait, _LONGEST_WAIT),
            )
            self._sessions.requests.append((node.commands, rebirth_request(now // 1000)))

    def _forget(self, node: _Node, *owners: str) -> None:
        """Aliases last only for a session, and the next may give the same one to another metric."""
        for owner in owners:
            node.stations[owner] = Metrics()
            node.watched.pop(owner, None)
            self._sessions.keep(f"sparkplug metrics {owner}", "")

    def _save(self, node: _Node) -> None:
        self._sessions.keep(f"sparkplug node {node.name}", orjson.dumps([node.session, [*node.stations]]).decode())

    def _node(self, topic: re.Match[str], route: Route) -> _Node:
        name = f"{topic['group'].partition('/')[2]}/{topic['node']}"
        if name not in self._nodes:
            self._admit(name, route)
            session, owners = orjson.loads(self._sessions.recall(f"sparkplug node {name}") or "[null, []]")
            stations = {
                owner: Metrics(**orjson.loads(self._sessions.recall(f"sparkplug metrics {owner}") or "{}"))
                for owner in owners
            }
            self._count += len(stations)
            commands = f"{route.topic[: topic.end('group')]}/NCMD/{topic['node']}".encode()
            self._nodes[name] = _Node(name, commands, session, stations)
        return self._nodes[name]

    def _admit(self, name: str, route: Route) -> None:
        if len(name) > route.limits.name_length:
            raise Unreadable("bad_name", f"{quoted(name)} is longer than limits.name_length")
        if self._count >= 3 * route.limits.stations:  # A node is counted twice, and may have no metrics of its own.
            raise Unreadable("too_large", f"far more nodes and devices than limits.stations ({route.limits.stations})")
        self._count += 1


def _watch(metrics: Metrics, owner: str, route: Route) -> _Watched:
    stem = route.within_station(owner)
    keys = {name: intern(f"values.{stem}{name}") for name in metrics.well}
    chosen = set(choose([stem + name for name in keys], {}, route.source).fields)
    watched = {name: key for name, key in keys.items() if stem + name in chosen}
    units = tuple((watched[name], unit) for name, unit in metrics.units.items() if name in watched)
    steady = tuple(key for name, key in watched.items() if metrics.well[name])
    return _Watched(keys, dict.fromkeys(watched.values()), Hints(units, steady))


def _session(payload: Any) -> int | None:
    return next((metric.long_value or metric.int_value for metric in payload.metrics if metric.name == b"bdSeq"), None)
