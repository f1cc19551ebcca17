"""Writes a sample of the current state format, with one of everything in it, as a crash would leave it.

Run `python -m tests.store.sample` once for each new format. Never write a released format's sample again.
"""

import json
import tarfile
import tempfile
from contextlib import closing
from dataclasses import asdict
from hashlib import sha256
from pathlib import Path

import numpy as np

from kmwatch.config import Settings
from kmwatch.config.service import State
from kmwatch.inputs import Command, Tick
from kmwatch.store import Store
from kmwatch.store.database import FORMAT
from kmwatch.times import DAY, HOUR, MINUTE, SECOND
from kmwatch.views import Rejected
from tests.engine.driving import NOW, batch

HERE = Path(__file__).parent
SPILL = range(440, 460)
VETERAN = 1200
"""Readings, so that some fingerprints are sealed."""
NOTES = {"filters": "stations/+/readings", "statuses": "nowhere"}
SETTINGS = {
    "variables": {"do": {"min": 2}},
    "groups": [{"stations": ["buoy*"], "silence": {"interval": "1h"}, "detection": {"sensitivity": 0.8}}],
    "classes": {"columns": {"DO": "do"}},
}


def readings(station, start, stop):
    """No random numbers, whose streams may change between versions of NumPy."""
    row = np.arange(start, stop)
    day, noise = np.sin(2 * np.pi * row / 96), np.sin(row**2.0)
    spilt = np.isin(row, SPILL) & (station == "weir")
    values = np.column_stack(
        [7.7 + 0.2 * day + 0.01 * noise + 3 * spilt, 9 + day - 0.03 * noise, (350 + row % 20) % 360]
    )
    names, units = ("ph", "do", "heading"), ("", "mg/L", "°")
    return batch(NOW - 9 * DAY + row * 15 * MINUTE, values.round(2), names, station, units=units, directions=names[2:])


def profile(number):
    depth = np.arange(10.0, 2000, 60)
    wobble = 0.003 * np.sin(depth * (number + 1))
    values = np.column_stack([depth, 3 + 15 * np.exp(-depth / 500) + wobble, 34.9 + wobble / 4]).round(3)
    return batch([NOW - (20 - number) * 10 * DAY] * len(depth), values, ("PRES", "TEMP", "PSAL"), "float", depth="PRES")


def contents(store):
    """All that a later version must find. Scores are left out, for replaying the log may then give others."""
    kept = ("state", "readings", "last_time", "variables", "units", "incidents", "grade")
    found = {
        "stations": {
            each.station: {name: getattr(each, name) for name in kept} | {"maintenance": [*each.maintenance.items()]}
            for each in store.engine.fleet()
        },
        "ledger": asdict(store.ledger),
        "positions": store.positions,
        "notes": {key: store.note(key) for key in NOTES},
        "client_id": store.client_id,
        "outbox": [[message.decode() for message in queue.waiting()] for queue in store.outbox.queues],
        "incidents": store.incidents.latest(),
        "rejected": [(*each[:-1], each.payload.hex()) for each in store.rejections.latest(10)],
        "actions": [list(each) for each in store.records.actions()],
        "forgotten": store.engine.forgotten,
        "lessons": {each.station: [list(one) for one in each.lessons] for each in store.engine.fleet()},
        "archive": {name: _digest(store.records.readings(name)) for name in store.records.stations()},
    }
    return json.loads(json.dumps(found, default=list))


def _digest(parts):
    rows = [
        [reading[key] for key in ("time", "values", "flags", "anomaly", "alert", "incident")]
        for part in parts
        for reading in part.readings()
    ]
    return [len(rows), sha256(json.dumps(rows, sort_keys=True).encode()).hexdigest()]


def _fill(store):
    def feed(*inputs):
        for given in inputs:
            store.apply(given)
            store.commit()

    feed(*(readings(station, 0, 445) for station in ("weir", "buoy", "retired")), *map(profile, range(12)))
    feed(*(batch([NOW + SECOND * row], [do], ["do"], "raft", join=SECOND) for row, do in enumerate([1, 1, 8, 8, 8])))
    feed(batch([NOW + MINUTE], [7.9], ["ph"], "raft", join=SECOND))
    feed(Command("maintenance", "weir", NOW, "heading", NOW + DAY), Command("rebaseline", "buoy", NOW, "ph"))
    feed(readings("veteran", -VETERAN, 0))
    (low_oxygen,) = store.incidents.latest("raft")
    spill = store.incidents.latest("weir")[-1]
    feed(Command("ack", "raft", NOW, alert=low_oxygen, by="operator", note="on the way"))
    feed(Command("real", "weir", NOW + 1, spill["variable"], alert=spill))
    store.save()
    store.file_readings()
    feed(readings("veteran", 0, 400))  # too many to ride in the log
    feed(Command("forget", "retired", NOW), readings("weir", 445, 450), Tick(("buoy",), NOW + 5 * HOUR, 5 * HOUR))
    for key, text in NOTES.items():
        store.set_note(key, text)
    for number, queue in enumerate(store.outbox.queues):
        queue.put([b'kmwatch/alerts/weir\t{"id": "%d-%d"}' % (number, each) for each in range(2)])
    store.reject([Rejected(NOW, "stations/weir/readings", "not_text", "not UTF-8", b"\xff\x00")], {"not_text": 1})
    store.advance({1: 4_000_000_000, 1 << 20: 1 << 40})
    store.commit()


def main():
    with tempfile.TemporaryDirectory() as folder:
        with closing(Store(State(dir=folder), Settings(**SETTINGS).rules)) as store:
            _fill(store)
            (HERE / f"format-{FORMAT}.json").write_text(json.dumps(contents(store), indent=1) + "\n")
        with tarfile.open(HERE / f"format-{FORMAT}.tar.xz", "w:xz") as tar:
            tar.add(folder, ".", filter=lambda member: member.replace(uname="", gname="", deep=False))


if __name__ == "__main__":
    main()
