import csv
from pathlib import Path

import numpy as np
import pytest

from kmwatch.classes.fit import fit
from kmwatch.config.classes import Classes, ClassModel

HAIHE = Path(__file__).parents[2] / "configs" / "haihe.toml"
CONFIG = '[classes]\nmodel = "model.json"\ncolumns = { DO = "do", CODMn = "cod" }\n'


@pytest.fixture
def sites(tmp_path):
    """Two files, with their columns in different orders."""
    random = np.random.default_rng(0)
    for name, header, ranges in (("[red]up", "do,cod", [(7, 10), (1, 3)]), ("down", "cod,do", [(6, 14), (2, 5)])):
        rows = [f"2026-01-{day:02},{','.join(f'{random.uniform(*r):.2f}' for r in ranges)}" for day in range(1, 31)]
        (tmp_path / f"{name}.csv").write_text("\n".join([f"time,{header}", *rows]))
    (tmp_path / "k.toml").write_text(CONFIG)
    return "[red]up.csv", "down.csv"


def test_files_pool_in_any_order_and_repeats_count_once(kmwatch, sites, tmp_path):
    done = kmwatch("classes", "fit", *sites, "--config", "k.toml")
    assert "Fitted on 60 of 60" in done.stdout, done.stderr
    assert "[red]up" in done.stdout
    again = kmwatch("classes", "fit", *sites[::-1], sites[0], "--config", "k.toml", "--out", "new/again.json")
    assert "30 repeated" in again.stdout
    assert (tmp_path / "new/again.json").read_text() == (tmp_path / "model.json").read_text()


def test_a_new_fit_replaces_a_damaged_model(kmwatch, sites, tmp_path):
    (tmp_path / "model.json").write_text("{")
    done = kmwatch("classes", "fit", *sites, "--config", "k.toml")
    assert done.returncode == 0, done.stderr
    assert ClassModel.model_validate_json((tmp_path / "model.json").read_text()).readings == 60


@pytest.mark.parametrize(
    ("config", "options", "message"),
    [
        ("", [], "which variable holds each indicator"),
        (CONFIG.replace('"cod"', '"codmn"'), [], "'codmn', which no file has; they have 'cod', 'do'"),
        (CONFIG.replace('model = "model.json"', ""), [], "where to save"),
        (CONFIG, ["--out", "down.csv"], "would overwrite"),
        (CONFIG, ["--out", "down.csv/model.json"], "cannot save"),
    ],
)
def test_mistakes_are_named(kmwatch, sites, tmp_path, config, options, message):
    (tmp_path / "k.toml").write_text(config)
    done = kmwatch("classes", "fit", *sites, "--config", "k.toml", *options)
    assert done.returncode == 1
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_the_shipped_configuration_fits_the_haihe(kmwatch, records, tmp_path):
    done = kmwatch("classes", "fit", records / "haihe/weekly.csv", "--config", HAIHE)
    assert done.returncode == 0, done.stderr
    for part in ("of 3,087 readings", "Weights", "Cluster means", "Clusters by site", "Chenggouwan", "worse than V"):
        assert part in done.stdout
    model = ClassModel.model_validate_json((tmp_path / "haihe-classes.json").read_text())
    permanganate = [centre[model.indicators.index("CODMn")] for centre in model.centres]
    assert max(permanganate[:2]) < min(permanganate[3:])


@pytest.mark.parametrize(
    ("weights", "sse"), [("equal", 698), ("miwas", 703), ("strong", 551), ("equation-5", 495), ("equation-7", 694)]
)
def test_haihe_errors_match_a_separate_implementation(records, weights, sse):
    classes = Classes(columns={"pH": "pH", "DO": "DO", "CODMn": "CODMn", "NH3-N": "NH4N"}, weights=weights, trim=False)
    with (records / "haihe/weekly.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["MonitoringDate"] < "2014"]
    found = fit(classes, np.array([[float(row[name]) for name in classes.unfitted().columns] for row in rows]))
    assert (len(found.rows), round(found.sse)) == (1719, sse)
