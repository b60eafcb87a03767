"""Parquet, whose columns come typed."""

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from unitreg.errors import DataError
from unitreg.tables.files.grid import require_size


def read_parquet(data: bytes) -> pd.DataFrame:
    """The stored table, with decimals as floats and dates as datetimes."""
    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        stored = file.metadata
        n_bytes = sum(stored.row_group(i).total_byte_size for i in range(stored.num_row_groups))
        require_size(n_bytes=n_bytes, n_rows=stored.num_rows, n_columns=stored.num_columns)
        table = file.read()
        for i, field in enumerate(table.schema):
            if pa.types.is_decimal(field.type):
                # Through text, because the direct cast can be off in the last digit.
                table = table.set_column(i, field.name, table[i].cast(pa.string()).cast(pa.float64()))
        return table.to_pandas(date_as_object=False)
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"The Parquet file is damaged or was cut short ({error}).") from None
