"""The process around the loop: the state folder, the web server, the token and signals."""

import logging
import os
import secrets
import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Self

from prometheus_client.registry import Collector

from kmwatch.config import Settings
from kmwatch.engine import rehearse
from kmwatch.errors import UserError
from kmwatch.memory import tune_for_batches
from kmwatch.outputs.credentials import read_secret
from kmwatch.service.loop import Loop, MakeFeed
from kmwatch.service.subscriber import Subscriber
from kmwatch.store import Store

log = logging.getLogger(__name__)

_NEED_A_RESTART = ("http", "metrics")


class Service:
    """Enter it on the main thread, read `address`, and call `run`. `load` is called again at each SIGHUP."""

    def __init__(self, load: Callable[[], Settings], everyone_as: str | None = None) -> None:
        self._load, self._everyone_as = load, everyone_as
        self._stopping = self._reloading = False
        self._wake: Callable[[], None] = lambda: None
        self._collectors: list[Collector] = []

    def __enter__(self) -> Self:
        from kmwatch.web.server import WebServer  # it loads polars, whose threads `run` must have limited by then

        self._first = settings = self._load()
        rehearse(log.info)
        with ExitStack() as stack:
            for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
                stack.callback(signal.signal, number, signal.signal(number, self._on_signal))
            for note in settings.notes():
                log.warning(note)
            store = stack.enter_context(closing(Store(settings.state, settings.rules)))
            self._loop = loop = Loop(settings, store, self._join(settings, store, stack))
            try:
                token = read_token(settings.state.token_file)
                self._web = WebServer(loop, settings, token, self._collectors, self._everyone_as)
                stack.callback(self._web.stop)
            finally:
                stack.callback(loop.close)  # before the web server stops, for it waits on commands
            self._wake, self.address = loop.wake, self._web.address
            self._web.start()
            log.info("Stations in %s: %d. Status at http://%s/", settings.state.dir, len(store.engine), self.address)
            self._stack = stack.pop_all()
        return self

    def _join(self, settings: Settings, store: Store, stack: ExitStack) -> MakeFeed:
        """Do whatever must come before the loop reads or sends anything, and say what it is to read from."""
        return Subscriber

    def _check_reload(self, settings: Settings) -> None:
        if settings.state.dir != self._first.state.dir:
            raise UserError("state.dir cannot change without a restart")
        if settings.cluster != self._first.cluster:
            raise UserError("[cluster] cannot change without a restart")

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def run(self) -> None:
        """Return after SIGTERM, SIGINT or `stop`."""
        while not self._stopping:
            self._loop.turn()
            if self._reloading:
                self._reloading = False
                self._reload()
            if not self._web.alive:
                raise UserError("the web server's thread has died")
        self._loop.finish()
        log.info("Stopped.")

    def stop(self) -> None:
        """From any thread."""
        self._stopping = True
        self._wake()

    def _on_signal(self, number: int, _: object) -> None:
        self._reloading |= number == signal.SIGHUP
        self._stopping |= number != signal.SIGHUP
        self._wake()

    def _reload(self) -> None:
        try:
            settings = self._load()
            self._check_reload(settings)
            self._loop.configure(settings)
        except UserError as error:
            log.error("Not reloaded, so the old configuration stays: %s", error)
            return
        for section in _NEED_A_RESTART:
            if getattr(settings, section) != getattr(self._first, section):
                log.warning("The change to [%s] waits for a restart.", section)
        log.info("Reloaded the configuration.")


def run(load: Callable[[], Settings], kind: type[Service] = Service) -> None:
    """Run the service as the whole of this process."""
    # While a page is rendered, the loop waits this long for the interpreter after every system call.
    sys.setswitchinterval(0.0005)
    # Filing the archive and drawing reports must leave the loop a core.
    os.environ.setdefault("POLARS_MAX_THREADS", str(max((os.process_cpu_count() or 1) - 1, 1)))
    tune_for_batches()
    with kind(load) as service:
        service.run()


def read_token(file: Path) -> str:
    """The secret that commands must carry. It is made if there is none, readable only by this user."""
    if file.exists() and (token := (read_secret(None, file) or "").strip()):
        return token
    token = secrets.token_urlsafe(32)
    try:
        file.unlink(missing_ok=True)
        with os.fdopen(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as stream:
            stream.write(f"{token}\n")
    except OSError as error:
        raise UserError(f"cannot write {file}: {error.strerror}") from error
    return token
