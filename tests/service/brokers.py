"""The daemon's loop in the test's own process, and a gate that gives Mosquitto the habits of other brokers."""

import socket
import socketserver
import threading
from contextlib import closing, contextmanager, suppress

from kmwatch.config import load
from kmwatch.service.loop import Loop
from kmwatch.service.packets import read_length
from kmwatch.store import Store
from tests.servers import wait_for

CONNECT, PUBLISH, SUBSCRIBE = 1, 3, 8
NO_MQTT_5 = b"\x20\x02\x00\x01"


class Watch(Loop):
    """It works only while a test waits for something. A pH over 9 raises an alert at once."""

    def __init__(self, folder, url, broker=None, **settings):
        broker = {"url": url, **(broker or {})}
        settings = load(None, broker=broker, state={"dir": folder}, variables={"ph": {"max": 9}}, **settings)
        self.store = Store(settings.state, settings.rules)
        super().__init__(settings, self.store)

    def until(self, condition):
        def turned():
            self.wake()
            self.turn()
            return condition()

        return wait_for(turned, timeout=30)

    @property
    def problems(self):
        return " ".join(self.stats().problems)

    @property
    def version(self):
        return self._feed.client.version

    @property
    def unsent(self):
        return self.stats().outbox["mqtt"]

    def ready(self):
        self.until(lambda: not self.problems)
        return self

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with closing(self.store):
            self.finish()
            self.close()


class HangUpError(Exception):
    pass


class Packet:
    """One from a client. `body` may be changed, but not in length."""

    def __init__(self, head, body, version):
        self.head, self.body, self.kind = head, bytearray(body), head[0] >> 4
        self.version = body[6] if self.kind == CONNECT else version

    def _strings(self, at, gap=0):
        """From `at`, past any properties: where each string starts and ends."""
        if self.version == 5:
            size, at = read_length(self.body, at)
            at += size
        while at < len(self.body):
            end = at + 2 + int.from_bytes(self.body[at : at + 2])
            yield at + 2, end
            at = end + gap

    @property
    def client_id(self):
        return slice(*next(self._strings(10)))

    @property
    def filters(self):
        return [self.body[start:end].decode() for start, end in self._strings(2, 1)] if self.kind == SUBSCRIBE else []

    @property
    def topic(self):
        return self.body[2 : 2 + int.from_bytes(self.body[:2])].decode() if self.kind == PUBLISH else ""

    def refusal(self):
        return (b"\x90\x04%b\x00\x87" if self.version == 5 else b"\x90\x03%b\x80") % self.body[:2]


@contextmanager
def gate(broker, rule):
    """A URL that leads to the broker. `rule` sees each of a client's packets, and returns None to pass it on, or an
    answer to give in the broker's place, or raises HangUpError."""

    def pass_back(inner, outer):
        with suppress(OSError):
            while data := inner.recv(65536):
                outer.sendall(data)
            outer.shutdown(socket.SHUT_RDWR)

    class Handler(socketserver.StreamRequestHandler):
        disable_nagle_algorithm = True

        def handle(self):
            with socket.create_connection(("127.0.0.1", broker.port)) as inner, suppress(OSError):
                threading.Thread(target=pass_back, args=(inner, self.request), daemon=True).start()
                version = None
                with suppress(HangUpError):
                    while len(head := self.rfile.read(2)) == 2:
                        while head[-1] > 127:
                            head += self.rfile.read(1)
                        packet = Packet(head, self.rfile.read(read_length(head, 1)[0]), version)
                        version = packet.version
                        if (answer := rule(packet)) is None:
                            inner.sendall(head + packet.body)
                        else:
                            self.request.sendall(answer)
                inner.shutdown(socket.SHUT_RDWR)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield f"mqtt://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


def only_3(packet):
    return NO_MQTT_5 if packet.kind == CONNECT and packet.version == 5 else None
