"""The archive's rows: one for each value, so that all files have the same columns whatever the stations measure."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kmwatch.store.parcels import READING, VALUE, WORDS, Parcel, unpack
from kmwatch.views import Action

TIME = pl.Datetime("us", "UTC")
SCHEMA = pl.Schema(
    {
        **{"station": pl.String(), "time": TIME, "tiebreak": pl.Int64()},
        **{"variable": pl.String(), "unit": pl.String(), "value": pl.Float64(), "flag": pl.UInt8()},
        **{"low": pl.Float32(), "high": pl.Float32(), "maintenance": pl.Boolean()},
        **{"score": pl.Float32(), "anomaly": pl.Boolean(), "alert": pl.Boolean(), "late": pl.Boolean()},
        **{"incident": pl.String(), "kind": pl.String(), "blamed": pl.String(), "reason": pl.String()},
        **{"expected": pl.Float32(), "cluster": pl.UInt16(), "grade": pl.String()},
    }
)
KEY = ("station", "time", "tiebreak")
"""The rows of one reading share these, and no others do."""
_STEPS = 10.0 ** np.arange(-31, 30)
"""A tenth of each power of ten from −30."""


def rows_of(parcels: Iterable[Parcel], tiebreak: int, stations: Sequence[str] = ()) -> pl.DataFrame:
    """In the order of `KEY`, with tiebreaks from the one given. Text is categorical, which takes less memory."""
    readings, values, names = _joined(parcels)
    readings = readings.with_columns(first=pl.col("values").cum_sum() - pl.col("values"))
    if stations:
        readings = readings.filter(pl.col("station").is_in(stations))
    place = pl.int_range(pl.len())
    new = (pl.col("station") != pl.col("station").shift()) | (pl.col("time") != pl.col("time").shift())
    readings = readings.sort("station", "time", maintain_order=True).with_columns(
        pl.col("time").cast(TIME),
        pl.col("cluster").replace(0, None),
        pl.col("station").cast(pl.Categorical),
        tiebreak=tiebreak + place - pl.when(new).then(place).otherwise(0).cum_max(),
    )
    counts = readings["values"].to_numpy()
    reading = np.repeat(np.arange(len(readings), dtype=np.uint32), counts)
    values = values.take(np.arange(len(reading)) + (readings["first"].to_numpy() - counts.cumsum() + counts)[reading])
    rows = readings.drop("values", "first", "layout")[reading].with_columns(
        *names[readings["layout"].to_numpy()[reading] + values["column"]],
        *_series(value=values["value"], flag=values["flag"], maintenance=values["maintenance"]),
        *_series(**_rounded(values["low"], values["high"])),
    )
    return rows.select(SCHEMA.names())


def _joined(parcels: Iterable[Parcel]) -> tuple[pl.DataFrame, NDArray[Any], pl.DataFrame]:
    """The readings, their values, and the variables' names and units. A reading's `layout` is where its names start."""
    stations: list[str] = []
    words: dict[str, tuple[list[int], list[str]]] = {name: ([], []) for name in WORDS}
    names: list[tuple[str | None, str | None]] = []
    starts: dict[tuple[str, ...], int] = {}
    layouts: list[int] = []
    firsts, counts, of_readings, of_values, total = [], [], [], [], 0
    for head, readings, values in map(unpack, parcels):
        firsts.append(len(stations))
        counts.append(len(readings) // READING.itemsize)
        of_readings.append(readings)
        of_values.append(values)
        for name in words.keys() & head.keys():
            words[name][0].extend(total + row for row in head[name][0])
            words[name][1].extend(head[name][1])
        total += counts[-1]
        own = []
        for variables, units in head["layouts"]:
            own.append(starts.setdefault((*variables, "", *units), len(names)))
            if own[-1] == len(names):
                names += [(name, unit or None) for name, unit in zip(variables, units, strict=False)] or [(None, None)]
        stations += head["station"]
        layouts += map(own.__getitem__, head["layout"])
    array = np.frombuffer(b"".join(of_readings), READING)
    named = np.repeat(np.array(firsts, np.int64), counts) + array["station"]
    numbers = _series(
        **{name: array[name] for name in ("time", "expected", "anomaly", "alert", "late", "cluster")},
        score=np.where(np.abs(array["score"]) < 1e6, array["score"].clip(-1e6, 1e6).round(3), array["score"]),
        values=array["values"].astype(np.int64),
        layout=np.array(layouts, np.int64)[named],
    )
    return (
        pl.DataFrame(
            [
                *numbers,
                pl.Series("station", stations).gather(named),
                *(_filled(name, len(array), *words[name]) for name in words),
            ]
        ),
        np.frombuffer(b"".join(of_values), VALUE),
        pl.DataFrame(names, dict.fromkeys(("variable", "unit"), pl.Categorical), orient="row"),
    )


def _filled(name: str, length: int, rows: list[int], words: list[str]) -> pl.Series:
    places = np.zeros(length, np.uint32)
    places[rows] = np.arange(1, len(rows) + 1)
    return pl.Series(name, [None, *words], pl.Categorical).gather(places)


def _series(**arrays: NDArray[Any]) -> list[pl.Series]:
    return [pl.Series(name, np.ascontiguousarray(array), nan_to_null=True) for name, array in arrays.items()]


def _rounded(low: NDArray[np.float32], high: NDArray[np.float32]) -> dict[str, NDArray[np.float32]]:
    """To two digits of the range's width. The digits beyond say nothing, and would take half of the archive."""
    with np.errstate(all="ignore"):
        step = _STEPS[np.nan_to_num(np.log10(high - low) + 30, posinf=0).clip(0, len(_STEPS) - 1).astype(np.uint8)]
        return {
            name: (np.rint(edge / step) * step + 0.0).astype(np.float32)
            for name, edge in (("low", low), ("high", high))
        }


def between(start: int | None, end: int | None) -> pl.Expr:
    bounds = [pl.col("time") >= pl.lit(start, TIME)] if start is not None else []
    bounds += [pl.col("time") < pl.lit(end, TIME)] if end is not None else []
    return pl.all_horizontal(bounds) if bounds else pl.lit(True)


def time_span(rows: pl.DataFrame) -> tuple[int, int] | None:
    times = rows["time"].to_physical().to_numpy()
    return (int(times.min()), int(times.max())) if len(times) else None


def under_maintenance(periods: Iterable[Action], span: tuple[int, int] | None) -> pl.Expr:
    """The column `maintenance`, with those of the periods marked that touch the rows' span of time."""
    stations = defaultdict(list)
    for period in periods:
        if span and period.start <= span[1] and span[0] < period.until:
            stations[period.start, period.until, period.variable].append(period.station)
    marks = [
        between(start, until)
        & pl.col("station").is_in(names)
        & (pl.lit(True) if variable is None else pl.col("variable").eq_missing(variable))
        for (start, until, variable), names in stations.items()
    ]
    return pl.any_horizontal("maintenance", *marks).alias("maintenance")
