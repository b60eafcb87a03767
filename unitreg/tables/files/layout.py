"""Where the table lies in a grid: its header, its rows, and the totals and notes below it."""

import re
import unicodedata
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow.compute as pc

from unitreg.errors import DataError
from unitreg.tables.files.grid import HEADER_SEARCH_ROWS, Grid
from unitreg.tables.files.numerals import is_number
from unitreg.tables.files.totals import TOTAL_LABEL

_NOTE = r"(?i)(sources?|notes?|footnotes?|quelle) *:|[*#†]+ "
_FOOTER_ROWS = 50


def as_name(cell: str) -> str:
    """A header cell as a user would type it."""
    return unicodedata.normalize("NFC", " ".join(cell.split()))


def count_names(row: Sequence[str], needed: Collection[str]) -> int:
    return len({as_name(cell) for cell in row}.intersection(needed))


def in_other_case(names: Sequence[str], needed: Collection[str]) -> dict[str, str]:
    """The needed name for each of `names` that differs from it in case alone, if the header is so written."""
    absent = set(needed).difference(names)
    found = {name: want for want in absent for name in names if name.casefold() == want.casefold()}
    # One name alone may be another variable, as R's row counter X is beside a missing x.
    is_clear = len(absent) > 1 and sorted(found.values()) == sorted(absent)
    return found if is_clear and found.keys().isdisjoint(needed) else {}


def find_header(grid: Grid, needed: Collection[str]) -> int:
    """The row with most of the needed names, or failing that the one that looks like a header."""
    head = grid[:HEADER_SEARCH_ROWS].rows()
    has_number = [any(map(is_number, row)) for row in head]
    guess = _guess_header(head, has_number, grid.lines)
    matches = [count_names(row, needed) for row in head]
    best = int(np.argmax(matches))
    # One name among numbers is more likely a label in the data.
    if matches[best] > matches[guess] and (matches[best] > 1 or not has_number[best]):
        return best
    numbers = [cell for cell in head[guess] if is_number(cell)]
    is_data = len(numbers) == sum(map(bool, head[guess])) or not all(map(str.isdigit, numbers))
    if is_data and not matches[guess]:
        raise DataError(
            f"No column names were found: {grid.place(guess)} holds numbers such as {numbers[0]!r}. "
            f"Add a header, or pass header={grid.lines[guess]} if those are the names."
        )
    return guess


def _guess_header(head: list[tuple[str, ...]], has_number: list[bool], lines: np.ndarray) -> int:
    filled = np.array([[bool(cell) for cell in row] for row in head])
    used = filled[:, filled[len(head) // 2 :].mean(axis=0) >= 0.5]
    # Row names have no name of their own, so a header may be one short, at either end.
    complete = used[:, 1:].all(axis=1) if used.shape[1] > 1 else used.all(axis=1)
    first = int(np.argmax(complete))
    if has_number[first]:
        above = [row for row in range(first) if not has_number[row] and used[row].mean() >= 0.5]
        widest = max(reversed(above), key=lambda row: used[row].sum(), default=first)
        return widest if used[widest].sum() > 1 or used.shape[1] == 2 else first
    # Above a narrow table a title is as wide as the header, and only a blank line tells them apart.
    last = has_number.index(True, first) - 1 if any(has_number[first:]) else first
    follows_gap = last > first and lines[last] > lines[last - 1] + 1
    return last if follows_gap and complete[last] and "NA" not in head[last] else first


def count_footer_rows(body: Grid, n_names: int, keep_totals: bool) -> int:
    """How many rows at the end are notes or the totals row."""
    count, found_total = 0, False
    for row in reversed(body[-_FOOTER_ROWS:].rows()):
        cells = [cell for cell in row if cell] or [""]
        is_sentence = n_names > 1 and len(cells) == 1 and re.search(r"[^\W\d] | [^\W\d]", cells[0])
        is_marked = re.match(_NOTE, cells[0]) and (cells[0][0].isalpha() or not any(map(is_number, cells)))
        if not keep_totals and not found_total and re.match(TOTAL_LABEL, cells[0]):
            found_total = True
        elif not (is_sentence or is_marked):
            break
        count += 1
    return count


def column_names(header: Grid, body: Grid) -> list[str]:
    """A name for each column of the grid, empty where it has none. Ragged rows are refused."""
    names, width = [as_name(cell) for cell in header.rows()[0]], int(header.widths[0])
    if (body.widths == width + 1).all() and _has_row_names(body, width):
        return ["", *names[:-1]]
    # Delimiters left over at the end of a line do no harm.
    ragged = body.widths < max((i + 1 for i, name in enumerate(names) if name), default=0)
    for cells in body.columns[width:]:
        ragged |= np.asarray(pc.binary_length(cells)) > 0
    if not ragged.any() and len(body):
        # But one row longer than the rest has had its cells pushed along.
        ragged = body.widths > max(width, np.median(body.widths))
    if ragged.any():
        row = int(np.argmax(ragged))
        raise DataError(
            f"The row on {body.place(row)} has {body.widths[row]} cell(s), but the header on "
            f"{header.place(0)} has {width}. Rows like it: {ragged.sum():,}. "
            "Look for a delimiter inside an unquoted value or "
            f"a file that was cut short, or leave it out with skip=[{body.lines[row]}]."
        )
    return names


def _has_row_names(body: Grid, width: int) -> bool:
    """Whether rows longer than the header come from R's write.table."""
    # Unquoted and between commas, the extra cell may as well be half of a decimal number.
    if not len(body) or (body.delimiter == "," and not body.quotes_text):
        return False
    first = body.columns[0]
    has_fraction = pc.any(pc.match_substring_regex(first, r"^-?\d*[.,]\d+$")).as_py()
    is_padding = not pc.max(pc.binary_length(body.columns[width])).as_py()
    return len(first.unique()) == len(first) and not has_fraction and not is_padding
