"""A step so far beyond the variable's habit that it is told at once."""

from dataclasses import dataclass

from kmcore.stream.compiling import compiled
from kmcore.stream.moves import Moves
from kmcore.stream.signals import SeriesSignals
from kmcore.stream.statistics import known_or
from kmwatch.engine.checks.check import Readings
from kmwatch.engine.checks.on_moves import weigh
from kmwatch.engine.checks.sudden import Sudden, leaves_range


@dataclass(eq=False)
class Jump(Sudden):
    """
    >>> alerts_on(a=[*wave(600), 40])
    ['a jumped to 40; about 11 was expected']
    """

    name = "jump"
    meaning = "A value changed far faster than its variable ever does."

    @compiled
    def scan(self, readings: Readings, signals: SeriesSignals, moves: Moves) -> None:
        for move in range(len(moves.row)):
            own, cell = (moves.slot[move], moves.variable[move]), (moves.row[move], moves.variable[move])
            origin, side = signals.stepped.before[cell], int(moves.steps[move, 0] < 0)
            enough = (
                self.weight.habit * signals.baseline.habit[own]
                + self.weight.today * moves.today[move]
                + self.weight.record * known_or(signals.baseline.record[own[0], side, own[1]], 0.0)
            )
            if leaves_range(signals, cell, origin):
                weigh(self, readings.found, moves, move, moves.onset[move] / enough, origin, signals.values[cell])
