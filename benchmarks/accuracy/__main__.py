"""kmwatch beside its baselines on the labelled records.

python -m benchmarks.accuracy [left-out] [baselines] [injected] [--records FOLDER] [--write]
"""

import argparse
import sys
from pathlib import Path

from benchmarks.accuracy import injected
from benchmarks.accuracy.records import FOLDER, load_records
from benchmarks.accuracy.tables import beside, left_out
from benchmarks.page import publish


def main() -> None:
    parts = {
        "left-out": left_out,
        "baselines": beside,
        "injected": lambda records, write: publish("accuracy.md", "injected", injected.table(records), write),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default, all")
    parser.add_argument("--records", type=Path, default=FOLDER, help="a folder of labelled CSV files")
    parser.add_argument("--write", action="store_true", help="put the tables in docs/accuracy.md")
    given = parser.parse_args()
    if not (records := load_records(given.records)):
        sys.exit(f"There are no labelled records in {given.records}. docs/accuracy.md says where they come from.")
    for name in given.parts or parts:
        parts[name](records, given.write)


if __name__ == "__main__":
    main()
