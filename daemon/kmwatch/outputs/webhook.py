"""One POST for each alert, with the same JSON as on MQTT."""

from collections.abc import Callable

from kmwatch.config.outputs import Webhook as Settings
from kmwatch.events import Alert
from kmwatch.outputs.courier import Courier
from kmwatch.outputs.sender import Sender
from kmwatch.store import Store


class Webhook(Courier):
    alerts_a_request = 1
    requests_at_once = 8

    def __init__(self, settings: Settings, store: Store, wake: Callable[[], None]) -> None:
        queue = store.outbox.webhook
        super().__init__(Sender(str(settings.url.get_secret_value()), settings, queue.destination), queue, wake)

    def body(self, alerts: list[Alert]) -> object:
        return alerts[0]
