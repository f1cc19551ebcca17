"""What Sparkplug needs of the daemon besides decoding. This much loads without protobuf."""

from collections.abc import Callable
from dataclasses import dataclass, field

from kmwatch.errors import MissingExtraError
from kmwatch.intake.formats import Parser


@dataclass
class Sessions:
    recall: Callable[[str], str] = lambda key: ""
    keep: Callable[[str, str], None] = lambda key, text: None
    """These read and write texts that outlast the process, and are committed with the readings."""
    deaths: list[str] = field(default_factory=list)
    """The stations that the latest message declared dead."""
    requests: list[tuple[bytes, bytes]] = field(default_factory=list)
    """Topics and payloads, to be published to the broker that the messages came from."""

    def take_requests(self) -> list[tuple[bytes, bytes]]:
        taken, self.requests = self.requests, []
        return taken

    def parser(self) -> Parser:
        try:
            from kmwatch.intake.sparkplug.nodes import Nodes
        except ImportError:
            raise MissingExtraError("Sparkplug", "sparkplug") from None
        return Nodes(self).parse
