"""From one state folder to another. The target commits first, so an interrupted move is mended by making it again."""

from collections.abc import Callable, Sequence

from kmwatch.inputs import STATION_NOTES, station_note
from kmwatch.store.migrations import OPEN_IN_FORMAT_1
from kmwatch.store.outbox import Queue
from kmwatch.store.state import Store

_STATIONS_A_COMMIT = 64


def move_stations(stations: Sequence[str], source: Store, target: Store) -> None:
    """Move each one's readings, what it has learnt, its incidents, and what people did. Some may be forgotten ones."""
    from kmwatch.store.archive.moving import move

    source.file_readings()
    target.file_readings()
    move(set(stations), source.archivist.path, target.archivist.path)
    for start in range(0, len(stations), _STATIONS_A_COMMIT):
        for station in stations[start : start + _STATIONS_A_COMMIT]:
            if station in source.engine:
                target.engine.load(station, source.engine.dump(station))
                target.engine.hear(station, target.ledger.listened)
                source.fingerprints.move(station, target.fingerprints)
                for key in (station_note(kind, station) for kind in STATION_NOTES):
                    target.set_note(key, source.note(key))
                source.engine.drop(station)
                target.mark(station)
                source.mark(station)
            elif station in source.engine.forgotten and station not in target.engine:
                target.fingerprints.forget(station, source.engine.forgotten[station])
            target.adopt(reversed(source.incidents.latest(station)), source.records.actions(station))
            source.disown(station)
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
