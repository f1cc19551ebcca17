"""Rerun each paper's comparison: python -m benchmarks.papers"""

import argparse

from threadpoolctl import threadpool_limits

from benchmarks.papers import argo, haihe, uci
from benchmarks.papers.page import IMAGES, machine, publish
from tests.records import ABSENT, RECORDS

EXPERIMENTS = {"haihe": haihe.compare, "uci": uci.compare, "argo": argo.compare}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=EXPERIMENTS)
    parser.add_argument("--write", action="store_true", help="update the tables and plots of docs/papers.md")
    parser.add_argument("--write-times", action="store_true", help="update its times; use a quiet machine")
    options = parser.parse_args()
    if not RECORDS.is_dir():
        print(f"Skipped: {ABSENT}.")
        return
    for name in [options.only] if options.only else EXPERIMENTS:
        with threadpool_limits(1):
            tables, figure = EXPERIMENTS[name]()
        for title, rows in tables.items():
            if title.endswith("-times"):
                publish(title, rows, options.write_times, f"Milliseconds of {machine()}")
            else:
                publish(title, rows, options.write)
        if options.write:
            figure.savefig(IMAGES / f"papers-{name}.png", dpi=90)


if __name__ == "__main__":
    main()
