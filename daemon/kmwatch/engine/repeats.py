"""Which readings have come before, however long ago.

Every reading leaves a fingerprint of its time and values. A station's last few are in its timeline. Older ones are
sealed into blocks, which wait here until a store takes them over. A fingerprint begins with its reading's rough time,
so a block's least and greatest say whether it is worth a look.
"""

from collections.abc import Callable, Iterable
from itertools import chain
from math import isnan
from typing import NamedTuple

import numpy as np

from kmcore.stream.columns import Array
from kmcore.stream.compiling import compiled
from kmcore.stream.rows import Rows
from kmwatch.engine.bank import Bank
from kmwatch.engine.timeline import BLOCK, Timeline

_ODD = np.uint64(0x9E3779B97F4A7C15)
HASH_BITS = 48
_ROUGH_BITS = 36
"""So many low bits of a time, which make 19 hours, are left to the hash."""


class Block(NamedTuple):
    least: int
    greatest: int
    fingerprints: Array

    @classmethod
    def of(cls, fingerprints: Array) -> Block:
        return cls(int(fingerprints.min()), int(fingerprints.max()), fingerprints)


Recall = Callable[[str, int, int], Iterable[Array]]
"""A station's blocks that may hold fingerprints from a least to a greatest."""


class Repeats:
    def __init__(self, recall: Recall) -> None:
        self._recall = recall
        self.sealed: dict[str, list[Block]] = {}

    def sift(self, bank: Bank, rows: Rows, time: Array, values: Array) -> Array:
        """Which rows are new. Those are remembered."""
        prints, new = np.empty(len(time), np.int64), np.ones(len(time), np.bool_)
        suspect, left = np.zeros((2, len(rows.stations)), np.bool_)
        _take(bank.timeline, rows, time, values, values.view(np.uint64), prints, suspect, left)
        for slot, own in rows.spans(suspect):
            known = self._known(bank, slot, prints[own])
            for row, one in enumerate(prints[own].tolist(), own.start):
                if one in known:
                    new[row] = False
                known.add(one)
        for slot, own in rows.spans(left):
            self._remember(bank, slot, prints[own][new[own]])
        return new

    def _known(self, bank: Bank, slot: int, prints: Array) -> set[int]:
        timeline, name, wanted = bank.timeline, bank.stations[slot].name, np.sort(prints)
        least, greatest = wanted.item(0), wanted.item(-1)
        sealed = (b.fingerprints for b in self.sealed.get(name, ()) if b.least <= greatest and least <= b.greatest)
        unsealed = timeline.fingerprints[slot, : timeline.unsealed[slot]]
        known: set[int] = set()
        for block in chain([unsealed], sealed, self._recall(name, least, greatest)):
            known.update(block[wanted.take(wanted.searchsorted(block), mode="clip") == block].tolist())
        return known

    def _remember(self, bank: Bank, slot: int, prints: Array) -> None:
        timeline, held = bank.timeline, bank.timeline.unsealed.item(slot)
        if held + len(prints) > BLOCK:
            block = np.concatenate((timeline.fingerprints[slot, :held], prints))
            self.sealed.setdefault(bank.stations[slot].name, []).append(Block.of(block))
            timeline.unsealed[slot] = 0
        else:
            timeline.fingerprints[slot, held : held + len(prints)] = prints
            timeline.unsealed[slot] += len(prints)


@compiled
def _take(
    timeline: Timeline, rows: Rows, time: Array, values: Array, bits: Array, prints: Array, suspect: Array, left: Array
) -> None:
    """Fill in the fingerprints, and keep those of stations that are not `left` to the caller, as all `suspect` are."""
    for place, slot in enumerate(rows.stations):
        for row in range(rows.starts[place], rows.stops[place]):
            hashed = _mixed(np.uint64(time[row]), 0)
            for variable, value in enumerate(values[row]):
                # Missing values add nothing, so a fingerprint stays the same when the station gains a variable.
                if not isnan(value):
                    hashed += _mixed(bits[row, variable] if value else np.uint64(0), variable + 1)
                    timeline.sent[slot, variable] = value
            prints[row] = dated(np.int64(hashed >> np.uint64(64 - HASH_BITS)), time[row])
            # A reading with a higher time than any before cannot be a repeat, and nearly all are such.
            if time[row] > timeline.highest[slot]:
                timeline.highest[slot] = time[row]
            else:
                suspect[place] = True
        left[place] = suspect[place] or timeline.unsealed[slot] + rows.sizes[place] > BLOCK
        for row in range(rows.starts[place], 0 if left[place] else rows.stops[place]):
            timeline.fingerprints[slot, timeline.unsealed[slot]] = prints[row]
            timeline.unsealed[slot] += 1


def _mixed(word: np.uint64, place: int) -> np.uint64:
    word += np.uint64(2 * place + 1) * _ODD
    for _ in range(2):
        word = (word ^ word >> np.uint64(32)) * _ODD
    return word


def dated[T: (np.int64, Array)](hashed: T, time: T) -> T:
    """The rough time comes round again every 142 years, which costs only a needless look."""
    fingerprint: T = time >> _ROUGH_BITS << HASH_BITS | hashed
    return fingerprint
