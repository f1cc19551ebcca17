"""A simulated fleet: its history, which warms the detectors, and the messages that follow on from it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import orjson

from benchmarks.accuracy.records import load_records
from kmwatch.config import load
from kmwatch.demo.simulation import Record, simulate
from kmwatch.store import warm_start
from kmwatch.times import MINUTE

Message = tuple[str, bytes]
Reading = dict[str, object]
Encode = Callable[[str, list[Reading]], list[Message]]

KINDS = 50
"""Stations are copies of this many records, so that a large fleet can be warmed in seconds."""
FULL = 7000
"""Readings that fill every window."""
REFIT_CYCLE = 4096


def flat_json(station: str, readings: list[Reading]) -> list[Message]:
    return [(f"stations/{station}/readings", orjson.dumps(readings if len(readings) > 1 else readings[0]))]


def record(seed: int, rows: int, variables: int = 6, missing: float = 0.0, interval: int = MINUTE) -> Record:
    """Buoys' six variables, with more buoys side by side if more are wanted."""
    parts = [simulate("buoy", rows, seed=seed + 1000 * n, interval=interval) for n in range(-(-variables // 6))]
    names = tuple(f"{name}{n or ''}" for n, part in enumerate(parts) for name in part.variables)[:variables]
    values = np.hstack([part.values for part in parts])[:, :variables]
    values[np.random.default_rng(seed).random(values.shape) < missing] = np.nan
    return Record(names, ("",) * variables, parts[0].time, values, parts[0].faulty)


def _stretches(lengths: list[int]) -> list[Record]:
    """From each record in turn, beginning further into it each time. Profiles are left out."""
    batches = [each.batch for each in load_records() if len(each.batch) >= max(lengths) and each.family != "argo"]
    found = []
    for kind, length in enumerate(lengths):
        batch = batches[kind % len(batches)]
        first = (len(batch) - length) * kind // len(lengths)
        part, names = batch.take(slice(first, first + length)), batch.series[0].variables
        found.append(Record(names, ("",) * len(names), part.time, part.values, np.zeros(length, np.bool_)))
    return found


@dataclass
class Fleet:
    stations: int
    rows: int
    """For each station, after its history."""
    history: int = FULL
    in_step: bool = False
    """All fall due for a refit together. Otherwise their turns are spread evenly, so a short run has its share."""
    variables: int = 6
    missing: float = 0.0
    interval: int = MINUTE
    storm: int = 0
    """If not zero, every station has a spike at each so many readings."""
    real: bool = False
    """Stretches of the public records that are long enough, in place of simulated ones."""

    def __post_init__(self) -> None:
        self.names = [f"station-{number}" for number in range(self.stations)]
        self.starts = [self.history + (0 if self.in_step else kind * REFIT_CYCLE // KINDS) for kind in range(KINDS)]

    @cached_property
    def records(self) -> list[Record]:
        if self.real:
            return _stretches([start + self.rows for start in self.starts])
        records = []
        for kind, start in enumerate(self.starts):
            records.append(record(kind, start + self.rows, self.variables, self.missing, self.interval))
            if self.storm:
                records[-1].values[start :: self.storm, 0] += 10
        return records

    def warm(self, state: Path) -> None:
        settings = load(None, state={"dir": state})
        with warm_start(settings.state, settings.rules) as engine:
            for kind, name in enumerate(self.names[:KINDS]):
                engine.apply(self.records[kind].batch(name).take(slice(self.starts[kind])))
                snapshot = engine.dump(name)
                for copy in self.names[kind + KINDS :: KINDS]:
                    engine.load(copy, snapshot)

    def messages(self, rows: range, size: int = 1, encode: Encode = flat_json) -> Iterator[Message]:
        """Round by round, `size` readings to a message."""
        for first in rows[::size]:
            rounds = range(first, min(first + size, rows.stop))
            readings = [
                [r.message(start + row) for row in rounds] for r, start in zip(self.records, self.starts, strict=True)
            ]
            for number, name in enumerate(self.names):
                yield from encode(name, readings[number % KINDS])
