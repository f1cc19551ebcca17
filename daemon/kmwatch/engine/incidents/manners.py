"""When people are told again, and when they are not."""

from dataclasses import dataclass

from kmwatch.times import DAY


@dataclass(frozen=True, slots=True)
class Manners:
    just_opened: int = 3
    """Readings within which several checks may find the same change."""
    onset: int = 6
    """Readings in which an event may still be growing, and upsetting more variables, with no new incident."""
    worse: float = 2.0
    """A departure is news at this many times the incident's worst, and so many units more."""
    trifle: float = 0.02
    """Nor is it news if it is less than this share of the worst on the other side."""
    milder_trifle: float = 0.25
    """That share, for evidence that is less grave than the incident."""
    settling: int = 12
    """Readings before a departure counts as the incident's worst, so that a slide is not measured against itself."""
    recurring: int = 2 * DAY
    returns: int = 2
    """Trouble that comes back within `recurring`, so many times over, is one standing incident."""
    longest_hold: int = 3 * DAY // 2
    """That closes after twice the longest lull so far, and at most this."""
    fewest_times: int = 12
    """Nothing is taken as normal on fewer readings or profiles, however far apart they are."""
    accepted_for: int = 2 * DAY
    """What was taken as normal is news again once it has been gone for this long."""
    old_normal_for: int = 365 * DAY
    """For this long, a return to what was normal before is no news."""
    longest_flood: int = DAY
    """Floods and tides can be gross, and are learnt as the site's own. Water that stays so for longer is not."""
    youth: int = 14 * DAY
    """A younger baseline has too few days to outvote a fault, so it learns nothing that is under a watch."""


MANNERS = Manners()
