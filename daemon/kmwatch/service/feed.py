"""What the daemon asks of a source of messages."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from kmwatch.config import Settings
from kmwatch.intake.messages import Message

Watch = tuple[int, int]
"""A file descriptor, and the events of `select.poll` to wait for on it."""


class Delivery(NamedTuple):
    messages: list[Message]
    positions: Mapping[int, int]
    """Whatever lets the feed know these messages again. It is committed with them, into `Store.positions`."""
    repeats: int = 0
    """Messages left out because they were committed before."""
    full: bool = False
    """It is as much as can come at once, so more is waiting."""


class Feed(Protocol):
    """No call may block. Times are on the monotonic clock."""

    @property
    def problems(self) -> Sequence[str]:
        """Why messages cannot all come, in sentences."""

    @property
    def connected(self) -> bool: ...

    @property
    def dropped(self) -> int | None:
        """How many messages the broker says that it has dropped."""

    @property
    def heard(self) -> float:
        """When the broker last gave a sign of life."""

    @property
    def buffered(self) -> bool:
        """There is more to take, though no descriptor may say so."""

    def listening(self, now: float) -> bool:
        """If a station sent a reading, it would come."""

    def probe(self) -> None:
        """Ask for a sign of life."""

    def tend(self, now: float, *, reading: bool) -> None:
        """Connect, and keep the connection alive even while the daemon is not reading."""

    def watches(self, *, reading: bool) -> Iterator[Watch]: ...

    def take(self, now: float, arrival: int) -> Delivery | None:
        """What has come, up to a bound, without waiting for more."""

    def acknowledge(self) -> None:
        """All that has been taken is committed."""

    def send(self, topic: bytes, payload: bytes) -> None:
        """Say something to the stations, if they can be reached now. It is not sent again."""

    def configure(self, settings: Settings, filters: Mapping[str, int]) -> None:
        """`filters` are MQTT's, each with its QoS."""

    def close(self) -> None: ...
