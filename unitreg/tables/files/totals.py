"""Rows that summarise other rows, known by their label or by their sums."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from unitreg.errors import DataError, some
from unitreg.tables.files.grid import HEADER_SEARCH_ROWS, Grid, joined_bytes
from unitreg.tables.files.numerals import is_number

TOTAL_LABEL = r"(?i)^((grand |sub[ -]?)?totals?|sum|summe|gesamt|insgesamt|totaal|totale) *(:|\(.*\))?$"
_STATISTIC = r"(?i)(mean|average|avg|median|sd|std|min|max|count|overall|all):?"


def is_total(cells: pa.Array) -> np.ndarray:
    data = joined_bytes(cells).lower()
    if not any(stem in data for stem in (b"tota", b"sum", b"gesamt")):
        return np.zeros(len(cells), dtype=bool)
    return np.array(pc.match_substring_regex(cells, TOTAL_LABEL))


def ends_with_statistic(labels: pa.Array) -> bool:
    """Whether the last label is a word such as Mean, which no other row has."""
    last = labels[-1].as_py()
    return bool(re.fullmatch(_STATISTIC, last)) and pc.index(labels, last).as_py() == len(labels) - 1


def refuse_labelled_totals(body: Grid) -> None:
    """Refuse rows among the data that the first column of text labels as totals."""
    for cells in body.columns:
        ends = {*cells[:HEADER_SEARCH_ROWS].to_pylist(), cells[-1].as_py()} - {""}
        if all(map(is_number, ends)):
            continue
        suspect = is_total(cells)
        suspect[-1] |= ends_with_statistic(cells)
        if suspect.any():
            raise _totals_error(body, suspect, f"is labelled {cells[int(np.argmax(suspect))].as_py()!r}")
        return


def summed_columns(table: pd.DataFrame) -> list[str]:
    """The columns whose last number is the sum of the others, if that is so in half of them or more."""
    numbers = {name: table[name].to_numpy() for name in table if table[name].dtype.kind in "if"}
    filled = {name: values for name, values in numbers.items() if np.isfinite(values[-1])}
    summed = [name for name, values in filled.items() if _ends_with_sum(values)]
    return summed if 2 * len(summed) >= len(filled) else []


def _ends_with_sum(values: np.ndarray) -> bool:
    above, last = values[:-1], values[-1]
    # Sums of two or of mixed signs occur by chance. The first rows alone settle most columns.
    if last <= 0 or any(((part < 0) | (part >= last / 2)).any() for part in (above[:100], above)):
        return False
    return bool(abs(np.nansum(above / last) - 1) < 1e-3)


def refuse_unlabelled_total(table: pd.DataFrame, body: Grid) -> None:
    if summed := summed_columns(table):
        is_last = np.arange(len(body)) == len(body) - 1
        raise _totals_error(body, is_last, f"has {table[summed[0]].iloc[-1]:g}, the sum of {summed[0]!r}")


def _totals_error(body: Grid, suspect: np.ndarray, reason: str) -> DataError:
    return DataError(
        f"The row on {body.place(int(np.argmax(suspect)))} {reason}, so it seems to summarise other rows. "
        f"Leave such rows out with skip=[{some(body.lines[suspect])}], or pass keep_totals=True."
    )
