"""The pages agree with the product, and with each other."""

import json
import re
from pathlib import Path

import pytest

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


def anchors(page):
    return {
        re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in re.findall(r"(?m)^#+ (.+)", prose(page))
    }


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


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
