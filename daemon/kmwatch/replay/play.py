"""The engine's way through a history."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from kmwatch.engine import Engine
from kmwatch.engine.clocks import BEHIND
from kmwatch.events import Outcome
from kmwatch.intake.files.sheet import as_batch
from kmwatch.replay.history import History
from kmwatch.replay.labels import KNOWN_AFTER, Reviewer

ROWS_AT_ONCE = 8192


def end_of(history: History, now: int) -> int:
    """A file has no arrival times. One that runs on past now without a leap, as a simulation may, is believed."""
    times = history.column("time")
    times.sort()
    start = now if not len(times) or times[0] <= now else times[0]
    ahead = np.append(start, times[times.searchsorted(start, "right") :])
    return int(ahead[np.argmax(np.append(np.diff(ahead) > BEHIND, True))])


def play(engine: Engine, history: History, arrival: int, *, labelled: bool = False) -> Iterator[Outcome]:
    """Rows go in by time. Each verdict's `row` is its place in the history."""
    first, reviewer = engine.rows_given, Reviewer(history) if labelled else None

    def placed(outcome: Outcome) -> Outcome:
        for verdicts in outcome.verdicts:
            places = history.order[np.maximum(verdicts.row - first, 0)].astype(np.int64)
            verdicts.row = np.where(verdicts.row < first, -1, places)
        if reviewer:
            reviewer.see(outcome)
        return outcome

    left = pl.DataFrame()
    for rows in history.by_time():
        rows = pl.concat([left, rows], how="diagonal")
        batch, start = as_batch(history.series, rows, arrival), 0
        is_last = engine.rows_given - first + len(batch) == len(history)
        while len(batch) - start >= (1 if is_last else ROWS_AT_ONCE):
            stop = start + ROWS_AT_ONCE
            if reviewer:
                yield from map(engine.apply, reviewer.verdicts(batch.time.item(start)))
                stop = min(stop, int(batch.time.searchsorted(batch.time[start] + KNOWN_AFTER)))
            yield placed(engine.apply(batch.take(slice(start, stop))))
            start = stop
        left = rows.slice(start)
    yield placed(engine.finish(arrival))
