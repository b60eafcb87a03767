"""The options and the output that the scripts share."""

import argparse
import sys
from pathlib import Path


def options(description, study=False):
    """A parser with --out and, for a simulation study, --full."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("output"), help="the folder for files (output)")
    if study:
        parser.add_argument("--full", action="store_true", help="run at the paper's size")
        parser.add_argument("--replicates", type=int, help="another number of data sets of each size")
    return parser


def show(title, table, digits=4):
    """Print a fit, a comparison or a plain table under a title."""
    plain = type(table).__module__.startswith("pandas")
    text = table.to_string(float_format=f"{{:.{digits}f}}".format, na_rep="") if plain else table
    print(f"\n{title}\n{'-' * len(title)}\n{text}")


def save(folder, name, result):
    """Write a table as CSV, or a matplotlib or ArviZ figure, as the file `name`."""
    folder.mkdir(parents=True, exist_ok=True)
    if name.endswith(".csv"):
        result.to_csv(folder / name, index=False)
    else:
        result.savefig(folder / name, dpi=150, bbox_inches="tight")
    print(f"Saved {folder / name}", file=sys.stderr)
