"""Workers that share a fleet, each reading its partitions of a NATS JetStream cluster's log."""

from importlib.util import find_spec

from kmwatch.errors import MissingExtraError


def require_extra() -> None:
    if not (find_spec("nats") and find_spec("tomlkit")):
        raise MissingExtraError("a cluster", "nats")
