"""Slow calls, kept off the daemon's loop."""

from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread


def in_background[T](call: Callable[[], T], wake: Callable[[], None]) -> Future[T]:
    """Run the call on a thread that cannot delay the process's exit, as an executor's would. Then wake the loop.

    Whatever it raises is raised again in the loop, which takes the result. So no thread dies unnoticed.
    """
    future: Future[T] = Future()

    def work() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)
        wake()

    Thread(target=work, daemon=True).start()
    return future


class Backoff:
    """When to try again: soon at first, then twice as long each time, up to a limit."""

    def __init__(self, longest: float, first: float = 0.25) -> None:
        self._first, self._longest, self._wait = first, longest, first
        self.until = 0.0

    def fail(self, now: float) -> None:
        self.until, self._wait = now + self._wait, min(2 * self._wait, self._longest)

    def succeed(self) -> None:
        self._wait = self._first
