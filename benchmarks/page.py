"""Measured tables, and their places in the docs."""

import os
import platform
import re
from collections.abc import Sequence
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
IMAGES = REPOSITORY / "docs" / "images"

Rows = Sequence[Sequence[object]]


def hardware() -> str:
    cpu = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", cpu.read_text()) if cpu.exists() else None
    return f"{os.cpu_count()} cores of {model[1] if model else platform.machine()}, Python {platform.python_version()}"


def markdown(rows: Rows) -> str:
    header, *body = ([f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *body))


def publish(page: str, name: str, rows: Rows, write: bool, note: str = "") -> None:
    """Print a table and, if asked, put it between its two marks in a page under docs/."""
    text = f"{markdown(rows)}\n\n{note}".strip()
    print(f"\n{name}\n\n{text}", flush=True)
    if write:
        path, opening, closing = REPOSITORY / "docs" / page, f"<!-- {name} -->", f"<!-- /{name} -->"
        old = path.read_text(encoding="utf-8")
        before, after = old[: old.index(opening)], old[old.index(closing) :]
        path.write_text(f"{before}{opening}\n{text}\n{after}", encoding="utf-8")
