"""A frame's complete rows, in a few plain column types."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api import types
from pandas.api.extensions import ExtensionArray

from unitreg.errors import DataError, some, suggestion, wording

type Values = np.ndarray | ExtensionArray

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
            advice = wording(
                " It is the table's index: pass data.reset_index().", " It is the index: save it as a column."
            )
        elif name == "pi":
            advice = " For the constant write np.pi."
        else:
            advice = suggestion(name, present) or wording(
                " A formula sees the table's columns, not your variables.", ""
            )
        raise DataError(f"The table has no column {name!r}." + advice + f" Its columns: {some(list(table.columns))}.")


def complete_rows(
    table: pd.DataFrame, names: Sequence[str], short_floats: bool = True
) -> tuple[pd.DataFrame, np.ndarray]:
    """A cleaned copy of the columns `names` on the rows where none is missing, and the mask of those rows.

    With `short_floats`, a float32 that prints as 0.1 becomes 0.1, as it would by way of a file.
    """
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
        name: _plain(name, values.array.copy() if everything else values.array[complete], short_floats)
        for name, values in columns.items()
    }
    return pd.DataFrame(cleaned, index=table.index if everything else table.index[complete], copy=False), complete


def missing(values: pd.Series) -> np.ndarray:
    """Which of `values` are missing. Empty text is, since that is how a blank cell often arrives."""
    absent = np.asarray(values.array.isna())
    return absent | values.isin([""]).to_numpy(dtype=bool) if values.dtype.kind in "OU" else absent


def kind_of(values: pd.Series) -> str:
    """Which of `KINDS` a cleaned column is."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return "category"
    if values.dtype == object and types.infer_dtype(values) == "integer":  # past 64 bits
        return "number"
    return _KINDS.get(values.dtype.kind, "text")


def as_printed(values: np.ndarray) -> np.ndarray:
    """Floats of single or half precision, as the doubles with the same shortest decimals."""
    if values.dtype == np.float32:
        return np.array(pa.array(values).cast(pa.string()).cast(pa.float64()))
    return values.astype(str).astype(float)


def _plain(name: str, values: ExtensionArray, short_floats: bool) -> Values:
    """An array without gaps as NumPy numbers or booleans, dates, durations, text or used categories."""
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        values = values.remove_unused_categories()
        if isinstance(values.categories, pd.IntervalIndex):
            return values
        levels = pd.Index(_plain(name, values.categories.array, short_floats))
        return values.rename_categories(levels) if levels.is_unique else levels.take(values.codes).array
    if dtype.kind in "fiub":
        array = np.asarray(values)
        if short_floats and array.dtype in (np.float16, np.float32):
            return as_printed(array)
        return array.astype({"f": float, "i": np.int64, "u": np.uint64, "b": bool}[dtype.kind], copy=False)
    if isinstance(dtype, pd.PeriodDtype):
        return values.to_timestamp()
    if isinstance(dtype, pd.DatetimeTZDtype):
        return values.tz_convert(pa.timestamp("s", dtype.tz).tz)  # the zone by a name that can be saved
    if dtype.kind in "Mm":
        return values
    if isinstance(dtype, pd.StringDtype):
        return values.astype("str")
    if dtype.kind == "c":
        raise DataError(f"Column {name!r} holds complex numbers.")
    try:
        found = _from_objects(np.asarray(values, dtype=object))
    except (ValueError, TypeError, OverflowError) as error:
        raise DataError(f"Column {name!r} does not hold numbers, text or dates of one kind: {error}") from None
    return _plain(name, pd.Series(found).array, short_floats) if found.dtype.kind in "fM" else found


def _from_objects(values: np.ndarray) -> Values:
    match types.infer_dtype(values):
        case "integer":
            fits = np.iinfo(np.int64).min <= values.min() and values.max() <= np.iinfo(np.int64).max
            return values.astype(np.int64) if fits else values
        case "decimal" if all(value.is_finite() and value == int(value) for value in values):
            return _from_objects(np.array([int(value) for value in values], dtype=object))
        case "floating":
            return np.array(values.tolist())
        case "mixed-integer-float" | "decimal" | "empty" | "complex":
            return values.astype(float)
        case "boolean":
            return values.astype(bool)
        case "datetime" | "datetime64" | "date":
            zones = {getattr(value, "tzinfo", None) for value in values}
            return pd.to_datetime(values, utc=len(zones) > 1 and None not in zones).array
        case "timedelta" | "timedelta64":
            return pd.to_timedelta(values).array
        case "bytes":
            return pd.array([value.decode() for value in values], dtype="str")
    return pd.array([str(value) for value in values], dtype="str")
