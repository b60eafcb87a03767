"""A grid of cells as a DataFrame."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from unitreg.errors import DataError, DataWarning, some, suggestion, warn
from unitreg.tables.files import layout
from unitreg.tables.files.cell_options import CellOptions
from unitreg.tables.files.column import Column
from unitreg.tables.files.grid import Grid


def split_header(
    grid: Grid, needed: Collection[str], header: int | None, skip: Sequence[int], keep_totals: bool
) -> tuple[list[str], Grid]:
    """The column names, and the rows of data."""
    grid = grid[~np.isin(grid.lines, skip)].without_blank_rows()
    if not len(grid):
        raise DataError("The file is empty.")
    if header is not None and header not in grid.lines:
        raise DataError(f"header={header!r} is not the number of a line with cells on it. The first line is 1.")
    top = layout.find_header(grid, needed) if header is None else int(np.argmax(grid.lines == header))
    heading = grid[top : top + 1]
    end = len(grid) - layout.count_footer_rows(grid[top + 1 :], sum(map(bool, heading.rows()[0])), keep_totals)
    body, footer = grid[top + 1 : end], grid[end:]
    if len(footer):
        found = [f"{footer.place(i)} ({next(filter(None, row))[:40]!r})" for i, row in enumerate(footer.rows())]
        warn(f"Left out as totals or notes below the table: {some(found)}.", DataWarning)
    if not len(body):
        raise DataError(f"There are no rows of data below the header on {heading.place(0)}.")
    names = layout.column_names(heading, body)
    if renamed := layout.in_other_case(names, needed):
        pairs = [f"{name!r} as {renamed[name]!r}" for name in names if name in renamed]
        warn(f"The header is in another case. Reading {some(pairs)}.", DataWarning)
    return [renamed.get(name, name) for name in names], body


def build_table(names: list[str], body: Grid, needed: Collection[str] | None, meaning: CellOptions) -> pd.DataFrame:
    """Type every column. One that is not needed stays text where it cannot be typed."""
    decimal, dayfirst, missing, labels, text = meaning
    for name in text:
        if name not in names:
            raise DataError(f"There is no column {name!r} to keep as text.{suggestion(name, names)}")
    kept = [
        (name, cells)
        for name, cells in zip(names, body.columns, strict=True)
        if name or pc.max(pc.binary_length(cells)).as_py()
    ]
    unique = _unique_names([name for name, _ in kept], needed)
    columns = [
        Column(name, cells, body, missing, decimal or ".,", as_text=name in text, levels=labels.get(name))
        for name, (_, cells) in zip(unique, kept, strict=True)
    ]
    proven_marks = {mark for column in columns if len(column.readings) == 1 for mark in column.readings}
    values = {}
    for column in columns:
        try:
            values[column.name] = column.convert(proven_marks, dayfirst)
        except DataError:
            if column.name and (needed is None or column.name in needed):
                raise
            values[column.name] = column.raw.to_pandas().replace("", None)
    return with_row_names(pd.DataFrame(values, copy=False))


def with_row_names(table: pd.DataFrame) -> pd.DataFrame:
    """Make an unnamed first column the index, as R and pandas mean it, unless it only counts the rows."""
    if "" not in table:
        return table
    labels, rest = table[""], table.drop(columns="")
    if labels.dtype.kind == "i" and labels.iloc[0] in (0, 1) and (np.diff(labels) == 1).all():
        return rest
    if labels.dtype.kind != "f" and labels.is_unique and rest.shape[1]:
        return rest.set_axis(labels.rename(None))
    return table.set_axis(_unique_names(list(table), (), first="column_1"), axis=1)


def _unique_names(names: list[str], needed: Collection[str] | None, first: str = "") -> list[str]:
    """Number the unnamed and the repeated columns. An unnamed first one is called `first`."""
    counts, taken, unique = Counter(names), set(names), []
    for position, name in enumerate(names, start=1):
        if name and counts[name] > 1 and (needed is None or name in needed):
            raise DataError(f"{counts[name]} columns are named {name!r}. Give each its own name.")
        if not name or counts[name] > 1:
            name = first if not name and position == 1 else f"{name or 'column'}_{position}"
            while name and name in taken:
                name += "_"
        unique.append(name)
    return unique
