"""A CRC-32 of a whole Parquet file, in its own footer. Without one, a flipped bit often reads as another value."""

import os
from typing import IO
from zlib import crc32

_MARK = b"kmwatch-crc32:"
_DIGITS = 8
BLANK = _MARK + b"0" * _DIGITS
"""What a file's metadata must hold, for `seal` to fill in."""


def seal(stream: IO[bytes]) -> None:
    stream.flush()
    place = (content := _content(stream)).rindex(_MARK) + len(_MARK)
    os.pwrite(stream.fileno(), _digits(content, place), place)


def is_intact(stream: IO[bytes]) -> bool:
    """A file that has no checksum is taken on trust."""
    place = (found := (content := _content(stream)).rfind(_MARK)) + len(_MARK)
    return found < 0 or content[place : place + _DIGITS] == _digits(content, place)


def _content(stream: IO[bytes]) -> bytes:
    return os.pread(stream.fileno(), os.fstat(stream.fileno()).st_size, 0)


def _digits(content: bytes, place: int) -> bytes:
    view = memoryview(content)
    return b"%08x" % crc32(view[place + _DIGITS :], crc32(view[:place]))
