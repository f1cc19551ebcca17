"""Why a message, or a part of one, was not taken."""

import reprlib
from typing import Literal, NamedTuple, get_args

Reason = Literal[
    "unknown_topic",
    "empty",
    "too_large",
    "too_deep",
    "not_text",
    "not_json",
    "wrong_shape",
    "not_a_number",
    "no_values",
    "no_station",
    "no_birth",
    "bad_time",
    "bad_name",
    "too_many_variables",
]
REASONS: tuple[Reason, ...] = get_args(Reason)


class Rejection(NamedTuple):
    place: int
    """The message's place in the list that was decoded."""
    reason: Reason
    detail: str
    """One short line of printable text."""


class Unreadable(Exception):
    """The sender's mistake."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


_brief = reprlib.Repr()
_brief.maxstring, _brief.maxlevel = 60, 1


def quoted(value: object) -> str:
    """A sender's value, short and safe to print."""
    return _brief.repr(value)
