"""InfluxDB line protocol: `measurement,tag=text field=number,field="text" time`."""

import re
from collections.abc import Iterator
from functools import lru_cache

from kmwatch.intake import names
from kmwatch.intake.documents import Record, check_size, shortened, text_of
from kmwatch.intake.plans import Parsed, Route
from kmwatch.intake.rejections import Unreadable, quoted

_NAME = r"(?:[^\\,= \n]|\\.)++"
_VALUE = r'"(?:[^"\\]|\\[\s\S])*+"|[^", \r\n]++'
_PAIR = re.compile(rf"({_NAME})=({_VALUE})")
_TAG = re.compile(rf",({_NAME})=({_NAME})")
_LINE = re.compile(
    rf"(?P<measurement>(?:[^\\, \n]|\\.)++)(?P<tags>(?:,{_NAME}={_NAME})*+) ++"
    rf"(?P<fields>{_NAME}=(?:{_VALUE})(?:,{_NAME}=(?:{_VALUE}))*+)(?: ++(?P<time>\S++))?[ \r]*+(?:\n|\Z)"
)
_BLANKS_AND_COMMENTS = re.compile(r"(?:\s|#.*+)*+")
_ESCAPE = re.compile(r"\\([, =])")
_TAGS_OF_A_STATION = ("tags.host", "tags.site")


def _unescaped(name: str) -> str:
    return _ESCAPE.sub(r"\1", name) if "\\" in name else name


@lru_cache(256)
def _roles(keys: tuple[str, ...]) -> tuple[str | None, list[str]]:
    """The tag that usually names the station, and those that may tell its series apart."""
    series = (key for key in keys if key not in _TAGS_OF_A_STATION and names.bookkeeping(key) != "a flag")
    return names.usual(keys, names.STATION_NAMES), sorted(series)


def _points(text: str) -> Iterator[re.Match[str]]:
    position = 0
    while (gap := _BLANKS_AND_COMMENTS.match(text, position)) and gap.end() < len(text):
        if (line := _LINE.match(text, gap.end())) is None:
            raise Unreadable("wrong_shape", f"not line protocol: {quoted(text[gap.end() :])}")
        position = line.end()
        yield line


def parse(payload: bytes, route: Route, received: int) -> Parsed:
    """A field is named for its measurement and tags, as `air.height=2.temp`. Water goes without saying."""
    source, limits = route.source, route.limits
    records: list[Record] = []
    seen: set[str] = set()
    latest: dict[tuple[str | None, ...], Record] = {}
    for line in _points(text_of(payload)):
        tags = {
            shortened(f"tags.{_unescaped(key)}", limits): _unescaped(text) for key, text in _TAG.findall(line["tags"])
        }
        check_size(tags, limits)
        usual, series = _roles(tuple(tags))
        station, depth = "" if route.station else source.station_path or usual or "", f"tags.{source.depth}"
        series = [key for key in series if key not in (station, depth) and tags[key] != route.station]
        stem = shortened(
            "".join(f"{key[5:]}={tags[key]}." for key in series if not names.dismissed(source, key)), limits
        )
        measurement = shortened(_unescaped(line["measurement"]), limits)
        medium = "" if measurement == "water" or names.dismissed(source, "measurement") else f"{measurement}."
        fields = {f"fields.{source.depth}": tags[depth]} if depth in tags else {}
        for key, value in _PAIR.findall(line["fields"]):
            if not value.startswith('"'):
                name = stem + measurement if key == "value" else medium + stem + _unescaped(key)
                fields[f"fields.{name}"] = value.rstrip("iu")
        place = {key: tags[key] for key in (station, *_TAGS_OF_A_STATION) if key in tags} | {"time": line["time"]}
        record = latest.get(owner := (tags.get(station), tags.get(depth), line["time"]))
        if record is None or any(record.get(key, value) != value for key, value in fields.items()):
            if record and any(record.get(key) != value for key, value in place.items()):
                raise Unreadable("wrong_shape", "points differ only in site or host; name that tag in station_path")
            records.append(record := place)
            latest[owner] = record
        record |= fields
        seen.update(fields)
        check_size(seen, limits)
    return records, None
