import csv
import json

import pytest

from kmwatch.config import Settings
from kmwatch.config.limits import Limits
from kmwatch.config.sources import Source
from kmwatch.demo.simulation import Fault, simulate
from kmwatch.errors import UserError
from kmwatch.intake.files import FileOptions, read_file
from kmwatch.replay.run import replay
from kmwatch.store import warm_start
from tests.replay.test_replay import save

SPIKES = range(400, 2600, 260)
RECORD = simulate("river", SPIKES[-1] + 20, faults=[Fault("step", "ph", row) for row in SPIKES])
A_DAY = 96


def labelled(path, bad):
    return save(path, [RECORD.message(row) | {"reviewed": int(row in bad)} for row in range(SPIKES[-1] + 20)])


def verdicts(folder, bad):
    replay([labelled(folder / "weir.csv", bad)], FileOptions(labels="reviewed"), Settings(), out=folder / "out.csv")
    with (folder / "out.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def alerting(rows):
    return [spike for spike in SPIKES if any(row["alert"] == "1" for row in rows[spike : spike + 3])]


def read(folder, text, name="weir.csv"):
    (folder / name).write_text(text)
    return read_file(folder / name, FileOptions(labels="Bad"), Source(keep=("bad",)), Limits())


def test_labels_keep_the_alerts_that_they_confirm_and_end_the_others(tmp_path):
    confirmed, denied = verdicts(tmp_path, SPIKES), verdicts(tmp_path, ())
    assert alerting(confirmed) == [*SPIKES]
    assert alerting(denied)[0] == SPIKES[0]
    assert len(alerting(denied)) < len(SPIKES)
    assert not [name for name in confirmed[0] if "reviewed" in name]


def test_labels_of_the_last_day_change_nothing(tmp_path):
    last_day = range(SPIKES[-1] + 20 - A_DAY, SPIKES[-1] + 20)
    assert verdicts(tmp_path, SPIKES[:-1]) == verdicts(tmp_path, {*SPIKES, *last_day})


def test_labels_teach_nothing_but_verdicts(tmp_path):
    far_from_alerts = {row + 100 for row in SPIKES[:-1]}
    assert verdicts(tmp_path, far_from_alerts) == verdicts(tmp_path, ())


def test_a_warm_start_keeps_what_labels_taught(tmp_path):
    settings = Settings(state={"dir": tmp_path / "state"})
    replay([labelled(tmp_path / "weir.csv", SPIKES)], FileOptions(labels="reviewed"), settings, into_state=True)
    with warm_start(settings.state, settings.rules) as engine:
        (summary,) = engine.fleet()
    (lesson,) = [lesson for lesson in summary.lessons if lesson.variable == "ph"]
    assert (lesson.real, lesson.false, "reviewed" in summary.variables) == (len(SPIKES) - 1, 0, False)


def test_labels_are_read_as_people_write_them(tmp_path):
    cells = ["1", "TRUE", " true", "1.0", "Yes", "0", "False", "", "0.0", "NA", "no"]
    found = read(tmp_path, "time,bad,ph\n" + "".join(f"2024-01-{13 + n},{cell},7\n" for n, cell in enumerate(cells)))
    assert (found.rows["bad"].to_list(), found.batch.series[0].variables) == ([True] * 5 + [False] * 6, ("ph",))


def test_labels_stay_with_their_rows_when_rows_are_dropped_or_joined(tmp_path):
    rows = ["2024-01-13,ph,7,0", "2024-01-13,do,8,1", ",,,1", "2024-01-14,ph,7,0", "2024-01-14,do,8,"]
    found = read(tmp_path, "\n".join(["time,parameter,value,bad", *rows]))
    assert (found.rows["bad"].to_list(), found.batch.values.tolist()) == ([True, False], [[7, 8], [7, 8]])
    records = [{"time": f"2024-01-1{n}T00:00Z", "ph": 7, "bad": bad} for n, bad in enumerate([False, True, None])]
    assert read(tmp_path, "\n".join(map(json.dumps, records)), "weir.jsonl").rows["bad"].to_list() == [
        False,
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("time,ph\n2024-01-13,7\n", "there is no column 'Bad'; the columns are 'time', 'ph'"),
        ("time,ph,bad\n2024-01-13,7,1\n2024-01-14,7,4\n", "column 'bad' holds '4' on line 3; write 1 or true"),
        ("time,ph,bad\n2024-01-13,7,suspect\n", "holds 'suspect' on line 2"),
        ("water,site=weir ph=7,bad=1 1700000000000000000\n", "--labels needs a table"),
    ],
)
def test_other_labels_are_refused(tmp_path, text, error):
    with pytest.raises(UserError, match=error):
        read(tmp_path, text)
