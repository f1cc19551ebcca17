"""What users install works away from the checkout."""

import signal
import subprocess
import sys

import httpx
import pytest

from tests.servers import ROOT, Server, free_port, wait_for


def lend_compiled_engine(site_packages):
    """Numba takes these only for source that is the same, and otherwise compiles it."""
    for parent, name in ((ROOT, "kmcore"), (ROOT / "daemon", "kmwatch")):
        for compiled in (parent / name).rglob("*.nb[ic]"):
            target = site_packages / compiled.relative_to(parent)
            target.parent.mkdir(parents=True, exist_ok=True)
            compiled.copy(target)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_replays_and_runs_the_demo(source, program, running, tmp_path):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout

    uv, kmwatch = program("uv"), tmp_path / "venv" / "bin" / "kmwatch"
    if source == "wheel":
        run(uv, "build", "--wheel", "--out-dir", tmp_path, ROOT)
        (package,) = tmp_path.glob("*.whl")
    elif (ROOT / ".git").exists():
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this is not a git checkout")
    run(uv, "venv", "venv", "--python", sys.executable)
    run(uv, "pip", "install", "--python", "venv", package)
    lend_compiled_engine(next(tmp_path.glob("venv/lib/*/site-packages")))

    (tmp_path / "weir.csv").write_text("time,ph\n2024-06-01T12:00Z,7.9\n2024-06-01T12:15Z,8.0\n")
    assert "2 readings from 1 station" in run(kmwatch, "replay", "weir.csv", "--report", "report.html")

    port = free_port()
    demo = running(Server([kmwatch, "demo", "--listen", f"127.0.0.1:{port}"], port, tmp_path))
    wait_for(lambda: "sim-river-outfall" in httpx.get(f"http://127.0.0.1:{port}/", trust_env=False).text, "a station")
    assert demo.stop(signal.SIGINT) == 0, demo.log
