"""The readings that the engine itself remembers, for a page to show where the archive has none."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from kmwatch.events import Verdicts
from kmwatch.views import Detail, Readings


class WithRecent:
    """One station's `Readings`. The archive may have been switched off."""

    def __init__(self, archive: Readings, detail: Detail) -> None:
        self._archive, self._detail = archive, detail
        self._archived = archive.span(detail.summary.station)

    def readings(self, station: str, start: int | None = None, end: int | None = None) -> Iterator[Verdicts]:
        time = self._detail.time
        wanted = (time >= (-np.inf if start is None else start)) & (time < (np.inf if end is None else end))
        if self._archived:
            yield from self._archive.readings(station, start, end)
            wanted &= time > self._archived[1]
        yield from self._recent(wanted)

    def span(self, station: str) -> tuple[int, int] | None:
        time = self._detail.time
        ends = [*(self._archived or time[:1].tolist()), *time[-1:].tolist()]
        return (min(ends), max(ends)) if ends else None

    def stations(self) -> list[str]:
        return [self._detail.summary.station]

    def _recent(self, rows: NDArray[np.bool_]) -> Iterator[Verdicts]:
        """Of a verdict, the engine remembers only the flags."""
        detail, count = self._detail, int(rows.sum())
        if not count:
            return
        blank, no, unknown = np.full(count, None), np.zeros(count, np.bool_), np.full(count, np.nan)
        variables = blank.copy()
        variables.fill(detail.summary.variables)
        yield Verdicts(
            row=np.arange(count),
            station=np.full(count, detail.summary.station, object),
            variables=variables,
            time=detail.time[rows],
            values=detail.values[rows],
            flags=detail.flags[rows],
            low=detail.low[rows],
            high=detail.high[rows],
            score=unknown,
            expected=unknown,
            anomaly=no,
            alert=no,
            late=no,
            incident=blank,
            kind=blank,
            variable=blank,
            reason=blank,
        )
