"""One station's metrics: what its birth said of them, and the readings in a payload."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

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


Change = tuple[int, str, float | None]
"""When in milliseconds, a metric's name, and its value."""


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
        changes, types, well, sent_at = [], self.types, self.well, payload.timestamp
        for name, metric, outer in self._named(payload.metrics, limits, birth):
            if (kind := types.get(name)) is None:
                kind = types[name] = metric.datatype
                check_size(types, limits)
            value, good = _value(metric, kind), True
            if metric.HasField("properties"):
                properties = dict(zip(metric.properties.keys, metric.properties.values, strict=False))
                if birth and b"engUnit" in properties:
                    self.units[name] = properties[b"engUnit"].string_value[:200].decode(errors="replace")
                good = b"Quality" not in properties or properties[b"Quality"].int_value == _GOOD
            if name not in well and (
                name.startswith(_NOT_MEASURED) or not (kind in _NUMERIC or (not kind and value is not None))
            ):
                continue
            historical = metric.is_historical or (outer is not metric and outer.is_historical)
            well[name] = well.get(name, True) if historical else good and value is not None
            time = (metric.timestamp or outer.timestamp) if historical or not birth else 0
            changes.append((time or sent_at, name, value if good else None))
        return changes

    def _named(
        self, metrics: Sequence[Any], limits: Limits, birth: bool, folder: str = "", depth: int = 1
    ) -> Iterator[tuple[str, Any, Any]]:
        """Each metric with its whole name, and the outermost template that holds it, or else itself."""
        check_size(self.types, limits, depth)
        for metric in metrics[:]:  # a list is quicker to go through
            alias = str(metric.alias) if metric.HasField("alias") else ""
            if spelled := metric.name:
                name = shortened(folder + spelled.decode(errors="replace"), limits)
                if birth and alias:
                    self.aliases[alias] = name
            elif not (name := self.aliases.get(alias, "")):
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
    scan: Record = {}
    began = 0
    for time, name, value in sorted(changes, key=itemgetter(0)):
        if not found or name in scan or time - began >= _ONE_SCAN_MS:
            began, scan = time, {}
            found.append((began, scan))
        scan[name] = value
    return found
