"""CSV and TSV: a file's header, and the grid of cells below it."""

import csv
import io
import re
import warnings
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from statistics import mode

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from unitreg.errors import DataError, option
from unitreg.tables.files import layout, numerals
from unitreg.tables.files.column import MISSING
from unitreg.tables.files.grid import HEADER_SEARCH_ROWS, Grid, filled, joined_bytes, require_size
from unitreg.tables.files.request import Request

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_NO_DELIMITER = "\x1f"
_HEAD_BYTES = 16_000


def read_delimited(file: Path, request: Request) -> tuple[Grid, Grid]:
    """The header and the rows. pandas splits a long file faster, but only `csv` can take or explain odd lines."""
    with file.open("rb") as stream:
        head = b"".join([*stream.readlines(_HEAD_BYTES), *islice(stream, 20)])
    if len(head) < file.stat().st_size:
        with suppress(ValueError):
            return _split_even_rows(file, head[: len(head) // 2 * 2], request)  # no half of a UTF-16 character
    return layout.split_header(_split(_decode(file.read_bytes(), request.encoding)[0], request.delimiter), request)


def _decode(data: bytes, encoding: str | None) -> tuple[str, str]:
    candidates = [encoding] if encoding else _ENCODINGS
    # A table is not prose, so "mess" is no guide: with a one-byte probe, the first that decodes it all wins.
    match = charset_normalizer.from_bytes(data, steps=1, chunk_size=1, threshold=np.inf, cp_isolation=candidates).best()
    if match is None or "\0" in str(match):
        stray = "" if match is None else ": it holds NUL bytes"
        raise DataError(
            f"The file is not xlsx, Parquet, or text in {', '.join(candidates)}{stray}. Unpack it if it "
            "is compressed, save it as CSV or xlsx, or name its encoding, as in " + option("encoding", "cp1250") + "."
        )
    return str(match), match.encoding.replace("_", "-")


def _find_delimiter(lines: list[str]) -> str:
    """The mark that cuts most lines alike. It must be in the header, or a lone column of 0,25 would be cut in two."""
    headers = [lines[0], *(line for line in lines if re.search(r"[^\W\deE]", line))]
    scores = {}
    for mark in ",;\t|":
        widths = [len(row) for row in csv.reader(lines, delimiter=mark) if len(row) > 1]
        if len(widths) >= min(2, len(lines)) and any(mark in line for line in headers):
            scores[mark] = widths.count(mode(widths))
    # Decimal commas can line up as neatly as the semicolons or tabs between the numbers.
    rows = [line for line in lines[len(lines) // 2 :] if not re.search(r"\D,|,\D", line)]
    for mark in scores.keys() & set(";\t"):
        scores[mark] += sum(mark in row for row in rows)
    best = [mark for mark in scores if scores[mark] == max(scores.values())]
    if len(best) > 1:
        raise DataError(f"The delimiter could be any of {best}. Name it, as in " + option("delimiter", ";") + ".")
    return best[0] if best else " " if all(" " in line.strip() for line in lines) else _NO_DELIMITER


def _split(text: str, delimiter: str | None) -> Grid:
    top = [line for line in text[:50_000].splitlines() if line.strip()][:HEADER_SEARCH_ROWS]
    if not top:
        raise DataError("The file is empty.")
    delimiter = delimiter or _find_delimiter(top)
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
    quotes_text = top[0].startswith('"') and top[0].endswith('"') and '"NA"' not in text
    return replace(Grid.from_rows(rows, starts[:-1]), delimiter=delimiter, quotes_text=quotes_text)


def _split_even_rows(file: Path, head: bytes, request: Request) -> tuple[Grid, Grid]:
    """Raises ValueError unless each line below the header is one row of the same length."""
    text, encoding = _decode(head, request.encoding)
    header, first = layout.split_header(_split(text, request.delimiter), request)
    above, mark, width = text.split("\n")[: first.lines[0] - 1], str(first.delimiter), int(first.widths[0])
    _require(mark != " " and not any(line.count('"') % 2 or "\r" in line[:-1] for line in above))
    require_size(n_rows=len(first) * file.stat().st_size // len(head), n_columns=width)
    missing, names = ["", *MISSING, *request.missing], layout.column_names(header, first, request)[0]
    numeric = [
        position
        for position, (name, cells) in enumerate(zip(names, first.columns, strict=True))
        if request.decimal != "," and name not in (*request.labels, *request.text) and _are_plain(cells, missing, mark)
    ]
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        table = pd.read_csv(
            file.absolute(),
            sep=mark,
            encoding=encoding,
            compression=None,
            header=None,
            skiprows=len(above),
            skip_blank_lines=False,
            keep_default_na=False,
            na_values=dict.fromkeys(numeric, missing),
            dtype={position: pd.ArrowDtype(pa.large_string()) for position in range(width) if position not in numeric},
        )
    lines, columns = np.arange(len(table)) + first.lines[0], [_as_cells(table[position]) for position in table]
    for position in (position for position in numeric if "." not in "".join(first.columns[position].to_pylist())):
        with suppress(pa.ArrowInvalid):  # a gap, even that of a blank row, makes floats of whole numbers
            columns[position] = columns[position].cast(pa.int64())
    body = replace(first, columns=columns, lines=lines, widths=np.broadcast_to(width, len(table)))
    if not filled(columns[-1]).all():  # pandas pads short rows, which only a count of the delimiters shows
        n_marks = np.count_nonzero(np.fromfile(file, np.uint8) == ord(mark)) - "".join(above).count(mark)
        _require(n_marks in (len(body) * (width - 1), len(body.used_rows()) * (width - 1)))
    return header, body.used_rows(request.skip)


def _are_plain(cells: pa.Array, missing: list[str], delimiter: str) -> bool:
    """Whether the cells are bare numbers, in which a point is surely the decimal mark."""
    given = cells.filter(pc.invert(pc.is_in(cells, pa.array(missing))))
    if not len(given) or pc.match_substring_regex(given, r"^-?\d*\.?\d+([eE][-+]?\d+)?$").false_count:
        return False
    return delimiter == "," or list(numerals.readings(given, ".,")) == ["."]


def _as_cells(column: pd.Series) -> pa.Array:
    if not isinstance(column.dtype, pd.ArrowDtype):
        numbers = column.to_numpy()
        # Beside a gap, long whole numbers come as floats. Identifiers are of a length, so the first rows tell.
        _require(numbers.dtype == np.int64 or (numbers.dtype == float and not (np.abs(numbers[:10_000]) > 2**53).any()))
        numbers.flags.writeable = True  # nothing else holds them
        return pa.array(numbers, from_pandas=column.hasnans)
    cells = pa.chunked_array(column).combine_chunks().fill_null("")
    data = joined_bytes(cells)
    _require(not any(mark in data for mark in b'\n\r"\0'))
    return cells if data.isascii() and b" " not in data and b"\t" not in data else pc.utf8_trim_whitespace(cells)


def _require(is_even: bool) -> None:
    if not is_even:
        raise ValueError("The file has lines that need a closer look.")
