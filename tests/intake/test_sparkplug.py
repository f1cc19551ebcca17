import gzip
import sys
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kmwatch.config.limits import Limits
from kmwatch.config.sources import Source
from kmwatch.errors import UserError
from kmwatch.inputs import OFFLINE
from kmwatch.intake.files import FileOptions, read_file
from kmwatch.intake.messages import Decoder
from kmwatch.intake.sparkplug.payload import Payload
from kmwatch.intake.sparkplug.sessions import Sessions
from kmwatch.times import MINUTE, iso
from tests.intake.examples import NOW, message, rows
from tests.intake.sparkplug import DOUBLE, MS, TEMPLATE, Node, properties

SONDE = "works/rtu/sonde"
PH = {"alias": 1, "float_value": 8.1}


class Host:
    def __init__(self, notes=None, limits=None, **settings):
        self.notes = {} if notes is None else notes
        self.sessions = Sessions(lambda key: self.notes.get(key, ""), self.notes.__setitem__)
        self.decoder = Decoder([Source(format="sparkplug", **settings)], limits or Limits(), self.sessions)

    def hear(self, *sent, at=NOW):
        self.batch, rejections = self.decoder.decode([message(body, topic, received=at) for topic, body in sent], at)
        self.reasons = [rejection.reason for rejection in rejections]
        self.dead = [lapse.station for lapse in self.batch.lapses if lapse.reason == OFFLINE]
        return [values for *_, values in rows(self.batch)]


@pytest.fixture
def node():
    return Node()


@pytest.fixture
def host(node):
    host = Host()
    host.hear(node.birth(), node.sonde())
    return host


def test_a_birth_gives_a_reading_as_of_the_birth(host):
    assert rows(host.batch) == [(SONDE, iso(NOW + 2 * MINUTE), {"pH": 7.9, "ORP": -120})]
    assert (host.batch.series[0].units, host.reasons, host.sessions.requests) == (("", "mV"), [], [])


def test_another_librarys_payload():
    """It was encoded by pysparkplug 0.6.1."""
    sent = (
        "0880b4b898e83312110a01611880b4b898e833200965cdccfc40120f0a01621880b4b898e833200150fb0112170a01631880b4b8"
        "98e8332004588080808080e0ffffff0112120a01641880b4b898e833200750ffffffff0f120e0a01651880b4b898e833200a3801"
        "12100a01731880b4b898e833200c7a02686912130a01741880b4b898e833200d5880d0eab6b7331800"
    )
    host = Host()
    host.hear(("spBv1.0/g/NBIRTH/n", bytes.fromhex(sent)))
    assert rows(host.batch) == [
        ("g/n", "2026-06-01T12:00:00Z", {"a": 7.9, "b": -5, "c": -(2**40), "d": 2**32 - 1, "e": None})
    ]


def test_what_is_not_sent_is_unchanged_until_its_quality_is_bad(host, node):
    def steady():
        return host.batch.series[0].by_exception

    assert (host.hear(node.data(PH)), steady()) == ([{"pH": 8.1, "ORP": None}], ("pH", "ORP"))
    for bad in ({"properties": properties(Quality=0)}, {"properties": properties(Quality=500)}, {"is_null": True}):
        assert (host.hear(node.data(PH | bad)), steady()) == ([{"pH": None, "ORP": None}], ("ORP",))
    assert (host.hear(node.data({"alias": 2, "int_value": 2**16 - 7})), steady()) == (
        [{"pH": None, "ORP": -7}],
        ("ORP",),
    )
    host.hear(node.data(PH | {"properties": properties(Quality=192)}))
    assert steady() == ("pH", "ORP")


def test_historical_metrics_keep_their_times_and_come_oldest_first(host, node):
    old = [PH | {"is_historical": True, "timestamp": MS - 60_000 * n, "float_value": n} for n in (1, 3, 2)]
    host.hear(node.data(PH, *old, {"alias": 2, "int_value": 5, "is_historical": True, "timestamp": MS - 59_990}))
    assert [(time, *values.values()) for _, time, values in rows(host.batch)] == [
        *((iso(NOW - n * MINUTE), n, 5 if n == 1 else None) for n in (3, 2, 1)),
        (iso(NOW + 3 * MINUTE), 8.1, None),
    ]


def test_a_templates_members_are_metrics(node):
    level = {"name": b"Level", "datatype": DOUBLE, "double_value": 2.5}
    kind = {"name": b"Tank", "datatype": TEMPLATE, "template_value": {"is_definition": True, "metrics": [level]}}
    tank = {"name": b"T1", "alias": 9, "datatype": TEMPLATE, "template_value": {"metrics": [level]}}
    change = {"alias": 9, "template_value": {"metrics": [{"name": b"Level", "double_value": 2.6}]}}
    assert Host().hear(node.birth(kind, tank), node.send("NDATA", change)) == [{"T1/Level": 2.5}, {"T1/Level": 2.6}]


