"""The `kmwatch` command in this process, which saves a second or two of imports. Not for `run` or `demo`."""

import gc
import io
import os
import subprocess
from contextlib import chdir, redirect_stderr, redirect_stdout
from unittest.mock import patch

from kmwatch.cli import main


def run_here(*words, cwd=".", env=None):
    words, thresholds = [str(word) for word in words], gc.get_threshold()
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with chdir(cwd), patch.dict(os.environ, env or {}), redirect_stdout(out), redirect_stderr(err):
        try:
            main(words)
        except SystemExit as ended:
            code = ended.code or 0
        finally:
            gc.set_threshold(*thresholds)  # replay changes them
    return subprocess.CompletedProcess(words, code, *(each.buffer.getvalue().decode() for each in (out, err)))
