"""A file's bytes, to blocks of whole lines in UTF-8."""

import codecs
import io
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from typing import IO

from kmwatch.errors import UserError

BLOCK_BYTES = 4_000_000
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252", "cp1251", "gb18030"]
_LONGEST_CELL = 100_000


def read_text(stream: IO[bytes], encoding: str | None) -> tuple[Iterator[bytes], list[str]]:
    """The blocks, and a note if the encoding is a guess."""
    name = encoding or _encoding_of(stream)
    blocks = _in_lines(_as_utf8(_blocks(stream), name) if name else _blocks(stream))
    guessed = name and not encoding and "utf" not in name.lower()
    return blocks, [f"Read it as {name}. If names look wrong, give --encoding."] if guessed else []


def _blocks(stream: IO[bytes]) -> Iterator[bytes]:
    stream.seek(0)
    return iter(partial(stream.read, BLOCK_BYTES), b"")


def _encoding_of(stream: IO[bytes]) -> str | None:
    """None for ASCII."""
    # Rows of digits say nothing of an encoding, and would drown the few lines that do.
    blocks = (block + stream.readline(BLOCK_BYTES) for block in _blocks(stream) if not block.isascii())
    lines = (line for block in blocks for line in io.BytesIO(block) if not line.isascii())
    if not (telling := b"".join(islice(lines, 1000))):
        return None
    import chardet

    return str(chardet.detect(telling, include_encodings=_ENCODINGS)["encoding"])


def _as_utf8(blocks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    try:
        "".encode(encoding)  # which refuses codecs that are not of text, such as zip
        for place, text in enumerate(codecs.iterdecode(blocks, encoding)):
            yield (text if place else text.removeprefix("\ufeff")).encode()
    except (UnicodeError, LookupError) as error:
        raise UserError(f"cannot read it as text ({error}); name its encoding with --encoding") from None


def _in_lines(blocks: Iterator[bytes]) -> Iterator[bytes]:
    text = next(blocks, b"")
    for block in blocks:
        if text.endswith(b"\r"):  # which may be half of a line's end
            text, block = text[:-1], b"\r" + block
        end = _last_row_end(text := _with_line_feeds(text))
        if end:
            yield text[:end]
        text = text[end:] + block
    yield _with_line_feeds(text)


def _with_line_feeds(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def _last_row_end(text: bytes) -> int:
    """A quoted cell may hold line breaks. A quote that stays open for long is a stray one, as in `6" pipe`."""
    last = end = text.rfind(b"\n") + 1
    quotes = text.count(b'"', 0, end) if b'"' in text else 0
    while last - end < min(_LONGEST_CELL, last / 2):
        if not quotes % 2:
            return end
        start = text.rfind(b"\n", 0, end - 1) + 1
        quotes, end = quotes - text.count(b'"', start, end), start
    return last
