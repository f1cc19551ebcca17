"""Every reading, in Parquet files. Import this only when it is needed, for polars is heavy.

- A reading is committed to SQLite with its input, and filed from there later.
- A file is only ever replaced whole, by a rename, and no reading moves from one file to another. So whoever reads the
  folder finds no half of a file, and no reading twice.
- New readings are added to the newest file until it is full. That file says how far SQLite has been filed, so the
  one rename both adds the readings and records that it has.
"""

from kmwatch.store.archive.filing import Spool
from kmwatch.store.archive.reader import Reader

__all__ = ["Reader", "Spool"]
