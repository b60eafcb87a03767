"""Arrow's tables and columns, and so those of polars and Parquet, as pandas would hold them."""

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import types


def table_to_pandas(table: pa.Table) -> pd.DataFrame:
    """The table, with any index and any order of levels that it had in pandas or R."""
    about = table.schema.pandas_metadata or {}
    index_names = [name for name in about.get("index_columns", ()) if name in table.column_names]
    categoricals = {entry["field_name"] for entry in about.get("columns", ()) if entry["pandas_type"] == "categorical"}
    from_r = b"r" in (table.schema.metadata or {})
    kept = [(name, cells) for name, cells in zip(table.column_names, table, strict=True) if name not in index_names]
    columns = [column_to_pandas(cells, keep_order=from_r or name in categoricals) for name, cells in kept]
    frame = pd.DataFrame(dict(enumerate(columns))).set_axis([name for name, _ in kept], axis="columns")
    return frame.set_axis(table.select(index_names).to_pandas().index) if about and kept else frame


def column_to_pandas(cells: pa.ChunkedArray | pa.Array, keep_order: bool = False) -> pd.Series:
    """The column with no digit lost. An unordered dictionary is sorted, since it may just follow the rows."""
    kind = cells.type
    if types.is_dictionary(kind):
        whole = pa.chunked_array(cells if isinstance(cells, pa.ChunkedArray) else [cells]).combine_chunks()
        codes, levels = pd.factorize(column_to_pandas(whole.dictionary), sort=not (keep_order or kind.ordered))
        positions = whole.indices.cast(pa.int64()).fill_null(-1).to_numpy()
        return pd.Series(pd.Categorical.from_codes(np.append(codes, -1)[positions], levels, kind.ordered))
    if types.is_decimal(kind) and kind.scale > 0:
        # Through text, because the direct cast can be off in the last digit.
        cells = cells.cast(pa.string()).cast(pa.float64())
    elif types.is_string_view(kind):
        cells = cells.cast(pa.large_string())
    elif types.is_integer(kind) and cells.null_count:
        nullable = pd.UInt64Dtype() if kind == pa.uint64() else pd.Int64Dtype()
        return cells.to_pandas(types_mapper=lambda _: nullable)
    return cells.to_pandas(date_as_object=False)
