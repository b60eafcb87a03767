"""The quick route for a large, tidy CSV or TSV: pandas parses it, and an excerpt says what it holds.

Anything out of the ordinary returns None, and is left to the route that looks at every cell.
"""

import os
import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from unitreg.tables.files import layout, totals
from unitreg.tables.files.column import MISSING, Column
from unitreg.tables.files.delimited import read_delimited
from unitreg.tables.files.grid import MAX_CELLS, Grid, joined_bytes
from unitreg.tables.files.table import with_row_names

_EXCERPT_BYTES = 16_000
_ARROW_TEXT = pd.ArrowDtype(pa.large_string())  # dtype="str" would make a Python object of each cell


def read_plain(file: Path, needed: Collection[str], labels: Mapping[str, Sequence[Any]]) -> pd.DataFrame | None:
    """The table, if its header is on line 1 and it has no notes, totals or oddly written numbers."""
    if file.stat().st_size < 10 * _EXCERPT_BYTES:
        return None
    try:
        return _read(file, needed, labels)
    except ValueError:  # pandas' errors and ours: the other route explains them by line
        return None


def _read(file: Path, needed: Collection[str], labels: Mapping[str, Sequence[Any]]) -> pd.DataFrame:
    names, excerpt = _excerpt(file, needed)
    columns = [
        Column("", cells, excerpt, levels=labels.get(name)) for name, cells in zip(names, excerpt.columns, strict=True)
    ]
    for column in columns:
        column.convert(set(), None)  # raises where the excerpt leaves a doubt
    numeric = [i for i, column in enumerate(columns) if column.readings and column.levels is None]
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        parsed = pd.read_csv(
            file.absolute(),
            sep=excerpt.delimiter,
            header=0,
            names=range(len(names)),
            na_values={i: ["", *MISSING] for i in numeric},
            dtype={i: _ARROW_TEXT for i, name in enumerate(names) if name in labels},
            keep_default_na=False,
            compression=None,
        )
    values = [_numbers(parsed[i]) if i in numeric else _text(parsed[i], columns[i]) for i in parsed]
    table = pd.DataFrame(dict(zip(names, values, strict=True)), copy=False)
    # pandas pads short rows and keeps empty ones. Either leaves a gap in the last column.
    gaps = values[-1].isna().to_numpy()
    if gaps.any():
        _require(_count(file, str(excerpt.delimiter)) == (len(table) + 1) * (len(names) - 1))
        _require(table[gaps].notna().any(axis=1).all())
    table = with_row_names(table)
    _require(not totals.summed_columns(table))
    return table


def _excerpt(file: Path, needed: Collection[str]) -> tuple[list[str], Grid]:
    """The column names, and the first and last rows."""
    with file.open("rb") as stream:
        head = b"".join(stream.readlines(_EXCERPT_BYTES))
        stream.seek(-_EXCERPT_BYTES, os.SEEK_END)
        grid = read_delimited(head + b"".join(stream.readlines()[1:]), None, None)
    body = grid[1:]
    _require(grid.delimiter in (",", "\t") and len(body) > 0 and not np.ptp(grid.widths))
    names = layout.column_names(grid[:1], body)
    _require(layout.find_header(grid, needed) == 0 and all(names[1:]) and len(set(names)) == len(names))
    _require(not layout.in_other_case(names, needed))
    _require(not layout.count_footer_rows(body, len(names), keep_totals=False))
    _require(not any(map(totals.ends_with_statistic, body.columns)))
    _require(head.count(b"\n") * len(names) * file.stat().st_size / len(head) < MAX_CELLS)
    return names, body


def _numbers(values: pd.Series) -> pd.Series:
    if values.dtype != np.int64:
        _require(values.dtype == float and not (values.to_numpy() > 2**53).any())
    return values


def _text(values: pd.Series, sample: Column) -> pd.Series:
    """Type a column that was parsed as text, by its distinct labels where they repeat."""
    if values.dtype == bool:
        return values
    is_factor = sample.levels is not None
    _require((is_factor or isinstance(values.dtype, pd.StringDtype)) and not values.hasnans)
    stored = pa.chunked_array(values)
    repeats = is_factor or len(sample.raw.unique()) < 0.9 * len(sample.raw)
    whole = (stored.dictionary_encode() if repeats else stored).combine_chunks()
    labels = whole.dictionary if repeats else whole
    cells = pc.utf8_trim_whitespace(labels)
    # Messages from this route are never shown, so their line numbers do not matter.
    column = Column("", cells, replace(sample.body, lines=np.broadcast_to(0, len(cells))), levels=sample.levels)
    # A line break in a label may come from a quotation mark left open.
    _require(is_factor or not column.readings)
    _require(b"\n" not in joined_bytes(cells) and not totals.is_total(cells).any())
    typed = column.convert(set(), None)
    if is_factor:
        return pd.Series(typed.astype("category").array.take(whole.indices.to_numpy()))
    if not repeats:
        return typed
    if pa.array(typed).equals(labels):
        return values
    return pa.array(typed).take(whole.indices).to_pandas().astype(typed.dtype)


def _count(file: Path, character: str) -> int:
    with file.open("rb") as stream:
        blocks = iter(lambda: stream.read(1 << 18), b"")
        return sum(int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(character))) for block in blocks)


def _require(is_plain: bool) -> None:
    if not is_plain:
        raise ValueError("The file is not plain.")
