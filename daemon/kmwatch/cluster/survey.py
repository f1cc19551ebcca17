"""Setting up a running cluster, and seeing how it stands."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import timedelta
from functools import partial

from nats.aio.client import Client
from nats.js.api import StreamInfo

from kmwatch.cluster import leases, relay, stream
from kmwatch.cluster.connection import PAUSE, ask
from kmwatch.cluster.partitions import Partitions
from kmwatch.config import Settings
from kmwatch.errors import UserError
from kmwatch.terminal import printable

_LOOKS = 8


async def create(settings: Settings, seconds: float, *, replace: bool) -> None:
    partitions = Partitions(settings)
    cluster = partitions.cluster

    async def work(client: Client) -> None:
        await stream.check_node(client, partitions)
        await stream.create(client, partitions, replace=replace)
        await (relay.create if cluster.log_qos_0 else relay.delete)(client)
        await leases.create(client, cluster.lease.total_seconds(), cluster.partitions)

    await ask(cluster.servers, settings.broker, work, seconds)


async def _behind(inspect: Callable[[], Awaitable[StreamInfo]]) -> list[str]:
    """Under load any replica may be behind for a moment, so these are the ones that were at every look."""
    looks: list[set[str]] = []
    while len(looks) < _LOOKS and (not looks or set.intersection(*looks)):
        await asyncio.sleep(PAUSE if looks else 0)
        group = (await inspect()).cluster
        looks.append({str(each.name) for each in (group and group.replicas) or [] if not each.current})
    return sorted(set.intersection(*looks))


async def check(settings: Settings, seconds: float, say: Callable[[str], None]) -> None:
    """Raise UserError, at the end, if a node is unfit or a replica is behind."""
    partitions, faults = Partitions(settings), []
    cluster = partitions.cluster
    for server in cluster.servers:
        try:
            version = await ask((server,), settings.broker, partial(stream.check_node, partitions=partitions), 0)
            say(f"{server}: NATS {version}, with the right mappings")
            if version.startswith("2.9."):
                say("  It acknowledges before it syncs. From 2.10, NATS follows the node's `sync_interval: always`.")
        except UserError as error:
            faults.append(str(error))

    async def work(client: Client) -> None:
        info, (bucket, lease) = await stream.inspect(client, partitions), await leases.open_bucket(client)
        held = await leases.holders(bucket, range(cluster.partitions))
        age, state = timedelta(seconds=info.config.max_age or 0), info.state
        say(f"Log: {state.messages:,} messages, {state.bytes:,} bytes, kept for {age}. Leases last {lease:g} s.")
        for worker in range(cluster.workers):
            share = partitions.share(worker)
            names = sorted({printable(held[each].holder) if each in held else "nobody" for each in share})
            say(f"Worker {worker}: {len(share)} partitions, held by {' and '.join(names)}")
        streams = {"log": partial(stream.inspect, client, partitions)}
        if cluster.log_qos_0:
            streams["relay"] = partial(relay.inspect, client)
        else:
            say("Readings at QoS 0 are lost, since cluster.log_qos_0 is off.")
        for title, inspect in streams.items():
            faults.extend(f"The {title}'s replica on {name} is away or behind." for name in await _behind(inspect))

    try:
        await ask(cluster.servers, settings.broker, work, seconds)
    except UserError as error:
        faults.append(str(error))
    if faults:
        raise UserError("\n".join(faults))
