"""The labelled records. They belong to other people; docs/accuracy.md says where each comes from."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from kmwatch.inputs import Batch, Series
from tests.records import RECORDS

FOLDER = RECORDS / "labelled"


class Record(NamedTuple):
    name: str
    batch: Batch
    labels: np.ndarray

    @property
    def family(self) -> str:
        return self.name.partition("-")[0]

    @property
    def complete(self) -> np.ndarray:
        return ~np.isnan(self.batch.values).any(axis=1)

    @property
    def measured(self) -> np.ndarray:
        """The values, less any depth, with missing ones carried forward."""
        series = self.batch.series[0]
        frame = pl.DataFrame(self.batch.values, schema=list(series.variables), nan_to_null=True)
        return frame.drop(series.depth or []).fill_null(strategy="forward").fill_null(0).to_numpy()


def load_records(folder: Path = FOLDER) -> list[Record]:
    records = []
    for path in sorted(folder.rglob("*.csv*"), key=lambda path: path.name):
        frame = pl.read_csv(path, infer_schema=False).cast({"label": pl.Int8})
        frame = frame.with_columns(pl.col("time").str.to_datetime(time_zone="UTC")).sort("time", maintain_order=True)
        time, values = frame["time"].dt.epoch("us").to_numpy(), frame.drop("time", "label").cast(pl.Float64)
        series = Series("station", tuple(values.columns), depth="pres" if path.name.startswith("argo-") else None)
        batch = Batch([series], np.zeros(len(time), np.int32), time, values.to_numpy(order="c"), int(time.max()))
        records.append(Record(path.name.partition(".")[0], batch, frame["label"].to_numpy() == 1))
    return records
