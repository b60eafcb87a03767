"""Any accepted table as a pandas frame, and its complete rows in a few plain column types."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from unitreg.errors import DataError, some, suggestion

_KINDS = {"f": "number", "i": "number", "u": "number", "b": "boolean", "M": "date", "m": "duration"}
FACTOR_KINDS = ("text", "category")
KINDS = (*_KINDS.values(), *FACTOR_KINDS)


@dataclass(frozen=True)
class TableFile:
    """A file with options for `read_table`, to be read once a model says which columns it needs."""

    path: str | os.PathLike[str]
    options: Mapping[str, Any] = field(default_factory=dict)

    def read(self, columns: Sequence[str] | None, labels: Mapping[str, Sequence[Any]]) -> pd.DataFrame:
        from unitreg.design.files import read_table

        options = dict(self.options)
        options["labels"] = {**dict.fromkeys(options.get("labels", ()), ()), **labels}
        return read_table(self.path, columns, **options)


def as_frame(
    data: Any, columns: Sequence[str] | None = None, *, labels: Mapping[str, Sequence[Any]] | None = None
) -> pd.DataFrame:
    """Any accepted table as a pandas frame whose column names are text.

    Parameters
    ----------
    data
        A pandas or polars frame, a dict of columns (or of one row's values), a path or a `TableFile`.
    columns
        The columns that will be needed. They help to find a file's header; others may be left out.
    labels
        Those of them that hold labels, each with any levels that are known. Only a file needs telling.
    """
    if isinstance(data, str | os.PathLike):
        data = TableFile(data)
    if isinstance(data, TableFile):
        data = data.read(columns, labels or {})
    elif isinstance(data, Mapping):
        data = _from_mapping(data)
    elif type(data).__module__.startswith("polars.") and hasattr(data, "lazy"):
        data = data.lazy().collect()
        if columns and set(columns) <= set(data.columns):
            data = data[list(dict.fromkeys(columns))]
        data = data.to_pandas()
    if not isinstance(data, pd.DataFrame):
        raise DataError(
            "The data must be a pandas or polars DataFrame, a dict of columns, or a file's path; "
            f"got {type(data).__name__}."
        )
    if data.columns.inferred_type != "string":
        data = data.set_axis([str(name) for name in data.columns], axis="columns")
    return data


def _from_mapping(data: Mapping[Any, Any]) -> pd.DataFrame:
    one_row = bool(data) and not any(types.is_list_like(values) for values in data.values())
    try:
        return pd.DataFrame(dict(data), index=[0] if one_row else None, copy=False)
    except (ValueError, TypeError, OverflowError) as error:
        raise DataError(f"The dict's columns must be flat and of one length ({error}).") from None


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
        raise DataError(
            f"The table has no column {name!r}.{advice} Its columns: {some(list(table.columns))}."
        )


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
    return pd.DataFrame(
        cleaned, index=table.index if everything else table.index[complete], copy=False
    ), complete


def missing(values: pd.Series) -> np.ndarray:
    """Which of `values` are missing. Empty text is, since that is how a blank cell often arrives."""
    absent = np.asarray(values.array.isna())
    return absent | values.isin([""]).to_numpy(dtype=bool) if values.dtype.kind in "OU" else absent


def kind_of(values: pd.Series) -> str:
    """Which of `KINDS` a cleaned column is."""
    return (
        "category" if isinstance(values.dtype, pd.CategoricalDtype) else _KINDS.get(values.dtype.kind, "text")
    )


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
        raise DataError(
            f"Column {name!r} does not hold numbers, text or dates of one kind: {error}"
        ) from None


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
