"""Which readings have come before, however long ago.

Every reading leaves a fingerprint of its time and values. A station's last few are in its timeline. Older ones are
sealed into blocks, which wait here until a store takes them over. A fingerprint begins with its reading's rough time,
so a block's least and greatest say whether it is worth a look.
"""

from collections.abc import Callable, Iterable
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from kmcore.stream.columns import Array
from kmcore.stream.rows import Rows, write
from kmwatch.engine.bank import Bank
from kmwatch.engine.timeline import BLOCK

_ODD = np.uint64(0x9E3779B97F4A7C15)
_HASH_BITS = 48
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

    def sift(self, bank: Bank, slot: Array, time: Array, values: Array) -> Array:
        """Which rows are new. Those are remembered."""
        timeline, rows, prints = bank.timeline, Rows(slot), fingerprint(time, values)
        rows.keep(timeline.sent, rows.fill(values, values == values, rows.of(timeline.sent)))
        # A reading with a higher time than any before cannot be a repeat, and nearly all are such.
        highest = rows.highest(time, timeline.highest)
        suspect = np.logical_or.reduceat(time <= rows.shift(highest, timeline.highest), rows.starts)
        new = np.ones(len(slot), np.bool_)
        for start, end in zip(rows.starts[suspect].tolist(), (rows.ends[suspect] + 1).tolist(), strict=True):
            known = self._known(bank, slot.item(start), prints[start:end])
            for row, one in enumerate(prints[start:end].tolist(), start):
                if one in known:
                    new[row] = False
                known.add(one)
        self._remember(bank, rows, prints, new)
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

    def _remember(self, bank: Bank, rows: Rows, prints: Array, new: Array) -> None:
        timeline = bank.timeline
        full = timeline.unsealed[rows.stations] + np.add.reduceat(new, rows.starts, dtype=np.int64) > BLOCK
        for slot, start, end in zip(*(a[full].tolist() for a in (rows.stations, rows.starts, rows.ends)), strict=True):
            own = slice(start, end + 1)
            block = np.concatenate((timeline.fingerprints[slot, : timeline.unsealed[slot]], prints[own][new[own]]))
            self.sealed.setdefault(bank.stations[slot].name, []).append(Block.of(block))
            timeline.unsealed[slot] = 0
        kept = new & ~full.repeat(rows.sizes)
        write(timeline.fingerprints, *rows.append(timeline.unsealed, kept), prints[kept])


def fingerprint(time: Array, values: Array) -> Array:
    """Missing values add nothing, so it stays the same when the station gains a variable."""
    words = np.empty((1 + values.shape[1], len(time)), np.uint64)
    words[0], words[1:] = time.view(np.uint64), (values.T + 0.0).view(np.uint64)
    words += _salts(len(words))
    for _ in range(2):
        words ^= words >> np.uint64(32)
        words *= _ODD
    words[1:] *= (values == values).T
    return dated(words.sum(axis=0), time)


def dated(hashes: Array, time: Array) -> Array:
    """The rough time comes round again every 142 years, which costs only a needless look."""
    prints: Array = time >> _ROUGH_BITS << _HASH_BITS | (hashes >> np.uint64(64 - _HASH_BITS)).view(np.int64)
    return prints


@cache
def _salts(count: int) -> Array:
    return (np.arange(1, 2 * count, 2, dtype=np.uint64) * _ODD)[:, None]
