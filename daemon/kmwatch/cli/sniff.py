"""`kmwatch sniff`: listen to a broker, and suggest how to read it."""

import math
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from kmwatch.cli import options
from kmwatch.errors import UserError
from kmwatch.terminal import printable
from kmwatch.times import HOUR, MINUTE, iso

if TYPE_CHECKING:
    from kmwatch.config import Settings
    from kmwatch.intake.messages import Decoder, Message
    from kmwatch.service.packets import Publication

app = typer.Typer()

_MOST_TOPICS, _MOST_BYTES, _KEPT_FOR_EACH_TOPIC = 5_000, 100_000_000, 3
_SHOWN_TOPICS = 100
_DELAY = 5 * MINUTE


@app.command()
def sniff(
    config: options.Config = None,
    broker: options.Broker = None,
    topic: Annotated[str, typer.Option(metavar="FILTER", help="The topics to listen to.")] = "#",
    seconds: Annotated[float, typer.Option(min=0, help="How long to listen. Ctrl-C stops sooner.")] = 30,
) -> None:
    """Listen to a broker, show what each topic would give, and print a configuration to start from."""
    from kmwatch.config import load
    from kmwatch.intake.guess import as_toml, guess
    from kmwatch.intake.messages import Decoder
    from kmwatch.intake.sparkplug.sessions import Sessions

    settings = load(config, broker={"url": broker})
    samples = _listen(settings, topic, seconds)
    if not samples:
        raise UserError(f"nothing was published to {topic}; if stations report seldom, give more --seconds")
    sources = guess(samples, settings.sources, settings.limits)
    notes: dict[str, str] = {}
    sessions, described = Sessions(lambda key: notes.get(key, ""), notes.__setitem__), {}
    shown = sorted(samples)[:_SHOWN_TOPICS]
    for name in sorted(shown, key=lambda name: samples[name][-1][-1]):  # In time, since a birth names later aliases.
        described[name] = [*_describe(Decoder(sources, settings.limits, sessions), samples[name][-1])]
    for name in shown:
        _tell(name)
        for line in described[name]:
            _tell(f"    {line}")
    if len(samples) > _SHOWN_TOPICS:
        _tell(f"... and {len(samples) - _SHOWN_TOPICS:,} more topics.")
    if not sources:
        raise UserError("no topic held readings in a known format")
    _tell("")
    sys.stdout.buffer.write(as_toml(settings.broker, sources).encode())


def _tell(text: str) -> None:
    """Topics and names are the sender's text, and must not steer the terminal."""
    print(printable(text), file=sys.stderr)


def _describe(decoder: Decoder, message: Message) -> Iterator[str]:
    batch, rejections = decoder.decode([message], message[-1])
    for row in range(min(len(batch), 3)):
        series = batch.series[batch.index[row]]
        when = "on arrival" if batch.time[row] == message[-1] else f"at {iso(int(batch.time[row]))}"
        values = dict(zip(series.variables, batch.values[row], strict=False))
        numbers = [f"{name} {value:g}" for name, value in values.items() if not math.isnan(value)]
        yield f"station {series.station}, {when}: {', '.join(numbers) or 'no values'}"
        if missing := [name for name, value in values.items() if math.isnan(value) and name not in series.by_exception]:
            hint = "; if the time is there, set time_path" if when == "on arrival" else ""
            yield f"no number in {', '.join(missing)}{hint}"
    if len(batch) > 3:
        yield f"... and {len(batch) - 3:,} more readings"
    if len(batch) and not message[2]:  # A retained message may be of any age.
        hours, rest = divmod(int(batch.time.max()) - message[-1] + _DELAY, HOUR)
        if 0 < abs(hours) <= 14 and rest < 2 * _DELAY:
            yield f"its time is {hours:+} h from its arrival; if its clock is local, set `timezone`"
    for name, kind in decoder.left_out.items():
        yield f"left out {name}: {kind}"
    for rejection in rejections:
        unread = rejection.reason == "unknown_topic"
        yield f"no reading in {message[1][:70]!r}" if unread else f"rejected ({rejection.reason}): {rejection.detail}"


def _listen(settings: Settings, topic: str, seconds: float) -> Mapping[str, Sequence[Message]]:
    from kmwatch.service.client import in_words
    from kmwatch.service.sampling import start_sampling

    samples: dict[str, list[Message]] = {}
    own, room, longest = f"{settings.outputs.mqtt.prefix}/", _MOST_BYTES, settings.limits.payload_bytes

    def keep(publication: Publication) -> None:
        nonlocal room
        _, raw_topic, payload, _, retained, _ = publication
        name, payload = raw_topic.decode(errors="replace"), payload[: longest + 1]
        if name.startswith(own) or (name not in samples and len(samples) == _MOST_TOPICS):
            return
        if room > 0 and len(kept := samples.setdefault(name, [])) < _KEPT_FOR_EACH_TOPIC:
            kept.append((raw_topic, payload, retained, time.time_ns() // 1000))
            room -= len(payload)

    url = settings.broker.url
    try:
        client, granted = start_sampling(settings, topic, keep)
    except OSError as error:
        raise UserError(f"cannot reach {url}: {in_words(error)}") from None
    except ValueError as error:
        raise UserError(f"--topic {topic}: {error}") from None
    with client:
        if granted != [topic]:
            _tell(f"The broker refuses {topic}, so these are the usual topics. For others, give --topic 'site/#'.")
        _tell(f"Listening to {', '.join(granted)} on {url} for {seconds:g} seconds.")
        try:
            client.wait(lambda: False, seconds, keep)
        except OSError:
            _tell("The broker closed the connection early.")
        except KeyboardInterrupt:
            pass
    return samples
