"""One value that sticks out, and is gone with the next. It is suspect at once, and told a reading later."""

from dataclasses import dataclass

from kmcore.stream.compiling import compiled
from kmcore.stream.moves import Moves
from kmcore.stream.signals import SeriesSignals
from kmcore.stream.statistics import known_or, larger, sign, smaller
from kmwatch.engine.checks.check import Readings
from kmwatch.engine.checks.on_moves import OnMoves, weigh


@dataclass(eq=False)
class Spike(OnMoves):
    """Measured against lasting movement and not against other spikes, so that fouling is never learnt as a habit.

    >>> fouled = wave(600) + 1.0 * (np.arange(600) % 20 == 5) * (np.arange(600) < 590)
    >>> alerts_on(a=[*fouled, 14, 11])
    ['a spiked to 14, between readings of about 11']
    """

    name = reason = "spike"
    sentence = "{variable} spiked to {observed}, between readings of about {expected}"
    meaning = "One value stuck far out from those on both sides of it."
    departs, calm = True, 3
    of_steps = in_hindsight = True

    @compiled
    def scan(self, readings: Readings, signals: SeriesSignals, moves: Moves) -> None:
        for move in range(len(moves.row)):
            own = moves.slot[move], moves.variable[move]
            # A flashy variable's peaks are real if the others move with them.
            sweep = signals.baseline.sweep[own] * smaller(larger(moves.others[move], 0.1), 3.0)
            enough = (
                self.weight.unrest * moves.unrest[move]
                + self.weight.resolution * signals.baseline.resolution[own]
                + self.weight.range * known_or(signals.baseline.unit[own], 0.0)
                + self.weight.sweep * sweep
            )
            weigh_spike(self, readings, signals, moves, move, enough)


def weigh_spike(
    check: Spike, readings: Readings, signals: SeriesSignals, moves: Moves, move: int, enough: float
) -> None:
    """Weigh the last value, and doubt this one if it will be a spike should the next come back."""
    cell, expected = (moves.row[move], moves.variable[move]), (moves.values[move, 0] + moves.values[move, 2]) / 2
    size = smaller(moves.last_leap[move], -moves.steps[move, 0] * sign(moves.steps[move, 1]))
    weigh(check, readings.found, moves, move, size / enough, expected, signals.stepped.before[cell])
    if moves.onset[move] / enough * check.sensitivity[moves.slot[move], moves.variable[move]] >= 1:
        readings.doubted[cell] = True
