"""Measures stepprof against its targets and its peers. docs/performance.md gives the methods."""

from __future__ import annotations

import argparse
import importlib
from pathlib import Path

from figures import Plan, table_head, table_row

# Each is a module with a docstring, and `measure(plan)`, which yields figures.
SECTIONS = [
    "launches",
    "memory",
    "beside_nsys",
    "report_trace",
    "report_ranks",
    "trace_size",
    "pytorch_job",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("--quick", action="store_true", help="short runs, and no peers")
    parser.add_argument("--only", action="append", choices=SECTIONS, help="a section to run")
    arguments = parser.parse_args()

    plan = Plan(arguments.build.resolve(), arguments.quick)
    for name in arguments.only or SECTIONS:
        section = importlib.import_module(name)
        print(f"\n{section.__doc__}\n\n{table_head()}", flush=True)
        for figure in section.measure(plan):
            print(table_row(figure), flush=True)


if __name__ == "__main__":
    main()
