"""What service/batching.py assumes of paho's private parts. If one of these fails, read paho's change and mend that."""

import ast
import inspect
from pathlib import Path

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

import kmwatch
from kmwatch.service import batching
from kmwatch.service.client import Connection

METHODS = {
    "_create_socket_connection": ([], "_create_socket"),
    "_loop_rc_handle": (["rc"], "loop_read"),
    "_mid_generate": ([], "publish"),
    "_packet_handle": ([], "_packet_read"),
    "_packet_queue": (["command", "packet", "mid", "qos"], "_send_publish"),
    "_send_pingreq": ([], "_check_keepalive"),
    "_send_publish": (["mid", "topic", "payload", "qos", "retain"], "publish"),
    "_sock_close": ([], "_loop_rc_handle"),
    "_sock_recv": (["bufsize"], "_packet_read"),
}
"""Each with its first parameters, and a method of paho's that calls it, without which an override does nothing."""
FIELDS = {
    "_in_packet": "_packet_handle",
    "_last_bytes_received": "_check_keepalive",
    "_last_msg_out": "_check_keepalive",
    "_ping_t": "loop_misc",
}
"""Each with a method of paho's that reads it."""
PRIVATE = {name for name in dir(Client(CallbackAPIVersion.VERSION2)) if name[0] == "_" and name[1] != "_"}


def names_in(source):
    nodes = list(ast.walk(ast.parse(source)))
    methods = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    return methods | {node.attr for node in nodes if isinstance(node, ast.Attribute)}


def uses(method, name):
    return hasattr(Client, method) and f"self.{name}" in inspect.getsource(getattr(Client, method))


@pytest.mark.parametrize("name", METHODS)
def test_each_method_is_as_it_was(name):
    parameters, caller = METHODS[name]
    assert name in PRIVATE, f"paho no longer has Client.{name}"
    found = list(inspect.signature(getattr(Client, name)).parameters.values())[1:]
    assert [each.name for each in found[: len(parameters)]] == parameters, f"Client.{name} takes other parameters"
    assert all(each.default is not each.empty for each in found[len(parameters) :]), f"Client.{name} needs more"
    assert uses(caller, name), f"paho's {caller} no longer calls {name}"


@pytest.mark.parametrize("name", FIELDS)
def test_each_field_is_as_it_was(name):
    assert name in PRIVATE, f"paho no longer has Client.{name}"
    assert uses(FIELDS[name], name), f"paho's {FIELDS[name]} no longer reads {name}"


def test_those_are_all_that_it_touches():
    """A name of our own that paho comes to use shows here too."""
    assert names_in(inspect.getsource(batching)) & PRIVATE == {*METHODS, *FIELDS}


def test_no_other_file_touches_any():
    assert not names_in(inspect.getsource(Connection)) & PRIVATE
    for path in Path(kmwatch.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Attribute) and node.attr in PRIVATE:
                assert ast.unparse(node.value) in ("self", "super()"), f"{path}:{node.lineno} reaches into paho"
