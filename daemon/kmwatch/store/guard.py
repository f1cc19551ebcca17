"""Keeps one input that makes the engine raise from stopping the rest.

An input that raises leaves its stations half changed. They are put back as the disk has them, and the input is given
again one station at a time, and then in halves, until what raises is alone. That is set aside. Putting a station back
from the disk is slow, so one that has raised is copied before each of its later inputs.
"""

import logging
import sqlite3
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

from kmwatch.engine import Engine, Snapshot
from kmwatch.errors import UserError
from kmwatch.events import Outcome
from kmwatch.inputs import Batch, Command, Lapse, Tick

log = logging.getLogger(__name__)

REASON = "engine_error"
_FAILURES_IN_A_ROW = 64
"""After this many, it is the station that is at fault and not a row, and the rest of its input is set aside whole."""


class SetAside(NamedTuple):
    station: str
    given: Batch | Tick
    error: Exception


class Guard:
    def __init__(self, engine: Engine, as_stored: Callable[[set[str]], Engine], wary: Collection[str] = ()) -> None:
        """`as_stored` gives an engine that has those stations as they were before the input now being applied."""
        self._engine, self._as_stored = engine, as_stored
        self._wary = set(wary)
        self._fits_ahead = True
        self.set_aside: list[SetAside] = []
        self.altered: set[str] = set()
        """Stations that lost the rows which they held. No input says so, so each needs a snapshot."""

    def apply(self, given: Batch | Tick) -> Iterator[tuple[Batch | Tick, Outcome]]:
        """Gives each part that was applied, with what came of it."""
        alone = self._wary & given.names() if self._wary else set()
        rest = given.only(given.names() - alone) if alone else given
        outcome = self._try(rest)
        if isinstance(outcome, Outcome):
            yield rest, outcome
        else:
            stored = self._as_stored(spoilt := rest.names())
            for station in spoilt:
                self._put_back(station, _copy(stored, station))
            alone |= spoilt
        for station in sorted(alone):
            yield from self._apply_alone(station, given.only({station}))

    def obey(self, command: Command) -> Outcome:
        before = _copy(self._engine, command.station)
        if isinstance(outcome := self._try(command), Outcome):
            return outcome
        self._put_back(command.station, before)
        raise UserError(f"the command was not carried out, because of a fault in kmwatch: {outcome!r}") from outcome

    @property
    def fits_waiting(self) -> int:
        return self._engine.fits_waiting if self._fits_ahead else 0

    def fit_ahead(self) -> None:
        """A fit that raises would be first in line for ever, so after one, each is left to the input that needs it."""
        if not self._fits_ahead or (station := self._engine.next_to_fit()) is None:
            return
        try:
            self._engine.fit_ahead()
        except Exception:
            log.exception("A refit for station %r failed. Please report this fault.", station)
            self._fits_ahead = False
            self._put_back(station, _copy(self._as_stored({station}), station))

    def _apply_alone(self, station: str, given: Batch | Tick) -> Iterator[tuple[Batch | Tick, Outcome]]:
        waiting, failures = [given], 0
        while waiting:
            part, before = waiting.pop(), _copy(self._engine, station)
            if isinstance(outcome := self._try(part), Outcome):
                failures = 0
                yield part, outcome
                continue
            self._put_back(station, before)
            self._wary.add(station)
            failures += 1
            if isinstance(part, Batch) and len(part) > 1 and failures < _FAILURES_IN_A_ROW:
                half = len(part) // 2
                waiting += [replace(part.take(slice(half, None)), lapses=part.lapses), part.take(slice(half))]
            elif before and len(held := self._engine.discard_held(station)):
                self.set_aside.append(SetAside(station, held, outcome))
                self.altered.add(station)
                waiting.append(part)
            else:
                self.set_aside.append(SetAside(station, part, outcome))
                if isinstance(part, Batch) and len(part) and not waiting:
                    waiting.append(replace(part.take(slice(0)), lapses=(Lapse(station, REASON), *part.lapses)))

    def _try(self, given: Batch | Tick | Command) -> Outcome | Exception:
        try:
            return self._engine.apply(given)
        except sqlite3.Error:
            raise  # the disk's fault, and not the input's
        except Exception as error:
            return error

    def _put_back(self, station: str, snapshot: Snapshot | None) -> None:
        if snapshot:
            self._engine.load(station, snapshot)
        elif station in self._engine:
            self._engine.drop(station)


def _copy(engine: Engine, station: str) -> Snapshot | None:
    return engine.dump(station) if station in engine else None
