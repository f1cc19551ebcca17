"""Files of messages: one payload a line, one JSON document, or what `mosquitto_sub` printed."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC

import numpy as np
import orjson
import polars as pl

from kmwatch.config.limits import Limits
from kmwatch.config.sources import Source
from kmwatch.errors import UserError
from kmwatch.intake import lists
from kmwatch.intake.documents import Record, check_size, parse_json
from kmwatch.intake.files.sheet import LINE, Readings, Sheet, lines, listed
from kmwatch.intake.guess import format_of, guess
from kmwatch.intake.labels import merged
from kmwatch.intake.messages import Decoder, Message
from kmwatch.intake.names import TIME_NAMES, is_usable, usual
from kmwatch.intake.plans import Route
from kmwatch.intake.rejections import Unreadable
from kmwatch.intake.stamps import UNSET_CLOCK, parse_time

_PATHS = {"time_path", "station_path", "values_path", "readings_path"}
_COMMENTS = rb"(?:\s|(?:#|//|```).*+)*+"
JSON = re.compile(_COMMENTS + rb'(?:\[\s*)?\{\s*(?:["}]|\w+\s*:)')
_POINT = re.compile(_COMMENTS + rb"[^\s,=\"]++(?:,(?:[^\s\\]|\\.)++)? [^\s,=]++=\S")
_PRINTED = re.compile(
    rb"(?:(?P<time>\d{9,}+\.?\d*+|\d{4}-\d\d-\d\dT\S++) )?(?P<topic>[^\W\d][^\s{[\"=,;/]*+/[^{[\"=,;\t\n]{0,300}?) "
    rb"(?P<payload>(?:[{[\"]|\S*+$|[^\s=]*+=|\S++ [^\s=]++=).*)"
)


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


def _message(topic: object, payload: object, time: object) -> Message:
    received = 0
    with suppress(Unreadable):
        received = parse_time(str(time).replace("Z+", "+").replace("Z-", "-"), UTC, 0) or 0  # Mosquitto 2.0 adds a Z.
    sent = (
        payload
        if isinstance(payload, bytes)
        else payload.encode()
        if isinstance(payload, str)
        else orjson.dumps(payload)
    )
    return str(topic).encode(), sent, False, received


def _with_topics(text: bytes) -> dict[int, Message]:
    """By line. Empty if the file does not start with a topic and its payload."""
    found: dict[int, Message] = {}
    if JSON.match(text) and b'"topic"' in text[:2000]:
        for number, line in _payloads(text).items():
            with suppress(orjson.JSONDecodeError, KeyError, TypeError):
                for sent in parsed if type(parsed := orjson.loads(line)) is list else [parsed]:
                    number = max(number, next(reversed(found), 0) + 1)
                    found[number] = _message(
                        sent["topic"], sent["payload"], sent.get(usual(sent, ["tst", *TIME_NAMES]))
                    )
    elif _PRINTED.match(text[:2000].lstrip().partition(b"\n")[0]):
        starts: dict[int, tuple[re.Match[bytes], list[bytes]]] = {}
        for number, line in enumerate(text.split(b"\n"), 1):
            if printed := _PRINTED.match(line):
                starts[number] = printed, [printed["payload"]]
            elif starts and line:
                next(reversed(starts.values()))[1].append(line)
        for number, (printed, payload) in starts.items():
            found[number] = _message(printed["topic"].decode(), b"\n".join(payload), (printed["time"] or b"").decode())
    if any(b"spBv1.0/" in topic for topic, *_ in found.values()):  # Binary payloads are captured as hexadecimal.
        with suppress(ValueError):
            return {
                n: (topic, bytes.fromhex(sent.decode()), False, time) for n, (topic, sent, _, time) in found.items()
            }
    return found


def _decoded(messages: dict[int, Message], sources: Sequence[Source], limits: Limits) -> Readings:
    decoder, numbers = Decoder(sources, limits), np.array([*messages], np.int64)
    batch, rejections = decoder.decode([*messages.values()], 0)
    numbers_of_rows, untimed = numbers[list(decoder.places)], np.abs(batch.time) < UNSET_CLOCK
    reasons = defaultdict(list)
    for rejection in rejections:
        reasons[rejection.reason].append(rejection)
    notes = [f"Skipped {lines([numbers[each.place] for each in some])}: {some[0].detail}." for some in reasons.values()]
    if untimed.any():
        notes.append(
            f"Skipped {lines(numbers_of_rows[untimed].tolist())}: no time. Capture with mosquitto_sub -F '%U %t %p'."
        )
    notes += [f"Left out {listed([name])}: {kind}." for name, kind in decoder.left_out.items()]
    return Readings(batch.take(~untimed), numbers_of_rows[~untimed], notes)


def read_capture(text: bytes, station: str, sources: Sequence[Source], limits: Limits) -> Readings | None:
    """As the daemon would. None for a table, and for plain JSON, which the whole file may help to read."""
    first = sources[0]
    if messages := _with_topics(text):
        samples: dict[str, list[Message]] = defaultdict(list)
        for message in messages.values():
            if len(kept := samples[message[0].decode()]) < 3:
                kept.append(message)
        shared = first.model_dump(include=first.model_fields_set & {"timezone", "date_order", "decimal_comma"})
        guessed = [
            source.model_copy(update=shared) for source in guess(samples, sources, limits) if source not in sources
        ]
        if not (guessed or any(source.match(topic) for source in sources for topic in samples)):
            return None
        found = _decoded(messages, [*sources, *guessed], limits)
        found.notes.extend(f"Read {source.topic} as {source.format}, since no source has it." for source in guessed)
        return found
    if not (JSON.match(text) or _POINT.match(text)):
        return None
    payloads = _payloads(text)
    name = format_of("", next(iter(payloads.values())))
    source = next((each for each in sources if each.format == name and _PATHS & each.model_fields_set), None)
    if source is None and name == "json":
        return None
    settings = source.model_dump() if source else first.model_dump(exclude={*_PATHS, "station", "join"})
    messages = {number: (b"", payload, False, 0) for number, payload in payloads.items()}
    named = Source.model_validate(
        settings | {"format": name, "topic": "#", "station": settings.get("station") or station}
    )
    # The file's name serves only if the messages name no station.
    for source in (named.model_copy(update={"station": settings.get("station")}), named):
        if len((found := _decoded(messages, [source], limits)).batch):
            return found
    return None if name == "json" else found


def read_json(text: bytes, source: Source, limits: Limits) -> Sheet:
    route = Route(source.model_copy(update={"values_path": None, "readings_path": None}), limits)
    records: list[Record] = []
    units: Record = {}
    line_of, faults, partial = {}, {}, False
    for number, payload in (payloads := _payloads(text)).items():
        try:
            found, hints = lists.readings(parse_json(payload), route)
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
    sheet = Sheet(
        pl.DataFrame(columns | {LINE: pl.Series([line_of[id(each)] for each in records], dtype=pl.Int64)}), units
    )
    if faults:
        sheet.notes.append(f"Skipped {lines(list(faults))}: {faults[min(faults)]}.")
    return sheet


def _cell(value: object) -> str | None:
    return None if value is None else str(value).encode(errors="replace").decode()
