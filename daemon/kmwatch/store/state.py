"""An engine that survives a crash. A restart loads each station's snapshot, then replays what the log holds after it.

When the log's segment is full, a new one begins. As it fills, the stations of the old one are saved a few at a time,
and then the old one goes. So the log never holds much more than two segments, whatever the uptime.
"""

import gc
import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace

import numpy as np

from kmwatch import memory
from kmwatch.config.rules import Rules
from kmwatch.config.service import State
from kmwatch.engine import Engine, format_1
from kmwatch.errors import writing
from kmwatch.events import Alert, Outcome, Verdicts
from kmwatch.inputs import Batch, Command, Input, Tick
from kmwatch.store import actions, drafts, snapshots
from kmwatch.store.archivist import Archivist
from kmwatch.store.database import Database
from kmwatch.store.fingerprints import Fingerprints
from kmwatch.store.guard import Guard, SetAside
from kmwatch.store.history import Incidents, Rejections
from kmwatch.store.migrations import JUST_UPGRADED
from kmwatch.store.outbox import Outbox
from kmwatch.store.parcels import values_a_file
from kmwatch.store.recent import as_verdicts
from kmwatch.store.records import Records
from kmwatch.store.recovery import from_snapshots, recover
from kmwatch.views import Action, Rejected

SEGMENT_BYTES = 32_000_000
SEGMENT_BYTES_A_STATION = 40_000
"""Even a snapshot after a single reading rewrites about this much. Longer segments would make restarts slower."""
_SNAPSHOTS_A_COMMIT = 16
_ONLY_FOR_THE_RECORD = ("ack", "note")


