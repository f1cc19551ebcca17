"""One station's metrics: what its birth said of them, and the readings in a payload."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from kmwatch.config.limits import Limits
from kmwatch.intake.documents import Record, check_size, shortened
from kmwatch.intake.rejections import Unreadable

_SIGNED_BITS = {1: 8, 2: 16, 3: 32, 4: 64}
_NUMERIC = range(1, 11)
_TEMPLATE = 19
_GOOD = 192
_NOT_MEASURED = ("Node Control/", "Device Control/", "Node Info/", "Properties/", "bdSeq")
_ONE_SCAN_MS = 1000


class Change(NamedTuple):
    milliseconds: int
    name: str
    value: float | None


@dataclass
class Metrics:
    """This is stored as JSON."""

    born: bool = False
    aliases: dict[str, str] = field(default_factory=dict)
    types: dict[str, int] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    well: dict[str, bool] = field(default_factory=dict)
    """For each number, whether its latest value was of good quality."""

    def read(self, payload: Any, limits: Limits, *, birth: bool) -> list[Change]:
        """A birth's values are current as of the birth, however long ago they last changed."""
        changes = []
        for name, metric, outer in self._named(payload.metrics, limits, birth):
            properties = dict(zip(metric.properties.keys, metric.properties.values, strict=False))
            if birth and b"engUnit" in properties:
                self.units[name] = properties[b"engUnit"].string_value[:200].decode(errors="replace")
            value = _value(metric, kind := self.types.setdefault(name, metric.datatype))
            if name.startswith(_NOT_MEASURED) or not (
                kind in _NUMERIC or (not kind and (value is not None or name in self.well))
            ):
                continue
            if b"Quality" in properties and properties[b"Quality"].int_value != _GOOD:
                value = None
            historical = metric.is_historical or outer.is_historical
            self.well[name] = self.well.get(name, True) if historical else value is not None
            time = (metric.timestamp or outer.timestamp) if historical or not birth else 0
            changes.append(Change(time or payload.timestamp, name, value))
        return changes

    def _named(
        self, metrics: Sequence[Any], limits: Limits, birth: bool, folder: str = "", depth: int = 1
    ) -> Iterator[tuple[str, Any, Any]]:
        """Each metric with its whole name, and the outermost template that holds it, or else itself."""
        for metric in metrics:
            check_size(self.types, limits, depth)
            name = shortened(folder + metric.name.decode(errors="replace"), limits)
            if birth and metric.HasField("alias"):
                self.aliases[str(metric.alias)] = name
            if not metric.name and not (name := self.aliases.get(str(metric.alias), "") * metric.HasField("alias")):
                raise Unreadable("no_birth", f"no birth certificate has named alias {metric.alias}")
            if not metric.HasField("template_value"):
                yield name, metric, metric
            elif not metric.template_value.is_definition:
                self.types[name] = _TEMPLATE
                members = self._named(metric.template_value.metrics, limits, birth, f"{name}/", depth + 1)
                yield from ((whole, member, metric) for whole, member, _ in members)


def _value(metric: Any, kind: int) -> float | None:
    if metric.is_null:
        return None
    if metric.HasField("float_value"):
        return float(str(np.float32(metric.float_value)))  # By way of text, a 32-bit 7.9 stays 7.9.
    if metric.HasField("double_value"):
        return float(metric.double_value)
    for key, width in (("int_value", 32), ("long_value", 64)):
        if metric.HasField(key):
            count: int = getattr(metric, key)
            if bits := _SIGNED_BITS.get(kind):  # Signed numbers travel as unsigned, in two's complement.
                return float((count + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1))
            return float(count) if kind or count < 2 ** (width - 1) else None
    return None


def scans(changes: list[Change]) -> list[tuple[int, Record]]:
    """Changes of different metrics within a second are one reading."""
    found: list[tuple[int, Record]] = []
    for time, name, value in sorted(changes, key=lambda change: change.milliseconds):
        if not found or name in found[-1][1] or time - found[-1][0] >= _ONE_SCAN_MS:
            found.append((time, {}))
        found[-1][1][name] = value
    return found
