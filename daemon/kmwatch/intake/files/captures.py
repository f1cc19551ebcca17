"""Files of messages: one payload a line, one JSON document, or what `mosquitto_sub` printed."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC
from typing import NamedTuple

import numpy as np
import orjson
import polars as pl
from numpy.typing import NDArray

from kmwatch.config.limits import Limits
from kmwatch.config.sources import Source
from kmwatch.errors import UserError
from kmwatch.inputs import Batch
from kmwatch.intake import lists
from kmwatch.intake.documents import Record, check_size, parse_json
from kmwatch.intake.files.sheet import LINE, Sheet, lines
from kmwatch.intake.guess import format_of, guess
from kmwatch.intake.labels import merged
from kmwatch.intake.messages import Decoder, Message, without
from kmwatch.intake.names import TIME_NAMES, is_usable, usual
from kmwatch.intake.plans import Route
from kmwatch.intake.rejections import Unreadable, quoted
from kmwatch.intake.stamps import UNSET_CLOCK, parse_time

_PATHS = {"time_path", "station_path", "values_path", "readings_path"}
_COMMENTS = rb"(?:\s|(?:#|//|```).*+)*+"
JSON = re.compile(_COMMENTS + rb'(?:\[\s*)?\{\s*(?:["}]|\w+\s*:)')
_POINT = re.compile(_COMMENTS + rb"[^\s,=\"]++(?:,(?:[^\s\\]|\\.)++)? [^\s,=]++=\S")
_PRINTED = re.compile(
    rb"(?:(?P<time>\d{9,}+\.?\d*+|\d{4}-\d\d-\d\dT\S++) )?(?P<topic>[^\W\d][^\s{[\"=,;/]*+/[^{[\"=,;\t\n]{0,300}?) "
    rb"(?P<payload>(?:[{[\"]|\S*+$|[^\s=]*+=|\S++ [^\s=]++=).*)"
)


class Capture(NamedTuple):
    batch: Batch
    lines: NDArray[np.int64]
    notes: list[str]


def may_be_messages(text: bytes) -> bool:
    """From the start of a file."""
    first = _first_line(text)
    return bool(_logged(first)[0] or _PRINTED.match(first) or JSON.match(text) or _POINT.match(text))


def _first_line(text: bytes) -> bytes:
    return text[:100_000].lstrip().partition(b"\n")[0]


def _payloads(text: bytes) -> dict[int, bytes]:
    """By line, but a JSON document may take up many."""
    found = {
        n: line
        for n, line in enumerate(text.split(b"\n"), 1)
        if line.strip() and not line.startswith((b"#", b"//", b"```"))
    }
    if not all(line.rstrip().endswith(b"}") for line in [*found.values()][:2]):
        with suppress(Unreadable):
            parse_json(whole := b"\n".join(found.values()))
            return {1: whole}
    return {number: line.rstrip(b", ") for number, line in found.items()}


def _message(topic: str, payload: bytes, time: object) -> Message:
    received = None
    with suppress(Unreadable):
        received = parse_time(re.sub("Z(?=[-+])", "", str(time)), UTC, 0)  # Mosquitto 2.0 writes both.
    return topic.encode(), payload, False, received or 0


def _logged(line: bytes) -> Message:
    """As `mosquitto_sub -F %j` writes it."""
    try:
        sent = orjson.loads(line)
        payload = sent["payload"].encode() if type(sent["payload"]) is str else orjson.dumps(sent["payload"])
        return _message(sent["topic"], payload, sent.get(usual(sent, ["tst", *TIME_NAMES])))
    except ValueError, KeyError, TypeError, AttributeError:
        return _message("", line, None)


def _with_topics(text: bytes) -> dict[int, Message]:
    """By line. Empty unless the file starts with a topic and its payload."""
    first = _first_line(text)
    if _logged(first)[0]:
        return {number: _logged(line) for number, line in _payloads(text).items()}
    starts: dict[int, tuple[re.Match[bytes], list[bytes]]] = {}
    for number, line in enumerate(text.split(b"\n"), 1) if _PRINTED.match(first) else ():
        if printed := _PRINTED.match(line):
            starts[number] = printed, [printed["payload"]]
        elif starts and line:
            next(reversed(starts.values()))[1].append(line)
    payloads = [b"\n".join(payload) for _, payload in starts.values()]
    with suppress(ValueError):  # Binary payloads are captured as hexadecimal, and then all are.
        payloads = [bytes.fromhex(each.decode()) for each in payloads] if b"spBv1.0/" in text else payloads
    return {
        number: _message(printed["topic"].decode(), payload, (printed["time"] or b"").decode())
        for (number, (printed, _)), payload in zip(starts.items(), payloads, strict=True)
    }


def _decoded(messages: dict[int, Message], sources: Sequence[Source], limits: Limits) -> Capture:
    decoder, numbers, reasons = Decoder(sources, limits), [*messages], defaultdict(list)
    batch, rejections = decoder.decode([*messages.values()], 0)
    for rejection in rejections:
        reasons[rejection.reason].append(rejection)
    notes = [f"Skipped {lines([numbers[each.place] for each in some])}: {some[0].detail}." for some in reasons.values()]
    line, untimed = np.array(numbers)[list(decoder.places)], np.abs(batch.time) < UNSET_CLOCK
    if untimed.any():
        notes.append(f"Skipped {lines(line[untimed].tolist())}: no time. Capture with mosquitto_sub -F '%U %t %p'.")
    notes += [f"Left out {quoted(name)}: {kind}." for name, kind in decoder.left_out.items()]
    return Capture(without(batch, untimed), line[~untimed], notes)


def read_capture(text: bytes, sources: Sequence[Source], limits: Limits) -> Capture | None:
    """Messages with their topics, as the daemon would read them. Without sources for them, as `sniff` would."""
    messages = {n: sent for n, sent in _with_topics(text).items() if not sent[0].startswith(b"kmwatch/")}
    samples: dict[str, list[Message]] = defaultdict(list)
    for message in messages.values():
        samples[message[0].decode()][2:] = [message]
    known = [source for source in sources if any(map(source.match, samples))]
    if any({"topic", "format"} & source.model_fields_set for source in known):
        return _decoded(messages, sources, limits)
    general = sources[0].model_dump(exclude_unset=True, exclude={*_PATHS, "format", "topic", "station", "join"})
    guessed = [source.model_copy(update=general) for source in guess(samples, known, limits) if source not in known]
    if not (known or guessed):
        return None
    found = _decoded(messages, [*known, *guessed], limits)
    found.notes.extend(f"Read {source.topic} as {source.format}, since no source has it." for source in guessed)
    return found


def read_payloads(text: bytes, station: str, sources: Sequence[Source], limits: Limits) -> Capture | None:
    """Messages with no topics. None for a table, and for plain JSON, which the whole file may help to read."""
    if not (JSON.match(text) or _POINT.match(text)):
        return None
    payloads = _payloads(text)
    name = format_of("", next(iter(payloads.values())))
    source = next((each for each in sources if each.format == name and _PATHS & each.model_fields_set), None)
    if source is None and name in ("json", "bare"):
        return None
    settings = source.model_dump() if source else sources[0].model_dump(exclude={*_PATHS, "station", "join"})
    named = Source.model_validate(
        settings | {"format": name, "topic": "#", "station": settings.get("station") or station}
    )
    messages = {number: (b"", payload, False, 0) for number, payload in payloads.items()}
    # The file's name serves only if the messages name no station.
    for source in (named.model_copy(update={"station": settings.get("station")}), named):
        if len((found := _decoded(messages, [source], limits)).batch):
            return found
    return found if JSON.match(text) and name != "json" else None


def read_json(text: bytes, source: Source, limits: Limits) -> Sheet:
    route = Route(source.model_copy(update={"values_path": None, "readings_path": None}), limits)
    records: list[Record] = []
    units: Record = {}
    line_of, faults, partial = {}, {}, False
    for number, payload in (payloads := _payloads(text)).items():
        try:
            found, hints = lists.parse(payload, route)
        except Unreadable as fault:
            faults[number] = fault
            continue
        for record in found:
            records.append(record)
            line_of[id(record)] = number if len(payloads) > 1 else len(records)
        units, partial = (units | dict(hints.units), partial or hints.partial) if hints else (units, partial)
    if len(faults) > len(records):
        raise UserError(f"line {min(faults)}: {faults[min(faults)]}")
    records = merged(records) if partial else records
    check_size(keys := {key: None for record in records for key in record}, limits)
    columns = {
        key: pl.Series([_cell(record.get(key)) for record in records], dtype=pl.String)
        for key in keys
        if is_usable(key, len(key))
    }
    columns[LINE] = pl.Series([line_of[id(each)] for each in records], dtype=pl.Int64)
    sheet = replace(Sheet.of([pl.DataFrame(columns)]), units=units)
    if faults:
        sheet.notes.append(f"Skipped {lines(list(faults))}: {faults[min(faults)]}.")
    return sheet


def _cell(value: object) -> str | None:
    return None if value is None else str(value).encode(errors="replace").decode()
