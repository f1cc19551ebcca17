"""Where readings come from, and how their fields become variables."""

import re
from datetime import timedelta, timezone, tzinfo
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, model_validator

from kmwatch.config.base import Duration, Number, Section

Format = Literal[
    "json",
    "bare",
    "esphome",
    "homie",
    "homie4",
    "tts",
    "chirpstack",
    "csijson",
    "campbell_geojson",
    "senml",
    "line_protocol",
    "tasmota",
    "thingsboard",
    "thingsboard_gateway",
    "sensorthings",
    "sparkplug",
]
DateOrder = Literal["dmy", "mdy", "ymd"]

PRESETS: dict[str, dict[str, Any]] = {
    "bare": {"topic": "stations/{station}/{variable}"},
    "esphome": {"topic": "{station}/sensor/{variable}/state"},
    "homie": {"topic": "homie/5/{station}/{variable}/{variable}"},
    "homie4": {"topic": "homie/{station}/{variable}/{variable}"},
    "tts": {
        "topic": "v3/+/devices/+/up",
        "station_path": "end_device_ids.device_id",
        "time_path": "received_at",
        "values_path": "uplink_message.decoded_payload",
        "qos": 0,
    },
    "chirpstack": {
        "topic": "application/+/device/+/event/up",
        "station_path": "deviceInfo.devEui",
        "time_path": "time",
        "values_path": "object",
    },
    "csijson": {"topic": "cs/v1/data/#", "time_path": "time", "values_path": "values"},
    "campbell_geojson": {"topic": "cs/v1/data/#", "time_path": "time", "values_path": "values"},
    "senml": {"topic": "sensors/+/senml", "time_path": "time", "values_path": "values"},
    "line_protocol": {"topic": "telegraf/#", "time_path": "time", "values_path": "fields"},
    "tasmota": {"topic": "tele/{station}/SENSOR", "time_path": "Time"},
    "thingsboard": {"topic": "v1/devices/me/telemetry", "time_path": "ts", "values_path": "values"},
    "thingsboard_gateway": {"topic": "v1/gateway/telemetry", "time_path": "ts", "values_path": "values"},
    "sensorthings": {"topic": "v1.1/+/Observations", "time_path": "time", "values_path": "values", "join": "10s"},
    "sparkplug": {"topic": "spBv1.0/#", "time_path": "time", "values_path": "values"},
}
"""What naming a format sets, unless the source says otherwise."""

BARE_FORMATS = ("bare", "esphome", "homie", "homie4")

_PLACEHOLDER = re.compile(r"\{(station|variable)\}")
_OFFSET = re.compile(r"(?:UTC|GMT)?\s*([+-])([01]?\d)(?::?([0-5]\d))?", re.IGNORECASE)


def parse_zone(name: str) -> tzinfo:
    if offset := _OFFSET.fullmatch(name):
        return timezone(int(f"{offset[1]}1") * timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0)))
    if name.upper() in ("UTC", "GMT", "Z"):
        return timezone(timedelta(0))
    try:
        return ZoneInfo(name)
    except KeyError, ValueError, OSError:
        raise ValueError(f'{name!r} is no time zone; give one such as "Europe/Madrid" or "-05:00"') from None


def _check_zone(name: str) -> str:
    parse_zone(name)
    return name


def _check_topic(topic: str) -> str:
    levels = topic.split("/")
    if "#" in levels[:-1] or any(len(level) > 1 and set(level) & {"+", "#"} for level in levels):
        raise ValueError("+ and # must each be a whole level of the topic, and # the last")
    if set(_PLACEHOLDER.sub("", topic)) & {"{", "}", "\0"}:
        raise ValueError("a topic's only placeholders are {station} and {variable}")
    if any(len(_PLACEHOLDER.findall(level)) > 1 for level in levels):
        raise ValueError("a level of the topic can hold only one placeholder")
    if levels[0] == "$share":
        raise ValueError("a shared subscription would split a station's readings between daemons")
    return topic


Name = Annotated[str, Field(min_length=1)]


