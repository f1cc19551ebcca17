"""The verdicts as a CSV, with one row for each input row, in input order."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl

from kmcore.stream.columns import Array
from kmwatch.events import Outcome, Verdicts
from kmwatch.inputs import Batch
from kmwatch.spreadsheet import as_text, value_columns
from kmwatch.times import SECOND


class Sheet:
    def __init__(self, history: Batch, lines: Array, *, classes: bool) -> None:
        self._history, self._lines, size = history, lines, len(history)
        # Spelling the times is half the work of writing, and polars can do it on another core meanwhile.
        fraction = "%.6f" if (history.time % SECOND).any() else ""
        spelt = pl.col("time").cast(pl.Datetime("us")).dt.to_string(f"%Y-%m-%dT%H:%M:%S{fraction}Z")
        helper = ThreadPoolExecutor(1)
        self._times = helper.submit(pl.DataFrame({"time": history.time}).select, spelt)
        helper.shutdown(wait=False)
        self._numbers: dict[str, Array] = {
            "score": np.full(size, np.nan, np.float32),
            "anomaly": np.zeros(size, np.uint8),
            "alert": np.zeros(size, np.uint8),
            "expected": np.full(size, np.nan, np.float32),
        }
        self._words = {name: np.zeros(size, np.uint32) for name in ("incident", "variable", "reason", "kind")}
        """Each is a place in `_vocabulary`, since most are blank and the rest repeat."""
        self._vocabulary: dict[str | None, int] = {None: 0}
        self._flags: dict[str, Array] = {}
        self._judged = np.zeros(size, np.bool_)
        self._refused: set[str] = set()
        if classes:
            self._numbers["cluster"], self._words["grade"] = np.zeros(size, np.int64), np.zeros(size, np.uint32)

    def add(self, outcome: Outcome) -> None:
        self._refused.update(station for reason, station in outcome.refused if reason == "too_many_stations")
        for verdicts in outcome.verdicts:
            own = verdicts.row >= 0
            rows = verdicts.row[own]
            self._judged[rows] = True
            for name, column in self._numbers.items():
                column[rows] = getattr(verdicts, name)[own]
            for name, column in self._words.items():
                words = getattr(verdicts, name)
                given = words.astype(np.bool_) & own
                column[verdicts.row[given]] = [self._word(word) for word in words[given].tolist()]
            self._add_flags(verdicts, own)

    def _word(self, word: str) -> int:
        return self._vocabulary.setdefault(word, len(self._vocabulary))

    def _add_flags(self, verdicts: Verdicts, own: Array) -> None:
        starts = np.flatnonzero(np.append(True, verdicts.station[1:] != verdicts.station[:-1]))
        layouts: dict[tuple[str, ...], int] = {}
        numbers = [layouts.setdefault(names, len(layouts)) for names in verdicts.variables[starts]]
        layout = np.repeat(numbers, np.diff(starts, append=len(own)))
        for names, number in layouts.items():
            chosen = own & (layout == number)
            rows = verdicts.row[chosen]
            for name, flags in zip(names, verdicts.flags[chosen].T, strict=True):
                if name not in self._flags:
                    self._flags[name] = np.zeros(len(self._judged), np.uint8)
                self._flags[name][rows] = flags

    def write(self, path: Path) -> None:
        history = self._history
        refused = np.array([series.station in self._refused for series in history.series])[history.index]
        self._words["reason"][~self._judged] = self._word("duplicate")
        parts = np.array([bool(series.join) for series in history.series])[history.index]
        self._words["reason"][~self._judged & parts] = self._word("joined")
        self._words["reason"][~self._judged & refused] = self._word("too_many_stations")
        stations = pl.Series([as_text(series.station) for series in history.series], dtype=pl.String)
        vocabulary = pl.Series([word and as_text(word) for word in self._vocabulary], dtype=pl.String)
        in_file = dict.fromkeys(name for series in history.series for name in series.variables if name in self._flags)
        values = _values(history)
        columns = {
            "time": self._times.result()["time"],
            "station": stations.gather(history.index),
            "score": pl.Series(self._numbers["score"].round(3), nan_to_null=True),
            "anomaly": pl.Series(self._numbers["anomaly"]),
            "alert": pl.Series(self._numbers["alert"]),
            **{name: vocabulary.gather(words) for name, words in self._words.items()},
            "expected": pl.Series(self._numbers["expected"], nan_to_null=True),
            **{name: pl.Series(self._numbers[name]).replace(0, None) for name in self._numbers.keys() & {"cluster"}},
            **dict(zip(map(as_text, value_columns(list(values))), values.values(), strict=True)),
            **{f"flag_{name}": pl.Series(self._flags[name]).replace(0, None) for name in in_file | self._flags},
            "line": pl.Series(self._lines),
        }
        pl.DataFrame(columns).write_csv(path)


def _values(history: Batch) -> dict[str, pl.Series]:
    """As they were read, so a repeated row has them too."""
    layouts: dict[tuple[str, ...], int] = {}
    layout = np.array([layouts.setdefault(series.variables, len(layouts)) for series in history.series])[history.index]
    columns: dict[str, Array] = defaultdict(lambda: np.full(len(history), np.nan))
    for names, number in layouts.items():
        rows = layout == number
        for place, name in enumerate(names):
            np.copyto(columns[name], history.values[:, place], where=rows)
    return {name: pl.Series(column, nan_to_null=True) for name, column in columns.items()}
