"""Any accepted table as a pandas frame."""

import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol, TypedDict, runtime_checkable

import pandas as pd
import pyarrow as pa
from pandas.api import types

from unitreg.errors import DataError
from unitreg.tables.arrow import column_to_pandas, table_to_pandas

if TYPE_CHECKING:
    import polars as pl

type Table = (
    pd.DataFrame | pl.DataFrame | pl.LazyFrame | ArrowStream | Mapping[str, object] | str | os.PathLike[str] | TableFile
)
type KnownLevels = Mapping[str, Sequence[Hashable]]


@runtime_checkable
class ArrowStream(Protocol):
    """A pyarrow Table, or anything else that offers its rows to Arrow."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


class ReadingOptions(TypedDict, total=False):
    """The options of `read_table`, besides `labels`."""

    sheet: str
    header: int
    skip: Sequence[int]
    delimiter: str
    encoding: str
    decimal: str
    dayfirst: bool
    missing: Sequence[str]
    text: Sequence[str]
    keep_totals: bool


@dataclass(frozen=True)
class TableFile:
    """A file with options for `read_table`, to be read once a model says which columns it needs."""

    path: str | os.PathLike[str]
    options: ReadingOptions = field(default_factory=ReadingOptions)
    labels: Sequence[str] = ()

    def read(self, columns: Sequence[str] | None, labels: KnownLevels) -> pd.DataFrame:
        from unitreg.tables.files.reader import read_table

        return read_table(self.path, columns, labels={**dict.fromkeys(self.labels, ()), **labels}, **self.options)


def as_frame(data: Table, columns: Sequence[str] | None = None, *, labels: KnownLevels | None = None) -> pd.DataFrame:
    """Any accepted table as a pandas frame whose column names are text.

    Parameters
    ----------
    data
        A pandas, polars or Arrow table, a dict of columns (or of one row's values), a path or a `TableFile`.
    columns
        The columns that will be needed. They help to find a file's header; others may be left out.
    labels
        Those of them that hold labels, each with any levels that are known. Only a file needs telling.
    """
    if isinstance(data, str | os.PathLike):
        data = TableFile(data)
    if isinstance(data, TableFile):
        frame = data.read(columns, labels or {})
    elif isinstance(data, pd.DataFrame):
        frame = data
    elif isinstance(data, Mapping):
        frame = _from_mapping(data)
    elif _is_polars(data) and hasattr(data, "lazy"):
        frame = _from_polars(data.lazy(), columns)
    elif isinstance(data, ArrowStream) and hasattr(data, "schema"):
        frame = table_to_pandas(pa.table(data))
    else:
        raise DataError(
            "The data must be a pandas, polars or Arrow table, a dict of columns, or a file's path; "
            f"got {type(data).__name__}."
        )
    if frame.columns.inferred_type != "string":
        frame = frame.set_axis([str(name) for name in frame.columns], axis="columns")
    for position, (name, dtype) in enumerate(frame.dtypes.items()):
        if isinstance(dtype, pd.ArrowDtype) and (columns is None or name in columns):
            frame = frame.copy(deep=False)
            frame.isetitem(position, column_to_pandas(pa.array(frame.iloc[:, position].array)).array)
    return frame


def _is_polars(data: object) -> bool:
    return type(data).__module__.startswith("polars.")


def _from_polars(data: "pl.LazyFrame", columns: Sequence[str] | None) -> pd.DataFrame:
    import polars as pl

    table = data.collect()
    if columns and set(columns) <= set(table.columns):
        table = table[list(dict.fromkeys(columns))]
    wide = [column.cast(pl.Decimal(38, 0)) for column in table if str(column.dtype).endswith("Int128")]
    return table_to_pandas(table.with_columns(wide).to_arrow())


def _from_mapping(data: Mapping[str, object]) -> pd.DataFrame:
    try:
        columns = {name: _column(values) for name, values in data.items()}
        one_row = bool(data) and not any(types.is_list_like(values) for values in columns.values())
        return pd.DataFrame(columns, index=[0] if one_row else None, copy=False)
    except (ValueError, TypeError, OverflowError) as error:
        raise DataError(f"The dict's columns must be flat and of one length ({error}).") from None


def _column(values: object) -> object:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return column_to_pandas(values).array
    if _is_polars(values) and hasattr(values, "to_frame"):
        return _from_polars(values.to_frame().lazy(), None).iloc[:, 0].array
    # Beside a gap pandas would make floats of whole numbers, and long identifiers would run together.
    if isinstance(values, list | tuple) and types.infer_dtype(values) in ("integer", "integer-na"):
        return pd.array(list(values), dtype=object) if pd.isna(list(values)).any() else values
    return values
