"""An edge node's messages."""

from kmwatch.intake.sparkplug.payload import Payload
from tests.intake.examples import NOW

MS = NOW // 1000
INT16, UINT64, FLOAT, DOUBLE, BOOLEAN, TEMPLATE = 2, 8, 9, 10, 11, 19


def properties(**given):
    values = [
        {"string_value": v.encode()} if isinstance(v, str) else {"type": 3, "int_value": v} for v in given.values()
    ]
    return {"keys": [key.encode() for key in given], "values": values}


class Node:
    """Its methods give a topic and a payload."""

    def __init__(self, name="rtu", now=MS):
        self.name, self.now, self.seq, self.session = name, now, -1, 0

    def send(self, verb, *metrics, device=""):
        self.seq, self.now = (self.seq + 1) % 256, self.now + 60_000
        topic = f"spBv1.0/works/{verb}/{self.name}" + (device and f"/{device}")
        return topic, Payload(timestamp=self.now, seq=self.seq, metrics=metrics).SerializeToString()

    def birth(self, *metrics):
        self.seq = -1
        session = {"name": b"bdSeq", "datatype": UINT64, "long_value": self.session}
        control = {"name": b"Node Control/Rebirth", "datatype": BOOLEAN, "boolean_value": False}
        return self.send("NBIRTH", session, control, *metrics)

    def sonde(self, first_alias=1):
        ph = {"name": b"pH", "alias": first_alias, "datatype": FLOAT, "float_value": 7.9, "timestamp": 1000}
        orp = {"name": b"ORP", "alias": 3 - first_alias, "datatype": INT16, "int_value": 2**32 - 120}
        pump = {"name": b"Pump", "alias": 3, "datatype": BOOLEAN, "boolean_value": True}
        return self.send("DBIRTH", ph, orp | {"properties": properties(engUnit="mV")}, pump, device="sonde")

    def data(self, *metrics):
        return self.send("DDATA", *metrics, device="sonde")

    def will(self):
        session = {"name": b"bdSeq", "datatype": UINT64, "long_value": self.session}
        return f"spBv1.0/works/NDEATH/{self.name}", Payload(metrics=[session]).SerializeToString()
