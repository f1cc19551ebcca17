"""What Sparkplug needs of the daemon besides decoding. This much loads without protobuf."""

from dataclasses import dataclass, field

from kmwatch.errors import MissingExtraError
from kmwatch.intake.formats import Parser
from kmwatch.intake.notes import Notes


@dataclass
class Sessions(Notes):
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
