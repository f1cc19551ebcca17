"""Deal the stations among another number of workers. No more than two folders are in memory at once.

Every folder is first marked, so that no worker can start on it. Then whatever is in the wrong folder is moved, and
last the marks come off. Each step can be made twice, so after a crash the same command finishes the job.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import orjson

from kmwatch.cluster.folder import LOG, POSITIONS, SHARE, Share, read_share
from kmwatch.cluster.partitions import Partitions
from kmwatch.config import Settings
from kmwatch.errors import UserError
from kmwatch.outputs.mqtt import station_of
from kmwatch.store import Store, move_messages, move_stations
from kmwatch.store.database import FILE, Database
from kmwatch.store.outbox import Queue


def resize(settings: Settings, folders: Sequence[Path]) -> Iterator[str]:
    """`folders` are in the workers' order, old and new. Yields a sentence for each move."""
    partitions = Partitions(settings)
    log = _check(folders, partitions)
    for worker in reversed(range(len(folders))):  # new folders first: a worker would take an unmarked one as its own
        _mark(folders[worker], Share(worker, len(folders), partitions.count, resizing=True), log)
    for worker in range(len(folders)):
        yield from _deal(worker, folders, settings, partitions)
    for worker, folder in enumerate(folders):
        _mark(folder, Share(worker, partitions.cluster.workers, partitions.count), log)


def _check(folders: Sequence[Path], partitions: Partitions) -> str:
    """Change nothing, and return the name of the log that the folders' positions are in."""
    if len({folder.resolve() for folder in folders}) < len(folders):
        raise UserError("a folder is given twice.")
    used = [folder for folder in folders if (folder / FILE).exists()]
    if not used:
        raise UserError("none of these folders holds any state. Before the first start, just set cluster.workers.")
    shares, logs = {}, set()
    for folder in used:
        with closing(Database(folder)) as database:
            logs.add(database.note(LOG))
            if share := read_share(database.note(SHARE)):
                shares[folder] = share
    for folder, share in shares.items():
        if share.partitions != partitions.count:
            raise UserError(f"{folder} has {share.partitions} partitions, and that number cannot change.")
        if share.worker != folders.index(folder):
            raise UserError(f"{folder} is worker {share.worker}'s. Give every folder, in order, from worker 0's.")
    active = {folder: share for folder, share in shares.items() if share.worker < share.workers}
    if len(folders) < (needed := max([partitions.cluster.workers, *(share.workers for share in active.values())])):
        raise UserError(f"give {needed} folders: one for each worker, whether it is staying, coming or going.")
    settled = {folder: share for folder, share in active.items() if not share.resizing}
    if len(sizes := {share.workers for share in settled.values()}) > 1:
        which = "; ".join(f"{folder} is {share}" for folder, share in settled.items())
        raise UserError(f"the folders disagree: {which}. Move away any that was started ahead of the resize.")
    if missing := [folder for folder in folders[: max(sizes, default=0)] if folder not in shares]:
        raise UserError(f"{missing[0]} holds no worker's state. Check its name, or start its worker once.")
    if len(logs := logs - {""}) > 1:
        raise UserError("the folders have read different logs. Start each worker once, and move retired folders away.")
    return max(logs, default="")


def _mark(folder: Path, share: Share, log: str) -> None:
    with closing(Database(folder)) as database:
        database.stage_note(SHARE, share.note)
        database.stage_note(LOG, log)
        database.commit()


def _deal(worker: int, folders: Sequence[Path], settings: Settings, partitions: Partitions) -> Iterator[str]:
    def opened(number: int) -> closing[Store]:
        return closing(Store(settings.state.model_copy(update={"dir": folders[number]}), settings.rules))

    def owner(queue: Queue, message: bytes) -> int:
        station = station_of(message) if queue.destination == "mqtt" else orjson.loads(message)["station"]
        return partitions.worker_of(station)

    def is_for(heir: int, queue: Queue, message: bytes) -> bool:
        return owner(queue, message) == heir

    with opened(worker) as source:
        source.save()
        stations = {station: partitions.worker_of(station) for station in source.every_station()}
        keys = {POSITIONS + partition: heir for partition, heir in enumerate(partitions.owners)}
        read = {key: heir for key, heir in keys.items() if source.positions.get(key)}
        addressees = {owner(queue, message) for queue in source.outbox.queues for message in queue.waiting()}
        for heir in sorted({*stations.values(), *read.values(), *addressees} - {worker}):
            leaving = [station for station in stations if stations[station] == heir]
            positions = {key: source.positions[key] for key in read if read[key] == heir}
            with opened(heir) as target:
                move_stations(leaving, source, target)
                unsent = move_messages(partial(is_for, heir), source, target)
                target.advance(positions)
                target.save()
                source.advance(dict.fromkeys(positions, 0))
                source.save()
            yield (
                f"From worker {worker} to worker {heir}: "
                f"{len(positions)} partitions, {len(leaving)} stations, {unsent} unsent messages."
            )
