"""The one engine behind the daemon, `replay` and the demo."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from kmcore.stream.columns import Array
from kmcore.stream.rows import Rows
from kmwatch.config.rules import Rules
from kmwatch.engine import maintenance, orders, overview, snapshots
from kmwatch.engine.assembly import PROFILE_WAIT, Assembly
from kmwatch.engine.checks import CHECKS, Checks
from kmwatch.engine.directory import Directory
from kmwatch.engine.judging import judge
from kmwatch.engine.repeats import Block, Recall, Repeats
from kmwatch.engine.routing import route
from kmwatch.engine.station import Forgotten, Station
from kmwatch.errors import UserError
from kmwatch.events import Outcome
from kmwatch.inputs import OFFLINE, Batch, Command, Input, Lapse, Series, Tick
from kmwatch.views import Detail, Summary

_CELLS_AT_ONCE = 2**18
_SEALED = "repeats.sealed"


class Engine:
    """The same inputs in the same order give the same verdicts, however they are batched. It is not thread-safe."""

    def __init__(
        self, rules: Rules, recall: Recall = lambda station, least, greatest: (), checks: Checks = CHECKS
    ) -> None:
        """`recall` gives back the blocks of fingerprints that its caller has taken over."""
        self.rules = rules
        self.on_fit: Callable[[Callable[[], Any]], Any] = lambda fit: fit()
        """Is handed each refit to run, so that a caller with a clock can time it."""
        self._directory = Directory(rules, checks, lambda fit: self.on_fit(fit))
        self._assembly = Assembly(self._directory)
        self._repeats = Repeats(recall)
        self._maintained: set[str] = set()
        self._lapsed: set[str] = set()
        self.forgotten = self._directory.forgotten
        """The names that stations once had. A store keeps this, since no snapshot does."""
        self.rows_given = 0

    def apply(self, given: Input) -> Outcome:
        outcome = Outcome()
        self._assembly.abandon()
        match given:
            case Batch():
                self._take(given, outcome)
            case Tick():
                self._tick(given, outcome)
            case Command() if given.station in self:
                self._obey(given, outcome)
        self._directory.compact()
        return outcome

    def pieces(self, batch: Batch) -> list[Batch]:
        """The batch, cut so that judging a piece takes little memory."""
        most_variables = self.rules.limits.variables
        if len(batch) * most_variables <= _CELLS_AT_ONCE:
            return [batch]
        # A row is as wide as its station, however few values it brings.
        homes, names = self._directory.homes, {name for series in batch.series for name in series.variables}
        known = max(homes[series.station].bank.width if series.station in homes else 1 for series in batch.series)
        rows = max(_CELLS_AT_ONCE // min(known + len(names), most_variables), 1)
        pieces = [batch.take(slice(start, start + rows)) for start in range(0, len(batch), rows)]
        return [*pieces[:-1], replace(pieces[-1], lapses=batch.lapses)]

    def limit_memory(self, size: int) -> None:
        """From now on, make no new station once those that there are will take this many bytes."""
        self._directory.memory = size

    def _take(self, batch: Batch, outcome: Outcome) -> None:
        ids = np.arange(self.rows_given, self.rows_given + len(batch))
        self.rows_given += len(batch)
        if self._maintained or self._lapsed:
            heard = {batch.series[index].station for index in set(batch.index.tolist())}
            for name in self._maintained & heard:
                self._expire(name, batch.arrival, batch.listened, outcome)
            for name in self._lapsed & heard:
                home = self._directory.homes[name]
                home.station.lapse = None
                home.bank.pace.end_lapse(home.slot)
            self._lapsed -= heard
        lots = self._assembly.take(batch, ids, outcome) if self._assembly.is_needed(batch) else [(batch, ids)]
        for whole, whole_ids in lots:
            self._judge(whole, whole_ids, outcome)
        for lapse in batch.lapses:
            self._lapse(lapse, batch.arrival, batch.listened)

    def _lapse(self, lapse: Lapse, arrival: int, listened: int) -> None:
        if (station := self._directory.find(Series(lapse.station, ()))) is None:
            return
        if earlier := station.lapse:
            reason = OFFLINE if earlier.reason == OFFLINE else lapse.reason
            lapse = Lapse(lapse.station, reason, earlier.messages + lapse.messages)
        station.lapse = lapse
        self._lapsed.add(station.name)
        bank, slot = self._directory.homes[station.name]
        bank.pace.lapse(slot, lapse, listened)
        if not bank.timeline.count[slot]:
            bank.timeline.arrival[slot] = arrival

    def _judge(self, batch: Batch, ids: Array, outcome: Outcome) -> None:
        for bank, places, slot, values in route(self._directory, batch, outcome):
            rows, time = Rows.in_slots(slot), batch.time[places].astype(np.int64, copy=False)
            if not (new := self._repeats.sift(bank, rows, time, values)).all():
                outcome.duplicates += len(new) - int(new.sum())
                if not new.any():
                    continue
                places, rows, time, values = places[new], Rows.in_slots(slot[new]), time[new], values[new]
            judge(bank, ids[places], rows, time, values, batch, places, outcome)

    def _tick(self, tick: Tick, outcome: Outcome) -> None:
        homes = self._directory.homes
        for name in filter(self.__contains__, tick.stations):
            if tick.set_back:
                homes[name].bank.timeline.set_back(homes[name].slot, tick.set_back)
                maintenance.set_back(homes[name].station, tick.set_back)
            self._expire(name, tick.now, tick.listened, outcome)
            home = homes[name]
            if home.station.held:
                if tick.listened >= home.station.held_until:
                    self._assembly.release(home.station)
            elif None not in home.station.maintained() and len(
                home.bank.pace.overdue(np.array([home.slot]), tick.listened)
            ):
                orders.report_silence(home, tick.now, tick.listened, outcome)
        self._judge(*self._assembly.whole(tick.now, tick.listened), outcome)

    def _expire(self, name: str, now: int, listened: int, outcome: Outcome) -> None:
        home = self._directory.homes[name]
        if maintenance.is_due(home.station, now):
            orders.advance_maintenance(home, now, outcome)
        if np.isnan(home.bank.pace.heard[home.slot]):
            self.hear(name, listened)
        if not home.station.maintenance:
            self._maintained.discard(name)

    def _obey(self, command: Command, outcome: Outcome) -> None:
        home = self._directory.homes[command.station]
        orders.obey(home, command, outcome)
        if command.action == "forget":
            highest, earlier = home.bank.timeline.highest.item(home.slot), home.station.forgotten
            highest = max(highest, earlier.highest_time) if earlier else highest
            self.forgotten[command.station] = Forgotten(command.now, highest)
            self.drop(command.station)
        elif home.station.maintenance:
            self._maintained.add(command.station)

    def check(self, command: Command) -> None:
        if (home := self._directory.homes.get(command.station)) is None:
            raise UserError(f"there is no station {command.station!r}")
        if command.variable is not None and command.variable not in (known := home.station.variables):
            raise UserError(f"{command.station!r} has no variable {command.variable!r}; it has {', '.join(known)}")

    def overdue(self, now: int, listened: int) -> tuple[str, ...]:
        """The stations for which a tick would do something."""
        homes, holding = self._directory.homes, self._assembly.holding
        due = [name for name, station in holding.items() if listened >= station.held_until]
        for name in sorted(self._maintained):
            if maintenance.is_due((home := homes[name]).station, now) or np.isnan(home.bank.pace.heard[home.slot]):
                due.append(name)
        for bank, slots in self._directory.occupied():
            quiet = (bank.stations[slot] for slot in bank.pace.overdue(slots, listened).tolist())
            due += [station.name for station in quiet if not station.held and None not in station.maintained()]
        return tuple(dict.fromkeys(due))

    def finish(self, now: int) -> Outcome:
        """Judge whatever is held, because no more will come."""
        outcome = Outcome()
        for station in list(self._assembly.holding.values()):
            self._assembly.release(station)
        self._judge(*self._assembly.whole(now, 0), outcome)
        return outcome

    def hear(self, station: str, listened: int) -> None:
        """Count the station's silence from now, as when it comes from another daemon, with another clock."""
        home = self._directory.homes[station]
        home.bank.pace.restart(home.slot, listened)
        home.station.held_until = min(home.station.held_until, listened + PROFILE_WAIT)

    @property
    def fits_waiting(self) -> int:
        return sum(len(bank.scorer.waiting) for bank in self._directory.banks.values())

    def next_to_fit(self) -> str | None:
        """The station that `fit_ahead` will review."""
        return next(
            (bank.stations[slot].name for bank in self._directory.banks.values() for slot in bank.scorer.waiting),
            None,
        )

    def fit_ahead(self) -> bool:
        """Review one station's models now, to spare a later batch. It changes no verdict."""
        if (name := self.next_to_fit()) is None:
            return False
        bank, slot = self._directory.homes[name]
        bank.scorer.fit_ahead(slot)
        return True

    def __contains__(self, station: object) -> bool:
        return station in self._directory.homes

    def __len__(self) -> int:
        return len(self._directory.homes)

    def stations(self) -> list[str]:
        return list(self._directory.homes)

    def station(self, name: str) -> Station:
        return self._directory.homes[name].station

    def units(self, stations: Iterable[str]) -> list[tuple[str, ...]]:
        return [bank.stations[slot].units for bank, slot in map(self._directory.homes.__getitem__, stations)]

    def refresh(self, name: str) -> None:
        """Take account of incidents that were given to the station, or taken from it, from outside."""
        bank, slot = self._directory.homes[name]
        bank.troubled[slot] = bool(bank.stations[slot].incidents)
        bank.announce([slot], Outcome())

    def dump(self, station: str) -> snapshots.Snapshot:
        home = self._directory.homes[station]
        arrays = home.bank.dump(home.slot)
        if blocks := self._repeats.sealed.get(station):
            arrays[_SEALED] = np.concatenate([block.fingerprints for block in blocks])
        return snapshots.pack(home.station, arrays)

    def hand_over(self, station: str) -> list[Block]:
        """The station's sealed fingerprints, which `recall` must give from now on."""
        return self._repeats.sealed.pop(station, [])

    def load(self, name: str, snapshot: snapshots.Snapshot) -> None:
        """The snapshot may have been made under other rules."""
        if name in self:
            self.drop(name)
        station, arrays = snapshots.unpack(snapshot)
        station.name = name
        if _SEALED in arrays:
            self._repeats.sealed[name] = [Block.of(arrays.pop(_SEALED).copy())]
        self._directory.settle(station, arrays)
        if station.lapse:
            self._lapsed.add(name)
        if station.held:
            station.held = [held._replace(row=-1) for held in station.held]
            self._assembly.holding[name] = station
        if station.maintenance:
            self._maintained.add(name)

    def drop(self, station: str) -> None:
        self._directory.remove(station)
        self._assembly.holding.pop(station, None)
        self._repeats.sealed.pop(station, None)
        self._maintained.discard(station)
        self._lapsed.discard(station)

    def discard_held(self, station: str) -> Batch:
        """Give up, unjudged, the rows that wait for the rest of their reading or profile."""
        self._assembly.abandon()
        self._assembly.release(self.station(station))
        return self._assembly.whole(0, 0)[0]

    def fleet(self) -> Iterator[Summary]:
        """The state as of this call. The iterator may be used from another thread."""
        return chain(*[overview.summarise(bank, slots) for bank, slots in self._directory.occupied()])

    def detail(self, station: str) -> Detail | None:
        home = self._directory.homes.get(station)
        return overview.describe(*home) if home else None
