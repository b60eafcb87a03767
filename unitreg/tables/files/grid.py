"""A file's cells, before anything is known about what they mean."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unitreg.errors import DataError

MAX_BYTES = 1_000_000_000
MAX_CELLS = 100_000_000
MAX_COLUMNS = 20_000
HEADER_SEARCH_ROWS = 200


def require_size(*, n_bytes: int = 0, n_rows: int = 0, n_columns: int = 0) -> None:
    """Refuse a file that is past a limit."""
    for size, limit, unit in [
        (n_bytes, MAX_BYTES, "bytes (unpacked)"),
        (n_columns, MAX_COLUMNS, "columns"),
        (n_rows * n_columns, MAX_CELLS, "cells (empty ones included)"),
    ]:
        if size > limit:
            raise DataError(
                f"The file spans {size:,} {unit}, and the limit is {limit:,}. Save only the rows and columns you need."
            )


def is_text(cells: pa.Array) -> bool:
    return bool(cells.type == pa.large_string())


def filled(cells: pa.Array) -> np.ndarray:
    return np.asarray(pc.not_equal(cells, "") if is_text(cells) else cells.is_valid())


def joined_bytes(cells: pa.Array) -> bytes:
    """A column's text end to end: searching it once is many times faster than searching each cell."""
    return bytes(cells.buffers()[2])


@dataclass(frozen=True)
class Grid:
    """Columns of trimmed text, or of plain numbers, with each row's line in the file and its length before padding."""

    columns: list[pa.Array]
    lines: np.ndarray
    widths: np.ndarray
    delimiter: str | None = None  # None for a worksheet
    quotes_text: bool = False  # as R writes: all text is in quotes, and NA never is

    @classmethod
    def from_rows(cls, rows: Sequence[Sequence[str]], lines: Sequence[int]) -> Self:
        widths = np.array([len(row) for row in rows], dtype=int)
        require_size(n_rows=len(rows), n_columns=int(widths.max(initial=0)))
        columns = [pa.array(cells, pa.large_string()) for cells in zip_longest(*rows, fillvalue="")]
        return cls([pc.utf8_trim_whitespace(cells) for cells in columns], np.array(lines, dtype=int), widths)

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        """The rows in a slice, or where a mask is true."""
        if not isinstance(rows, slice) and rows.all():
            return self
        columns = [cells[rows] if isinstance(rows, slice) else cells.filter(rows) for cells in self.columns]
        return replace(self, columns=columns, lines=self.lines[rows], widths=self.widths[rows])

    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(c.cast(pa.string()).fill_null("").to_pylist() for c in self.columns), strict=True))

    def used_rows(self, skip: Sequence[int] = ()) -> Self:
        """Those that are neither blank nor on the lines `skip`."""
        used = np.zeros(len(self), dtype=bool)
        for cells in self.columns:
            if not used.all():
                used |= filled(cells)
        return self[used & ~np.isin(self.lines, skip)]

    def place(self, row: int) -> str:
        """'line 7', or 'row 7' of a worksheet, for a message."""
        return f"{'row' if self.delimiter is None else 'line'} {self.lines[row]}"
