"""Where the daemon reads from, and where it keeps what it has learnt."""

import re
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import BeforeValidator, ByteSize, Field, SecretStr, field_validator, model_validator

from kmwatch.config.base import Count, Duration, Location, Section

_PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}
_OTHER_SPELLINGS = {"tcp": "mqtt", "ssl": "mqtts", "tls": "mqtts"}
_AWS_IOT = re.compile(r".+\.iot\.[^.]+\.amazonaws\.com(\.cn)?")


class Broker(Section):
    url: str = "mqtt://127.0.0.1:1883"
    """mqtt://, mqtts://, ws:// or wss://, then the host, and the port and WebSocket path if they are not the usual."""
    username: str | None = None
    password: SecretStr | None = None
    """Best given as KMWATCH_BROKER__PASSWORD."""
    password_file: Location | None = None
    ca_file: Location | None = None
    """The authority that signed the broker's certificate, if the system does not already trust it."""
    cert_file: Location | None = None
    """A client certificate, with its key unless `key_file` is given."""
    key_file: Location | None = None
    protocol: Annotated[Literal["auto", "3.1.1", "5"], BeforeValidator(str)] = "auto"
    """The version of MQTT. By default it is 5 where the broker speaks that, and 3.1.1 elsewhere."""
    keepalive: Annotated[Duration, Field(ge=timedelta(seconds=1), le=timedelta(hours=18))] = timedelta(seconds=60)
    client_id: Annotated[str, Field(min_length=1)] | None = None
    """Only for brokers that dictate one. Otherwise it is made once and kept in the state folder."""
    dropped_topic: Annotated[str, Field(pattern=r"^[^+#\x00-\x1f]*$")] = "$SYS/broker/publish/messages/dropped"
    """Where the broker says how many messages it has dropped. Empty, not to ask."""

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str) -> str:
        scheme, _, rest = url.strip().rpartition("://")
        scheme = _OTHER_SPELLINGS.get(scheme.lower(), scheme.lower() or "mqtt")
        if "@" in rest:
            raise ValueError("keep credentials out of the URL: set broker.username and broker.password_file")
        parts = urlsplit(f"{scheme}://{rest}")
        if scheme not in _PORTS or not parts.hostname or parts.port == 0:
            raise ValueError("give a URL such as mqtt://HOST:1883, mqtts://HOST:8883, ws://HOST/mqtt or wss://HOST")
        parts.hostname.encode("idna")
        return parts.geturl()

    @model_validator(mode="after")
    def _check_credentials(self) -> Self:
        if self.password and self.password_file:
            raise ValueError("give password or password_file, not both")
        if (self.password or self.password_file) and self.username is None:
            raise ValueError("a password needs a username")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        if (self.ca_file or self.cert_file) and not self.tls:
            raise ValueError("certificates need an mqtts:// or wss:// URL")
        return self

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def port(self) -> int:
        parts = urlsplit(self.url)
        return parts.port or _PORTS[parts.scheme]

    @property
    def tls(self) -> bool:
        return self.url.startswith(("mqtts:", "wss:"))

    @property
    def websocket_path(self) -> str | None:
        parts = urlsplit(self.url)
        return (parts.path or "/mqtt") if parts.scheme.startswith("ws") else None

    @property
    def publications_a_second(self) -> int | None:
        """AWS IoT discards what goes over 100, and has no way to say so in advance."""
        return 80 if _AWS_IOT.fullmatch(self.host) else None


def _needs_a_unit(size: object) -> object:
    if isinstance(size, int | float) and size < 10**6:
        raise ValueError('give a size with its unit, such as "500MB" or "20GB"')
    return size


class Archive(Section):
    enabled: bool = True
    keep: Duration = timedelta(days=731)
    """How long a reading stays, counted from when it was archived."""
    max_size: Annotated[ByteSize, Field(ge=10**6), BeforeValidator(_needs_a_unit)] = ByteSize(20 * 10**9)
    """Such as "500MB". Past it, the oldest readings are dropped."""


class State(Section):
    dir: Location = Path("kmwatch-state")
    outbox_messages: Count = 200_000
    """The most readings, or statuses, that wait to be published. Beyond it the oldest are dropped. Alerts never are."""
    closed_incidents: Count = 100_000
    """How many closed incidents are remembered. Open ones always are."""
    rejected_messages: Count = 1000
    fingerprints: Count = 100_000_000
    """How many readings, of all stations together, are known if they come again. Each takes 8 bytes on disk."""
    archive: Archive = Archive()

    @property
    def token_file(self) -> Path:
        return self.dir / "token"
