"""Writes two folders with each sort of incident open: one as a clean stop leaves it, and one as a crash does.

Run `python -m tests.store.incident_sample` once for each new format. Never write a released format's sample again.
"""

import json
import lzma
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

from kmwatch.config import Settings
from kmwatch.config.service import State
from kmwatch.inputs import Tick
from kmwatch.store import Store
from kmwatch.store.database import FILE, FORMAT
from kmwatch.times import DAY, HOUR, MINUTE
from tests.engine.driving import NOW, batch

HERE = Path(__file__).parent
RULES = Settings(variables={"do": {"min": 2}}).rules
SERIES = (
    "healthy",
    "jump",
    "pair",
    "level",
    "noise",
    "stuck",
    "mismatch",
    "cycle",
    "drift",
    "limit",
    "clock",
    "silence",
)
FLOATS = ("pressure", "spike", "density", "offset")
SAVED, STOP, PROFILES = 3850, 4000, 25
"""The readings in the last snapshot before a crash, and the readings and profiles at the stop."""
_DEPTHS = np.r_[10:400:20, 400:2001:100].astype(float)


def readings(station, start, stop, mended=STOP):
    """Each station has the fault that it is named after, until it is mended."""
    row = np.arange(start, stop)
    day, noise = np.sin(2 * np.pi * (row + 24) / 96), np.sin(row[:, None] ** 2.0 * [1, 2, 3])
    values = np.c_[7.7 + 0.2 * day, 9 + day, 400 + 10 * day] + noise * [0.01, 0.03, 0.5]
    time, (ph, do, cond) = NOW + (row - STOP) * 15 * MINUTE, values.T

    def fault(before, over=1):
        return np.clip((row - STOP + before + 1) / over, 0, 1) * (row < mended)

    match station:
        case "jump":
            ph += 3 * fault(10)
        case "pair":
            ph += 3 * fault(10)
            cond += 200 * fault(9)
        case "level":
            ph -= 3 * fault(60, 50)
        case "noise":
            do += 0.25 * (-1) ** row * fault(60, 30)
        case "stuck":
            values += noise * [0.06, 0.3, 3]
            do[fault(100) > 0] = 8.3
        case "mismatch":
            cond -= 20 * day * fault(60, 12)
        case "cycle":
            values += noise * [0.06, 0.3, 3]
            cond -= 20 * day * fault(200, 10)
        case "drift":
            values += noise * [0, 0.5, 5]
            ph += 0.8 * fault(760, 1000)
        case "limit":
            do -= 8.5 * fault(10)
        case "clock":
            time[fault(2) > 0] += 900 * DAY
    return batch(time, values.round(2), ("ph", "do", "cond"), station)


def profile(station, number):
    wobble, fading = 0.003 * np.sin(_DEPTHS * (number + 1)), np.exp(-_DEPTHS / 500)
    values = np.c_[_DEPTHS, 3 + 15 * fading + wobble, 34.9 + 0.5 * fading + wobble / 4]
    if station == "offset" and PROFILES - 5 <= number < PROFILES:
        values[:, 2] += 0.03
    elif number == PROFILES - 1:
        cell, change = {"pressure": ((-1, 0), -220), "spike": ((-2, 1), 2.5), "density": (np.s_[-2:, 1], 0.6)}[station]
        values[cell] += change
    time = [NOW + (number - 2 * PROFILES) * 10 * DAY] * len(values)
    return batch(time, values.round(3), ("PRES", "TEMP", "PSAL"), station, depth="PRES")


def contents(store):
    return {each.station: [each.readings, list(each.incidents)] for each in store.engine.fleet()}


def _write(stop):
    with tempfile.TemporaryDirectory() as folder:
        with closing(Store(State(dir=folder), RULES)) as store:

            def feed(*inputs):
                for given in inputs:
                    store.apply(given)
                    store.commit()

            feed(*(readings(name, 0, SAVED) for name in SERIES))
            feed(*(profile(name, number) for name in FLOATS for number in range(PROFILES - 5)))
            store.save()
            feed(*(readings(name, SAVED, STOP) for name in SERIES))
            feed(*(profile(name, number) for name in FLOATS for number in range(PROFILES - 5, PROFILES)))
            feed(Tick(("silence", *FLOATS), NOW + 5 * HOUR, 5 * HOUR))
            if stop == "clean":
                store.save()
            (HERE / f"{stop}-{FORMAT}.json").write_text(json.dumps(contents(store), indent=1) + "\n")
        (HERE / f"{stop}-{FORMAT}.sqlite.xz").write_bytes(lzma.compress(Path(folder, FILE).read_bytes()))


if __name__ == "__main__":
    _write("clean")
    _write("crash")
