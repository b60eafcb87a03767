"""Where results go: files that replace nothing unasked, and CSV that a spreadsheet will not run."""

import io
import os
import sys
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from unitreg.cli.messages import UsageError
from unitreg.errors import some
from unitreg.tables.files.numerals import is_number


def require_writable(paths: Iterable[Path], inputs: Iterable[str | Path | None], overwrite: bool) -> None:
    """Refuse, before the work is done, outputs that cannot or may not be written."""
    sources = [os.path.expanduser(name) for name in inputs if name is not None]
    taken = []
    for path in paths:
        if path.exists() and any(os.path.exists(name) and path.samefile(name) for name in sources):
            raise UsageError(f"{path} is an input, and is never overwritten. Choose another --out.")
        if path.is_dir():
            raise UsageError(f"{path} is a folder, where a file is to be written. Choose another --out.")
        nearest = next(place for place in (path, *path.parents) if os.path.lexists(place))
        if nearest == path:
            taken.append(path)
        elif not nearest.is_dir():
            raise UsageError(f"{nearest} is a file, where a folder is needed. Choose another --out.")
        if nearest.exists() and not os.access(nearest, os.W_OK):
            raise UsageError(f"There is no permission to write to {nearest}. Choose another --out.")
    if taken and not overwrite:
        raise UsageError(f"Already there: {some(taken)}. Pass --overwrite, or choose another --out.")


def write_text(text: str, path: Path, overwrite: bool) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w" if overwrite else "x", encoding="utf-8", newline="") as file:
        file.write(text)


def print_csv(table: pd.DataFrame) -> None:
    """CSV is data, so it is UTF-8 whatever the terminal's encoding."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    print(as_csv(table), end="", flush=True)


def as_csv(table: pd.DataFrame) -> str:
    """`table` without its index, and with a ' before any text that a spreadsheet would take for a formula."""
    safe = table.set_axis([_inert(name) for name in table.columns], axis="columns")
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind in "OU":
            safe.isetitem(position, safe.iloc[:, position].astype(object).map(_inert))
    return str(safe.to_csv(index=False, lineterminator="\n"))


def _inert(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    is_formula = cell.lstrip().startswith(("=", "+", "-", "@")) and not is_number(cell)
    # A bare carriage return is written unquoted, and would start a new row.
    return "'" * is_formula + cell.replace("\r\n", "\n").replace("\r", "\n")
