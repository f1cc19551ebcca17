"""Checks that look only at the few values that have stepped far."""

from abc import abstractmethod
from dataclasses import dataclass

from kmcore.stream.moves import Moves
from kmcore.stream.signals import SeriesSignals
from kmwatch.engine.checks.check import Readings, Weighed
from kmwatch.engine.checks.evidence import Evidence, Found, report


@dataclass(eq=False)
class OnMoves(Weighed[SeriesSignals]):
    @abstractmethod
    def scan(self, readings: Readings, signals: SeriesSignals, moves: Moves) -> None:
        """It should be `compiled`, and `weigh` each move."""

    def find(self, readings: Readings, signals: SeriesSignals) -> Evidence | None:
        if signals.moves is None:
            return None
        self.scan(readings, signals, signals.moves)
        return readings.found.collect()


def weigh(
    check: OnMoves, found: Found, moves: Moves, move: int, ratio: float, expected: float, observed: float
) -> None:
    """`ratio` is the move's size over what is enough."""
    strength = ratio * check.sensitivity[moves.slot[move], moves.variable[move]]
    if strength >= check.least:
        report(found, (moves.row[move], moves.variable[move]), strength, expected, observed, True)
