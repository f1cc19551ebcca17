"""Bounds on input, each far above real use."""

from kmwatch.config.base import Count, Section


class Limits(Section):
    payload_bytes: Count = 1_048_576
    nesting: Count = 16
    """Levels of objects and arrays in one message."""
    name_length: Count = 200
    """Characters in the name of a station or variable."""
    variables: Count = 128
    """For each station."""
    stations: Count = 100_000
    stations_memory_mb: Count | None = None
    """No station is added once the others, when full-grown, will take this much. By default it fits the machine."""
