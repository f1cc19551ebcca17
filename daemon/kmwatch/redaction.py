"""Keeps the credentials that stations put in their messages out of the log, the store and the pages."""

import re

_HIDDEN = "[hidden]"
_KEPT_BYTES = 512
_SEARCHED_BYTES = 8192
"""A longer message is assumed to hold a secret."""
_NAME = r"""(?:
    pass(?:word|wd|phrase|code) | secret | token | credential | cookie | signature | bearer | authori[sz]ation
    | api.?key | key(?=\W{0,3}[:=>])
    | (?:(?<![a-z])|(?-i:(?=[A-Z][a-z]))) (?:auth|jwt|pass|pin|psk|pwd?|sig) (?-i:(?![a-z]))
)"""
_UNNAMED = r"(?: ://(?=[^/\s:]{0,99}:[^/\s]{1,999}@) | (?=(?-i:eyJ)[\w-]{9}) )"
"""Where a URL's login or a JSON web token begins."""
_FLAGS = re.VERBOSE | re.IGNORECASE | re.DOTALL | re.ASCII
_SIGN = re.compile(f"{_NAME} | {_UNNAMED}".encode(), _FLAGS)
_SECRET = re.compile(
    rf"""
    # The end of a secret is known only if it is a whole string or number. Otherwise all that follows is hidden.
    (?P<name> {_NAME} [\w-]* "? \s* [:=] \s* ) (?: "(?:[^"\\]|\\.)*" (?=\s*[,}}]) | (?<=[:\s]) \d+ (?=\s*(?:,\s*"|}})) )
    | (?P<record> \{{ ) [^{{}}]* {_NAME} [\w-]* " \s* [,}}] .*  # {{"value": "...", "name": "password"}}
    | (?P<start> {_NAME} | {_UNNAMED} ) .*
    """.encode(),
    _FLAGS,
)
_QUOTATION = re.compile(r"""(?<!\S) (?: (['"])(?!.\1) | [\[{] | \((?![\w ]+\)) ) .* ['")\]}]""", _FLAGS)
"""From the first Python literal in a sentence to the end of the last. The ',' and (char 8) of JSON's errors stay."""


def redact(detail: str, payload: bytes, kept_bytes: int = _KEPT_BYTES) -> tuple[str, bytes]:
    """Why a message was rejected, and its start, both fit to be shown.

    >>> redact("no value is a number: ['hunter2', 'CAL']", b'{"password": "hunter2", "ph": "CAL"}')
    ('no value is a number: [hidden]', b'{"password": [hidden], "ph": "CAL"}')
    """
    text = payload[:_SEARCHED_BYTES].replace(b"\0", b"")  # or UTF-16 would show its secrets a letter at a time
    if len(payload) <= _SEARCHED_BYTES and not _SIGN.search(text):
        return detail, payload[:kept_bytes]
    # The detail may quote any part of the payload, without the name that marks it as a secret.
    start = _SECRET.sub(rb"\g<name>\g<record>\g<start>" + _HIDDEN.encode(), text[:kept_bytes])
    return _QUOTATION.sub(_HIDDEN, detail), start
