"""The pages agree with the product."""

import json
import re
from pathlib import Path

from kmwatch.config import load
from kmwatch.demo.simulation import Fault, simulate
from kmwatch.engine import Engine
from kmwatch.engine.checks import CHECKS
from tests.servers import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.S)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)


def test_every_example_of_a_configuration_loads(kmwatch):
    examples = [text for page in PAGES for text in blocks(page, "toml")]
    assert examples
    for text in examples:
        Path("kmwatch.toml").write_text(text, "utf-8")
        assert kmwatch("check", "--config", "kmwatch.toml").stderr == ""


def test_every_check_is_described():
    page = prose(ROOT / "docs" / "detection.md")
    assert [check.name for check in CHECKS.every() if f"`{check.name}`" not in page] == []


def test_the_example_alert_is_a_real_one():
    record = simulate("river", 701, faults=[Fault("step", "ph", 700, size=8)])
    (alert,) = Engine(load(None).rules).apply(record.batch("weir")).alerts
    assert alert == json.loads(blocks(ROOT / "docs" / "outputs.md", "json")[0])
