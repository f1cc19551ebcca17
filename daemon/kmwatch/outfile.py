"""A file that a command writes for the user."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO


@contextmanager
def drafted(out: Path, mode: int = 0o666) -> Iterator[IO[bytes]]:
    """The file takes its name only when it is complete, so a failure leaves an earlier one as it was."""
    draft = out.with_name(f".{secrets.token_hex(6)}.draft")
    with suppress(FileNotFoundError):
        mode &= out.stat().st_mode  # A private file stays private.
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as stream:
            yield stream
        draft.replace(out)
    finally:
        draft.unlink(missing_ok=True)
