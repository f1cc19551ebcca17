"""The error that a user can act on."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class UserError(Exception):
    """A fault in the user's files, options or surroundings. Commands print its message with no traceback."""


class NotFoundError(UserError):
    """What was asked for does not exist."""


class MissingExtraError(UserError):
    def __init__(self, feature: str, extra: str) -> None:
        # A bare `pip` or `python3` may be another Python than kmwatch's.
        command = shlex.join(["uv", "pip", "install", "--python", sys.executable, f".[{extra}]"])
        super().__init__(f"{feature} needs the `{extra}` extra: in kmwatch's folder, run {command}")


@contextmanager
def writing(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"cannot write {target}: {error.strerror or error}") from None
