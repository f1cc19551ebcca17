"""Simulated buoys and river stations. Nothing here was measured: it is sine waves, noise and faults put in on purpose.

>>> record = simulate("river", 1000, seed=1, faults=[Fault("step", "ph", start=800, length=40)])
>>> record.values.shape, int(record.faulty.sum())
((1000, 5), 40)
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kmwatch.events import number
from kmwatch.inputs import Batch, Series
from kmwatch.times import DAY, MINUTE, iso, micros

Kind = Literal["buoy", "river"]

START = micros(datetime(2020, 1, 1, tzinfo=UTC))
INTERVAL = 15 * MINUTE
_TIDE_DAYS = 12.42 / 24
_SPRING_NEAP_DAYS = 14.77


class _Sensor(NamedTuple):
    name: str
    unit: str
    decimals: int
    mean: float
    noise: float
    sun: float
    tide: float
    weather: float

    @property
    def swing(self) -> float:
        return abs(self.sun) + abs(self.tide) + abs(self.weather) + self.noise


_SENSORS: dict[Kind, tuple[_Sensor, ...]] = {
    "river": (
        _Sensor("temperature", "°C", 2, 14.0, noise=0.03, sun=1.2, tide=0, weather=0.6),
        _Sensor("ph", "", 2, 7.7, noise=0.008, sun=0.16, tide=0, weather=0.04),
        _Sensor("do", "mg/L", 2, 9.2, noise=0.03, sun=0.9, tide=0, weather=-0.2),
        _Sensor("conductivity", "µS/cm", 1, 430.0, noise=1.0, sun=-6, tide=0, weather=12),
        _Sensor("turbidity", "NTU", 1, 9.0, noise=0.25, sun=0.6, tide=0, weather=-1.2),
    ),
    "buoy": (
        _Sensor("temperature", "°C", 2, 16.5, noise=0.02, sun=0.5, tide=-0.35, weather=0.4),
        _Sensor("salinity", "PSU", 2, 31.0, noise=0.03, sun=0, tide=1.1, weather=0.3),
        _Sensor("ph", "", 3, 8.05, noise=0.004, sun=0.04, tide=0.025, weather=0.01),
        _Sensor("do", "mg/L", 2, 8.1, noise=0.03, sun=0.55, tide=0.2, weather=-0.12),
        _Sensor("turbidity", "NTU", 1, 6.0, noise=0.2, sun=0, tide=-1.4, weather=-0.6),
        _Sensor("chlorophyll", "µg/L", 2, 4.2, noise=0.08, sun=0.8, tide=-0.4, weather=0.4),
    ),
}


class Fault(NamedTuple):
    """A fault in rows `start` to `start + length`. A spike is a step of length 1; a pulse passes like a spill."""

    kind: Literal["step", "pulse", "drift", "noise", "stuck", "missing"]
    variable: str
    start: int
    length: int = 1
    size: float = 4.0
    """In multiples of the variable's natural swing about its mean; it may be negative."""


@dataclass(frozen=True, slots=True)
class Record:
    """One station's readings, with a column of `values` for each variable."""

    variables: tuple[str, ...]
    units: tuple[str, ...]
    time: NDArray[np.int64]
    values: NDArray[np.float64]
    faulty: NDArray[np.bool_]

    def message(self, row: int) -> dict[str, str | float | None]:
        """A row as the flat JSON that the daemon takes by default."""
        values = map(number, self.values[row])
        return {"time": iso(self.time.item(row)), **dict(zip(self.variables, values, strict=True))}

    def batch(self, station: str) -> Batch:
        """Every row, arriving at the time of the last."""
        series = [Series(station, self.variables, self.units)]
        return Batch(series, np.zeros(len(self.time), np.int32), self.time, self.values, self.time.item(-1))


def simulate(
    kind: Kind, rows: int, *, seed: int = 0, start: int = START, interval: int = INTERVAL, faults: Iterable[Fault] = ()
) -> Record:
    """The same arguments give the same record, and asking for more rows leaves the earlier ones as they were."""
    sensors = _SENSORS[kind]
    names = tuple(sensor.name for sensor in sensors)
    time = start + interval * np.arange(rows, dtype=np.int64)
    values = _healthy(sensors, time / DAY, np.random.default_rng(seed))
    faulty = np.zeros(rows, np.bool_)
    for fault in faults:
        column, span = names.index(fault.variable), slice(fault.start, fault.start + fault.length)
        _inject(fault, values[span, column], sensors[column].swing, np.random.default_rng([seed, fault.start]))
        faulty[span] = True
    for column, sensor in enumerate(sensors):
        values[:, column] = values[:, column].clip(min=0).round(sensor.decimals)
    return Record(names, tuple(sensor.unit for sensor in sensors), time, values, faulty)


def _healthy(sensors: tuple[_Sensor, ...], days: NDArray[np.float64], rng: np.random.Generator) -> NDArray[np.float64]:
    def wave(period: float) -> NDArray[np.float64]:
        return np.sin(2 * np.pi * (days / period + rng.random()))

    weather = (wave(rng.uniform(2, 3)) + wave(rng.uniform(4, 6)) + wave(rng.uniform(8, 11))) / 3
    sun = np.cos(2 * np.pi * (days - 15 / 24)) * (1 + 0.15 * wave(rng.uniform(3, 5)))
    tide = wave(_TIDE_DAYS) * (1 + 0.2 * wave(_SPRING_NEAP_DAYS))
    means = [sensor.mean + sensor.swing * rng.uniform(-0.5, 0.5) for sensor in sensors]
    gains = np.array([(sensor.sun, sensor.tide, sensor.weather) for sensor in sensors])
    values = rng.normal(means, [sensor.noise for sensor in sensors], (len(days), len(sensors)))
    for driver, gain in zip((sun, tide, weather), gains.T, strict=True):
        values += np.outer(driver, gain)
    return values


def _inject(fault: Fault, values: NDArray[np.float64], swing: float, rng: np.random.Generator) -> None:
    match fault.kind:
        case "step":
            values += fault.size * swing
        case "pulse":
            phase = 6 * np.arange(1, len(values) + 1) / fault.length  # 1 at its peak
            values += fault.size * swing * (phase * np.exp(1 - phase)) ** 2
        case "drift":
            values += fault.size * swing * np.arange(1, len(values) + 1) / fault.length
        case "noise":
            values += rng.normal(0, abs(fault.size) * swing, len(values))
        case "stuck":
            values[:] = values[:1]
        case "missing":
            values[:] = np.nan
