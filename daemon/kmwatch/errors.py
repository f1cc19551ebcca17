"""The error that a user can act on."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class UserError(Exception):
    """A fault in the user's files, options or surroundings. Commands print its message with no traceback."""


class NotFoundError(UserError):
    """What was asked for does not exist."""


@contextmanager
def writing(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"cannot write {target}: {error.strerror or error}") from None
