"""The rows of some files as one batch, and the engine's way through them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from kmcore.stream.columns import Array
from kmwatch.engine import Engine
from kmwatch.engine.clocks import BEHIND
from kmwatch.events import Outcome
from kmwatch.inputs import Batch
from kmwatch.replay.labels import KNOWN_AFTER, Reviewer

ROWS_AT_ONCE = 8192


def combine(batches: Sequence[Batch], arrival: int) -> Batch:
    if len(batches) == 1:
        return replace(batches[0], arrival=arrival)
    offsets = np.cumsum([0, *(len(batch.series) for batch in batches)], dtype=np.int32)
    width = max(batch.values.shape[1] for batch in batches)
    values = [np.pad(b.values, ((0, 0), (0, width - b.values.shape[1])), constant_values=np.nan) for b in batches]
    return Batch(
        [series for batch in batches for series in batch.series],
        np.concatenate([batch.index + offset for batch, offset in zip(batches, offsets, strict=False)]),
        np.concatenate([batch.time for batch in batches]),
        np.concatenate(values),
        arrival,
    )


def end_of(batches: Sequence[Batch], now: int) -> int:
    """A file has no arrival times. One that runs on past now without a leap, as a simulation may, is believed."""
    times = np.concatenate([batch.time for batch in batches])
    start = now if (times <= now).any() or not len(times) else times.min()
    ahead = np.append(start, np.sort(times[times > start]))
    return int(ahead[np.argmax(np.append(np.diff(ahead) > BEHIND, True))])


def play(engine: Engine, history: Batch, labels: Array | None = None) -> Iterator[Outcome]:
    """Rows go in by time. Each verdict's `row` is its place in the history. `labels` is true for each bad row."""
    order, first = history.time.argsort(kind="stable"), engine.rows_given
    times, reviewer = history.time[order], None if labels is None else Reviewer(history, labels)

    def placed(outcome: Outcome) -> Outcome:
        for verdicts in outcome.verdicts:
            verdicts.row = np.where(verdicts.row < first, -1, order[np.maximum(verdicts.row - first, 0)])
        if reviewer:
            reviewer.see(outcome)
        return outcome

    start = 0
    while start < len(order):
        stop = start + ROWS_AT_ONCE
        if reviewer:
            yield from map(engine.apply, reviewer.verdicts(times.item(start)))
            stop = min(stop, int(times.searchsorted(times[start] + KNOWN_AFTER)))
        yield placed(engine.apply(history.take(order[start:stop])))
        start = stop
    yield placed(engine.finish(history.arrival))
