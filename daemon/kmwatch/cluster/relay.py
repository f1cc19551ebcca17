"""Gets QoS 0 into the log. NATS itself logs only what it must acknowledge.

A second stream takes every partitioned message, keeps none, and publishes each again on the log's subject for it.
NATS cannot filter on QoS, so the log also gains a copy of each QoS 1 message, which readers pass over.
"""

from collections.abc import Mapping
from contextlib import suppress

from nats.aio.client import Client
from nats.js.api import RePublish, StorageType, StreamInfo
from nats.js.errors import NotFoundError

from kmwatch.cluster.partitions import PREFIX
from kmwatch.cluster.stream import CREATE, REPLICAS, SUBJECTS, jetstream
from kmwatch.errors import UserError

RELAY = "kmwatch-relay"


def is_copy(headers: Mapping[str, str]) -> bool:
    """Whether a message in the log is there already, as the one that its sender's acknowledgement covers."""
    return "Nats-Stream" in headers and headers.get("Nmqtt-Pub") != "0"


async def create(client: Client) -> None:
    """Does nothing if it is there."""
    js = jetstream(client)
    try:
        await js.stream_info(RELAY)
    except NotFoundError:
        await js.add_stream(
            name=RELAY,
            description="Passes QoS 0 on to kmwatch's log",
            subjects=[f"{PREFIX}.>"],
            republish=RePublish(src=f"{PREFIX}.>", dest=f"{SUBJECTS}{PREFIX}.>"),
            storage=StorageType.MEMORY,
            max_msgs=1,
            num_replicas=REPLICAS,
            no_ack=True,
        )


async def delete(client: Client) -> None:
    with suppress(NotFoundError):
        await jetstream(client).delete_stream(RELAY)


async def inspect(client: Client) -> StreamInfo:
    try:
        return await jetstream(client).stream_info(RELAY)
    except NotFoundError:
        raise UserError(f"NATS has no stream {RELAY}, so readings at QoS 0 are lost. {CREATE}") from None
