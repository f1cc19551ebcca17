"""A short connection that listens to as much as the broker allows, for `kmwatch sniff`. This blocks."""

import secrets
from collections.abc import Callable

from kmwatch.config import Settings
from kmwatch.config.sources import PRESETS, Source
from kmwatch.errors import UserError
from kmwatch.service.client import Connection, RefusedError
from kmwatch.service.filters import fewest
from kmwatch.service.packets import Publication
from kmwatch.service.versions import connect, pinned


def start_sampling(
    settings: Settings, topic: str, keep: Callable[[Publication], object]
) -> tuple[Connection, list[str]]:
    """The connection, and the filters that it was granted. Where `#` is refused, those are the usual topics."""
    # Its own id and a clean session, so that it never evicts a daemon or takes from its queue.
    broker, client_id = settings.broker, f"kmwatch-sniff-{secrets.token_hex(4)}"
    wanted, refusals = [topic], dict[str, str]()
    while wanted := [each for each in wanted if each not in refusals]:
        try:
            client = connect(broker, client_id)
        except RefusedError as error:
            raise UserError(f"{broker.url} did not accept the connection: {error}") from None
        broker, client.longest_payload = pinned(broker, client.version), settings.limits.payload_bytes
        try:
            for each in wanted:
                if (answer := client.subscribe_and_wait(each, keep)).is_failure:
                    refusals[each] = str(answer)
        except RefusedError as error:  # it hung up, and with that ended those that it had granted
            refusals[each] = str(error)
        else:
            if granted := [each for each in wanted if each not in refusals]:
                return client, granted
        client.close()
        if topic == "#":
            wanted = _usual_filters(settings)
    raise UserError(f"{broker.url} did not accept --topic {topic}: {refusals[topic]}. Give one that this user may read")


def _usual_filters(settings: Settings) -> list[str]:
    """Those of the configured sources, and of each format."""
    usual = (Source.model_validate({"format": name, "station": "any"}) for name in PRESETS)
    sources = [*settings.sources, Source(), *usual]
    return list(fewest({source.filter: 0 for source in sources if source.filter != "#"}))
