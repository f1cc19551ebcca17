"""The loops are compiled once, before any reading, and never from stale source."""

import os
import subprocess
import sys

import pytest

from tests.servers import ROOT

KERNEL = """
import numpy as np
from types import SimpleNamespace
from kmcore.stream.compiling import before_compiling, compiled
from helper import scaled_sum

@compiled
def fill(outer: object, result: Array) -> None:
    result[0] = scaled_sum(outer.inner, outer.inner.numbers.shape[0])

with before_compiling(lambda: print("compiling")):
    fill(SimpleNamespace(inner=SimpleNamespace(numbers=np.arange(4.0))), result := np.zeros(1))
print(result[0])
"""
HELPER = """
from factor import FACTOR

def scaled_sum(inner: object, count: int) -> float:
    return FACTOR * (inner.numbers[1] + inner.numbers[count - 1])
"""
AFTER_REHEARSAL = """
from kmcore.stream.compiling import kernels
from kmwatch.engine import rehearse
from tests.engine.driving import Run
from tests.engine.test_invariance import RULES, unruly_fleet
def forms(): return sorted((kernel.__qualname__, len(kernel.signatures)) for kernel in kernels)
rehearse(print)
before = forms()
for detection in ({}, {"scaling": "z-score", "thinning": False, "values": {"distance": "evidence"}}):
    run = Run(**RULES | {"detection": RULES["detection"] | detection})
    run.give(unruly_fleet(1, 900), [1, 2, 5, 300]).restart().finish()
assert forms() == before, set(forms()) - set(before)
"""


def python(*arguments, **options):
    done = subprocess.run([sys.executable, "-B", *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.fixture
def program(tmp_path):
    for name, text in {"kernel": KERNEL, "helper": HELPER, "factor": "FACTOR = 2"}.items():
        (tmp_path / f"{name}.py").write_text(text)
    return tmp_path / "kernel.py"


def test_the_cache_serves_until_a_helper_or_constant_in_another_file_changes(program):
    assert python(program) == ["compiling", "8.0"]
    assert python(program) == ["8.0"]
    program.with_stem("factor").write_text("FACTOR = 3")
    assert python(program) == ["compiling", "12.0"]
    program.with_stem("helper").write_text(HELPER.replace("+", "*"))
    assert python(program) == ["compiling", "9.0"]


def test_it_runs_where_no_cache_can_be_written(program):
    (blocked := program.with_name("__pycache__")).touch()
    nowhere = dict.fromkeys(("NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"), str(blocked))
    assert python(program, env=os.environ | nowhere) == ["compiling", "8.0"]


def test_nothing_is_left_to_compile_after_the_rehearsal():
    python("-c", AFTER_REHEARSAL, cwd=ROOT)
