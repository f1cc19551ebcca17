"""The archive's commands and routes, against a real daemon."""

import csv
import io
import socket
import tarfile

import polars as pl
import pytest

from kmwatch.times import iso
from kmwatch.web.downloads import MOST_AT_ONCE
from tests.servers import wait_for
from tests.web.canned import Canned
from tests.web.test_controls import RECORD, kmwatch, readings, service  # noqa: F401


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_every_reading_comes_back_once_after_a_kill_and_from_a_backup(service, mosquitto, tmp_path):  # noqa: F811
    service.kill()
    mosquitto.publish([readings("weir", 580, 640)])
    service.start().wait_for_readings(1230)
    answer = service.get("/api/readings?station=weir&from=&to=&format=csv").text
    rows = table(answer)
    assert [row["time"] for row in rows] == [iso(time) for time in RECORD.time[:640].tolist()]
    assert [[float(row[name]) for name in RECORD.variables] for row in rows] == RECORD.values[:640].tolist()
    assert {row["incident"] for row in rows[610:]} <= {each["id"] for each in service.incidents("weir")}
    assert float(rows[599]["low_ph"]) < float(rows[599]["ph"]) < float(rows[599]["high_ph"])
    assert (rows[599]["flag_ph"], rows[599]["alert"]) == ("1", "0")

    wait_for(lambda: service.status()["archive"]["files"], "the readings to be filed")
    assert f"Archive: back to {iso(RECORD.time.item(0))[:10]}" in service.ask("status")
    period = ("--from", rows[5]["time"], "--to", rows[8]["time"])
    assert "6 readings" in service.ask("export", *period, "--out", tmp_path / "near.parquet")
    assert pl.read_parquet(tmp_path / "near.parquet")["station"].to_list() == ["mill", "weir"] * 3
    assert kmwatch("export", "weir", "--listen", service.listen, "--out", "-") == answer

    service.ask("backup", "--out", tmp_path / "backup.tar")
    with tarfile.open(tmp_path / "backup.tar") as tar:
        tar.extractall(tmp_path / "restored", filter="data")
    assert kmwatch("export", "weir", "--state", tmp_path / "restored", "--out", "-") == answer
    assert service.get("/api/backup").status_code == 401


def test_mistakes_are_named_and_spoil_no_file(service, tmp_path):  # noqa: F811
    (out := tmp_path / "out.csv").write_text("last week's")
    assert "no station named 'wier'" in service.ask("export", "wier", "--out", out, code=1)
    assert "not a time" in service.ask("export", "--from", "1/6/2026", "--out", out, code=1)
    assert out.read_text() == "last week's"
    assert "own files" in service.ask("export", "--out", service.state / "archive" / "all.parquet", code=1)
    for path, status, words in [
        ("readings?station=wier", 404, "wier"),
        ("readings?station=weir&form=2026-01-01", 400, "unknown parameter 'form'; /api/readings takes from, to,"),
        ("readings?from=2026-02-01&to=2026-01-01", 400, "must end after"),
        ("incidents?since=2026-01-01", 400, "'since'"),
        ("incidents?station=weir&station=mill", 400, "more than once"),
        ("status?verbose=1", 400, "takes none"),
    ]:
        answer = service.get(f"/api/{path}")
        assert (answer.status_code, words in answer.json()["error"]) == (status, True), path


def test_downloads_that_are_abandoned_stop_and_free_their_turns(serve):
    daemon, stopped = Canned(), []

    def endless(stream):
        try:
            while True:
                stream.write(bytes(10_000))
        finally:
            stopped.append(True)

    daemon.export = lambda *_: endless
    host, port = serve(daemon).server.address.split(":")
    for count in range(1, MOST_AT_ONCE + 3):
        with socket.create_connection((host, port)) as connection:
            connection.sendall(b"GET /api/readings HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert connection.recv(100).startswith(b"HTTP/1.1 200")
        wait_for(lambda count=count: len(stopped) == count, "the writer to stop")


def test_a_download_that_fails_midway_does_not_look_whole(serve):
    def failing(stream):
        stream.write(bytes(200_000))
        raise OSError

    daemon = Canned()
    daemon.export = lambda *_: failing
    with pytest.raises(Exception, match="incomplete"):
        serve(daemon).get("/api/readings")
