"""What a field's name says about it. Messages and files share these rules, so both give the same variables."""

import re
import unicodedata
from collections.abc import Container, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from kmwatch.config.sources import Source
from kmwatch.inputs import Series


def _names(text: str) -> list[str]:
    """In order of preference. They are compared without case or punctuation."""
    return text.split()


TIME_NAMES = _names(
    "time timestamp ts datetime timeutc timestamputc datetimeutc utctime utc epoch unixtime unixtimestamp timeepoch "
    "epochms timems timestampms phenomenontime measuredat observedat recordedat sampletime localtime timelocal "
    "createdat receivedat date"
)
STATION_NAMES = _names(
    "station stationid stationname stationcode stationno stn siteno site siteid sitename sitecode buoy buoyid "
    "platformnumber monitoringlocationid monitoringlocationidentifier deviceid device devicename deveui nodeid "
    "locationid host"
)
HOUR_NAMES = ("hour", "hh", "hr")
CLOCK_NAMES = ("time", "hhmm", "hora", "zeit", "uhrzeit", "heure", "sampletime", *HOUR_NAMES)
_PARTS = ("year yyyy yy yr", "month mm mo mon", "day dd dy", "hour hh hr", "minute mm min mn", "second ss sec")
_ZONE_NAME = re.compile(r"tz(cd|name)?|.*(timezone(code|name|id)?|(utc|gmt|tz|timezone)offset(hours|h|s)?)")
# In long form, a label says which variable a value is, and a probe's name tells two of one variable apart.
_VALUE_NAMES = [
    "value",
    "v",
    "val",
    "result",
    "resultmeasurevalue",
    "resultmeasure",
    "measurementvalue",
    "datavalue",
    "reading",
    "valor",
    "wert",
]
_LABEL_NAMES = _names(
    "parameter parametercode parametercd parmcd param variable variablecode variablename characteristicname "
    "resultcharacteristic parametername determinand determinandlabel analyte observedproperty measure measurementid "
    "field measurement metric tagname tag entityid timeseriesid tsname parameterid variableid quantity"
)
VAGUE_LABELS = ("key", "name", "type")
PROBE_NAMES = _names("sensor sensorid sensorname probe probeid channel channelid")
_UNIT_NAMES = _names("unit units u uom unitofmeasure unitcode unitname resultmeasuremeasureunitcode determinandunit")
POSITION = "\x1f"
"""In a field's key, this comes before a place in a list."""
IGNORED, UNNAMED = "ignored by the configuration", "only a place in a list"

# Whole names and last words only: `particle_count`, `heat_index`, `NO` and `Cd` are measurements.
_WHOLE_NAMES = {
    "a counter": "record recno recnbr recordnumber row rownumber index indexlevel0 unnamed0 seq seqno sequence fcnt "
    "framecount packetcount messagecount msgcount bootcount millis cyclenumber scan",
    "an id": "serial serialno serialnumber version firmware imei mac pin",
    "a radio figure": "fport spreadingfactor datarate linkquality wifisignal wifisignaldb",
    "a flag": "qcode anomaly isanomaly completeness",
    "part of the time": "year month day hour minute second doy dayofyear yearday week timefractsec datenum mjd jd "
    "decimalyear decimalday elapsedtime resulttime validtime exceltime ymd " + " ".join(TIME_NAMES),
    "a station's name": " ".join(STATION_NAMES),
}
_LAST_WORDS = {
    "a counter": "counter uptime",
    "an id": "id identifier uuid eui code",
    "a secret": "password passwd passcode secret token key apikey",
    "a radio figure": "rssi snr lqi rsrp rsrq",
    "a flag": "qual label status grade valid validity",
    "part of the time": "date",
}
_ANY_WORDS = {
    "a flag": "flag flags qc qa qf qaqc qartod qv quality qualifier qualifiers approval",
    "part of the time": "timestamp datetime epoch unix julian",
}
_BY_NAME, _BY_LAST_WORD, _BY_ANY_WORD = [
    {name: kind for kind, names in table.items() for name in names.split()}
    for table in (_WHOLE_NAMES, _LAST_WORDS, _ANY_WORDS)
]
_LONGEST_UNIT, _LONGEST_READ = 40, 200
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+")
_DIRECTION = re.compile(r"\b(direction|heading|bearing|azimuth|wdir|mwd|(wind|wave|current|curr|swell) ?dir)\b")
_REMARK = re.compile(r"(?<=.)( #\d+| \([^()]*\)|\.\d)$")  # A unit, or a reader's mark on a name that is taken.
_FLAG_OF = re.compile(r"[Ff]_(.+)|(.+)_(?:cd|[qQ])")
_OF_WATER = re.compile(r"(?i)(?<=water)[ _]?quality|(?<=air)[ _]?quality")
_SPREAD = re.compile(r"\b(sd|std|stdev|sigma|spread|deviation)\b")


def words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name[:_LONGEST_READ])]


def plain(name: str) -> str:
    return "".join(words(name))


@lru_cache(4096)
def _leaf(field: str) -> str:
    return "" if field == "Ts" or POSITION in field else plain(field.rpartition(".")[2])


def usual(fields: Iterable[str], names: Sequence[str]) -> str | None:
    """The least nested field that has one of these names."""
    leaves = ((field, _leaf(field[-_LONGEST_READ:])) for field in fields)
    ranked = [(field.count("."), names.index(leaf), field) for field, leaf in leaves if leaf in names]
    return min(ranked)[2] if ranked else None


def last_level(label: str) -> str:
    """Agencies name a series by its address."""
    label = unicodedata.normalize("NFC", label.replace("\u00a0", " ").strip(" \t\0"))
    return label.rstrip("/").rpartition("/")[2] if label.startswith(("http://", "https://")) else label


