"""An engine as the disk has it: each station's snapshot, and then what the log holds after it."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import NamedTuple, NoReturn

from kmwatch.config.rules import Rules
from kmwatch.engine import Engine
from kmwatch.inputs import Batch, Tick
from kmwatch.store import snapshots
from kmwatch.store.database import Database
from kmwatch.store.fingerprints import Fingerprints
from kmwatch.store.guard import Guard, SetAside
from kmwatch.store.log import Log


class Recovered(NamedTuple):
    engine: Engine
    log: Log
    set_aside: list[SetAside]
    """Inputs that went well when they were logged, perhaps under another version, but raise now."""


class _SpoiltError(Exception):
    """Its argument is the stations that an input left half changed."""


def _start_again(stations: set[str]) -> NoReturn:
    raise _SpoiltError(stations)


def from_snapshots(
    database: Database, rules: Rules, only: set[str] | None = None, make: Callable[..., Engine] = Engine
) -> tuple[Engine, dict[str, int]]:
    """Also gives the last entry of the log that each snapshot covers."""
    fingerprints = Fingerprints(database)
    engine = make(rules, fingerprints.recall)
    engine.forgotten.update(fingerprints.forgotten())
    return engine, snapshots.load_all(database, engine, only)


def recover(
    database: Database, rules: str, only: set[str] | None = None, unlogged: Sequence[Batch | Tick] = ()
) -> Recovered:
    """Replay under the rules that the log was written under, or it would not give what was announced."""
    wary: set[str] = set()
    while True:
        engine, covered = from_snapshots(database, Rules.model_validate_json(rules), only)
        log, guard = Log(database), Guard(engine, _start_again, wary)
        try:
            for given in chain(log.replay(covered), unlogged):
                for _ in guard.apply(given if only is None else given.only(only)):
                    pass
        except _SpoiltError as spoilt:
            if spoilt.args[0] <= wary:
                raise
            wary |= spoilt.args[0]
        else:
            return Recovered(engine, log, guard.set_aside)
