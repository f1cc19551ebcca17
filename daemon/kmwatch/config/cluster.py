"""A worker's place in a NATS JetStream cluster. Its login and certificates are those of [broker]."""

import re
from datetime import timedelta
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from kmwatch.config.base import Count, Duration, Section
from kmwatch.config.service import Broker

_PORT = 4222


def _check_server(url: str) -> str:
    scheme, _, rest = url.strip().rpartition("://")
    if "@" in rest:
        raise ValueError("keep credentials out of the URL: set broker.username and broker.password_file")
    parts = urlsplit(f"{scheme.lower() or 'nats'}://{rest}")
    if parts.scheme not in ("nats", "tls") or not parts.hostname or parts.port == 0:
        raise ValueError("give a URL such as nats://HOST:4222 or tls://HOST:4222")
    return f"{parts.scheme}://{parts.netloc}{'' if parts.port else f':{_PORT}'}"


def _ordinal(worker: object) -> object:
    """A StatefulSet's pod knows its number only as the end of its name."""
    named = isinstance(worker, str) and re.fullmatch(r".+-([0-9]+)", worker)
    return named[1] if named else worker


class Cluster(Section):
    servers: tuple[Annotated[str, AfterValidator(_check_server)], ...] = Field(min_length=1)
    """Each node's NATS address, from which the log is read."""
    brokers: tuple[Annotated[str, AfterValidator(lambda url: Broker(url=url).url)], ...] = ()
    """The other nodes' MQTT addresses, for publishing when broker.url fails."""
    partitions: Annotated[Count, Field(le=1024)] = 24
    """Fixed for the life of the log, and the most workers that there can be."""
    workers: Count = 1
    """To change it, run `kmwatch cluster resize`."""
    worker: Annotated[int, Field(ge=0), BeforeValidator(_ordinal)] | None = None
    """Which of them this is, from 0. Usually given as --worker."""
    max_age: Annotated[Duration, Field(ge=timedelta(seconds=1))] = timedelta(days=7)
    """How long the log keeps a message. `kmwatch cluster create` applies it."""
    log_qos_0: bool = True
    """Log readings sent at QoS 0, at the cost of logging the others twice. `kmwatch cluster create` applies it."""
    lease: Annotated[Duration, Field(ge=timedelta(seconds=3), le=timedelta(hours=1))] = timedelta(seconds=60)
    """How long a dead worker keeps its partitions from any other. `kmwatch cluster create` applies it."""

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        if self.workers > self.partitions:
            raise ValueError(f"{self.partitions} partitions cannot be shared among {self.workers} workers")
        if self.worker is not None and self.worker >= self.workers:
            raise ValueError(f"there is no worker {self.worker}: they are numbered from 0 to {self.workers - 1}")
        return self

    def check_against(self, broker: Broker) -> None:
        """One password goes to all the addresses, so none may be weaker than the rest."""
        secure = {url.startswith(("tls:", "mqtts:", "wss:")) for url in (broker.url, *self.servers, *self.brokers)}
        if len(secure) > 1:
            raise ValueError("use TLS (mqtts:// and tls://) in all of broker.url, cluster.servers and cluster.brokers")
        if broker.protocol == "5":
            raise ValueError("NATS speaks only MQTT 3.1.1, so leave broker.protocol out")
