"""Credentials in messages that are rejected."""

import json
import lzma
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kmwatch.config import Settings
from kmwatch.config.service import State
from kmwatch.intake.rejections import quoted
from kmwatch.redaction import redact
from kmwatch.store import Store
from kmwatch.store.database import FILE
from tests.servers import wait_for
from tests.store import sample

PAYLOADS = [
    b'{"api_key": "XYZZY", "ph": }',
    b'{"password": "XYZZY"}',
    b'{"time": "noon", "ph": 7, "Access-Token": "a \\" XYZZY"}',
    b'{"time": "noon", "ph": 7, "mqttPass": "pa"XYZZY"}',
    b'{"time": "noon", "ph": 7, "auth": {"user": "me", "word": "XYZZY"}}',
    b'{"time": "noon", "ph": 7, "inner": "{\\"nwkSKey\\": \\"XYZZY\\"}"}',
    b'{"time": "noon", "ph": 7, "server": "mqtt://me:XYZZY@host"}',
    b'{"time": "noon", "ph": 7, "id": "eyJhbGciOiJIUzI1NiJ9.XYZZY.abc"}',
    b'[{"vs": "XYZZY", "n": "password"}',
    b'{"note": "%b", "secret": "%bXYZZY"' % (b"x" * 600, b"y" * 40),
    b'{"note": "%b", "secret": "XYZZY%b"' % (b"x" * 480, b"y" * 40),
    b"{'pwd': 'XYZZY', 'ph': 7}",
    b'{"note": "%b", "secret": "%bXYZZY"' % (b"x" * 9000, b"y" * 40),
    b"field1=7.9&key=XYZZY",
    b"PASSWORD: 12, XYZZY",
    b"Authorization: Basic XYZZY",
    b"ph,token\n7.9,XYZZY",
    b"<r><ph>7</ph><apiKey>XYZZY</apiKey></r>",
    b"\x82\xa2ph\x07\xa7api_key\xa5XYZZY",
    '{"password": "XYZZY"}'.encode("utf-16"),
]


def test_no_secret_reaches_the_log_the_api_or_the_disk(mosquitto, daemon):
    watch = daemon()
    for count, payload in enumerate(PAYLOADS, 1):  # singly, since the log shows the last of a batch
        mosquitto.publish([("stations/weir/readings", payload)])
        wait_for(lambda count=count: watch.status()["messages"] == count)
    rejected = watch.get("/api/rejected").json()
    assert len(rejected) == len(PAYLOADS)
    assert [each for each in rejected if "XYZZY" in each["detail"] + each["payload"].replace("\0", "")] == []
    assert "XYZZY" not in watch.log
    assert not any(b"XYZZY" in path.read_bytes() for path in watch.state.glob("state.sqlite*"))


@pytest.mark.parametrize(
    ("payload", "shown"),
    [
        (b'{"api_key": "abc", "pin": 1234, "ph": }', b'{"api_key": [hidden], "pin": [hidden], "ph": }'),
        (b'{"compass": 12, "bypass": 0, "signal": -70, "at": "Key West", "author": "x" ', None),
        (b"\x1f\x8b\x08\x00", None),
    ],
)
def test_what_is_no_secret_is_still_shown(payload, shown):
    assert redact("", payload)[1] == (shown or payload)


def test_the_cause_is_still_given():
    cause = "Expecting ',' delimiter: line 1 column 9 (char 8): "
    assert redact(cause + quoted('{"pw": 1 2}'), b'{"pw": 1 2}')[0] == cause + "[hidden]"


@given(st.text(), st.text(), st.sampled_from(["password", "apiKey", "x-auth", "TOKEN"]), st.integers(0, 200), st.data())
def test_a_secret_is_hidden_whatever_is_in_it_and_wherever_the_message_is_cut(before, after, name, kept, data):
    secret = f"{before}§§§{after}"
    text = json.dumps({"ph": 7, name: secret, "do": 8}, ensure_ascii=False)
    part = data.draw(st.sampled_from([text, secret, [secret], (7, secret), {name: secret}]))
    detail, start = redact(f"not a reading: {quoted(part)}, sorry", text.encode(), kept)
    assert "§" not in detail
    assert "§".encode() not in start


def test_an_upgrade_hides_the_secrets_that_were_stored(tmp_path):
    (tmp_path / FILE).write_bytes(lzma.decompress((sample.HERE / "format-1.sqlite.xz").read_bytes()))
    with closing(sqlite3.connect(tmp_path / FILE)) as connection, connection:
        connection.execute("UPDATE rejected SET detail = ?, payload = ?", ("not ['XYZZY']", b'{"password": "XYZZY"}'))
    with closing(Store(State(dir=tmp_path), Settings(**sample.SETTINGS).rules)) as store:
        assert store.rejections.latest(1)[0][-2:] == ("not [hidden]", b'{"password": [hidden]}')
    assert not any(b"XYZZY" in path.read_bytes() for path in tmp_path.glob("state.sqlite*"))