class Store:
    """Opens the folder, locked and recovered. Inputs are applied, and then `commit` is called until it succeeds."""

    def __init__(self, settings: State, rules: Rules) -> None:
        self.settings = settings
        self._database = database = Database(settings.dir)
        self._unlogged: list[Batch | Tick] = []
        self._positions: Mapping[int, int] = {}
        self._marked: list[str] = []
        self._notes: dict[str, str] = {}
        self._retrying = False
        try:
            with database.reporting_damage():
                self._rules: str = database.meta("rules") or rules.model_dump_json()
                engine, self._log, set_aside = recover(database, self._rules)
                self._run(engine)
                self.guard.set_aside += set_aside
                self._marked += {each.station for each in set_aside}
                self.fingerprints = Fingerprints(database)
                self.ledger, self.positions = self._log.ledger, self._log.positions
                self.outbox = Outbox(database)
                self.incidents, self.rejections = Incidents(database), Rejections(database)
                self.records = Records(database)
            self.client_id: str = database.meta("client_id") or f"kmwatch-{secrets.token_hex(5)}"
            if database.meta("rules") is None:
                database.stage_meta("client_id", self.client_id)
                database.stage_meta("rules", self._rules)
                database.commit()
            with writing(database.archive):
                self.archivist = Archivist(database)
            if database.meta(JUST_UPGRADED):
                self._finish_upgrade()
            self.switch(rules)
        except BaseException:
            database.close()
            raise

    def _finish_upgrade(self) -> None:
        for name in self.engine.stations():
            history = self.incidents.latest(name)
            announced = [alert for alert in reversed(history) if alert["status"] == "firing"]
            format_1.take_up(self.engine.station(name), announced, {alert["id"] for alert in history})
            self.engine.refresh(name)
            self.mark(name)
        with self.importing() as keep:
            for detail in filter(None, map(self.engine.detail, self.engine.stations())):
                unknown = np.full(detail.values.shape, np.nan)
                keep([replace(as_verdicts(detail), low=unknown, high=unknown)])
            self._database.stage_meta(JUST_UPGRADED, False)

    def switch(self, rules: Rules) -> None:
        """Go on under other rules, keeping what has been learnt."""
        if (text := rules.model_dump_json()) == self._rules:
            return
        self.save()
        self._rules = text
        self.reload(rules)
        self._database.stage_meta("rules", text)

    def reload(self, rules: Rules, make: Callable[..., Engine] = Engine) -> None:
        """Go on with a new engine. Every station must have been saved."""
        self._run(Engine(rules))
        gc.collect()  # never hold two full engines
        self._run(from_snapshots(self._database, rules, make=make)[0])

    def _run(self, engine: Engine) -> None:
        """Memory is limited only from now on: what was once accepted is recovered, even on a smaller machine."""
        megabytes = engine.rules.limits.stations_memory_mb
        engine.limit_memory(megabytes * 1_000_000 if megabytes else memory.for_stations())
        self.engine = engine
        self.guard = Guard(engine, lambda names: recover(self._database, self._rules, names, self._unlogged).engine)

    def check(self, command: Command) -> None:
        """An incident can still be acknowledged, or given a note, after its station is forgotten."""
        if not (command.alert and command.action in _ONLY_FOR_THE_RECORD):
            self.engine.check(command)

    def apply(self, given: Input) -> Outcome:
        outcome = self._obey(given) if isinstance(given, Command) else self._judge(given)
        ledger = self.ledger
        ledger.duplicates += outcome.duplicates
        for verdicts in outcome.verdicts:
            ledger.readings += len(verdicts.row)
            ledger.anomalies += int(np.count_nonzero(verdicts.anomaly))
            ledger.late += int(np.count_nonzero(verdicts.late))
        if self.settings.archive.enabled:
            self.archivist.keep(outcome.verdicts, self.engine)
        self.record(outcome.alerts)
        return outcome

    def _obey(self, command: Command) -> Outcome:
        """Commands are rare, so their effect is saved rather than logged."""
        outcome = Outcome()
        if command.action not in _ONLY_FOR_THE_RECORD:
            outcome = self.guard.obey(command)
            self.mark(command.station)
        actions.record(self._database, command)
        if command.action == "maintenance" and command.start is not None and command.start < command.now:
            self.archivist.hurry()
        for station in outcome.forgotten:
            self.fingerprints.forget(station, self.engine.forgotten[station])
        return outcome

    def _judge(self, given: Batch | Tick) -> Outcome:
        whole = Outcome()
        for part, outcome in self.guard.apply(given):
            # Whether there was room for a station depends on the others, which a replay does not have as they were.
            crowded = isinstance(part, Batch) and (outcome.refused or part.lapses)
            self._unlogged.append(part.only(self.engine) if crowded else part)
            whole.extend(outcome)
            if isinstance(part, Tick) and part.set_back:
                for name in filter(self.engine.__contains__, part.stations):
                    actions.set_back(self._database, self.engine.station(name), part.set_back)
        while self.guard.altered:
            self.mark(self.guard.altered.pop())
        return whole

    def take_set_aside(self) -> list[SetAside]:
        """What has made the engine raise since the last call."""
        set_aside, self.guard.set_aside = self.guard.set_aside, []
        return set_aside

    def mark(self, station: str) -> None:
        """The station has changed in a way that the log does not hold, so the next commit takes its snapshot."""
        self._marked.append(station)

    def record(self, alerts: Iterable[Alert]) -> None:
        for alert in alerts:
            self.ledger.incidents += alert["status"] == "firing"
            self.incidents.record(alert)

    def every_station(self) -> list[str]:
        """Also those that are forgotten, but have a history."""
        named = self._database.rows_aside("SELECT station FROM incidents UNION SELECT station FROM actions")
        return list(dict.fromkeys([*self.engine.stations(), *self.records.stations(), *(name for (name,) in named)]))

    def adopt(self, alerts: Iterable[Alert], done: Iterable[Action]) -> None:
        """Take over the history of a station from another folder."""
        for alert in alerts:
            self.incidents.record(alert)
        for action in done:
            actions.add(self._database, action)

    def disown(self, station: str) -> None:
        self.incidents.erase(station)
        actions.erase(self._database, station)

    def reject(self, rejections: Sequence[Rejected], counts: Mapping[str, int]) -> None:
        self.rejections.record(rejections, self.settings.rejected_messages)
        for reason, count in counts.items():
            self.ledger.rejected[reason] = self.ledger.rejected.get(reason, 0) + count

    def advance(self, positions: Mapping[int, int]) -> None:
        """Commit how far the source has been read, with what was read."""
        self._positions = positions

    def note(self, key: str) -> str:
        """A small text that the service keeps with the state."""
        if key not in self._notes:
            self._notes[key] = self._database.note(key)
        return self._notes[key]

    def set_note(self, key: str, text: str) -> None:
        if text != self.note(key):
            self._notes[key] = text
            self._database.stage_note(key, text)

    def count_dropped(self, destination: str, count: int) -> None:
        self.ledger.outbox_dropped[destination] = self.ledger.outbox_dropped.get(destination, 0) + count

    @property
    def uncommitted(self) -> bool:
        return bool(self._unlogged or self._database.staged)

    def commit(self) -> None:
        """Return once all that has happened is on the disk, or raise CannotStoreError."""
        if not self._retrying:
            self._stage()
        self._flush()

    def _flush(self) -> None:
        self._retrying = True
        self._database.commit()
        self._retrying = False

    def _stage(self) -> None:
        log, stations = self._log, len(self.engine)
        self.incidents.trim(self.settings.closed_incidents)
        for queue in self.outbox.queues:
            if dropped := queue.trim(self.settings.outbox_messages):
                self.count_dropped(queue.destination, dropped)
        full = max(SEGMENT_BYTES, stations * SEGMENT_BYTES_A_STATION)
        if log.segment_cost >= full:
            log.start_segment()
        for given in self._unlogged[:-1]:
            log.append(given, {})
        log.append(self._unlogged[-1] if self._unlogged else None, self._positions, self.archivist.take_small())
        self._unlogged, self._positions = [], {}
        while self._marked:
            self._save_station(self._marked.pop())
        self._save_owed(down_to=stations * (1 - log.segment_cost / full))
        log.trim()

    def _save_owed(self, down_to: float) -> None:
        while len(self._log.owed) > max(down_to, 0):
            if (station := self._log.owed.pop()) in self.engine:
                self._save_station(station)

    def _save_station(self, station: str) -> None:
        self.fingerprints.save(self.engine, station, self.settings.fingerprints)
        snapshots.save(self._database, self.engine, station, self._log.last)

    def save(self, also: Iterable[str] = ()) -> None:
        """Save every station that the log names, and any others given, and leave nothing to replay."""
        self.commit()
        self._log.start_segment()
        self._log.owed.update(also)
        self.commit()
        while self._log.owed:
            self._save_owed(down_to=len(self._log.owed) - _SNAPSHOTS_A_COMMIT)
            self._flush()
        self._log.trim(wholly=True)
        self._flush()

    def file_readings(self) -> None:
        """Leave no reading waiting for the archive's files, or raise UserError."""
        if self.uncommitted:
            self.commit()
        self.archivist.file_all(self.settings.archive)
        if self.uncommitted:
            self.commit()

    @contextmanager
    def importing(self) -> Iterator[Callable[[Iterable[Verdicts]], None]]:
        """Gives a function that takes readings straight to files. They appear if and when the block's commits do."""
        from kmwatch.store.archive import Spool

        settings = self.settings.archive
        spool = Spool(self.archivist.path, self.records.maintenance(), values_a_file(settings))
        with self._database.as_one():
            try:
                yield lambda judged: spool.add(judged if settings.enabled else (), self.engine)
                if names := spool.seal():
                    self.archivist.promise(names)
            except BaseException:
                drafts.discard(self.archivist.path)
                raise
        if names:
            self.archivist.publish()
            self.archivist.hurry()
            self.file_readings()

    @property
    def size(self) -> int:
        return self._database.size

    def close(self) -> None:
        self.archivist.close()
        self._database.close()


def read_engine(settings: State) -> Engine:
    """A copy of the folder's engine as of its last commit. The daemon may be running."""
    with closing(Database(settings.dir, visiting=True)) as database, database.reporting_damage():
        database.require_current()
        database.rows("BEGIN")
        return recover(database, database.meta("rules") or Rules().model_dump_json()).engine
