"""An MQTT broker inside the demo's process. It keeps nothing on disk, so it is no broker for real stations."""

import asyncio
import logging
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from amqtt.broker import Broker


class _Broker(Broker):  # type: ignore[misc]
    def __init__(self, config: Mapping[str, object], loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(config, loop)
        self.connections: list[asyncio.StreamWriter] = []

    async def stream_connected(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, listener_name: str
    ) -> None:
        self.connections.append(writer)
        await super().stream_connected(reader, writer, listener_name)


@contextmanager
def embedded_broker(port: int) -> Iterator[None]:
    for chatty in ("amqtt", "transitions", "asyncio"):  # amqtt raises in its loop as it turns away MQTT 5
        logging.getLogger(chatty).setLevel(logging.CRITICAL)
    config = {
        "listeners": {"default": {"type": "tcp", "bind": f"127.0.0.1:{port}"}},
        "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
    }
    with asyncio.Runner() as runner:
        loop = runner.get_loop()
        broker = _Broker(config, loop)
        runner.run(broker.start())
        thread = threading.Thread(target=loop.run_forever, name="broker", daemon=True)
        thread.start()
        try:
            yield
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            # amqtt leaves open the connections that it refuses, and its shutdown would wait for them for ever.
            for connection in broker.connections:
                connection.transport.abort()
            runner.run(broker.shutdown())
