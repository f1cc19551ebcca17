"""Feed the decoders and the file reader generated input: `python -m benchmarks.fuzz [MESSAGES] [FILES]`.

Each input is an example with random damage, to its bytes or to its JSON's structure. A decoder must never raise,
the file reader may raise only UserError, and every batch must keep the promises in `kmwatch.inputs`.
"""

import json
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from kmwatch.config.limits import Limits
from kmwatch.config.sources import Source
from kmwatch.errors import UserError
from kmwatch.intake.files import FileOptions, read_file
from kmwatch.intake.messages import REASONS, Decoder
from kmwatch.times import iso
from tests.intake.examples import CASES, EXAMPLES, NOW, source_of
from tests.intake.sparkplug import Node, properties
from tests.intake.test_series import LISTS

LIMITS = Limits()
PIECES = [
    *(bytes([letter]) for letter in b'{}[]",:;\\ \t\n\r=#+/$.-0159eTZ\0\xff'),
    *(b"nan", b"-inf", b"1e999", b"9" * 400, b"\\ud800", b"\\u0000", b"\xef\xbb\xbf", b"\x1f\x8b\x08\0", b"[" * 2000),
    *("溶解氧".encode(), "²".encode(), "٣".encode(), b"null", b"24:00", b"+19:59", b" UTC", b"time", b"^a$", b"*"),
]
VALUES = [
    *(None, True, 0, -1, 2**63, 10**400, 1e308, -1e308, float("nan"), float("inf"), 0.1, [], {}, [[]], [{}], [1, "a"]),
    *("", " ", "x" * 500, "\ud800", "\0", "NAN", "7.5", "0001-01-01T00:00:00+14:00", "9999-12-31", {"time": {"a": []}}),
]
KEYS = ["", "time", "ts", "station", "value", "values", "bn", "bt", "bu", "u", "v", "a.b", "\0", "\udfff", "k" * 900]
KEYS += ["id", "name", "t", "unit", "tz", "date", "epoch", "year", "sensor", "depth", "s", "n", "result", "\x1f"]
TABLES = [
    b'title\ntime,station,ph,temp\n2026-06-01T12:00:00Z,a,7.9,1\n2026-06-01T12:15:00Z,b,"8.0",\n',
    b"Fecha;Hora;Valor\n13/01/2017;1:00 PM;7,95\n14/01/2017;2:00 PM;1.234,5\n",
    b"#YY  MM DD hh mm WDIR\n#yr  mo dy hr mn degT\n2019 04 02 13 50 120\n2019 04 02 13 40  MM\n",
    b"ts\ttz_cd\tflow\n5s\t5s\t14n\n2012-09-01 00:15\tEST\t191\n2012-09-01 00:30\tEDT\t<1\n",
    b'{"ts":1780315200000,"site":"a","sonde":{"ph":7.9}}\n{"ts":1780315260000,"site":"a","sonde":{"ph":null}}\n',
    b'1780315200 farm/a/ph 7.9\n1780315201 farm/a/do 8\n1780315202 stations/b/readings {"ph": 7}\n',
    b"water,station=a,z=1 ph=7 1780315200\nair,station=a temp=7i 1780315260\n",
    b"site,time,sensor,parameter,value,unit\na,2026-10-25 02:30,x,ph,7,pH\na,2026-10-25 02:30,y,do,9,%\n",
    # Not Parquet, since a damaged length in it can abort the process from within polars.
    *(path.read_bytes() for path in sorted(CASES.iterdir()) if path.stem not in ("files", "messages", "table")),
]


def damage_bytes(data, draw):
    for _ in range(draw.randint(1, 3)):
        start = draw.randint(0, len(data))
        end = start + draw.choice((0, 0, 1, 1, 5, 40))
        data = data[:start] + draw.choice((b"", data[start:end] * 2, draw.randbytes(2), *PIECES)) + data[end:]
    return data


