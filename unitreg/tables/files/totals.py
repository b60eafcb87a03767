"""Rows that summarise other rows. A label only raises the question, and the row's numbers answer it."""

import re
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from unitreg.errors import DataError, option
from unitreg.tables.files import numerals
from unitreg.tables.files.grid import HEADER_SEARCH_ROWS, Grid, is_text, joined_bytes

_TOTAL = r"(?i)^((grand |sub[ -]?)?totals?|sum|summe|gesamt|insgesamt|totaal|totale) *(:|\(.*\))?$"
_STATISTICS: dict[str, Callable[..., np.ndarray | np.floating]] = {
    "sd": partial(np.nanstd, ddof=1),
    "std": partial(np.nanstd, ddof=1),
    "median": np.nanmedian,
    "min": np.nanmin,
    "max": np.nanmax,
    "count": lambda values, axis: np.isfinite(values).sum(axis),
}
_WORDS = (*_STATISTICS, "mean", "average", "avg", "all", "overall")


def ends_with_total(body: Grid) -> bool:
    """Whether the last row is the total of the others. Any other row that seems a summary is refused."""
    labels = _labelled_rows(body)
    if not labels:
        return False
    numbers = np.column_stack([_numbers(cells) for cells in body.columns])
    data, last = np.delete(numbers, list(labels), axis=0), len(body) - 1
    at_an_end = any(re.match(_TOTAL, labels.get(row, "")) for row in (0, last))
    certain, likely = [], []
    for previous, row in zip([-1, *labels], labels, strict=False):
        values, is_total = numbers[row], re.match(_TOTAL, labels[row])
        if _summarises(labels[row], values, data) or (
            is_total and _summarises("sum", values, numbers[previous + 1 : row])
        ):
            certain.append(row)
        elif is_total and len(data):
            # A pooled rate lies among the rates, and cannot be checked further.
            is_pooled = not ((values < np.fmin.reduce(data)) | (values > np.fmax.reduce(data))).any()
            has_gap = body[row : row + 1].rows()[0].count("") > min(cells.count("") for cells in body[:10].rows())
            likely += [row] * bool(has_gap or (at_an_end and is_pooled))
    if certain + likely == [last] and re.match(_TOTAL, labels[last]) and (certain or np.isnan(numbers[last]).all()):
        return True
    if suspects := sorted(certain + likely):
        raise _summary_error(body, suspects, f"is labelled {labels[suspects[0]]!r}")
    return False


def _labelled_rows(body: Grid) -> dict[int, str]:
    """The totals in the first column of text, and the rows at the end that start with a statistic's name."""
    labels = {}
    for cells in filter(is_text, body.columns):
        if not all(map(numerals.is_number, {*cells[:HEADER_SEARCH_ROWS].to_pylist()} - {""})):
            data = joined_bytes(cells).lower()
            if any(all(letter in data for letter in stem) and stem in data for stem in (b"tota", b"sum", b"gesamt")):
                labels = {
                    int(row): cells[row].as_py() for row in np.flatnonzero(pc.match_substring_regex(cells, _TOTAL))
                }
            break
    for row, cells in zip(reversed(range(len(body))), reversed(body[-len(_WORDS) :].rows()), strict=False):
        label = next(filter(None, cells))
        if not (re.match(_TOTAL, label) or label.lower().rstrip(":") in _WORDS):
            break
        labels[row] = label
    return dict(sorted(labels.items()))


def _numbers(cells: pa.Array) -> np.ndarray:
    if is_text(cells):
        only_numbers = pc.if_else(pc.match_substring_regex(cells, numerals.ANY_NUMBER), cells, None)
        cells = next(iter(numerals.readings(only_numbers, ".,").values()), pa.nulls(len(cells)))
    return np.asarray(cells.cast(pa.float64(), safe=False))


def _summarises(label: str, values: np.ndarray, others: np.ndarray) -> bool:
    """Whether `values` are all the statistic that `label` names or, for a total, whether one is a sum."""
    word, given = label.lower().rstrip(":"), ~np.isnan(values)
    if len(others) < 2 or not given.any():
        return False
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of columns with no numbers
        statistic = _STATISTICS.get(word, np.nanmean)(others, axis=0)
        is_sum = np.isclose(values, np.nansum(others, axis=0), 2e-3, 0) & ((np.abs(others) > 0).sum(axis=0) > 1)
        rounded = [(np.round(statistic, digits) == values) & (values != 0) for digits in range(7)]
        matches = np.any([np.isclose(values, statistic, 1e-6, 0), *rounded], axis=0)
    return bool(matches[given].all() or (is_sum.any() and (word not in _WORDS or word in ("all", "overall"))))


def refuse_unlabelled_total(table: pd.DataFrame, body: Grid) -> None:
    """Refuse a last row that is the sum of the others in half of its numbers or more."""
    numbers = {name: table[name].to_numpy() for name in table if table[name].dtype in (np.int64, float)}
    filled = {name: values for name, values in numbers.items() if np.isfinite(values[-1])}
    summed = [name for name, values in filled.items() if _ends_with_sum(values)]
    if summed and 2 * len(summed) >= len(filled):
        raise _summary_error(body, [len(body) - 1], f"has {filled[summed[0]][-1]:g}, the sum of {summed[0]!r}")


def _ends_with_sum(values: np.ndarray) -> bool:
    above, last = values[:-1], values[-1]
    # Sums of two or of mixed signs occur by chance. The first rows alone settle most columns.
    if last <= 0 or any(((part < 0) | (part >= last / 2)).any() for part in (above[:100], above)):
        return False
    return bool(abs(np.nansum(above / last) - 1) < 1e-3)


def _summary_error(body: Grid, rows: list[int], reason: str) -> DataError:
    return DataError(
        f"The row on {body.place(rows[0])} {reason}, and seems to summarise other rows. "
        f"Leave such rows out with "
        + option("skip", body.lines[rows[:50]].tolist())
        + ", or pass "
        + option("keep_totals", True)
        + "."
    )
