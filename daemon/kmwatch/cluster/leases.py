"""A key for each partition names its holder, and lapses unless it is written again."""

import asyncio
import logging
import signal
from collections.abc import Callable, Sequence
from contextlib import suppress
from time import monotonic, sleep
from typing import NamedTuple

from nats.aio.client import Client
from nats.js.errors import KeyNotFoundError, NotFoundError
from nats.js.kv import KeyValue

from kmwatch.cluster.connection import BackgroundWork, ask
from kmwatch.cluster.stream import CREATE, REPLICAS, jetstream
from kmwatch.config.service import Broker
from kmwatch.errors import UserError

log = logging.getLogger(__name__)

BUCKET = "kmwatch-leases"
# As shares of the lease's length, from when the last renewal was sent:
_RENEW, _GIVE_UP, _DIE = 0.1, 0.75, 0.9
_LOOK_SECONDS = 0.5


class Held(NamedTuple):
    holder: str
    revision: int | None


async def create(client: Client, seconds: float, partitions: int) -> None:
    js = jetstream(client)
    with suppress(NotFoundError):
        bucket = await js.key_value(BUCKET)
        if (await bucket.status()).ttl == seconds:
            return
        if await holders(bucket, range(partitions)):
            raise UserError("cluster.lease cannot change while leases are held. Stop the workers first.")
        await js.delete_key_value(BUCKET)
    # Not direct, or a replica that is behind might answer.
    await js.create_key_value(bucket=BUCKET, ttl=seconds, history=1, replicas=REPLICAS, direct=False)


async def open_bucket(client: Client) -> tuple[KeyValue, float]:
    """With the length of a lease, which is the bucket's to say."""
    try:
        bucket = await jetstream(client).key_value(BUCKET)
    except NotFoundError:
        raise UserError(f"NATS has no bucket {BUCKET}. {CREATE}") from None
    if not (seconds := (await bucket.status()).ttl):
        raise UserError(f"the keys of the bucket {BUCKET} never lapse. {CREATE}")
    return bucket, seconds


async def holders(bucket: KeyValue, partitions: Sequence[int]) -> dict[int, Held]:
    found = {}
    for partition in partitions:
        with suppress(KeyNotFoundError):
            entry = await bucket.get(str(partition))
            found[partition] = Held((entry.value or b"").decode(errors="replace"), entry.revision)
    return found


class Lease(BackgroundWork):
    """On all of a worker's partitions. Make it on the main thread, and close it when the worker has fallen silent.

    Each renewal puts off an alarm that the kernel ends the process with, so even a frozen worker cannot outlive it.
    """

    purpose = "leases"

    def __init__(self, servers: tuple[str, ...], login: Broker, partitions: Sequence[int], holder: str) -> None:
        self._partitions, self._holder = partitions, holder
        self._until: float | None = None
        self._rival = ""
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        super().__init__(servers, login, lambda: None)

    async def work(self, client: Client) -> None:
        bucket, seconds = await open_bucket(client)
        while not (self._rival and self._until):
            sent = monotonic()
            if await self._claim(bucket):
                self._until = sent + _GIVE_UP * seconds
                signal.setitimer(signal.ITIMER_REAL, max(sent + _DIE * seconds - monotonic(), 0.001))
            self.working()
            await asyncio.sleep(_LOOK_SECONDS if self._rival else _RENEW * seconds)
        await asyncio.Event().wait()  # a lost lease is never taken up again: another worker may have moved on

    async def _claim(self, bucket: KeyValue) -> bool:
        """Each write names the revision that was read, so of two claimants only one can succeed."""
        held = await holders(bucket, self._partitions)
        for partition, (holder, _) in held.items():
            if holder != self._holder:
                self._rival = f"partition {partition} is held by {holder}"
                return False
        self._rival = ""
        for partition in self._partitions:
            key, value = str(partition), self._holder.encode()
            await (
                bucket.update(key, value, held[partition].revision) if partition in held else bucket.create(key, value)
            )
        return True

    def wait(self, stopping: Callable[[], bool]) -> bool:
        """Return whether the lease is held."""
        said = ""
        while self._until is None and not stopping():
            super().check()
            if (rival := self._rival) and rival != said:
                log.warning("Waiting, because %s.", said := rival)
            sleep(0.02)
        return self._until is not None

    def check(self) -> None:
        super().check()
        if self._rival:
            raise UserError(f"stopping, because the lease is lost: {self._rival}.")
        if self._until is None or monotonic() > self._until:
            raise UserError(f"stopping, because the lease could not be renewed: {self.trouble or 'it was too slow'}.")

    def close(self) -> None:
        super().close()
        signal.setitimer(signal.ITIMER_REAL, 0)
        if self._until and not self.trouble:
            with suppress(UserError):  # then it lapses
                asyncio.run(ask(self.servers, self.login, self._release, 0))

    async def _release(self, client: Client) -> None:
        bucket, _ = await open_bucket(client)
        for partition, (holder, revision) in (await holders(bucket, self._partitions)).items():
            if holder == self._holder:
                await bucket.delete(str(partition), revision)
