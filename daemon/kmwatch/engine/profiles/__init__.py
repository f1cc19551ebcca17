"""The signals of profiles: readings that share a time and differ in depth."""

from kmwatch.engine.profiles.scorer import ProfileScorer, ProfileSignals

__all__ = ["ProfileScorer", "ProfileSignals"]
