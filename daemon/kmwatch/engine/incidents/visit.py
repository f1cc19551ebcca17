"""One station under review: the row that has been reached, and what is written down about it."""

from typing import Any, NamedTuple

from kmcore.stream.columns import Array
from kmcore.stream.signals import SeriesSignals, Signals
from kmcore.stream.statistics import known_or
from kmcore.stream.tuning import SHORTEST_DAY
from kmwatch.config.rules import Variable
from kmwatch.engine.alerts import NAN
from kmwatch.engine.checks.check import WHOLE_STATION, Cell, Check, Finding, Readings
from kmwatch.engine.detector import Detector, Examination
from kmwatch.engine.incidents.manners import MANNERS
from kmwatch.engine.station import Incident, Station, Worst
from kmwatch.events import Alert, Kind
from kmwatch.times import DAY, micros


class Decision(NamedTuple):
    """What a row is evidence of."""

    incident: str | None
    """None if the variable pages nobody."""
    kind: Kind
    variable: int
    reason: str
    expected: float


class Review(NamedTuple):
    alerts: list[Alert]
    decisions: dict[int, Decision]
    """By row."""
    incident: Array
    """For each row, the id of an incident that is open, or None."""
    flags: Array
    """[row, variable]: the QARTOD flag of a value that is thought wrong, and zero elsewhere."""
    learnable: Array
    visited: list[int]
    """The slots in which an incident may have opened or closed."""


class _Retired(Check[Signals]):
    """Stands for the check of an incident that opened under other settings."""

    def find(self, readings: Readings, signals: Signals) -> None:
        return None


_RETIRED = _Retired()


class Visit:
    def __init__(
        self, detector: Detector, examination: Examination, result: Review, station: Station, slot: int
    ) -> None:
        self.checks, self.policy, self.result, self.station = detector.checks, detector.policy, result, station
        self.readings, self.signals = examination.readings, examination.signals
        self.patience = micros(self.policy.detection.rebaseline_after)
        self._settings: dict[int, Variable | None] = {WHOLE_STATION: None}
        self.interval, self.young = 0.0, False
        if isinstance(self.signals, SeriesSignals):
            self.interval = known_or(self.signals.steps.interval.item(slot), 0.0)
            self.young = (
                self.signals.baseline.summaries.age.item(slot) * max(DAY, SHORTEST_DAY * self.interval) < MANNERS.youth
            )

    def move_to(self, row: int) -> None:
        self.row = row
        self.time: int = self.readings.time.item(row)
        self.now: int = self.readings.latest.item(row)
        """Messages are dated by the reading's time, and durations run by the present, which is later if it is late."""
        self.values: list[float] = [*self.readings.values[row].tolist(), 0.0]
        """The last is at `WHOLE_STATION`, which is never without one."""
        self.departures: list[float] = [*self.signals.departure[row].tolist(), NAN]
        self.opened: list[Incident] = []
        """By this row."""

    def has_value(self, variable: int) -> bool:
        return self.values[variable] == self.values[variable]

    def cell(self, variable: int) -> Cell[Any]:
        return Cell(self.readings, self.signals, self.row, variable, self.values[variable])

    def settings(self, variable: int) -> Variable | None:
        if variable not in self._settings:
            self._settings[variable] = self.policy.settings_of(self.station.variables[variable])
        return self._settings[variable]

    def opener(self, incident: Incident) -> Check[Any]:
        return self.checks.get(incident.check, _RETIRED)

    def has_paged(self) -> bool:
        return any(not incident.quiet for incident in self.opened)

    def flag(self, variable: int, flag: int) -> None:
        if flag > self.result.flags.item(self.row, variable):
            self.result.flags[self.row, variable] = flag

    def decide(self, incident: Incident, finding: Finding, kind: Kind, *, overrule: bool) -> None:
        """A row is put down to its first evidence, except that what pages comes before what does not."""
        earlier = self.result.decisions.get(self.row)
        if earlier is None or (not incident.quiet and (overrule or earlier.incident is None)):
            told = None if incident.quiet else incident.opening["id"]
            decision = Decision(told, kind, finding.variable, finding.check.reason, finding.expected)
            self.result.decisions[self.row] = decision

    def note_worst(self, incident: Incident, variable: int, value: float) -> None:
        if (name := self.station.variables[variable]) != incident.opening["variable"]:
            size = abs(self.departures[variable])
            incident.others[name] = max(incident.others.get(name, 0), size if size == size else 0)
        elif incident.worst is None or self._is_farther(incident, value, incident.worst.value):
            incident.worst = Worst(value, self.time)

    def _is_farther(self, incident: Incident, value: float, worst: float) -> bool:
        expected, first = incident.opening["expected"], incident.opening["observed"]
        if expected is None or first is None:
            return False
        if self.opener(incident).binding:  # however far inside a limit, a value is not worse than one beyond it
            return (value - worst) * (first - expected) > 0
        return abs(value - expected) > abs(worst - expected)
