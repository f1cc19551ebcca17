"""Copies of the stations' state, for people."""

from collections.abc import Iterator

import numpy as np

from kmcore.stream.columns import Array
from kmcore.stream.statistics import or_else
from kmwatch.engine import alerts
from kmwatch.engine.bank import Bank
from kmwatch.engine.timeline import note_on
from kmwatch.engine.verdicts import lessons
from kmwatch.views import Detail, Summary


def latest_values(bank: Bank, slots: Array) -> Array:
    return or_else(bank.timeline.last_values[slots], bank.scorer.current(slots))


def summarise(bank: Bank, slots: Array) -> Iterator[Summary]:
    """Copies what it needs now, and builds the summaries as they are asked for."""
    timeline = bank.timeline
    slots = slots[(timeline.count[slots] > 0) | bank.troubled[slots]]
    weights = bank.scorer.values.weights[slots]
    columns = (
        timeline.count[slots],
        bank.anomalies[slots],
        bank.score[slots],
        timeline.newest_times(slots),
        timeline.arrival[slots],
        timeline.gap[slots],
        bank.scorer.fitted_time[slots],
        np.where(bank.pace.silent[slots, None], np.nan, latest_values(bank, slots)),
        np.where(weights > 0, weights, np.nan) / np.maximum(weights.sum(axis=1, keepdims=True), 1e-9),
        bank.flags[slots],
        bank.low[slots],
        bank.high[slots],
    )
    stations = [
        (
            s.name,
            s.state or "warming",
            s.variables,
            s.units,
            tuple(map(alerts.so_far, s.told())) if s.incidents else (),
            tuple(lessons(s, bank.detector.checks)) if s.verdicts else (),
            s.maintained() if s.maintenance else {},
            s.cluster,
            s.grade,
        )
        for s in map(bank.stations.__getitem__, slots.tolist())
    ]

    def build() -> Iterator[Summary]:
        for station, *numbers in zip(stations, *(column.tolist() for column in columns), strict=True):
            name, state, variables, units, incidents, taught, maintenance, cluster, grade = station
            readings, anomalies, score, last_time, last_arrival, gap, fitted_at, values, shares, flags, low, high = (
                numbers
            )
            yield Summary(
                station=name,
                state=state,
                readings=readings,
                anomalies=anomalies,
                score=score,
                last_time=last_time,
                last_arrival=last_arrival,
                fitted_at=int(fitted_at) if fitted_at == fitted_at else None,
                variables=variables,
                units=units,
                values=values[: len(variables)],
                weights=shares[: len(variables)],
                incidents=incidents,
                maintenance=maintenance,
                cluster=cluster,
                grade=grade,
                lessons=taught,
                flags=flags[: len(variables)],
                low=low[: len(variables)],
                high=high[: len(variables)],
                note=note_on(gap),
            )

    return build()


def describe(bank: Bank, slot: int) -> Detail | None:
    """A reading with a bad clock is shown at the time that a good one would have given."""
    timeline, width = bank.timeline, bank.variable_count
    if (summary := next(summarise(bank, np.array([slot])), None)) is None:
        return None
    time, values, flags = timeline.recent(slot)
    normal = bank.scorer.normal(slot, values)
    low, high = (np.broadcast_to(edge, values.shape)[:, :width].copy() for edge in (normal.low, normal.high))
    return Detail(
        summary,
        time,
        values[:, :width],
        flags[:, :width],
        low,
        high,
        normal.centres[:, :width],
        normal.shares.astype(np.float64),
        bank.stations[slot].depth,
    )
