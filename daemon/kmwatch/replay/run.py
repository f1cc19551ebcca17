"""`kmwatch replay`, from files to a summary."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import IO, TYPE_CHECKING

from rich.console import Console
from rich.progress import Progress

from kmwatch.config import Settings
from kmwatch.config.unmatched import unmatched
from kmwatch.errors import UserError, writing
from kmwatch.intake.files import FileOptions, read_files
from kmwatch.outfile import drafted
from kmwatch.replay.history import History
from kmwatch.replay.summary import Summary
from kmwatch.terminal import printable

if TYPE_CHECKING:
    from kmwatch.engine import Engine
    from kmwatch.replay.report import Draft


def replay(
    files: Sequence[Path],
    options: FileOptions,
    settings: Settings,
    *,
    out: Path | None = None,
    report: Path | None = None,
    into_state: bool = False,
) -> None:
    aside = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    for target in filter(None, (out, report)):
        _check_target(target, files)
    if out and report and (out.resolve() == report.resolve() or (out.exists() and _is_among(out, [report]))):
        raise UserError(f"--out and --report both name {out}; give them a file each")
    with ThreadPoolExecutor(1) as helper:  # Polars reads on one core while Python imports on the other.
        helper.submit(_load_engine, aside)
        tables = read_files(files, options, settings.sources, settings.limits)
        history = History(tables)
    from kmwatch.replay.play import end_of, play
    from kmwatch.replay.sheet import Sheet

    notes = [f"{file.name}: {note}" for file, table in zip(files, tables, strict=True) for note in table.notes]
    notes += settings.notes()
    for note in notes:
        aside.print(printable(note))

    now, summary = time.time_ns() // 1000, Summary()
    arrival = now if into_state else end_of(history, now)
    with (
        _engine(settings, into_state) as engine,
        _report_draft(report) as draft,
        _stream(out) as stream,
        ThreadPoolExecutor(1) as helper,
        Progress(console=aside, transient=True, disable=not aside.is_terminal) as progress,
    ):
        sheet = stream and Sheet(stream, history, engine, helper, classes=settings.classes is not None)
        task = progress.add_task("Replaying", total=len(history))
        for outcome in play(engine, history, arrival, labelled=options.labels is not None):
            summary.add(outcome)
            if sheet:
                sheet.add(outcome)
            if draft:
                draft.add(outcome.verdicts, engine)
            progress.update(task, completed=summary.readings + summary.duplicates)

        names = dict.fromkeys(series.station for series in history.series)
        states = [station.state for station in engine.fleet() if station.station in names]
        heard = {name: engine.station(name).variables for name in engine.stations()}
        for note in unmatched(settings, heard):
            aside.print(printable(note))
            notes.append(note)
        if sheet:
            sheet.finish()
        if draft:
            title = ", ".join(file.name for file in files)
            draft.write(title, list(names), engine, summary.alerts, [*notes, *summary.left_out()])
    summary.show(Console(), len(states), states.count("warming"))
    if into_state:
        print(f"Learnt into {settings.state.dir}. No alerts were sent.")


def _load_engine(aside: Console) -> None:
    from kmwatch.engine import rehearse

    rehearse(aside.print)


def _engine(settings: Settings, into_state: bool) -> AbstractContextManager[Engine]:
    if not into_state:
        from kmwatch.engine import Engine

        return nullcontext(Engine(settings.rules))
    from kmwatch.store import warm_start

    return warm_start(settings.state, settings.rules)


@contextmanager
def _stream(out: Path | None) -> Iterator[IO[bytes] | None]:
    if out is None:
        yield None
        return
    is_device = out.exists() and not out.is_file()
    with writing(out), out.open("wb") if is_device else drafted(out.resolve()) as stream:
        yield stream


def _report_draft(path: Path | None) -> AbstractContextManager[Draft | None]:
    if path is None:
        return nullcontext()
    from kmwatch.replay.report import Draft

    return Draft(path)


def _check_target(target: Path, files: Sequence[Path]) -> None:
    if not target.parent.is_dir():
        raise UserError(f"cannot write {target}: there is no folder {target.parent}")
    if target.exists() and _is_among(target, files):
        raise UserError(f"{target} is one of the files to be read; give the output another name")


def _is_among(target: Path, files: Sequence[Path]) -> bool:
    return any(file.exists() and target.samefile(file) for file in files)
