"""Each reason for an incident: how grave it is, what ends it, and how to say it."""

from typing import Literal, NamedTuple

from kmcore.stream.evidence import Finding


class Reason(NamedTuple):
    severity: Literal["warning", "critical"]
    calm: int
    """Good readings in a row that end it."""
    patience: int | None
    """It is rebaselined after this many times `rebaseline_after`, or never."""
    ranged: bool
    """A good reading must lie in the usual range."""
    sentence: str

    @property
    def kind(self) -> Literal["sensor", "water"]:
        return "water" if self in (REASONS["level"], REASONS["limit"]) else "sensor"


REASONS = {
    "jump": Reason("critical", 6, 1, True, "{variable} jumped to {observed}; about {expected} was expected"),
    "level": Reason("critical", 6, 1, True, "{variable} is {observed}, far from its usual {expected}"),
    "limit": Reason("critical", 3, None, False, "{variable} is {observed}, beyond its limit of {expected}"),
    "noise": Reason("warning", 24, 1, False, "{variable} is swinging about {expected}, and now reads {observed}"),
    "stuck": Reason("warning", 1, None, False, "{variable} is stuck at {observed}, and was expected to move"),
    "drift": Reason("warning", 6, 3, True, "{variable} has drifted steadily from {expected} to {observed}"),
    "mismatch": Reason(
        "warning", 24, 1, False, "{variable} is {observed}, but the other variables suggest about {expected}"
    ),
    "cycle": Reason(
        "warning", 1, 3, False, "{variable}'s daily cycle has turned upside down: {observed} in place of {expected}"
    ),
    "distance": Reason("warning", 1, None, False, "{variable} is {observed}; about {expected} was expected"),
    "spike": Reason("warning", 3, None, False, "{variable} is {observed}, between levels that suggest {expected}"),
    "density": Reason("warning", 3, None, False, "denser water lies above lighter, where {variable} is {observed}"),
    "pressure": Reason("warning", 3, None, False, "{variable} is out of order: {observed} after {expected}"),
    "offset": Reason("warning", 3, 1, False, "{variable} at depth is {observed}; earlier profiles suggest {expected}"),
    "clock": Reason("warning", 3, None, False, "the clock says {detail}"),
    "silence": Reason("warning", 1, None, False, "nothing has come for {detail}"),
}

NAMES = {finding: finding.name.lower() for finding in Finding}
FINDINGS = {name: finding for finding, name in NAMES.items()}
OF_LEVEL = ("level", "mismatch", "drift", "cycle")
"""What a new level would go on raising while it is being learnt."""
