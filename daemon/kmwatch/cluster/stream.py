"""The log: the stream in which NATS keeps MQTT's messages. It is NATS's own, so nothing about it is taken on trust."""

import logging
import secrets
from contextlib import suppress

from nats.aio.client import Client
from nats.js import JetStreamContext
from nats.js.api import DiscardPolicy, Header, RetentionPolicy, StorageType, StreamConfig, StreamInfo
from nats.js.errors import NotFoundError

from kmwatch.cluster.connection import PATIENCE
from kmwatch.cluster.partitions import PREFIX, Partitions
from kmwatch.errors import UserError

log = logging.getLogger(__name__)

STREAM = "$MQTT_msgs"
SUBJECTS = "$MQTT.msgs."
REPLICAS = 3
CREATE = "Run `kmwatch cluster create`."
_OLDEST = (2, 9)
_TESTED = {(2, 9), (2, 10)}
_PROBES = 8


def jetstream(client: Client) -> JetStreamContext:
    return client.jetstream(timeout=PATIENCE)


def _title(partitions: Partitions) -> str:
    return f"kmwatch log in {partitions.count} partitions, "


def _fault(config: StreamConfig, partitions: Partitions) -> str | None:
    if config.retention != RetentionPolicy.LIMITS:
        return "keeps only what MQTT subscribers wait for, as when NATS makes it for the first MQTT client"
    if not (config.description or "").startswith(_title(partitions)):
        return f"was not made for kmwatch with {partitions.count} partitions (it says {config.description!r})"
    if config.subjects != [f"{SUBJECTS}>"] or config.storage != StorageType.FILE:
        return f"does not keep all of {SUBJECTS}> on disk"
    if (config.num_replicas or 1) < REPLICAS:
        return f"has fewer than {REPLICAS} replicas"
    if (config.max_msgs_per_subject or 0) > 0 or not config.max_age:
        return "must have a maximum age, and no limit for each subject"
    return None


async def inspect(client: Client, partitions: Partitions) -> StreamInfo:
    """Its description is unique to it, and so tells whether saved positions are positions in it."""
    try:
        info = await jetstream(client).stream_info(STREAM)
    except NotFoundError:
        raise UserError(f"NATS has no stream {STREAM}. {CREATE}") from None
    if fault := _fault(info.config, partitions):
        raise UserError(f"the stream {STREAM} {fault}. {CREATE}")
    return info


async def create(client: Client, partitions: Partitions, *, replace: bool) -> None:
    """Make the stream, or bring its maximum age up to date. One that is unfit is replaced if nothing is in it."""
    js, max_age = jetstream(client), partitions.cluster.max_age.total_seconds()
    window = min(max_age, 120)  # NATS wants its window for duplicates to be no longer than the age
    with suppress(NotFoundError):
        info = await js.stream_info(STREAM)
        if (fault := _fault(info.config, partitions)) is None:
            if info.config.max_age != max_age:
                await js.update_stream(info.config.evolve(max_age=max_age, duplicate_window=window))
            return
        if (info.state.messages or info.state.consumer_count) and not replace:
            raise UserError(
                f"the stream {STREAM} {fault}. It has {info.state.messages} messages and "
                f"{info.state.consumer_count} subscriptions, which --replace would delete."
            )
        await js.delete_stream(STREAM)
    await js.add_stream(
        name=STREAM,
        description=_title(partitions) + secrets.token_hex(8),
        subjects=[f"{SUBJECTS}>"],
        retention=RetentionPolicy.LIMITS,
        discard=DiscardPolicy.OLD,
        storage=StorageType.FILE,
        num_replicas=REPLICAS,
        max_age=max_age,
        duplicate_window=window,
    )


async def check_node(client: Client, partitions: Partitions) -> str:
    """Return its version, having seen where it maps some subjects. They leave no trace in the log."""
    version, node = client.connected_server_version, client.connected_url and client.connected_url.netloc
    release, name = (version.major, version.minor), f"{version.major}.{version.minor}.{version.patch}"
    if release < _OLDEST:
        raise UserError(f"{node} runs NATS {name}, and a cluster needs 2.9 or later.")
    if release not in _TESTED:
        log.warning("%s runs NATS %s, with which kmwatch has not been tested.", node, name)
    for tokens, keys, station in partitions.routes:
        for probe in range(_PROBES):
            filled = [f"kmwatch-probe-{probe}-{at}" if token in "*>" else token for at, token in enumerate(tokens)]
            subject = ".".join(filled)
            wanted = partitions.of(station) if station else partitions.of_key("".join(filled[key] for key in keys))
            if await _mapped(client, subject) != f"{PREFIX}.{wanted}.{subject}":
                raise UserError(
                    f"{node} does not map {'.'.join(tokens)} into {partitions.count} partitions. "
                    "Run `kmwatch cluster init` again, and give each node its new configuration."
                )
    return name


async def _mapped(client: Client, subject: str) -> str | None:
    subscription = await client.subscribe(f"{PREFIX}.*.{subject}")
    await client.publish(subject, headers={Header.EXPECTED_STREAM.value: "none"})  # so that the relay refuses it
    await client.flush(PATIENCE)
    await client.flush(PATIENCE)  # the first ping may overtake what nats-py has yet to write
    found = (await subscription.next_msg()).subject if subscription.pending_msgs else None
    await subscription.unsubscribe()
    return found
