"""Run the chosen sections and print their tables as Markdown."""

import argparse
import sys
import time
import traceback
import warnings
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from benchmarks.environment import description
from benchmarks.tables import reason
from unitreg import FitWarning

SECTIONS = ("sampling", "groups", "released", "startup", "scaling", "families", "bambi", "mle", "calls")


def section_lines(name: str, quick: bool) -> Iterator[str]:
    started = time.perf_counter()
    try:
        for table in import_module(f"benchmarks.{name}").tables(quick):
            yield from table.lines()
    except Exception as error:
        traceback.print_exc()
        yield f"\nThe section `{name}` stopped: {reason(error)}\n"
    print(f"[{name}: {time.perf_counter() - started:.0f} s]", file=sys.stderr)


def report_lines(sections: list[str], quick: bool) -> Iterator[str]:
    if quick:
        yield "**A quick run on tiny data. It checks that the benchmark works; its figures mean nothing.**\n"
    yield from description().lines()
    for name in sections:
        yield from section_lines(name, quick)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)}; all by default")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to check that it runs")
    parser.add_argument("--out", type=Path, metavar="FILE", help="append the tables to this file too")
    options = parser.parse_args()
    if unknown := sorted(set(options.sections) - set(SECTIONS)):
        parser.error(f"no section is called {', '.join(unknown)}; choose from {', '.join(SECTIONS)}")
    warnings.simplefilter("ignore", FitWarning)  # whether a family suits the data is beside the point here
    for line in report_lines(options.sections or list(SECTIONS), options.quick):
        if options.out:
            with options.out.open("a", encoding="utf-8") as file:
                print(line, file=file)
        print(line, flush=True)


if __name__ == "__main__":
    main()
