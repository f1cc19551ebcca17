"""The readings that the engine itself remembers, for a page to show where the archive has none."""

from collections.abc import Iterator

import numpy as np

from kmwatch.events import Verdicts
from kmwatch.store.recent import as_verdicts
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
        if wanted.any():
            yield as_verdicts(self._detail, wanted)

    def span(self, station: str) -> tuple[int, int] | None:
        time = self._detail.time
        ends = [*(self._archived or time[:1].tolist()), *time[-1:].tolist()]
        return (min(ends), max(ends)) if ends else None

    def stations(self) -> list[str]:
        return [self._detail.summary.station]
