"""Every station's state, in arrays whose first axis is the station's slot."""

import mmap
from collections.abc import Iterator, Mapping
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Update = list[tuple["Columns", str, Any]]
"""New contents for one slot of some columns."""


class Column(NamedTuple):
    fill: float
    shape: tuple[int, ...] = ()
    dtype: DTypeLike = np.float64
    counter: str | None = None
    """Makes this a ring along the first axis of `shape`. The column named here counts the entries ever written."""


class Columns:
    """Some of a station's state. Subclasses `declare` their columns, and `include` others that go with them."""

    _key = ""
    _columns: Mapping[str, Column] = {}
    _parts: tuple[Columns, ...] = ()
    longest_ring: int | None = None
    """Rings are cut to this length, for stations that are moved out before they would fill them."""

    def declare(self, key: str, /, **columns: Column) -> None:
        """Each column becomes an attribute, and is stored as KEY.NAME. To change either is to change the format."""
        self._key, self._columns = key, columns
        for name, column in columns.items():
            setattr(self, name, np.empty((0, *column.shape), column.dtype))

    def include(self, *parts: Columns) -> None:
        """These are grown, cleared, saved and loaded with this one."""
        self._parts += tuple(inner for part in parts for inner in (part, *part._parts))

    def _walk(self) -> Iterator[tuple[str, Columns, str, Column]]:
        for table in (self, *self._parts):
            prefix = f"{table._key}."
            for name, column in table._columns.items():
                yield prefix, table, name, column

    def reserve(self, slots: int) -> None:
        """Grow to this many slots. Pages of a ring that were never written cost no memory."""
        for _, table, name, column in self._walk():
            old, shape = getattr(table, name), (slots, *column.shape)
            if column.counter and self.longest_ring:
                shape = (slots, min(shape[1], self.longest_ring), *shape[2:])
            new = _zeros(shape, old.dtype)
            if column.counter is None:
                new[: len(old)] = old
            else:
                for slot, written in enumerate(getattr(table, column.counter)[: len(old)].tolist()):
                    new[slot, :written] = old[slot, :written]
            setattr(table, name, new)

    def full_size(self) -> int:
        """The bytes that one station takes once its rings are full."""
        return sum(prod(column.shape) * np.dtype(column.dtype).itemsize for *_, column in self._walk())

    def clear(self, slot: int) -> None:
        for _, table, name, column in self._walk():
            if column.counter is None:
                getattr(table, name)[slot] = column.fill

    def copy(self, slots: Array, source: Columns, source_slots: Array) -> None:
        """Many stations at once, from a table that is like this one but may have shorter rings."""
        for (_, table, name, column), (_, other, *_) in zip(self._walk(), source._walk(), strict=True):
            written = [slice(getattr(other, column.counter)[source_slots].max())] if column.counter else []
            entries = getattr(other, name)[source_slots, *written]
            getattr(table, name)[slots, *map(slice, entries.shape[1:])] = entries

    def dump(self, slot: int) -> dict[str, Array]:
        """Views of one station's state. On disk, small columns share a page, and rings that grow move no others."""
        small: dict[str, Array] = {}
        full: dict[str, Array] = {}
        growing: dict[str, Array] = {}
        for prefix, table, name, column in self._walk():
            if column.counter is None:
                small[prefix + name] = getattr(table, name)[slot, ...]
            else:
                ring, written = getattr(table, name)[slot], getattr(table, column.counter)[slot]
                (growing if written < len(ring) else full)[prefix + name] = ring[:written]
        return small | full | growing

    def load(self, slot: int, saved: Mapping[str, Array]) -> None:
        """Into a cleared slot. Columns may have had fewer variables, and rings another length."""
        for prefix, table, name, column in self._walk():
            new = getattr(table, name)[slot, ...]
            if column.counter:
                written = int(saved.get(prefix + column.counter, 0))
                new = new[:written]
            if (old := saved.get(prefix + name)) is None:
                new[...] = column.fill
                continue
            if old.shape == new.shape:
                new[...] = old
                continue
            shared = tuple(slice(min(sizes)) for sizes in zip(old.shape, new.shape, strict=True))
            if column.counter is None:
                new[shared] = old[shared]
            else:
                kept = np.arange(written - shared[0].stop, written)
                new[...] = column.fill
                across = (slice(None), *shared[1:])
                new[across][kept % max(1, len(new))] = old[across][kept % max(1, len(old))]


def _zeros(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """NumPy asks for huge pages for a large array, and then a single entry would cost two megabytes."""
    if (size := prod(shape) * dtype.itemsize) < mmap.PAGESIZE:
        return np.zeros(shape, dtype)
    return np.frombuffer(mmap.mmap(-1, size, access=mmap.ACCESS_COPY), dtype).reshape(shape)


def install(update: Update, slot: int) -> None:
    for table, name, contents in update:
        getattr(table, name)[slot] = contents


def newest(ring: Array, end: int, most: int) -> Array:
    """The entries of one station's ring that came before the `end`-th, oldest first."""
    return ring.take(np.arange(max(0, end - most), end) % len(ring), axis=0)
