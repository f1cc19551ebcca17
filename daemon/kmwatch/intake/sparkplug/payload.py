"""The part of Sparkplug B's Protocol Buffers schema that holds readings. Other fields are skipped as unknown."""

import zlib
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message, message_factory

from kmwatch.intake.rejections import Unreadable

_MESSAGES = {
    "Payload": {
        "timestamp": (1, "uint64"),
        "metrics": (2, "Metric[]"),
        "seq": (3, "uint64"),
        "uuid": (4, "bytes"),
        "body": (5, "bytes"),
    },
    "Metric": {
        "name": (1, "bytes"),
        "alias": (2, "uint64"),
        "timestamp": (3, "uint64"),
        "datatype": (4, "uint32"),
        "is_historical": (5, "bool"),
        "is_null": (7, "bool"),
        "properties": (9, "PropertySet"),
        "int_value": (10, "uint32"),
        "long_value": (11, "uint64"),
        "float_value": (12, "float"),
        "double_value": (13, "double"),
        "boolean_value": (14, "bool"),
        "template_value": (18, "Template"),
    },
    "Template": {"metrics": (2, "Metric[]"), "is_definition": (5, "bool")},
    "PropertySet": {"keys": (1, "bytes[]"), "values": (2, "PropertyValue[]")},
    "PropertyValue": {"type": (1, "uint32"), "int_value": (3, "uint32"), "string_value": (8, "bytes")},
}
"""Text is declared as bytes, which is the same on the wire, since proto2 lets through what is not UTF-8."""
_COMPRESSED = b"SPBV1.0_COMPRESSED"
_ZLIB_OR_GZIP = 32 + zlib.MAX_WBITS


def _payload_class() -> Any:
    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="sparkplug_b.proto")
    for name, fields in _MESSAGES.items():
        described = file.message_type.add(name=name)
        for key, (number, spelled) in fields.items():
            kind = spelled.removesuffix("[]")
            described.field.add(
                name=key,
                number=number,
                label=field.LABEL_OPTIONAL if kind == spelled else field.LABEL_REPEATED,
                type=field.TYPE_MESSAGE if kind in _MESSAGES else getattr(field, f"TYPE_{kind.upper()}"),
                type_name=kind if kind in _MESSAGES else None,
            )
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Payload"))


Payload = _payload_class()


def unpack(sent: bytes, most_bytes: int) -> Any:
    try:
        payload = Payload.FromString(sent)
        if payload.uuid == _COMPRESSED:
            if len(body := zlib.decompressobj(_ZLIB_OR_GZIP).decompress(payload.body, most_bytes + 1)) > most_bytes:
                raise Unreadable("too_large", f"it unpacks to more than limits.payload_bytes ({most_bytes})")
            return Payload.FromString(body)
    except message.DecodeError, zlib.error:
        raise Unreadable("wrong_shape", f"not a Sparkplug B payload; it starts {sent[:8].hex(' ')}") from None
    return payload


def rebirth_request(milliseconds: int) -> bytes:
    metric = {"name": b"Node Control/Rebirth", "timestamp": milliseconds, "datatype": 11, "boolean_value": True}
    request: bytes = Payload(timestamp=milliseconds, metrics=[metric]).SerializeToString()
    return request
