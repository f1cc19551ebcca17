"""A smaller spike, in a variable that has been smooth all week."""

from dataclasses import dataclass

from kmcore.stream.columns import Array
from kmcore.stream.moves import Moves
from kmcore.stream.statistics import or_zero
from kmwatch.engine.checks.spike import Spike


@dataclass(eq=False)
class Blip(Spike):
    """Only the last week counts, so that a probe which was fouled is watched closely again soon after it is cleaned.

    >>> alerts_on(a=wave(600) + 1.5 * (np.arange(600) == 598))
    ['a spiked to 12.49, between readings of about 10.99']
    """

    name = "blip"

    def yardsticks(self, moves: Moves) -> dict[str, Array]:
        baseline = moves.baseline
        return {
            "lately": moves.usual(baseline.lately),
            "today": moves.today,
            "range": or_zero(moves.usual(baseline.unit)),
            "sweep": moves.usual(baseline.sweep) * (moves.others - 1).clip(0, 3),
        }
