"""A dictionary that makes what it lacks, and starts afresh when full."""

from collections.abc import Callable
from typing import Any

_MOST_BYTES = 32_000_000
_ENTRY_BYTES = 300


class Cache[K, V](dict[K, V]):
    """Senders choose the keys, so their size counts. `dependents` are emptied along with it."""

    def __init__(self, make: Callable[[K], V], weigh: Callable[[K], int], *dependents: Cache[Any, Any]) -> None:
        self._make, self._weigh, self._dependents, self._bytes = make, weigh, dependents, 0

    def __missing__(self, key: K) -> V:
        value = self._make(key)
        if self._bytes > _MOST_BYTES:
            for cache in (self, *self._dependents):
                cache.clear()
                cache._bytes = 0
        self._bytes += _ENTRY_BYTES + self._weigh(key)
        self[key] = value
        return value
