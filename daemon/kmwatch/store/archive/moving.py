"""Some stations' rows, from one folder to another.

They keep their file's name, and what the target already has under that name is not added again. So an interrupted
move is mended by making it again, and stations that move back and forth make no more files.
"""

from collections.abc import Collection
from pathlib import Path

import polars as pl

from kmwatch.store import drafts
from kmwatch.store.archive.filing import combined
from kmwatch.store.archive.folder import About, Folder
from kmwatch.store.archive.rows import KEY, SCHEMA, time_span


def move(stations: Collection[str], source: Path, target: Path) -> None:
    """Nothing may be waiting to be filed in either folder."""
    old, new = Folder(source), Folder(target)
    there = {file.name: file.about for file in new.files()}
    for name, _, about in old.files():
        if not (leaving := set(old.stations(name)).intersection(stations)):
            continue
        rows, leaves = old.read([name], pl.lit(True), SCHEMA.names(), None), pl.col("station").is_in(leaving)
        had = new.read([name], pl.lit(True), SCHEMA.names(), None)
        arriving = rows.filter(leaves).join(had, KEY, "anti", maintain_order="left")
        merged = combined(there[name], about) if name in there else about
        _write(new, name, pl.concat([had, arriving]).sort("station", maintain_order=True), merged)
        _write(old, name, rows.filter(~leaves), about)


def _write(folder: Folder, name: str, rows: pl.DataFrame, about: About) -> None:
    """No more readings are added to the file, for it now has a twin."""
    if span := time_span(rows):
        sound = time_span(rows.filter(pl.col("reason").ne_missing("clock")))
        about = about._replace(first=span[0], last=span[1], since=sound and sound[0], values=len(rows), through=0)
        folder.write(name, rows.lazy(), about, rows["station"].unique())
    else:
        (folder.path / name).unlink()
        drafts.sync(folder.path)
