"""From one state folder to another. The target commits first, so an interrupted move is mended by making it again."""

from collections.abc import Callable, Sequence

from kmwatch.store.migrations import OPEN_IN_FORMAT_1
from kmwatch.store.outbox import Queue
from kmwatch.store.state import Store

_STATIONS_A_COMMIT = 64


def move_stations(stations: Sequence[str], source: Store, target: Store) -> None:
    """Move what each has learnt, its incidents, and what people did."""
    for start in range(0, len(stations), _STATIONS_A_COMMIT):
        for station in stations[start : start + _STATIONS_A_COMMIT]:
            target.engine.load(station, source.engine.dump(station))
            target.engine.hear(station, target.ledger.listened)
            target.adopt(reversed(source.incidents.latest(station)), source.records.actions(station))
            source.fingerprints.move(station, target.fingerprints)
            source.engine.drop(station)
            source.disown(station)
            target.mark(station)
            source.mark(station)
        target.commit()
        source.commit()


def move_messages(leaves: Callable[[Queue, bytes], bool], source: Store, target: Store) -> int:
    """Move some of the outbox, keeping its order, and return how many."""
    moved = 0
    older = {*source.note(OPEN_IN_FORMAT_1).split(), *target.note(OPEN_IN_FORMAT_1).split()}
    target.set_note(OPEN_IN_FORMAT_1, " ".join(sorted(older)))
    for old, new in zip(source.outbox.queues, target.outbox.queues, strict=True):
        leaving: list[bytes] = []
        staying: list[bytes] = []
        for message in old.waiting():
            (leaving if leaves(old, message) else staying).append(message)
        if leaving:
            arrived = set(new.waiting())
            new.put([message for message in leaving if message not in arrived])
            old.clear()
            old.put(staying)
            moved += len(leaving)
    target.commit()
    source.commit()
    return moved