class Source(Section):
    """One kind of message. `replay` applies the settings from `timezone` to `depth` to files as well."""

    format: Format = "json"
    topic: Annotated[Name, AfterValidator(_check_topic)] = "stations/{station}/readings"
    """An MQTT filter, in which {station} and {variable} each stand for a level. Each format has its usual one."""
    qos: Literal[0, 1] = 1
    station: Name | None = None
    """The station of every reading, for messages that name none."""
    station_path: Name | None = None
    """The field that names the station, with dots between levels. By default the topic does, or a usual name."""
    time_path: Name | None = None
    """The field that holds the time. By default, one with a usual name."""
    values_path: Name | None = None
    """The object that holds the variables. By default, the whole reading."""
    readings_path: Name | None = None
    """The array of readings. The other paths then start from each reading, or from the message around the array."""
    rebirth: bool = True
    """Ask a Sparkplug node to describe itself again when its birth, or any message, may have been missed."""
    join: Duration | None = None
    """Messages from a station within this time are one reading. 10 seconds where each holds one variable."""
    timezone: Annotated[str, AfterValidator(_check_zone)] = "UTC"
    """For times that carry no offset: a name such as "Europe/Madrid", or an offset such as "-05:00"."""
    date_order: DateOrder | None = None
    """Of day, month and year, for dates such as 01/02/26."""
    decimal_comma: bool | None = None
    """Whether the comma in a number such as "1,234" marks decimals."""
    variable_path: Name | None = None
    """The field that says which variable, or which probe, the values beside it are of. By default, a usual name."""
    missing: tuple[Number | str, ...] = ()
    """Codes for a missing value, besides the usual ones."""
    rename: dict[str, Name] = Field(default_factory=dict)
    """From the name that is sent to the name to use."""
    units: dict[str, str] = Field(default_factory=dict)
    """Labels for alerts and pages. Values are never converted."""
    ignore: tuple[str, ...] = ()
    """Fields that are not variables. * and ? are wildcards."""
    keep: tuple[str, ...] = ()
    """Fields that are variables, whatever their names suggest and whatever `ignore` says."""
    directions: tuple[str, ...] | None = None
    """The variables that are compass degrees. By default, those whose names say so."""
    depth: Name | None = None
    """The variable along which readings that share a time form a profile."""

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        name = str(given.get("format"))
        in_parts = name in BARE_FORMATS or "{variable}" in str(given.get("topic"))
        preset = PRESETS.get(name, {}) | ({"join": "10s"} if in_parts else {})
        if "{station}" in str(given.get("topic")):
            preset.pop("station_path", None)
        return preset | given

    @model_validator(mode="after")
    def _needs_a_station(self) -> Self:
        named = self.station or self.station_path or "{station}" in self.topic
        if not named and self.format in (*BARE_FORMATS, "thingsboard", "tasmota"):
            raise ValueError(f"{self.format} messages name no station: set `station`, or put {{station}} in `topic`")
        return self

    @property
    def filter(self) -> str:
        """The MQTT filter to subscribe to."""
        return "/".join("+" if _PLACEHOLDER.search(level) else level for level in self.topic.split("/"))

    @property
    def zone(self) -> tzinfo:
        return parse_zone(self.timezone)

    def match(self, topic: str) -> tuple[str, str] | None:
        """The station and variable that a topic names ("" for none), or None if the topic is not this source's."""
        wanted, levels = self.topic.split("/"), topic.split("/")
        if wanted[-1] == "#":
            wanted.pop()
            del levels[len(wanted) :]
        if len(wanted) != len(levels):
            return None
        found: dict[str, list[str]] = {"station": [], "variable": []}
        for pattern, level in zip(wanted, levels, strict=True):
            if placeholder := _PLACEHOLDER.search(pattern):
                before, after = pattern.split(placeholder[0])
                if not (level.startswith(before) and level[len(before) :].endswith(after)):
                    return None
                found[placeholder[1]].append(level.removeprefix(before).removesuffix(after))
            elif pattern not in ("+", level):
                return None
        return "/".join(found["station"]), ".".join(found["variable"])
