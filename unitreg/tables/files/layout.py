"""Where the table lies in a grid: its header, its columns' names, and the notes below it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unitreg.errors import DataError, option
from unitreg.tables.files.grid import HEADER_SEARCH_ROWS, Grid, filled
from unitreg.tables.files.numerals import is_number
from unitreg.tables.files.request import Request

_NOTE = r"(?i)(sources?|notes?|footnotes?|quelle) *:|[*#†]+ "
_FOOTER_ROWS = 50


def _as_name(cell: str) -> str:
    """A header cell as a user would type it."""
    return unicodedata.normalize("NFC", " ".join(cell.split()))


def count_names(row: Sequence[str], needed: Collection[str] | None) -> int:
    return len({_as_name(cell) for cell in row}.intersection(needed)) if needed else 0


def split_header(grid: Grid, request: Request) -> tuple[Grid, Grid]:
    """The header, and the rows below it."""
    grid, line = grid.used_rows(request.skip), request.header
    if not len(grid):
        raise DataError("The file is empty.")
    if line is not None and line not in grid.lines:
        raise DataError(option("header", line) + " is not the number of a line with cells on it. The first line is 1.")
    top = _find_header(grid, request.columns) if line is None else int(np.argmax(grid.lines == line))
    if top == len(grid) - 1:
        raise DataError(f"There are no rows of data below the header on {grid.place(top)}.")
    return grid[top : top + 1], grid[top + 1 :]


def _find_header(grid: Grid, needed: Collection[str] | None) -> int:
    """The row with most of the needed names, or failing that the first that spans the table."""
    head = grid[:HEADER_SEARCH_ROWS].rows()
    has_number = [any(map(is_number, row)) for row in head]
    used = np.array([[bool(cell) for cell in row] for row in head])
    used = used[:, used[len(head) // 2 :].mean(axis=0) >= 0.5]
    # Row names have no name of their own, so a header may be one short.
    spans = used[:, min(1, used.shape[1] - 1) :].all(axis=1)
    top = int(np.argmax(spans))
    last = has_number.index(True, top) - 1 if any(has_number[top:]) else top
    if last < top:  # the header leaves some columns unnamed
        above = [row for row in range(top) if not has_number[row] and 2 * used[row].sum() >= used.shape[1]]
        top = max(reversed(above), key=lambda row: used[row].sum(), default=top)
    elif last > top and grid.lines[last] > grid.lines[last - 1] + 1 and spans[last] and "NA" not in head[last]:
        top = last  # above a narrow table a title spans it too, and only a blank line tells them apart
    matches = [count_names(row, needed) for row in head]
    best = int(np.argmax(matches))
    # One name among numbers is more likely a label in the data.
    if matches[best] > matches[top] and (matches[best] > 1 or not has_number[best]):
        return best
    numbers = [cell for cell in head[top] if is_number(cell)]
    if not matches[top] and (len(numbers) == sum(map(bool, head[top])) or not all(map(str.isdigit, numbers))):
        raise DataError(
            f"No column names were found: {grid.place(top)} holds numbers such as {numbers[0]!r}. "
            f"Add a header, or pass " + option("header", int(grid.lines[top])) + " if those are the names."
        )
    return top


def count_notes(header: Grid, body: Grid) -> int:
    """How many rows at the end are notes. Words that could be a row's label, as in ``New Zealand,,``, are data."""
    tail, n_names = body[-_FOOTER_ROWS:], sum(map(bool, header.rows()[0]))
    rows, start = tail.rows(), len(tail)
    for row in reversed(range(len(tail))):
        first, *others = (cell for cell in rows[row] if cell)
        if re.match(_NOTE, first) and (first[0].isalpha() or not any(map(is_number, others))):
            start = row
        elif others or n_names == 1 or not re.search(r"[^\W\d] | [^\W\d]", first):
            break
        elif row:
            above = [cells[rows[row].index(first)] for cells in rows[:row] if sum(map(bool, cells)) > 1]
            is_label = any(re.search(r"[^\W\d]", cell) and not is_number(cell) for cell in above[:-1] or above)
            if not is_label or tail.widths[row] < n_names or tail.lines[row] > tail.lines[row - 1] + 1:
                start = row
    return len(tail) - start


def column_names(header: Grid, body: Grid, request: Request) -> tuple[list[str], dict[str, str]]:
    """A name for each column of the body, empty where it has none, and the names that were in another case."""
    width = int(header.widths[0])
    names = [_as_name(cell) for cell in header.rows()[0][:width]]
    if (body.widths == width + 1).all() and _has_row_names(body, width):
        names = ["", *names]
    else:
        _refuse_ragged_rows(header, body, max(i + 1 for i, name in enumerate(names) if name))
    absent = set(request.columns or ()).difference(names)
    recased = {name: want for want in absent for name in names if name.casefold() == want.casefold()}
    # One name alone may be another variable, as R's row counter X is beside a missing x.
    if len(absent) < 2 or sorted(recased.values()) != sorted(absent) or any(map(request.needs, recased)):
        recased = {}
    return [recased.get(name, name) for name in names + [""] * len(body.columns)][: len(body.columns)], recased


def _refuse_ragged_rows(header: Grid, body: Grid, least: int) -> None:
    # Delimiters left over at the end of a line do no harm.
    ragged, width = body.widths < least, header.widths[0]
    for cells in body.columns[width:]:
        ragged |= filled(cells)
    if not ragged.any() and np.ptp(body.widths):
        # But one row longer than the rest has had its cells pushed along.
        ragged = body.widths > max(width, np.median(body.widths))
    if ragged.any():
        row = int(np.argmax(ragged))
        raise DataError(
            f"The row on {body.place(row)} has {body.widths[row]} cell(s), but the header on {header.place(0)} has "
            f"{width}. Rows like it: {ragged.sum():,}. Look for a delimiter inside an unquoted value or "
            f"a file that was cut short, or leave it out with " + option("skip", [int(body.lines[row])]) + "."
        )


def _has_row_names(body: Grid, width: int) -> bool:
    """Whether rows longer than the header come from R's write.table."""
    # Unquoted and between commas, the extra cell may as well be half of a decimal number.
    if (body.delimiter == "," and not body.quotes_text) or not filled(body.columns[width]).any():
        return False
    first = body.columns[0].cast(pa.string())
    return len(first.unique()) == len(first) and not pc.any(pc.match_substring_regex(first, r"^-?\d*[.,]\d+$")).as_py()


def unique_names(names: list[str], request: Request) -> list[str]:
    """Number the unnamed and the repeated columns."""
    counts, unique = Counter(names), []
    for position, name in enumerate(names, start=1):
        if counts[name] > 1 and request.needs(name):
            raise DataError(f"{counts[name]} columns are named {name!r}. Give each its own name.")
        if not name or counts[name] > 1:
            name = f"{name or 'column'}_{position}"
            while name in counts:
                name += "_"
        unique.append(name)
    return unique
