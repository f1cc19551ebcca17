"""A flat batch of rows from many stations, and how to look back along each station's own without a loop."""

from math import prod

import numpy as np

from kmcore.stream.columns import Array


class Rows:
    """Rows sorted by slot. Each `carry` is a column that holds, for each slot, where the last batch left off."""

    def __init__(self, slot: Array) -> None:
        self.slot = slot
        self.first = np.ones(len(slot), np.bool_)
        np.not_equal(slot[1:], slot[:-1], out=self.first[1:])
        self.starts = self.first.nonzero()[0]
        self.ends = np.concatenate((self.starts[1:], [len(slot)])) - 1
        self.sizes = self.ends - self.starts + 1
        self.stations = slot[self.starts]
        self.number = np.arange(len(slot))
        self.rank = self.number - self.starts.repeat(self.sizes)

    def of(self, column: Array) -> Array:
        """Each row's station's entry."""
        return column.take(self.slot, axis=0)

    def keep(self, carry: Array, array: Array) -> None:
        carry[self.stations] = array.take(self.ends, axis=0)

    def before(self, array: Array, carry: Array) -> Array:
        """What each row's predecessor holds."""
        shifted = np.empty_like(array)
        shifted[1:] = array[:-1]
        shifted[self.starts] = carry.take(self.stations, axis=0)
        return shifted

    def shift(self, array: Array, carry: Array) -> Array:
        """Like `before`, and the last rows are kept in `carry`."""
        shifted = self.before(array, carry)
        self.keep(carry, array)
        return shifted

    def fill(self, array: Array, known: Array, otherwise: Array | int) -> Array:
        """In each column, the latest entry that is `known`, or `otherwise` if the batch has had none."""
        if known.all():
            return array
        seeded = np.where(known, array, otherwise)
        if len(self.stations) == len(self.slot):
            return seeded
        cells = np.arange(array.size).reshape(array.shape)
        sources = cells * known
        sources[self.starts] = cells[self.starts]
        return seeded.take(np.maximum.accumulate(sources))

    def count(self, counted: Array, carry: Array) -> Array:
        """The running count, on top of `carry`, which is left as it is."""
        total = counted.cumsum(axis=0)
        offset = carry.take(self.stations, axis=0) + counted[self.starts] - total[self.starts]
        running: Array = total + offset.repeat(self.sizes, axis=0)
        return running

    def streak(self, counted: Array, broken: Array, carry: Array) -> Array:
        """The running count since the last row that is `broken`. The last rows are kept in `carry`."""
        if counted.any():
            running = self.count(counted, carry)
            running -= self.fill(running, broken, 0)
        elif carry.take(self.stations, axis=0).any():
            running = self.fill(np.zeros(counted.shape, carry.dtype), broken, self.of(carry))
        else:
            return np.zeros(counted.shape, carry.dtype)
        self.keep(carry, running)
        return running

    def highest(self, array: Array, carry: Array) -> Array:
        """The running maximum. It takes a loop only over stations whose rows are out of order."""
        running = np.maximum(array, self.of(carry))
        falls = (running[1:] < running[:-1]).reshape(-1, running[0].size).any(axis=1) & ~self.first[1:]
        if falls.any():
            for run in np.unique(self.starts.searchsorted(falls.nonzero()[0], "right") - 1):
                part = running[self.starts[run] : self.ends[run] + 1]
                np.maximum.accumulate(part, out=part)
        return running

    def append(self, counter: Array, chosen: Array | None = None) -> tuple[Array, Array]:
        """Count the chosen rows, or all, into a ring. Gives their slots, and their numbers in it."""
        if chosen is None:
            numbers = self.of(counter) + self.rank
            counter[self.stations] += self.sizes
            return self.slot, numbers
        running = self.count(chosen, counter)
        self.keep(counter, running)
        return self.slot[chosen], running[chosen] - 1


def write(ring: Array, slot: Array, numbers: Array, entries: Array) -> None:
    """Each entry is moved as one opaque item, which is twice as quick as assigning by index."""
    places, entry = slot * ring.shape[1] + numbers % ring.shape[1], f"V{ring.itemsize * prod(entries.shape[1:])}"
    ring.reshape(-1).view(entry).put(places, np.ascontiguousarray(entries, ring.dtype).reshape(-1).view(entry))


def look_back(ring: Array, slot: Array, numbers: Array, depth: int) -> Array:
    """For each row, its entry in a ring and those before it, newest first. Before the first ever there is NaN."""
    earlier = numbers[:, None] - np.arange(depth)
    cells = slot[:, None] * ring.shape[1] + earlier % ring.shape[1]
    entries: Array = ring.reshape(-1, *ring.shape[2:]).take(cells, axis=0)
    if numbers.min() < depth:
        entries[earlier < 0] = np.nan
    return entries
