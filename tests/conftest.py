import gc
import os
import shutil
import subprocess
from contextlib import ExitStack

import pytest
from hypothesis import settings

from kmwatch.cli import main
from tests.records import ABSENT, RECORDS
from tests.servers import PATH, Kmwatch, Mosquitto

settings.register_profile("kmwatch", derandomize=True, deadline=None, database=None)
settings.load_profile("kmwatch")


@pytest.fixture(scope="session")
def records():
    if not RECORDS.is_dir():
        pytest.skip(ABSENT)
    return RECORDS


@pytest.fixture(scope="session")
def program():
    """Finds a program by name. A test that lacks one is skipped, but fails in CI."""

    def find(name):
        if path := shutil.which(name, path=PATH):
            return path
        return (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not installed")

    return find


@pytest.fixture
def kmwatch(capsys, monkeypatch, tmp_path):
    """Runs a command in `tmp_path`, and in this process, which saves a second or two of imports."""
    monkeypatch.chdir(tmp_path)
    thresholds = gc.get_threshold()  # replay changes them

    def run(*words):
        words = [str(word) for word in words]
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main(words)
        return subprocess.CompletedProcess(words, ended.value.code or 0, *capsys.readouterr())

    yield run
    gc.set_threshold(*thresholds)


@pytest.fixture
def running():
    """Enters a context manager, such as a server or a collector, until the test ends."""
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def mosquitto(program, running, tmp_path):
    program("mosquitto")
    return running(Mosquitto(tmp_path / "mosquitto"))


@pytest.fixture
def daemon(mosquitto, running, tmp_path):
    """Starts `kmwatch run` on the `mosquitto` broker, with a configuration given as TOML."""
    return lambda config="", **options: running(Kmwatch(tmp_path / "kmwatch", mosquitto.url, config, **options))
