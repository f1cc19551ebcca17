"""The verdicts as a CSV, with one row for each input row, in input order."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Executor, Future
from typing import IO

import numpy as np
import polars as pl

from kmcore.stream.columns import Array
from kmwatch.engine import Engine
from kmwatch.events import Outcome, Verdicts
from kmwatch.replay.history import History
from kmwatch.replay.sorter import PLACE, Sorter
from kmwatch.spreadsheet import as_text, value_columns
from kmwatch.times import SECOND

ROWS_AT_ONCE = 32_768


class Sheet:
    """Each part of the history is written once all its rows are settled, by `helper`, while the engine goes on."""

    def __init__(self, stream: IO[bytes], history: History, engine: Engine, helper: Executor, *, classes: bool) -> None:
        self._stream, self._history, self._engine, self._helper = stream, history, engine, helper
        self._first, self._sorter = engine.rows_given, Sorter(history.starts)
        self._stations = pl.Series([as_text(series.station) for series in history.series], dtype=pl.String)
        self._names = dict.fromkeys(series.station for series in history.series)
        layouts: dict[tuple[str, ...], int] = {}
        self._layout_of = np.array([layouts.setdefault(series.variables, len(layouts)) for series in history.series])
        self._layouts, self._variables = [*layouts], [*dict.fromkeys(name for names in layouts for name in names)]
        self._numbers = ["score", "anomaly", "alert", "expected", *["cluster"] * classes]
        self._words = ["incident", "variable", "reason", "kind", *["grade"] * classes]
        self._vocabulary: dict[str | None, int] = {None: 0}
        """Words wait as their places in it, since most are blank and the rest repeat."""
        self._refused: set[str] = set()
        self._verdicts: list[Verdicts] = []
        self._waiting = self._written = 0
        known = [name for station in self._names if station in engine for name in engine.station(station).variables]
        self._job: Future[None] = helper.submit(self._begin, known)

    def add(self, outcome: Outcome) -> None:
        self._refused.update(station for reason, station in outcome.refused if reason == "too_many_stations")
        self._verdicts += outcome.verdicts
        self._waiting += outcome.accepted
        if self._waiting >= ROWS_AT_ONCE:
            self._hand_over()

    def finish(self) -> None:
        self._hand_over()
        self._job.result()

    def _hand_over(self) -> None:
        engine = self._engine
        held = [row.row for name in self._names if name in engine for row in engine.station(name).held]
        settled = min((row for row in held if row >= self._first), default=engine.rows_given) - self._first
        self._job.result()
        self._job = self._helper.submit(self._write, self._verdicts, settled, frozenset(self._refused))
        self._verdicts, self._waiting = [], 0

    def _begin(self, known: Sequence[str]) -> None:
        """The header comes before any verdict. A variable has flags if it has a value, or its station has had one."""
        history, measured, fraction = self._history, set(known), False
        for rows in history.parts():
            fraction = fraction or bool((rows["time"].to_numpy() % SECOND).any())
            if not measured.issuperset(self._variables):
                measured.update(name for name, values in self._values(rows).items() if values.count())
        self._flagged = [name for name in dict.fromkeys([*self._variables, *known]) if name in measured]
        self._time_format = f"%Y-%m-%dT%H:%M:%S{'%.6f' * fraction}Z"
        self._last_turns = np.maximum.reduceat(history.turns(), history.starts)
        self._parts = history.parts()

    def _write(self, judged: Sequence[Verdicts], settled: int, refused: frozenset[str]) -> None:
        """`settled` rows, in time order, have had any verdict that they will get."""
        if judged:
            self._sorter.put(self._compact(judged))
        while self._written < len(self._last_turns) and self._last_turns[self._written] < settled:
            table = self._table(next(self._parts), refused)
            table.write_csv(self._stream, include_header=not self._written, datetime_format=self._time_format)
            self._written += 1

    def _compact(self, judged: Sequence[Verdicts]) -> pl.DataFrame:
        def joined(name: str) -> Array:
            return np.concatenate([getattr(verdicts, name) for verdicts in judged])

        row = joined("row")
        columns = {name: joined(name) for name in self._numbers}
        columns["score"] = columns["score"].astype(np.float32).round(3)
        for name in self._words:
            columns[name] = np.concatenate([self._coded(getattr(verdicts, name)) for verdicts in judged])
        columns |= {f"flag_{name}": flags for name, flags in _flags(judged).items()} | {PLACE: row.astype(np.uint32)}
        return pl.DataFrame({name: column[row >= 0] for name, column in columns.items()}, nan_to_null=True)

    def _coded(self, words: Array) -> Array:
        rows, codes, known = words.nonzero()[0], np.zeros(len(words), np.uint32), self._vocabulary
        codes[rows] = [known.setdefault(word, len(known)) for word in words[rows].tolist()]
        return codes

    def _values(self, rows: pl.DataFrame) -> dict[str, pl.Series]:
        """Of the variables that these rows' series have. They are as they were read, so a repeated row has them too."""
        layout = self._layout_of[rows["index"].to_numpy()]
        found: dict[str, Array] = defaultdict(lambda: np.full(len(rows), np.nan))
        for number in np.bincount(layout).nonzero()[0]:
            chosen = layout == number
            for place, name in enumerate(self._layouts[number]):
                np.copyto(found[name], rows[str(place)].to_numpy(), where=chosen)
        return {name: pl.Series(values, nan_to_null=True) for name, values in found.items()}

    def _table(self, rows: pl.DataFrame, refused: frozenset[str]) -> pl.DataFrame:
        start, index = self._history.starts[self._written], rows["index"]
        verdicts = self._sorter.take(self._written)
        if len(verdicts) < len(rows):
            places = pl.int_range(start, start + len(rows), dtype=pl.UInt32, eager=True).to_frame(PLACE)
            verdicts = places.join(verdicts, PLACE, "left", maintain_order="left")

        blank, values = pl.Series(dtype=pl.UInt8).clear(len(rows)), self._values(rows)

        def given(name: str, kind: type[pl.DataType]) -> pl.Series:
            return verdicts.get_column(name, default=blank).cast(kind)

        def counted(name: str) -> pl.Series:
            """From 1, with 0 for none."""
            if not (column := verdicts.get_column(name, default=blank)).max():
                return blank
            return column.replace(0, None) if column.min() == 0 else column

        unjudged = pl.Series(
            "too_many_stations" if series.station in refused else "joined" if series.join else "duplicate"
            for series in self._history.series
        )
        vocabulary = pl.Series([word and as_text(word) for word in self._vocabulary], dtype=pl.String)
        words = {name: vocabulary.gather(given(name, pl.UInt32)) for name in self._words}
        anomaly = given("anomaly", pl.UInt8)
        if anomaly.null_count():
            words["reason"] = words["reason"].zip_with(anomaly.is_not_null(), unjudged.gather(index))
        names = map(as_text, value_columns(self._variables))
        return pl.DataFrame(
            {
                "time": rows["time"].cast(pl.Datetime("us")),
                "station": self._stations.gather(index),
                "score": given("score", pl.Float32),
                "anomaly": anomaly.fill_null(0),
                "alert": given("alert", pl.UInt8).fill_null(0),
                **words,
                "expected": given("expected", pl.Float32),
                **{name: counted(name) for name in {"cluster"} & {*self._numbers}},
                **{column: values.get(name, blank) for column, name in zip(names, self._variables, strict=True)},
                **{f"flag_{name}": counted(f"flag_{name}") for name in self._flagged},
                "line": rows["line"],
            }
        )


def _flags(judged: Sequence[Verdicts]) -> dict[str, Array]:
    """By variable, with 0 in the rows of stations that lack it."""
    ends = np.cumsum([len(verdicts.row) for verdicts in judged])
    found: dict[str, Array] = defaultdict(lambda: np.zeros(ends[-1], np.uint8))
    for verdicts, end in zip(judged, ends, strict=True):
        starts = np.flatnonzero(np.append(True, verdicts.station[1:] != verdicts.station[:-1]))
        layouts: dict[tuple[str, ...], int] = {}
        numbers = [layouts.setdefault(names, len(layouts)) for names in verdicts.variables[starts]]
        layout = np.repeat(numbers, np.diff(starts, append=len(verdicts.row)))
        for names, number in layouts.items():
            chosen = layout == number
            for name, flags in zip(names, verdicts.flags.T, strict=True):
                np.copyto(found[name][end - len(layout) : end], flags, where=chosen)
    return found