@pytest.mark.parametrize("pack", [zlib.compress, gzip.compress])
def test_compressed_payloads(host, node, pack):
    topic, payload = node.data(PH)
    wrapped = [
        Payload(uuid=b"SPBV1.0_COMPRESSED", body=pack(body)).SerializeToString() for body in (payload, bytes(2**21))
    ]
    assert host.hear(*((topic, each) for each in wrapped)) == [{"pH": 8.1, "ORP": None}]
    assert host.reasons == ["too_large"]


def test_aliases_survive_a_restart_but_not_a_new_session(host, node):
    again = Host(host.notes)
    assert again.hear(node.data(PH)) == [{"pH": 8.1, "ORP": None}]
    assert again.hear(node.birth(), node.data(PH)) == []
    assert Host(host.notes).hear(node.data(PH)) == []
    assert again.hear(node.sonde(first_alias=2), node.data({"alias": 1, "int_value": 5}))[1] == {"pH": None, "ORP": 5}


def test_joining_after_a_birth_asks_for_another(node):
    host = Host()
    assert (host.hear(node.data(PH), node.data(PH)), host.reasons) == ([], ["no_birth"] * 2)
    ((topic, request),) = host.sessions.requests
    (metric,) = Payload.FromString(request).metrics
    assert (topic, metric.name, metric.boolean_value) == (b"spBv1.0/works/NCMD/rtu", b"Node Control/Rebirth", True)
    assert host.hear(node.data({"name": b"DO", "double_value": 9}), at=NOW + MINUTE) == [{"DO": 9}]
    assert len(host.sessions.requests) == 2
    quiet = Host(rebirth=False)
    quiet.hear(node.data(PH))
    assert not quiet.sessions.requests


def test_a_lost_message_asks_for_a_birth_and_the_counter_may_wrap(host, node):
    host.hear(*(node.data(PH) for _ in range(300)))
    assert not host.sessions.requests
    node.data(PH)
    assert host.hear(node.data(PH))
    assert host.sessions.requests


def test_a_node_is_asked_ever_less_often_while_it_does_not_help(node):
    host = Host()
    for minute in range(120):
        born = node.birth(), node.sonde()
        node.data(PH)
        host.hear(*born, node.data(PH), at=NOW + minute * MINUTE)
    assert len(host.sessions.requests) == 7


def test_deaths(host, node):
    host.hear(node.send("DDEATH", device="sonde"))
    assert host.dead == [SONDE]
    late_will, node.session = node.will(), 1
    host.hear(late_will, node.birth(), node.sonde())
    assert SONDE not in host.dead
    host.hear(late_will)
    assert not host.dead
    restarted = Host(host.notes)
    restarted.hear(node.will(), node.data(PH))
    assert (restarted.dead, restarted.reasons) == ([SONDE], ["no_birth"])


def test_devices_stay_apart_within_a_station_that_the_topic_names(node):
    host = Host(topic="spBv1.0/{station}/+/{station}/#")
    host.hear(node.birth(), node.sonde(), node.send("DDEATH", device="sonde"))
    assert (rows(host.batch)[0][::2], host.dead) == (("works/rtu", {"sonde.pH": 7.9, "sonde.ORP": -120}), [])


def test_hosts_messages_are_passed_over_and_rubbish_is_rejected(host):
    host.hear(
        ("spBv1.0/STATE/scada", "{}"), ("spBv1.0/works/NCMD/rtu", "x"), ("spBv1.0/a", "x"), ("spBv1.0/a/NDATA/b", "{}")
    )
    assert host.reasons == ["wrong_shape"] * 2


def test_the_nodes_that_are_remembered_are_bounded():
    host = Host(limits=Limits(stations=4))
    host.hear(*(Node(f"n{number}").birth() for number in range(100)))
    assert len(host.notes) <= 12


@given(st.lists(st.sampled_from(["birth", "sonde", "data", "will", "restart"]), max_size=12))
def test_restarts_change_no_reading(steps):
    node, steady, restarted = Node(), Host(), Host()
    for step in steps:
        if step == "restart":
            restarted = Host(restarted.notes)
        else:
            sent = node.data(PH) if step == "data" else getattr(node, step)()
            assert (restarted.hear(sent), restarted.dead) == (steady.hear(sent), steady.dead)


def test_a_capture_in_hexadecimal(tmp_path, node):
    sent = (node.birth(), node.sonde(), node.data(PH))
    (path := tmp_path / "capture").write_text("".join(f"1780400000 {topic} {body.hex()}\n" for topic, body in sent))
    found = rows(read_file(path, FileOptions(), Source(), Limits()).batch)
    assert [values for *_, values in found] == [{"pH": 7.9, "ORP": -120}, {"pH": 8.1, "ORP": None}]


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "kmwatch.intake.sparkplug.nodes", None)
    with pytest.raises(UserError, match=r"\[sparkplug\]"):
        Host()
