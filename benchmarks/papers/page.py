"""What the papers' experiments share."""

import time
from collections.abc import Callable
from functools import partial

from benchmarks import page
from benchmarks.page import IMAGES, REPOSITORY, Rows

__all__ = ["IMAGES", "REPOSITORY", "Rows", "machine", "publish", "timed"]

publish = partial(page.publish, "papers.md")


def timed[T](work: Callable[[], T]) -> tuple[T, float]:
    """The result, and the milliseconds of CPU time that it took."""
    start = time.process_time()
    result = work()
    return result, (time.process_time() - start) * 1000


def machine() -> str:
    return f"CPU time on one thread, on {page.hardware()}."
