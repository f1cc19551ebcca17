"""A damaged file of the archive is named, and costs only its own readings."""

import random
import shutil
import subprocess
import sys
import tarfile

import polars as pl
import pytest

from kmwatch.config.service import State
from kmwatch.store import open_records
from tests.commands import run_here
from tests.replay.test_long_files import table

DAMAGE = {
    "emptied": lambda data: b"",
    "cut short": lambda data: data[: len(data) // 2],
    "one bit": lambda data: flipped(data, 1000),
}


def flipped(data, place):
    return data[:place] + bytes([data[place] ^ 4]) + data[place + 1 :]


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """Three files, of 100 readings each."""
    folder = tmp_path_factory.mktemp("sound")
    for part in table("weir", 300).iter_slices(100):
        part.write_csv(folder / "weir.csv")
        assert run_here("replay", "weir.csv", "--state", "state", cwd=folder).returncode == 0
    return folder / "state"


@pytest.fixture
def middle(sound, tmp_path):
    return sorted(shutil.copytree(sound, tmp_path / "state").glob("archive/*.parquet"))[1]


@pytest.mark.parametrize("damage", DAMAGE)
def test_commands_write_all_the_rest_and_then_fail(damage, middle, tmp_path):
    middle.write_bytes(DAMAGE[damage](middle.read_bytes()))
    for words in (("export", "--out", "all.csv"), ("export", "--out", "all.parquet"), ("report", "--out", "all.html")):
        done = run_here(*words, "--state", "state", cwd=tmp_path)
        assert (done.returncode, f"{middle.name} cannot be read" in done.stderr) == (1, True)
    others = table("weir", 300)["ph"].gather([*range(100), *range(200, 300)])
    assert pl.read_csv(tmp_path / "all.csv")["ph"].equals(others)
    assert pl.read_parquet(tmp_path / "all.parquet")["ph"].equals(others)
    assert middle.name in (tmp_path / "all.html").read_text()
    assert run_here("backup", "--state", "state", "--out", "all.tar", cwd=tmp_path).returncode == 0
    with tarfile.open(tmp_path / "all.tar") as tar:
        assert len(tar.getnames()) == 4


def test_no_flipped_bit_gives_a_wrong_reading(middle, tmp_path):
    data = middle.read_bytes()

    def read():
        with open_records(State(dir=tmp_path / "state")) as records:
            return [row for part in records.readings("weir") for row in part.readings()], len(records.damaged())

    whole, _ = read()
    for place in random.Random(0).sample(range(len(data)), 30):
        middle.write_bytes(flipped(data, place))
        assert read() in ((whole[:100] + whole[200:], 1), (whole, 0))


def test_the_daemon_serves_the_rest_and_takes_the_file_back(middle, daemon, tmp_path):
    middle.write_bytes(flipped(data := middle.read_bytes(), 1000))
    service = daemon(state=tmp_path / "state")
    answer = service.get("/api/readings?station=weir")
    assert (len(answer.json()), answer.headers["Kmwatch-Damaged-Files"]) == (200, "1")
    assert middle.name in service.get("/station?name=weir").raise_for_status().text
    done = run_here("export", "--listen", service.listen, "--out", "-")
    assert (done.returncode, done.stdout.count("\n"), "left out" in done.stderr) == (1, 201, True)

    middle.write_bytes(data)
    answer = service.get("/api/readings?station=weir")
    assert (len(answer.json()), "Kmwatch-Damaged-Files" in answer.headers) == (300, False)


def test_export_does_not_import_the_engine(sound):
    command = [sys.executable, "-X", "importtime", "-m", "kmwatch", "export", "--state", sound, "--out", "-"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert ("kmwatch.store.archive" in imports, "kmwatch.engine" in imports, "numba" in imports) == (True, False, False)
