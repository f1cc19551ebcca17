"""Verdicts on a replay's incidents, from the record's own quality labels."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from kmwatch.events import Alert, Outcome
from kmwatch.inputs import Command
from kmwatch.replay.history import History
from kmwatch.times import DAY

KNOWN_AFTER = DAY
GRACE = 3
"""An alert this many of its station's rows after a labelled one is about it."""


class Reviewer:
    """Calls a `sensor` incident real once it knows that one of its alerts was on bad data, and false until then."""

    def __init__(self, history: History) -> None:
        stations = np.unique([series.station for series in history.series], return_inverse=True)[1].astype(np.int32)
        names = stations[history.column("index")]
        order = history.order[names[history.order].argsort(kind="stable")]
        own, labelled = names[order], history.column("bad")[order]
        near = labelled.copy()
        for lag in range(1, GRACE + 1):
            near[lag:] |= labelled[:-lag] & (own[lag:] == own[:-lag])
        self._bad = np.empty_like(near)
        self._bad[order] = near
        self._latest: dict[str, Alert] = {}
        self._waiting: deque[tuple[int, str, bool]] = deque()
        self._said: dict[str, bool] = {}

    def see(self, outcome: Outcome) -> None:
        """Its verdicts' `row` are places in the history."""
        self._latest |= {a["id"]: a for a in outcome.alerts if a["kind"] == "sensor"}
        alerts = [
            (verdicts.time.item(row), verdicts.incident[row], bool(self._bad[verdicts.row[row]]))
            for verdicts in outcome.verdicts
            for row in (verdicts.alert & (verdicts.row >= 0)).nonzero()[0].tolist()
            if verdicts.incident[row] in self._latest
        ]
        self._waiting += sorted(alerts)

    def verdicts(self, now: int) -> Iterator[Command]:
        while self._waiting and self._waiting[0][0] + KNOWN_AFTER <= now:
            _, incident, real = self._waiting.popleft()
            if incident not in self._said or real > self._said[incident]:
                self._said[incident], alert = real, self._latest[incident]
                yield Command("real" if real else "false", alert["station"], now, alert["variable"], alert=alert)
