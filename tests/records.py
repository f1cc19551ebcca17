"""Where tests and benchmarks find other people's records. docs/records.md lists them."""

import os
from pathlib import Path

RECORDS = Path(os.environ.get("KMWATCH_RECORDS") or Path(__file__).resolve().parents[2] / "shared" / "data").resolve()
ABSENT = "the public records are not here: set KMWATCH_RECORDS to their folder, as docs/records.md says"
