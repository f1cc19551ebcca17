"""Prometheus metrics, built at each scrape so that a reading costs nothing and a forgotten station leaves no trace."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from itertools import product
from math import isfinite
from typing import get_args

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from kmwatch.events import Kind, Severity
from kmwatch.times import SECOND
from kmwatch.views import Daemon, ServiceStats, Summary, Timing
from kmwatch.web.fleet import count_states, current_values, worst_first

_VERSION = version("kmwatch")
_STATION_HELP = {
    "state": "1 for the state that the station is in.",
    "incidents": "Incidents open at the station.",
    "readings_total": "Distinct readings accepted from the station.",
    "anomalies_total": "The station's readings that broke the three-sigma rule or failed a check.",
    "score": "The latest reading's distance from its nearest cluster, in standard deviations above the mean.",
    "last_seen_timestamp_seconds": "When the latest reading arrived.",
    "last_reading_timestamp_seconds": "The latest reading's own time.",
    "model_timestamp_seconds": "The time of the newest reading that the models have learnt from.",
    "maintenance_end_timestamp_seconds": "When maintenance ends, for one variable or the whole station.",
    "value": "The variable's current value. Absent while the station is silent.",
    "flag": "The QARTOD flag of the variable's latest value: 1 good, 2 not evaluated, 3 suspect, 4 fail, 9 missing.",
    "expected_low": "The least that the variable's latest value was expected to be.",
    "expected_high": "The most that the variable's latest value was expected to be.",
    "weight": "The variable's MIWAS weight in the model of values.",
    "cluster": "The latest reading's water-quality cluster.",
    "grade": "1 for the standard's grade of the latest reading.",
}

_Series = tuple[str, dict[str, str], float]


def create_registry(daemon: Daemon, max_series: int, others: Sequence[Collector] = ()) -> CollectorRegistry:
    registry = CollectorRegistry()
    for collector in (_Collector(daemon, max_series), *others):
        registry.register(collector)
    ProcessCollector(registry=registry)
    return registry


class _Collector:
    def __init__(self, daemon: Daemon, max_series: int) -> None:
        self._daemon = daemon
        self._max_series = max_series

    def collect(self) -> Iterator[Metric]:
        fleet = worst_first(self._daemon.fleet())
        yield from _service(self._daemon.stats())
        yield from _totals(fleet)
        yield from _stations(fleet, self._max_series)


def _service(stats: ServiceStats) -> Iterator[Metric]:
    yield _by("build_info", "1 for the version that is running.", "version", {_VERSION: 1})
    yield _one("ready", "1 when subscribed and able to store readings and publish alerts.", not stats.problems)
    yield _one("broker_connected", "1 while connected to the broker.", stats.connected)
    yield _one("paused", "1 while readings are left with the broker because they cannot be stored.", stats.paused)
    yield _one("messages_total", "Messages received from the broker.", stats.messages)
    yield _one("readings_total", "Distinct readings accepted.", stats.readings)
    yield _one("anomalies_total", "Readings that broke the three-sigma rule or failed a check.", stats.anomalies)
    yield _one("duplicates_total", "Repeated readings dropped.", stats.duplicates)
    yield _one("late_readings_total", "Readings that came after a newer one.", stats.late)
    yield _one("incidents_total", "Incidents opened.", stats.incidents)
    yield _by("rejected_total", "Messages and readings refused.", "reason", stats.rejected)
    yield _one("lag_seconds", "From the newest reading's own time to its commit.", stats.lag)
    yield _histogram("latency_seconds", "From a message's receipt to its commit.", stats.latency)
    yield _histogram("refit_seconds", "Time taken to refit a station's models.", stats.refits)
    yield _by("outbox_messages", "Messages waiting to be delivered.", "destination", stats.outbox)
    yield _by("outbox_dropped_total", "Messages given up undelivered.", "destination", stats.outbox_dropped)
    yield _by("delivery_failures_total", "Attempts to deliver that failed.", "destination", stats.delivery_failures)
    yield _one("state_bytes", "The size of the state on disk.", stats.state_bytes)
    yield _one("archive_bytes", "The size of the archive's files.", stats.archive.size)
    if stats.archive.since is not None:
        yield _one("archive_start_timestamp_seconds", "How far back the archive goes.", stats.archive.since / SECOND)
    if stats.broker_dropped is not None:
        yield _one("broker_dropped_total", "Messages that the broker says it has dropped.", stats.broker_dropped)


def _totals(fleet: Sequence[Summary]) -> Iterator[Metric]:
    states = {str(state): count for state, count in count_states(fleet).items()}
    yield _by("stations", "Stations in each state.", "state", states)
    counts = Counter((incident["severity"], incident["kind"]) for summary in fleet for incident in summary.incidents)
    incidents = _family("open_incidents", "Incidents that are open.", "severity", "kind")
    for labels in product(get_args(Severity), get_args(Kind)):
        incidents.add_metric(labels, counts[labels])
    yield incidents


def _stations(fleet: Sequence[Summary], room: int) -> Iterator[Metric]:
    """Each part is exported for every station before the next part for any, and whole or not at all."""
    families = {name: _family(f"station_{name}", text) for name, text in _STATION_HELP.items()}
    parts = {"state": _state, "details": _details, "ranges": _ranges}
    exported = dict.fromkeys(parts, 0)
    for part, summary in product(parts, fleet):
        series = list(parts[part](summary))
        room -= len(series)
        if room < 0:
            break
        exported[part] += 1
        for name, labels, value in series:
            families[name].add_sample(f"kmwatch_station_{name}", {"station": summary.station, **labels}, value)
    yield from families.values()
    omitted = {part: len(fleet) - count for part, count in exported.items()}
    yield _by("stations_omitted", "Stations whose series were left out for metrics.max_series.", "part", omitted)


def _state(summary: Summary) -> Iterator[_Series]:
    yield "state", {"state": summary.state}, 1
    if summary.incidents:
        counts = Counter((a["severity"], a["kind"], a["reason"], a["variable"] or "") for a in summary.incidents)
        for (severity, kind, reason, variable), count in counts.items():
            yield "incidents", {"severity": severity, "kind": kind, "reason": reason, "variable": variable}, count


def _details(summary: Summary) -> Iterator[_Series]:
    yield "readings_total", {}, summary.readings
    yield "anomalies_total", {}, summary.anomalies
    yield "last_seen_timestamp_seconds", {}, summary.last_arrival / SECOND
    yield "last_reading_timestamp_seconds", {}, summary.last_time / SECOND
    if summary.fitted_at is not None:
        yield "model_timestamp_seconds", {}, summary.fitted_at / SECOND
    for variable, until in summary.maintenance.items():
        yield "maintenance_end_timestamp_seconds", {"variable": variable or ""}, until / SECOND
    for variable, weight in zip(summary.variables, summary.weights, strict=True):
        if weight == weight:
            yield "weight", {"variable": variable}, weight
    for variable, unit, value in current_values(summary):
        yield "value", {"variable": variable, "unit": unit}, value
    if summary.state != "silent":
        if summary.score == summary.score:
            yield "score", {}, summary.score
        if summary.cluster:
            yield "cluster", {}, summary.cluster
        if summary.grade:
            yield "grade", {"grade": summary.grade}, 1


def _ranges(summary: Summary) -> Iterator[_Series]:
    if summary.state != "silent":
        for name, numbers in (("flag", summary.flags), ("expected_low", summary.low), ("expected_high", summary.high)):
            for variable, number in zip(summary.variables, numbers, strict=False):
                if isfinite(number):
                    yield name, {"variable": variable}, number


def _family(name: str, text: str, *labels: str) -> CounterMetricFamily | GaugeMetricFamily:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    return kind(f"kmwatch_{name}", text, labels=labels)


def _one(name: str, text: str, value: float) -> Metric:
    family = _family(name, text)
    family.add_metric([], value)
    return family


def _by(name: str, text: str, label: str, values: Mapping[str, int]) -> Metric:
    family = _family(name, text, label)
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def _histogram(name: str, text: str, timing: Timing) -> Metric:
    buckets = [(floatToGoString(bound), count) for bound, count in timing.buckets]  # type: ignore[no-untyped-call]
    return HistogramMetricFamily(f"kmwatch_{name}", text, buckets=buckets, sum_value=timing.total)
