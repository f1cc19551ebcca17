"""A whole station that has gone quiet. A tick finds that, so this says only how it is told and when it ends."""

from dataclasses import dataclass

from kmcore.stream.signals import Signals
from kmwatch.engine.checks.check import Check, Readings


@dataclass(eq=False)
class Silence(Check[Signals]):
    name = reason = "silence"
    sentence = "nothing has come since {detail}"
    meaning = "A station, or one of its probes, has sent nothing for far longer than it usually waits."
    calm, alone = 1, True
    absence, excusable, teachable = True, False, False

    def find(self, readings: Readings, signals: Signals) -> None:
        return None
