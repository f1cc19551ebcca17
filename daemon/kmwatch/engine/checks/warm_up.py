"""A gross value in a variable's warm-up. The baseline leaves it out, and it is told once the station is judged."""

from dataclasses import dataclass

from kmcore.stream.signals import SeriesSignals
from kmwatch.engine.checks.check import Check, Readings
from kmwatch.engine.checks.evidence import Evidence


@dataclass(eq=False)
class WarmUp(Check[SeriesSignals]):
    """
    >>> alerts_on(a=wave(300) + 40 * (np.arange(300) // 10 == 5))
    ['a reached 49.87 during warm-up, far from its usual 10']
    """

    name, reason = "warm_up", "level"
    sentence = "{variable} reached {observed} during warm-up, far from its usual {expected}"
    meaning = "Before the station could be judged, some values lay far from all the rest."
    teachable = False
    kind, departs = "water", True
    in_hindsight = True

    def find(self, readings: Readings, signals: SeriesSignals) -> Evidence | None:
        if not len(rows := signals.renewed[signals.judged[signals.renewed]]):
            return None
        slots = signals.rows.slot[rows]
        left_out = signals.baseline.left_out[slots]
        signals.baseline.left_out[slots] = float("nan")
        cells = place, variable = (left_out == left_out).nonzero()
        middle = signals.baseline.middle[slots][cells]
        return Evidence(rows[place], variable, 1.0 * (middle == middle), middle, left_out[cells])
