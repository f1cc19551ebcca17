"""The daemon's log, which no flood of messages can flood in turn."""

import logging
from time import monotonic

_LINES, _SECONDS = 20, 60
ALWAYS = {"always": True}
"""As a line's `extra`, keeps it from being left out."""


class RateLimit(logging.Filter):
    """Passes a few lines of each kind in a minute. The next that passes says how many did not."""

    def __init__(self) -> None:
        super().__init__()
        self._kinds: dict[tuple[str, int], tuple[float, int]] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if hasattr(record, "always"):
            return True
        kind, now = (record.pathname, record.lineno), monotonic()
        since, count = self._kinds.get(kind, (now, 0))
        if now - since >= _SECONDS:
            if count > _LINES:
                record.msg = f"{record.msg} ({count - _LINES} lines like this were left out.)"
            since, count = now, 0
        self._kinds[kind] = (since, count + 1)
        return count < _LINES


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.addFilter(RateLimit())
    # Libraries are held to warnings: httpx would otherwise log each URL, and a webhook's is a secret.
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", handlers=[handler], level=logging.WARNING)
    logging.getLogger("kmwatch").setLevel(logging.INFO)
