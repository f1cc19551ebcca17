"""A webhook to send alerts to, and readings that raise them."""

import json
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.service.messages import reading, topic

LIMIT = "[variables.do]\nmin = 6\n"
DIP = (9, 1.5, 1.4, 1.5, 9, 9.1, 9.2, 9.1)


def dip(station, rows=slice(None)):
    """One message in which, under LIMIT, an incident opens and closes."""
    return topic(station), [reading(station, number, do=value)[1] for number, value in enumerate(DIP)][rows]


@contextmanager
def receiver(answer=lambda body: 200):
    """`answer` gives a status, a status and headers, or None to drip a head that never ends.

    `requests` has the path, authorization and body of each, and `accepted` the bodies that were given a 200.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.requests.append((self.path, self.headers["Authorization"], body))
            given = answer(body)
            status, headers = given if isinstance(given, tuple) else (given, {})
            if status == 200:
                server.accepted.append(body)
            with suppress(ConnectionError):
                self.send_response(status or 200)
                while status is None:
                    self.send_header("X-Wait", "more")
                    self.flush_headers()
                    time.sleep(0.05)
                for header in headers.items():
                    self.send_header(*header)
                self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.accepted, server.url = [], [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield server
        finally:
            server.shutdown()


def settle(courier, now):
    """Let it send all that it would at this time."""
    deadline = time.monotonic() + 60
    while courier.tend(now) or courier.travelling:
        assert time.monotonic() < deadline, "the courier is still sending"
        time.sleep(0.002)
