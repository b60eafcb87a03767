"""CSV and TSV: bytes to a grid of cells."""

import csv
import io
import re
from dataclasses import replace

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.csv

from unitreg.errors import DataError
from unitreg.tables.files.grid import HEADER_SEARCH_ROWS, Grid, require_size

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_NO_DELIMITER = "\x1f"
_SAMPLE_CHARACTERS = 50_000


def read_delimited(data: bytes, delimiter: str | None, encoding: str | None) -> Grid:
    """Split a text file into cells."""
    text = _decode(data, encoding)
    sample = [line for line in text[:_SAMPLE_CHARACTERS].splitlines() if line.strip()][:HEADER_SEARCH_ROWS]
    if not sample:
        raise DataError("The file is empty.")
    delimiter = delimiter or _find_delimiter(sample)
    grid = _split_rectangle(text, delimiter) or _split_rows(text, delimiter)
    quotes_text = sample[0].startswith('"') and sample[0].endswith('"') and '"NA"' not in text
    return replace(grid, delimiter=delimiter, quotes_text=quotes_text)


def _decode(data: bytes, encoding: str | None) -> str:
    candidates = [encoding] if encoding else _ENCODINGS
    # A table is not prose, so "mess" is no guide: with a one-byte probe, the first that decodes it all wins.
    match = charset_normalizer.from_bytes(data, steps=1, chunk_size=1, threshold=np.inf, cp_isolation=candidates).best()
    if match is None or "\0" in str(match):
        stray = "" if match is None else ": it holds NUL bytes"
        raise DataError(
            f"The file is not xlsx, Parquet, or text in {', '.join(candidates)}{stray}. Unpack it if it "
            "is compressed, save it as CSV or xlsx, or name its encoding, as in encoding='cp1250'."
        )
    return str(match)


def _find_delimiter(sample: list[str]) -> str:
    # A delimiter must occur in the header, or a single column of 0,25 would be cut in two.
    headers = [sample[0], *(line for line in sample if re.search(r"[^\W\deE]", line))]
    candidates = [
        mark
        for mark in ",;\t|"
        if any(mark in line for line in headers) and sum(mark in line for line in sample) >= min(2, len(sample))
    ]
    # Decimal commas can line up as neatly as the semicolons or tabs between the numbers.
    rows = sample[len(sample) // 2 :]
    for mark in ";\t":
        if mark in candidates and all(mark in row and not re.search(r"\D,|,\D", row) for row in rows):
            return mark
    if len(candidates) > 1:
        import clevercsv

        dialect = clevercsv.Detector().detect("\n".join(sample), delimiters=candidates)
        if dialect is None or not dialect.delimiter:
            raise DataError(f"The delimiter could be any of {candidates}. Name it, as in delimiter=';'.")
        return str(dialect.delimiter)
    if candidates:
        return candidates[0]
    return " " if all(" " in line.strip() for line in sample) else _NO_DELIMITER


def _split_rectangle(text: str, delimiter: str) -> Grid | None:
    """The fast route, for files with one row of the same length on every line."""
    data = text.encode()
    codes = np.frombuffer(data, dtype=np.uint8)
    n_lines = int(np.count_nonzero(codes == ord("\n"))) + (not text.endswith("\n"))
    if '"' in text and (np.count_nonzero(codes == ord('"')) % 2 or f'{delimiter} "' in text):
        return None
    width = text[: text.find("\n")].count(delimiter) + 1
    require_size(n_rows=n_lines, n_columns=width)
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(autogenerate_column_names=True),
            pyarrow.csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types={f"f{i}": pa.string() for i in range(width)}, check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    if table.num_rows != n_lines:
        return None
    columns = [column.combine_chunks() for column in table.columns]
    return Grid.from_columns(columns, np.arange(1, n_lines + 1), np.full(n_lines, len(columns)))


def _split_rows(text: str, delimiter: str) -> Grid:
    lines = (line.rstrip(" \n") + "\n" for line in io.StringIO(text, newline=None))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    rows, starts = [], [1]
    try:
        for row in reader:
            rows.append(tuple(row))
            starts.append(reader.line_num + 1)
    except csv.Error as error:
        raise DataError(
            f"The row on line {starts[-1]} cannot be split into cells ({error}). "
            "Look for a quotation mark that is not closed, or a file that was cut short."
        ) from None
    return Grid.from_rows(rows, starts[:-1])