def is_usable(name: str, longest: int) -> bool:
    """Whether a name is short enough, and can be stored and sent as UTF-8."""
    return 0 < len(name) <= longest and not re.search("[\0\ud800-\udfff]", name)


class Timing(NamedTuple):
    parts: tuple[str, ...]
    """The time; or a date and a clock; or year, month, day and so on."""
    zone: str | None
    twins: tuple[str, ...]
    """Fields that may give the same time in UTC."""


def timing(fields: Sequence[str], time: str | None) -> Timing:
    """The fields that go with a time, or make one up."""
    parent = (time or "").rpartition(".")[0]
    beside = [field for field in fields if field != time and field.rpartition(".")[0] in (parent, "")]
    parts: list[str] = []
    while len(parts) < 6 and (part := usual(set(beside) - set(parts), _PARTS[len(parts)].split())):
        parts.append(part)
    if time and plain(time) == "date":
        parts = [time, *filter(None, [usual(beside, CLOCK_NAMES)])]
    elif time or len(parts) < 3:
        parts = [*filter(None, [time and usual(beside, ["date"]), time])]
    twins = (field for field in beside if {"epoch", "unix", "unixtime", "utc", "timestamp", "ts"} & {*words(field)})
    zone = next((field for field in beside if _ZONE_NAME.fullmatch(plain(field))), None)
    return Timing(tuple(parts), zone, tuple(field for field in twins if field != zone))


class LongForm(NamedTuple):
    value: str | None
    labels: tuple[str, ...]
    unit: str | None
    id: str | None
    firm: bool
    """It is in long form even with other numbers in it. A `name` beside a `v` may be a buoy's, and its volts."""


def long_form(fields: Sequence[str]) -> LongForm:
    label, probe = usual(fields, [*_LABEL_NAMES, *VAGUE_LABELS]), usual(fields, PROBE_NAMES)
    parents = ("", (label or "").rpartition(".")[0])
    value = usual([field for field in fields if field.rpartition(".")[0] in parents and field != "V"], _VALUE_NAMES)
    firm = bool(label and (_leaf(label[-_LONGEST_READ:]) not in VAGUE_LABELS or plain(value or "") == "value"))
    return LongForm(value, (*filter(None, (probe, label)),), usual(fields, _UNIT_NAMES), usual(fields, ["id"]), firm)


def bookkeeping(name: str, others: Container[str] = ()) -> str | None:
    """What a field is, if its name shows that it is no measurement. `others` are those beside it, plain or not."""
    if POSITION in name:
        return UNNAMED
    if (name := _REMARK.sub("", name)) in ("TS", "Ts"):  # Total solids, or a surface's temperature.
        return None
    if not (parts := words(name)):
        return "a counter" if name == "#" else None
    flagged, leaf = _FLAG_OF.fullmatch(name), words(_OF_WATER.sub("", name.rpartition(".")[2]))
    if parts[0] in ("flag", "flags", "qc", "qf") or (flagged and (flagged[1] or flagged[2]) in others):
        return "a flag"
    whole = "".join(parts)
    if _ZONE_NAME.fullmatch("".join(leaf)) or (parts[-1] == "time" and whole[:-4] + "date" in others):
        return "part of the time"
    kinds = (
        _BY_NAME.get(whole),
        _BY_NAME.get("".join(leaf)),
        *map(_BY_ANY_WORD.get, leaf),
        _BY_LAST_WORD.get(parts[-1]),
    )
    return next(filter(None, kinds), None)


def _listed(patterns: Sequence[str], *names: str) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for name in names for pattern in patterns)


def dismissed(source: Source, field: str) -> bool:
    """Whether the user says that a label or a zone is to play no part. `*` only clears the way for `keep`."""
    return bool(source.ignore) and _listed([pattern for pattern in source.ignore if pattern != "*"], field)


def _unit(sent: object) -> str:
    return sent if isinstance(sent, str) and is_usable(sent, _LONGEST_UNIT) else ""


def _is_direction(name: str, unit: str) -> bool:
    spaced = " ".join(words(name))
    return bool(_DIRECTION.search(spaced) or unit == "degT") and not _SPREAD.search(spaced)


class Choice(NamedTuple):
    fields: list[str]
    """The fields that are variables, in the order of `series.variables`."""
    series: Series
    """With no station yet."""
    left_out: dict[str, str]
    """Each other field, and what it is."""


def choose(fields: Sequence[str], units: Mapping[str, object], source: Source) -> Choice:
    """Decide from names alone which fields are variables, so that no later value changes an earlier reading."""
    others = {*fields, *map(plain, fields)}
    chosen: dict[str, str] = {}
    left_out: dict[str, str] = {}
    for field in fields:
        sent = field.replace(POSITION, "")
        name = source.rename.get(sent, sent)
        kept = _listed(source.keep, sent, name) or source.depth in (sent, name)
        if not kept and _listed(source.ignore, sent, name):
            left_out[sent] = IGNORED
        elif not kept and sent not in source.rename and (kind := bookkeeping(field, others)):
            left_out[sent] = kind
        elif name in chosen:
            left_out[sent] = f"a second {name!r}"
        else:
            chosen[name] = field
    labels = {
        name: source.units.get(name) or source.units.get(field) or _unit(units.get(field))
        for name, field in chosen.items()
    }
    directions = tuple(
        name
        for name, field in chosen.items()
        if (_is_direction(name, labels[name]) if source.directions is None else _listed(source.directions, field, name))
    )
    depth = next((name for name, field in chosen.items() if source.depth in (name, field)), None)
    series = Series("", tuple(chosen), tuple(labels.values()) if any(labels.values()) else (), directions, depth)
    return Choice(list(chosen.values()), series, left_out)
