"""Each stage's share of a reading's cost, in one process with no broker."""

import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from benchmarks.page import Rows
from benchmarks.speed.fleet import Fleet
from kmwatch.config import load
from kmwatch.intake.messages import Decoder
from kmwatch.memory import tune_for_batches
from kmwatch.store import Store, archive  # noqa: F401 (so that loading it is not timed)


def _measure(fleet: Fleet, size: int, messages_a_batch: int) -> dict[str, float]:
    seconds: Counter[str] = Counter()

    @contextmanager
    def stage(name: str) -> Iterator[None]:
        started = time.process_time()
        yield
        seconds[name] += time.process_time() - started

    messages = [(topic.encode(), payload, False, 0) for topic, payload in fleet.messages(range(fleet.rows), size)]
    with tempfile.TemporaryDirectory() as folder:
        settings = load(None, state={"dir": folder})
        fleet.warm(Path(folder))
        decoder = Decoder(settings.sources, settings.limits)
        with closing(Store(settings.state, settings.rules)) as store:
            for start in range(0, len(messages), messages_a_batch):
                with stage("Decoding"):
                    batch, _ = decoder.decode(messages[start : start + messages_a_batch], time.time_ns() // 1000)
                with stage("The engine, and packing for the archive"):
                    store.apply(batch)
                with stage("The log, snapshots and syncs"):
                    store.commit()
                with stage("Refits"):
                    while store.engine.fit_ahead():
                        pass
            with stage("Filing in the archive, on other threads"):
                store.file_readings()
    return {name: 1e6 * total / fleet.stations / fleet.rows for name, total in seconds.items()}


def table() -> Rows:
    """Batches are as large as the daemon's: 500 messages, or 1 MB."""
    tune_for_batches()
    single, many = _measure(Fleet(100, 5000), 1, 500), _measure(Fleet(100, 10_000), 100, 76)
    return [
        ["µs of CPU a reading, in one process with no broker", "One a message", "100 a message"],
        *([name, f"{single[name]:.1f}", f"{many[name]:.1f}"] for name in single),
    ]
