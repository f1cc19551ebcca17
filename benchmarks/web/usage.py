"""The time and memory of one `kmwatch` command."""

import re
import subprocess
import sys
import time
from typing import NamedTuple

# The peak that a parent is told of its child starts from the parent's own, so the child reads its own from /proc.
_MAIN = """
import atexit, sys
from pathlib import Path
from kmwatch.cli import main
atexit.register(lambda: print(Path("/proc/self/status").read_text(), file=sys.stderr))
main()
"""


class Usage(NamedTuple):
    seconds: float
    megabytes: float
    """The peak of resident memory."""

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.megabytes:,.0f} MB"


def run(*words: object, prelude: str = "") -> Usage:
    started = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", prelude + _MAIN, *map(str, words)], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"kmwatch {words[0]} failed: {done.stderr}")
    return Usage(time.perf_counter() - started, int(re.findall(r"VmHWM:\s*(\d+)", done.stderr)[-1]) * 1024 / 1e6)
