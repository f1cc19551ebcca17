"""A flat batch of rows from many stations."""

import numpy as np

from kmcore.stream.columns import Array


class Rows:
    """Each of `stations`, which are slots in ascending order, has so many rows in turn."""

    def __init__(self, stations: Array, sizes: Array) -> None:
        self.stations, self.sizes = stations, sizes
        self.slot = stations.repeat(sizes)
        self.stops = sizes.cumsum()
        self.starts = self.stops - sizes

    @classmethod
    def in_slots(cls, slot: Array) -> Rows:
        """From each row's slot, in ascending order."""
        edges = np.concatenate(([True], slot[1:] != slot[:-1], [True])).nonzero()[0]
        return cls(slot[edges[:-1]], edges[1:] - edges[:-1])

    @classmethod
    def of_one(cls, size: int, slot: int = 0) -> Rows:
        return cls(np.array([slot]), np.array([size]))

    def of(self, column: Array) -> Array:
        """Each row's station's entry."""
        return column.take(self.slot, axis=0)

    def spans(self, chosen: Array) -> list[tuple[int, slice]]:
        """The slot and the rows of each station that is `chosen`."""
        places = chosen.nonzero()[0].tolist()
        return [(self.stations.item(at), slice(self.starts.item(at), self.stops.item(at))) for at in places]
