"""How much memory the process may have, and settings for one that does nothing but work through batches."""

import atexit
import gc
import os
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

_KEPT_BYTES = 16_000_000
_OWN_BYTES = 300_000_000
"""What the daemon takes with no stations, while it files the archive."""
_LEAST_FOR_STATIONS = 20_000_000


def for_stations(root: Path = Path("/")) -> int:
    """Half of what there is to spare, since a bank is copied as it grows, and batches and pages need some too."""
    caps = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *_cgroup_caps(root)]
    caps += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    return max((min(cap for cap in caps if cap > 0) - _OWN_BYTES) // 2, _LEAST_FOR_STATIONS)


def _cgroup_caps(root: Path) -> Iterator[int]:
    """Of the process's control group and those above it, in version 2 or 1. A container sees its own at the top."""
    listing = root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        names = ("memory.limit_in_bytes",) if controllers else ("memory.max", "memory.high")
        group = Path(path.lstrip("/"))
        for folder in (group, *group.parents):
            for name in names:
                with suppress(OSError, ValueError):  # no such group here, or its cap is "max"
                    yield int((root / "sys/fs/cgroup" / controllers / folder / name).read_text())


def tune_for_batches() -> None:
    gc.set_threshold(20_000)  # a batch makes thousands of short-lived tuples, and no cycles
    atexit.register(gc.freeze)  # or the last collections take a tenth of a second
    # glibc returns freed pages at once, so each batch would fault them in again, until it has seen a large block freed.
    np.empty(_KEPT_BYTES, np.uint8)
