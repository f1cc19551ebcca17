"""A quick change that holds, but is not so abrupt that the probe must be at fault."""

from dataclasses import dataclass

from kmcore.stream.compiling import compiled
from kmcore.stream.moves import Moves
from kmcore.stream.signals import SeriesSignals
from kmcore.stream.statistics import known_or
from kmwatch.engine.checks.check import Readings
from kmwatch.engine.checks.on_moves import weigh
from kmwatch.engine.checks.sudden import Sudden, held


@dataclass(eq=False)
class Surge(Sudden):
    """
    >>> alerts_on(a=wave(600) + 0.9 * (np.arange(600) >= 598))
    ['a jumped to 11.9; about 10.98 was expected']
    """

    name, kind = "surge", "water"
    meaning = "A value rose or fell much faster than its variable usually does, and held."

    left_to_level: float = 5.0
    """From so many units, the next reading tells of it as a gross departure, and one incident is enough."""

    @compiled
    def scan(self, readings: Readings, signals: SeriesSignals, moves: Moves) -> None:
        for move in range(len(moves.row)):
            own, cell = (moves.slot[move], moves.variable[move]), (moves.row[move], moves.variable[move])
            enough = (
                self.weight.scale * signals.baseline.scale[own]
                + self.weight.habit * signals.baseline.habit[own]
                + self.weight.today * moves.today[move]
                + self.weight.range * known_or(signals.baseline.unit[own], 0.0)
            )
            if not abs(signals.departure[cell]) >= self.left_to_level:
                ratio = held(signals, moves, move) / enough
                weigh(self, readings.found, moves, move, ratio, moves.values[move, 2], moves.values[move, 0])
