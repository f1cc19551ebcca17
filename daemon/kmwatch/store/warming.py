"""History given to a state folder while its daemon is stopped."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

from kmwatch.config.rules import Rules
from kmwatch.config.service import State
from kmwatch.engine import Engine
from kmwatch.events import Outcome
from kmwatch.inputs import Input
from kmwatch.store.state import Store


class _Remembering(Engine):
    def __init__(self, remember: Callable[[Outcome], Outcome], *arguments: Any) -> None:
        super().__init__(*arguments)
        self._remember = remember

    def apply(self, given: Input) -> Outcome:
        return self._remember(super().apply(given))

    def finish(self, now: int) -> Outcome:
        return self._remember(super().finish(now))


@contextmanager
def warm_start(settings: State, rules: Rules) -> Iterator[Engine]:
    """The folder's engine. What it learns, its readings and its closed incidents are saved together or not at all.

    Nothing is put in the outbox. The daemon, when it next starts, announces the incidents that are still open, and
    the end of any that it had announced.
    """
    with closing(Store(settings, rules)) as store:
        store.save()
        store.file_readings()
        before = {summary.station: summary.readings for summary in store.engine.fleet()}
        announced = {alert["id"] for alert in store.incidents.latest(open_only=True)}
        with store.importing() as keep:

            def remember(outcome: Outcome) -> Outcome:
                keep(outcome.verdicts)
                store.record(each for each in outcome.alerts if each["resolution"] and each["id"] not in announced)
                return outcome

            store.reload(rules, partial(_Remembering, remember))
            yield store.engine
            for summary in store.engine.fleet():
                if summary.readings != before.get(summary.station):
                    store.engine.hear(summary.station, store.ledger.listened)
            store.set_note("statuses", "")
            store.save(store.engine.stations())