def damage_structure(node, draw):
    if not isinstance(node, dict | list) or not node or draw.random() < 0.1:
        return draw.choice(VALUES)
    key = draw.choice(list(node) if isinstance(node, dict) else range(len(node)))
    node[key] = damage_structure(node[key], draw)
    if isinstance(node, dict) and draw.random() < 0.2:
        node[draw.choice(KEYS)] = node.pop(key)
    return node


def check(batch):
    assert len(batch.time) == len(batch.values) == len(batch)
    assert set(batch.index.tolist()) == set(range(len(batch.series)))
    assert not np.isinf(batch.values).any()
    for slot, time, values in zip(batch.index, batch.time.tolist(), batch.values, strict=True):
        series = batch.series[slot]
        iso(time)
        assert 0 < len(set(series.variables)) == len(series.variables) <= LIMITS.variables
        assert len(series.units) in (0, len(series.variables))
        assert np.isnan(values[len(series.variables) :]).all()
        assert all(0 < len(name) <= LIMITS.name_length for name in (series.station, *series.variables))
        assert b"\0" not in "".join((series.station, *series.variables, *series.units)).encode()


def samples():
    """Groups of messages, each with the source that reads it."""
    node, change = Node(), {"alias": 1, "float_value": 8.1, "properties": properties(Quality=192)}
    lists = [("stations/a/readings", json.dumps(document).encode()) for document, _ in LISTS.values()]
    in_uplinks = [("a", b'{"time": 1780315200, "object": %b}' % payload) for _, payload in lists]
    return [
        *((source_of(example), [(example["topic"], example["payload"].encode())]) for example in EXAMPLES),
        *[(Source(), lists), (Source(format="chirpstack", topic="{station}"), in_uplinks)] * 3,
        *[(Source(format="sparkplug"), [node.birth(), node.sonde(), node.data(change), node.will()])] * 3,
    ]


def fuzz_messages(count, seed=0):
    draw, seen = random.Random(seed), Counter()
    groups = [(Decoder([source], LIMITS), sent) for source, sent in samples()]
    for _ in range(count // 10):
        decoder, sent = draw.choice(groups)
        messages = []
        for _ in range(10):
            topic, payload = draw.choice(sent)
            payload = payload if draw.random() < 0.9 else draw.choice(draw.choice(groups)[1])[1]
            if payload[:1] in b"{[" and draw.random() < 0.5:
                payload = json.dumps(damage_structure(json.loads(payload), draw)).encode()
            elif draw.random() < 0.9:
                payload = damage_bytes(payload, draw)
            topic = damage_bytes(topic.encode(), draw) if draw.random() < 0.1 else topic.encode()
            messages.append((topic, payload, False, NOW))
        batch, rejections = decoder.decode(messages, NOW)
        check(batch)
        for rejection in rejections:
            assert rejection.reason in REASONS
            assert rejection.detail.isprintable(), rejection
            assert len(rejection.detail) < 500
        seen.update(readings=len(batch))
        seen.update(rejection.reason for rejection in rejections)
    return seen


def fuzz_files(count, seed=0):
    draw, seen = random.Random(seed), Counter()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "station.csv")
        for _ in range(count):
            path.write_bytes(content := damage_bytes(draw.choice(TABLES), draw))
            try:
                check(read_file(path, FileOptions(), Source(timezone="Europe/Madrid"), LIMITS).batch)
                seen["read"] += 1
            except UserError:
                seen["refused"] += 1
            except BaseException as error:
                error.add_note(f"input: {content[:600]!r}")
                raise
    return seen


if __name__ == "__main__":
    messages, files = (*map(int, sys.argv[1:]), *(100_000, 5_000)[len(sys.argv) - 1 :])
    print(f"{messages:,} messages, no crash: {dict(fuzz_messages(messages).most_common())}")
    print(f"{files:,} files, no crash: {dict(fuzz_files(files))}")
