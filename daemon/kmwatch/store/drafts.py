"""A file of the archive is written under a hidden name, and takes its own once it is whole."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


def draft_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.draft")


def publish(folder: Path, names: Iterable[str]) -> None:
    """It is safe to do this twice."""
    for name in names:
        with suppress(FileNotFoundError):
            draft_of(folder / name).replace(folder / name)
    sync(folder)


def discard(folder: Path) -> None:
    for draft in folder.glob(".*.draft"):
        draft.unlink()


def sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
