"""What the checks on sudden changes share: when a jump is no news, and when it has been undone."""

from dataclasses import dataclass
from math import copysign

from kmcore.stream.moves import Moves
from kmcore.stream.signals import ORDINARY, SeriesSignals
from kmcore.stream.statistics import larger, sign, smaller
from kmwatch.engine.checks.check import Cell, Finding, Notes
from kmwatch.engine.checks.on_moves import OnMoves
from kmwatch.times import HOUR

_OFF_TIES = 1.0001
"""A coarse sensor often comes back by exactly half, and then rounding, and so the units, must not decide."""

FAR = 2.5
"""Units from the middle of the range."""
_OVERSHOOT = 0.25
"""The water moves on during a long departure, so the way back may pass the middle by this share of it."""


@dataclass(eq=False)
class Sudden(OnMoves):
    reason = "jump"
    sentence = "{variable} jumped to {observed}; about {expected} was expected"
    patience, departs = 1, True
    of_steps = jumps = True

    steadiness: float = 0.21
    """The sensor is blamed only if the next step is less than this share of the jump."""
    slow_return: tuple[int, int] = (64, 16 * HOUR)
    """A value that creeps back must stay for so many readings, or so long, since the daily cycle also brings it by."""

    def note(self, finding: Finding, cell: Cell[SeriesSignals]) -> Notes:
        return {"origin": finding.expected, "size": finding.observed - finding.expected, "age": 0}

    def goes_on(self, notes: Notes, cell: Cell[SeriesSignals]) -> bool:
        if "origin" not in notes:
            return False
        signals, size, time = cell.signals, notes["size"] * _OFF_TIES, cell.readings.latest.item(cell.row)
        notes["age"] += 1
        step = signals.stepped.step.item(cell.row, cell.variable) * copysign(1, size)
        off = cell.value - notes["origin"]
        if signals.steps.compass.item(signals.rows.slot.item(cell.row), cell.variable):
            off = (off + 180) % 360 - 180
        at = cell.row, cell.variable
        if off * size < 0 and abs(off) > 2 * ORDINARY * signals.unit[at] and abs(signals.departure[at]) > ORDINARY:
            notes["size"] = off  # it has passed far beyond where it was, which is no return
            return True
        if off / size > 0.5 and not -1.25 < step / abs(size) < -0.75:
            notes.pop("back", None)
            if self.kind == "sensor" and notes["age"] == 1 and abs(step) > self.steadiness * abs(size):
                del notes["origin"]  # water goes on moving, where a faulty probe rests
            return "origin" in notes
        notes["back"] = notes.get("back", 0) + 1
        if notes["back"] == 1:
            notes["back_since"] = time
        quick = notes["age"] <= 2 * self.calm or step < -abs(size) / 4
        if quick or notes["back"] >= self.slow_return[0] or abs(time - notes["back_since"]) >= self.slow_return[1]:
            del notes["origin"]
        return "origin" in notes


def leaves_range(signals: SeriesSignals, cell: tuple[int, int], origin: float) -> bool:
    """False for a jump from far outside the usual range back towards it."""
    was = (origin - signals.middle[cell]) / signals.unit[cell]
    now = signals.departure[cell] * sign(was)
    return not (abs(was) > FAR and -larger(ORDINARY, _OVERSHOOT * abs(was)) <= now < abs(was))


def held(signals: SeriesSignals, moves: Moves, move: int) -> float:
    """How much of the last value's leap this one keeps."""
    kept = (moves.steps[move, 0] + moves.steps[move, 1]) * sign(moves.steps[move, 1])
    leaves = leaves_range(signals, (moves.row[move], moves.variable[move]), moves.values[move, 2])
    return smaller(moves.last_leap[move], kept) if leaves else 0.0
