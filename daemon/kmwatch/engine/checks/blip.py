"""A smaller spike, in a variable that has been smooth all week."""

from dataclasses import dataclass

from kmcore.stream.compiling import compiled
from kmcore.stream.moves import Moves
from kmcore.stream.signals import SeriesSignals
from kmcore.stream.statistics import known_or, larger, smaller
from kmwatch.engine.checks.check import Readings
from kmwatch.engine.checks.spike import Spike, weigh_spike


@dataclass(eq=False)
class Blip(Spike):
    """Only the last week counts, so that a probe which was fouled is watched closely again soon after it is cleaned.

    >>> alerts_on(a=wave(600) + 1.5 * (np.arange(600) == 598))
    ['a spiked to 12.49, between readings of about 10.99']
    """

    name = "blip"

    @compiled
    def scan(self, readings: Readings, signals: SeriesSignals, moves: Moves) -> None:
        for move in range(len(moves.row)):
            own = moves.slot[move], moves.variable[move]
            enough = (
                self.weight.lately * signals.baseline.lately[own]
                + self.weight.today * moves.today[move]
                + self.weight.range * known_or(signals.baseline.unit[own], 0.0)
                + self.weight.sweep * signals.baseline.sweep[own] * smaller(larger(moves.others[move] - 1, 0.0), 3.0)
            )
            weigh_spike(self, readings, signals, moves, move, enough)
