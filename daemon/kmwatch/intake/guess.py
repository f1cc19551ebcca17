"""From a sample of a broker's messages, to sources that would read them."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

import orjson

from kmwatch.config.limits import Limits
from kmwatch.config.service import Broker
from kmwatch.config.sources import BARE_FORMATS, PRESETS, Source
from kmwatch.intake.documents import parse_json
from kmwatch.intake.messages import Decoder, Message
from kmwatch.intake.rejections import Unreadable

_KINDS_OF_TOPIC = {"readings", "reading", "telemetry", "data", "up", "state", "value", "values", "json", "senml"}
_KINDS_OF_TOPIC |= {"sensor", "sensors", "measurements", "status", "events", "event", "observations"}
_UNNAMED = "station-1"
_TELLTALE_KEYS = {
    "tts": {"end_device_ids"},
    "chirpstack": {"deviceInfo"},
    "csijson": {"head", "data"},
    "campbell_geojson": {"type", "geometry"},
    "thingsboard": {"ts", "values"},
    "sensorthings": {"phenomenonTime", "result"},
}


def format_of(topic: str, payload: bytes) -> str:
    if "spBv1.0" in topic.split("/"):
        return "sparkplug"
    try:
        document = parse_json(payload)
    except Unreadable:
        return "line_protocol" if b"=" in payload else "bare"
    first = document[0] if isinstance(document, list) and document else document
    if not isinstance(first, dict):
        return "bare"
    if first is not document and first.keys() & {"bn", "n"}:
        return "senml"
    if "Time" in first and topic.endswith("/SENSOR"):
        return "tasmota"
    by_topic = (name for name in ("thingsboard", "thingsboard_gateway") if topic == PRESETS[name]["topic"])
    by_keys = (name for name, keys in _TELLTALE_KEYS.items() if keys <= first.keys())
    return next(by_topic, None) or next(by_keys, "json")


def _reads(source: Source, messages: Sequence[Message], limits: Limits) -> bool:
    batch, rejections = Decoder([source], limits).decode(messages, 0)
    # An uplink that lacks only a payload formatter is the right source's, and its rejection says what is missing.
    undecoded = source.format in ("tts", "chirpstack") and source.format == format_of("", messages[-1][1])
    reasons = {rejection.reason for rejection in rejections}
    unborn = source.format == "sparkplug" and reasons <= {"no_birth"}
    return len(batch) > 0 or unborn or (undecoded and "no_values" in reasons)


def _source(**settings: str) -> Source:
    return Source.model_validate(settings)


def _literal(topic: str) -> str:
    """Braces would be taken for a placeholder."""
    return "/".join("+" if set(level) & set("{}") else level for level in topic.split("/"))


def _presets(name: str) -> list[Source]:
    if name == "thingsboard":
        return [_source(format=name, station=_UNNAMED)]
    return [_source(format=each) for each in (BARE_FORMATS if name == "bare" else (name,))]


def _generalise(name: str, topics: list[list[str]], messages: Sequence[Message], limits: Limits) -> Source:
    """One source for topics of one shape. The levels in which they differ name the station."""
    levels = _literal("/".join(topics[0])).split("/")
    free = [place for place, level in enumerate(levels) if level.lower() not in _KINDS_OF_TOPIC]
    if name == "bare":
        levels[free.pop() if free else -1] = "{variable}"
    varying = [place for place in free if len({topic[place] for topic in topics}) > 1]
    if name not in ("bare", "thingsboard", "tasmota"):
        wild = "/".join("+" if place in varying else level for place, level in enumerate(levels))
        if _reads(named_in_body := _source(format=name, topic=wild), messages, limits):
            return named_in_body
    for place in varying or free[-1:]:
        levels[place] = "{station}"
    return _source(format=name, topic="/".join(levels), **({} if free else {"station": _UNNAMED}))


def guess(samples: Mapping[str, Sequence[Message]], known: Sequence[Source], limits: Limits) -> list[Source]:
    """Sources for all the topics that hold readings, with the most particular first. Known sources are preferred."""
    found: list[Source] = []
    shapes: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for topic, messages in samples.items():
        if re.search(r"[+#\0]|^\$share", topic):  # No broker delivers these, but a capture may hold them.
            continue
        name = format_of(topic, messages[-1][1])
        taken = {source.topic for source in found}
        ready = (*known, *found, *(source for source in _presets(name) if source.topic not in taken))
        if source := next((each for each in ready if each.match(topic) and _reads(each, messages, limits)), None):
            found += [source] if source not in found else []
        elif name == "sparkplug":
            found.append(_source(format=name, topic=_literal(topic.partition("spBv1.0")[0] + "spBv1.0/#")))
        elif name == "sensorthings" and _reads(own := _source(format=name, topic=_literal(topic)), messages, limits):
            found.append(own)
        elif "$" not in topic and _reads(_source(format=name, topic="#", station="any"), messages, limits):
            levels = topic.split("/")
            kinds = [level if level.lower() in _KINDS_OF_TOPIC else "" for level in levels]
            shapes[name, levels[0] if len(levels) > 2 else "", *kinds].append(topic)
    for (name, *_), topics in shapes.items():
        messages = [message for topic in topics for message in samples[topic]]
        found.append(_generalise(name, [topic.split("/") for topic in topics], messages, limits))
    found = [*{source.topic: source for source in reversed(found)}.values()][::-1]
    return sorted(found, key=lambda source: (source.filter.endswith("#"), source.filter.count("+")))


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_toml(key)} = {_toml(each)}" for key, each in value.items()) + " }"
    return orjson.dumps(value).decode().replace("\x7f", "\\u007f")


def _table(heading: str, settings: Mapping[str, object]) -> str:
    return heading + "\n" + "".join(f"{key} = {_toml(value)}\n" for key, value in settings.items() if value is not None)


def as_toml(broker: Broker, sources: Sequence[Source]) -> str:
    """A configuration that holds no password, and of each source only what its format does not imply."""
    connection = broker.model_dump(mode="json", exclude_defaults=True, exclude={"password"})
    tables = [_table("[broker]", {"url": broker.url} | connection)]
    for source in sources:
        plain = _source(format=source.format, topic=source.topic, station="any")
        implied = plain.model_dump(mode="json", exclude={"format", "topic", "station"})
        given = source.model_dump(mode="json")
        tables.append(_table("[[sources]]", {key: value for key, value in given.items() if value != implied.get(key)}))
    return "\n".join(tables)
