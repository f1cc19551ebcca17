"""Which partition a station is in, and which worker has it. NATS does the same sum on each topic, by our mappings."""

from itertools import combinations, zip_longest
from typing import NamedTuple

from kmwatch.config import Settings
from kmwatch.config.sources import Source
from kmwatch.errors import UserError
from kmwatch.outputs.mqtt import for_nats

PREFIX = "part"
_STATION = "{station}"
_EMPTY_LEVEL, _DOT = "/", "//"
"""How NATS spells these in a subject. Before 2.10 it refuses a dot."""


def subject_of(topic: str) -> str:
    return ".".join(level.replace(".", _DOT) or _EMPTY_LEVEL for level in topic.split("/"))


def topic_of(subject: str) -> str:
    return "/".join("" if token == _EMPTY_LEVEL else token.replace(_DOT, ".") for token in subject.split("."))


def owners(partitions: int, workers: int) -> list[int]:
    """Each partition's worker. A further worker takes from those that have most, and nothing else moves."""
    shares = [list(range(partitions))]
    for count in range(2, workers + 1):
        shares.append([max(shares, key=len).pop() for _ in range(partitions // count)])
    owner = {partition: worker for worker, share in enumerate(shares) for partition in share}
    return [owner[partition] for partition in range(partitions)]


class Route(NamedTuple):
    """The subjects of one source."""

    tokens: tuple[str, ...]
    keys: tuple[int, ...]
    """The places of the tokens that name the station."""
    station: str | None
    """The station, if they do not."""


class Partitions:
    """Raises UserError unless every station's readings are sure to fall in one partition."""

    def __init__(self, settings: Settings) -> None:
        if settings.cluster is None:
            raise UserError("the configuration has no [cluster]. Give --config the one from `kmwatch cluster init`.")
        self.cluster, self.count = settings.cluster, settings.cluster.partitions
        self.owners = owners(self.count, self.cluster.workers)
        for source in settings.sources:
            if fault := _fault(source, settings):
                raise UserError(f"the source {source.topic} cannot be partitioned: {fault}.")
        forms = {_station_levels(source) for source in settings.sources if not source.station}
        if len(forms) > 1:
            raise UserError("every source must write {station} alike, or one station could fall in two partitions.")
        self._form = forms.pop() if forms else (_STATION,)
        self.routes = [route for source in settings.sources for route in _routes(source)]
        for one, other in combinations(self.routes, 2):
            if _overlap(one.tokens, other.tokens) and (one.keys, one.station) != (other.keys, other.station):
                both = " and ".join(".".join(route.tokens) for route in (one, other))
                raise UserError(f"the sources for {both} share topics, but find the station in different places.")

    def of_key(self, key: str) -> int:
        """FNV-1a, as NATS's `partition` function."""
        digest = 0x811C9DC5
        for byte in key.encode():
            digest = (digest ^ byte) * 0x01000193 & 0xFFFFFFFF
        return digest % self.count

    def of(self, station: str) -> int:
        parts = zip_longest(self._form, station.split("/"), fillvalue="")
        levels = ((level or _STATION).replace(_STATION, part) for level, part in parts)
        return self.of_key("".join(map(subject_of, levels)))

    def worker_of(self, station: str) -> int:
        return self.owners[self.of(station)]

    def share(self, worker: int) -> list[int]:
        return [partition for partition, owner in enumerate(self.owners) if owner == worker]

    def mappings(self) -> dict[str, str]:
        """Each puts the partition in front of the subject, and keeps the rest for the source to read."""
        mappings = {}
        for tokens, keys, station in self.routes:
            wild = [place for place, token in enumerate(tokens) if token == "*"]
            numbers = {place: str(number) for number, place in enumerate(wild, 1)}
            hashed = "{{partition(" + ",".join([str(self.count), *(numbers[key] for key in keys)]) + ")}}"
            rest = ("{{wildcard(" + numbers[at] + ")}}" if at in numbers else token for at, token in enumerate(tokens))
            mappings[".".join(tokens)] = ".".join([PREFIX, str(self.of(station)) if station else hashed, *rest])
        return mappings


def _tokens(topic_filter: str) -> tuple[str, ...]:
    return tuple({"+": "*", "#": ">"}.get(token, token) for token in subject_of(topic_filter).split("."))


def _station_levels(source: Source) -> tuple[str, ...]:
    return tuple(level for level in source.topic.split("/") if _STATION in level)


def _routes(source: Source) -> list[Route]:
    tokens, levels = _tokens(source.filter), source.topic.split("/")
    keys = () if source.station else tuple(place for place, level in enumerate(levels) if _STATION in level)
    # In MQTT, a/# takes in a itself.
    return [Route(each, keys, source.station) for each in ([tokens, tokens[:-1]] if tokens[-1] == ">" else [tokens])]


def _overlap(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    for mine, theirs in zip(one, other, strict=False):
        if ">" in (mine, theirs):
            return True
        if mine != theirs and "*" not in (mine, theirs):
            return False
    return len(one) == len(other)


def _fault(source: Source, settings: Settings) -> str | None:
    tokens, prefix = _tokens(source.filter), for_nats(settings.outputs.mqtt.prefix.encode()).decode()
    if not source.station and (source.station_path or _STATION not in source.topic):
        return (
            "its station is named only in the body, and NATS sees only the topic. Put {station} in the topic "
            "and leave station_path out, or give this source to a daemon of its own"
        )
    if source.qos == 0 and settings.cluster and not settings.cluster.log_qos_0:
        return "it is sent at QoS 0, and cluster.log_qos_0 is off"
    if set(source.topic) & set(". *>") or not source.topic.isprintable():
        return "NATS does not take dots, spaces, * or > in a topic"
    if set(tokens) <= {"*", ">"} or tokens[0][0] == "$":
        return "it would take in NATS's own subjects. Start the topic with a fixed level"
    ours = [f"{prefix}/{kind}/+" for kind in ("alerts", "status", "anomalies", "readings", "online")]
    if any(_overlap(tokens, _tokens(topic)) for topic in ours):
        return f"it would take in what kmwatch publishes under {prefix}/"
    return None
