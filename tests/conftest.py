import os
import shutil
from contextlib import ExitStack

import pytest
from hypothesis import settings

from tests.commands import run_here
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
def kmwatch(monkeypatch, tmp_path):
    """Runs a command, with `tmp_path` as the working folder."""
    monkeypatch.chdir(tmp_path)
    return run_here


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
