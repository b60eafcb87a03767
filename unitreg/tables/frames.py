"""A frame's complete rows, in a few plain column types."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from unitreg.errors import DataError, some, suggestion

_KINDS = {"f": "number", "i": "number", "u": "number", "b": "boolean", "M": "date", "m": "duration"}
FACTOR_KINDS = ("text", "category")
KINDS = (*_KINDS.values(), *FACTOR_KINDS)


def require_columns(table: pd.DataFrame, names: Sequence[str]) -> None:
    """Refuse a table that has no rows or lacks one of `names`."""
    if not len(table):
        raise DataError("The table is empty: it has no rows.")
    present = set(table.columns)
    for name in names:
        if name in present:
            continue
        if name in table.index.names:
            advice = " It is the table's index: pass data.reset_index()."
        elif name == "pi":
            advice = " For the constant write np.pi."
        else:
            advice = suggestion(name, present) or " A formula sees the table's columns, not your variables."
        raise DataError(f"The table has no column {name!r}.{advice} Its columns: {some(list(table.columns))}.")


def complete_rows(table: pd.DataFrame, names: Sequence[str]) -> tuple[pd.DataFrame, np.ndarray]:
    """A cleaned copy of the columns `names` on the rows where none is missing, and the mask of those rows."""
    require_columns(table, names)
    if not table.columns.is_unique:
        for name in set(names) & set(table.columns[table.columns.duplicated()]):
            raise DataError(f"The table has more than one column named {name!r}. Rename or drop the others.")
    columns = {name: table[name] for name in names}
    complete = np.ones(len(table), dtype=bool)
    for values in columns.values():
        complete &= ~missing(values)
    everything = complete.all()
    cleaned = {
        name: _plain(name, values.array.copy() if everything else values.array[complete])
        for name, values in columns.items()
    }
    return pd.DataFrame(cleaned, index=table.index if everything else table.index[complete], copy=False), complete


def missing(values: pd.Series) -> np.ndarray:
    """Which of `values` are missing. Empty text is, since that is how a blank cell often arrives."""
    absent = np.asarray(values.array.isna())
    return absent | values.isin([""]).to_numpy(dtype=bool) if values.dtype.kind in "OU" else absent


def kind_of(values: pd.Series) -> str:
    """Which of `KINDS` a cleaned column is."""
    return "category" if isinstance(values.dtype, pd.CategoricalDtype) else _KINDS.get(values.dtype.kind, "text")


def _plain(name: str, values: Any) -> Any:
    """An array without gaps as NumPy numbers or booleans, dates, durations, text or used categories."""
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        values = values.remove_unused_categories()
        if isinstance(values.categories, pd.IntervalIndex):
            return values
        levels = pd.Index(_plain(name, values.categories.array))
        return values.rename_categories(levels) if levels.is_unique else levels.take(values.codes).array
    if dtype.kind in "fiub":
        return np.asarray(values, dtype={"f": float, "i": np.int64, "u": np.uint64, "b": bool}[dtype.kind])
    if isinstance(dtype, pd.PeriodDtype):
        return values.to_timestamp()
    if isinstance(values, pd.arrays.DatetimeArray | pd.arrays.TimedeltaArray):
        return values
    if isinstance(dtype, pd.StringDtype):
        return values.astype("str")
    if dtype.kind == "c":
        raise DataError(f"Column {name!r} holds complex numbers.")
    try:
        return _from_objects(np.asarray(values, dtype=object))
    except (ValueError, TypeError, OverflowError) as error:
        raise DataError(f"Column {name!r} does not hold numbers, text or dates of one kind: {error}") from None


def _from_objects(values: np.ndarray) -> Any:
    match types.infer_dtype(values):
        case "integer":
            return values.astype(np.int64)
        case "floating" | "mixed-integer-float" | "decimal" | "empty" | "complex":
            return values.astype(float)
        case "boolean":
            return values.astype(bool)
        case "datetime" | "datetime64" | "date":
            return pd.to_datetime(values).array
        case "timedelta" | "timedelta64":
            return pd.to_timedelta(values).array
    return pd.array([str(value) for value in values], dtype="str")
