"""An archive in memory whose readings are judged as a test says, so that no test here rests on the detector."""

from dataclasses import dataclass, field, fields, replace

import numpy as np

from kmwatch.events import Verdicts


def judged(station, time, values, *, flags=1, low=np.nan, high=np.nan, maintained=False, score=0.5, **columns):
    """`values` is a dictionary of columns. The rest are spread over its rows and variables."""
    table = np.column_stack(list(values.values())).astype(float)
    size = len(table)

    def words(word=None):
        column = np.empty(size, object)
        column.fill(word)
        return column

    def spread(cells, kind):
        return np.broadcast_to(cells, table.shape).astype(kind)

    blank = {name: words() for name in ("incident", "kind", "variable", "reason")}
    quiet = {name: np.zeros(size, bool) for name in ("anomaly", "alert", "late")}
    return Verdicts(
        row=np.arange(size),
        station=words(station),
        variables=words(tuple(values)),
        time=np.asarray(time, np.int64),
        values=table,
        flags=np.where(np.isnan(table), 9, spread(flags, np.uint8)),
        low=spread(low, np.float32),
        high=spread(high, np.float32),
        maintained=spread(maintained, bool),
        score=np.full(size, score),
        expected=np.full(size, np.nan),
        **(blank | quiet | columns),
    )


def rows_of(verdicts, rows):
    columns = {each.name: getattr(verdicts, each.name) for each in fields(verdicts)}
    return replace(verdicts, **{name: column[rows] for name, column in columns.items() if column is not None})


@dataclass
class Shelf:
    """A `views.Readings`."""

    kept: dict = field(default_factory=dict)
    part_rows: int = 10_000

    def readings(self, station, start=None, end=None):
        if station in self.kept:
            whole = self.kept[station]
            first, last = whole.time.searchsorted([-(2**62) if start is None else start, 2**62 if end is None else end])
            for row in range(first, last, self.part_rows):
                yield rows_of(whole, slice(row, min(row + self.part_rows, last)))

    def span(self, station):
        return tuple(self.kept[station].time[[0, -1]].tolist()) if station in self.kept else None

    def stations(self):
        return list(self.kept)
