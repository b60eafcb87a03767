"""Parquet, whose columns come typed."""

import binascii
from base64 import b64decode

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from unitreg.errors import DataError
from unitreg.tables.arrow import column_to_pandas, table_to_pandas
from unitreg.tables.files.grid import require_size


def read_parquet(data: bytes) -> pd.DataFrame:
    """The stored table, with decimals as floats and dates as datetimes."""
    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        stored = file.metadata
        n_bytes = sum(stored.row_group(i).total_byte_size for i in range(stored.num_row_groups))
        require_size(n_bytes=n_bytes, n_rows=stored.num_rows, n_columns=stored.num_columns)
        table = file.read()
        if written := (stored.metadata or {}).get(b"ARROW:schema"):
            for i, field in enumerate(pa.ipc.read_schema(pa.py_buffer(b64decode(written)))):
                # Parquet keeps the levels of text alone, so other factors get theirs back in sorted order.
                if pa.types.is_dictionary(field.type) and not pa.types.is_dictionary(table[i].type):
                    factor = pd.Categorical(column_to_pandas(table[i]), ordered=field.type.ordered)
                    table = table.set_column(i, field.name, pa.array(factor))
        return table_to_pandas(table)
    except (pa.ArrowException, OSError, binascii.Error) as error:
        raise DataError(
            f"The Parquet file is damaged, was cut short or has a type that Arrow lacks ({error})."
        ) from None
