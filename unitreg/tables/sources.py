"""Any accepted table as a pandas frame."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from pandas.api import types

from unitreg.errors import DataError


@dataclass(frozen=True)
class TableFile:
    """A file with options for `read_table`, to be read once a model says which columns it needs."""

    path: str | os.PathLike[str]
    options: Mapping[str, Any] = field(default_factory=dict)

    def read(self, columns: Sequence[str] | None, labels: Mapping[str, Sequence[Any]]) -> pd.DataFrame:
        from unitreg.tables.files import read_table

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
