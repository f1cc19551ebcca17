"""Times are whole microseconds since 1970 in UTC, and so are durations."""

from datetime import UTC, datetime, timedelta

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def micros(value: datetime | timedelta) -> int:
    return (value - _EPOCH if isinstance(value, datetime) else value) // _MICROSECOND


def iso(time: int) -> str:
    return (_EPOCH + timedelta(microseconds=time)).isoformat().replace("+00:00", "Z")


def minute(time: int) -> str:
    """For a sentence."""
    return f"{iso(time)[:16].replace('T', ' ')} UTC"


def parse_iso(text: str) -> int:
    """A time that names no zone is in UTC."""
    time = datetime.fromisoformat(text)
    return micros(time if time.tzinfo else time.replace(tzinfo=UTC))


def spoken(duration: int) -> str:
    """A duration, rounded for a sentence."""
    for unit, name in ((DAY, "days"), (HOUR, "hours"), (MINUTE, "minutes")):
        if duration >= 2 * unit:
            return f"{round(duration / unit)} {name}"
    return f"{round(duration / SECOND)} seconds"
