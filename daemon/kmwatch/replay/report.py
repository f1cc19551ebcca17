"""Replay's report. The verdicts wait in an archive of their own, so that they need not fit in memory."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from kmwatch.engine import Engine
from kmwatch.events import Alert, Verdicts
from kmwatch.store.archive import Reader, Spool
from kmwatch.web.report import Subject, write_report


class Draft:
    def __init__(self, path: Path) -> None:
        self._path, self._scratch = path, TemporaryDirectory(prefix="kmwatch-report-")
        self._spool = Spool(Path(self._scratch.name))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._scratch.cleanup()

    def add(self, verdicts: Iterable[Verdicts], engine: Engine) -> None:
        self._spool.add(verdicts, engine)

    def write(
        self, title: str, stations: Sequence[str], engine: Engine, alerts: Sequence[Alert], notes: Sequence[str]
    ) -> None:
        self._spool.flush()
        readings = Reader(Path(self._scratch.name))
        write_report(
            self._path, Subject(title, stations, readings, engine.detail, engine.rules, alerts, notes=lambda: notes)
        )
