"""The way in: check the path and the options, pick the reader by the file's first bytes, and type the columns."""

import os
import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from unitreg.errors import DataError, DataWarning, some, suggestion, warn
from unitreg.tables.columns import with_times_read
from unitreg.tables.files import layout, totals
from unitreg.tables.files.column import Column
from unitreg.tables.files.delimited import read_delimited
from unitreg.tables.files.grid import Grid, filled, require_size
from unitreg.tables.files.request import Request


def read_table(
    path: str | os.PathLike[str],
    columns: Iterable[str] | None = None,
    *,
    sheet: str | None = None,
    header: int | None = None,
    skip: Iterable[int] = (),
    delimiter: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    missing: Iterable[str] = (),
    labels: Iterable[str] | Mapping[str, Sequence[Hashable]] = (),
    text: Iterable[str] = (),
    keep_totals: bool = False,
) -> pd.DataFrame:
    """Read a CSV, TSV, xlsx or Parquet file as people save them.

    The options are rarely needed: where a file can be read in two ways, the error names the one to pass.
    Parquet files come typed and ignore all but `labels`.

    Parameters
    ----------
    path : str or path
        A local file. Its content decides the format, not its extension.
    columns : list of str, optional
        The columns that matter; by default, all. They identify the sheet and the header, and only trouble
        in them is an error. Every column is returned, and a name that the file lacks is ignored.
    sheet : str, optional
        The name of a workbook's sheet.
    header : int, optional
        The line (or worksheet row) with the column names. The first is 1.
    skip : list of int, optional
        Lines (or worksheet rows) to leave out.
    delimiter : str, optional
        The character between cells.
    encoding : str, optional
        A text file's encoding, if it is not UTF-8, UTF-16 or cp1252.
    decimal : {".", ","}, optional
        The decimal mark. The other one may then separate thousands.
    dayfirst : bool, optional
        Whether 01/02/2024 is the first of February.
    missing : list of str, optional
        Cells that mean a missing value, besides empty ones, ``NA`` and the like.
    labels : list of str, or dict, optional
        Columns that are factors, returned as categoricals: ``007`` stays ``007``, ``12`` may stand beside
        ``A3``, and ``NA`` is missing. A dict gives each one's known levels, for its cells to match.
    text : list of str, optional
        Columns to keep exactly as written, so that even ``NA`` is a label.
    keep_totals : bool
        Read rows that look like totals as data.

    Returns
    -------
    pandas.DataFrame
        ``12.5%`` as text reads as 12.5. An Excel number shown as 12.5% reads as it is stored, 0.125.

    Raises
    ------
    DataError
        If the file cannot be read, or can be read in two ways.
    """
    if decimal not in (None, ".", ","):
        raise DataError(f"decimal must be '.' or ',', not {decimal!r}.")
    if delimiter is not None and not re.fullmatch(r"[\t !#-~]", delimiter):
        raise DataError(f"delimiter must be one character, such as ';' or a tab, not {delimiter!r}.")
    needed = None if columns is None else set(_words(columns))
    known = dict(labels) if isinstance(labels, Mapping) else dict.fromkeys(_words(labels), ())
    request = Request(
        needed, sheet, header, list(skip), delimiter, encoding, decimal, dayfirst, _words(missing), known, _words(text)
    )
    try:
        frame = _read(_local_file(path), request, keep_totals)
    except OSError as error:
        raise DataError(f"Cannot read {os.fspath(path)!r}: {error.strerror}.") from None
    for name in known:
        if name in frame:
            frame[name] = frame[name].astype("category")
        elif name not in (needed or ()):
            raise DataError(f"The labels column {name!r} is not in the file.{suggestion(name, frame.columns)}")
    return frame


def _read(file: Path, request: Request, keep_totals: bool) -> pd.DataFrame:
    with file.open("rb") as stream:
        start = stream.read(5)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise DataError("The file is an old .xls workbook or has a password. Save it as plain xlsx or CSV.")
    if start == b"PAR1\x15":
        from unitreg.tables.files.parquet import read_parquet

        table = read_parquet(file.read_bytes())
        for name, levels in request.labels.items():
            if name in table and table[name].dtype == "str" and not levels:
                table[name] = with_times_read(table[name], is_factor=True)
        return table
    if start.startswith(b"PK\x03\x04"):
        from unitreg.tables.files.workbook import read_workbook

        header, rows = layout.split_header(read_workbook(file.read_bytes(), request), request)
    else:
        header, rows = read_delimited(file, request)
    end = len(rows) - layout.count_notes(header, rows)
    if not end:
        raise DataError(f"There are no rows of data below the header on {header.place(0)}.")
    end -= not keep_totals and totals.ends_with_total(rows[:end])
    body, footer = rows[:end], rows[end:]
    if len(footer):
        found = [f"{footer.place(i)} ({next(filter(None, row))[:40]!r})" for i, row in enumerate(footer.rows())]
        warn(f"Left out as totals or notes below the table: {some(found)}.", DataWarning)
    names, recased = layout.column_names(header, body, request)
    if recased:
        pairs = [f"{name!r} as {wanted!r}" for name, wanted in sorted(recased.items())]
        warn(f"The header is in another case. Reading {some(pairs)}.", DataWarning)
    table = _typed(names, body, request)
    if not keep_totals:
        totals.refuse_unlabelled_total(table, body)
    return table


def _typed(names: list[str], body: Grid, request: Request) -> pd.DataFrame:
    """Type every column. One that is not needed stays text where it cannot be typed."""
    for name in set(request.text).difference(names):
        raise DataError(f"There is no column {name!r} to keep as text.{suggestion(name, names)}")
    kept = [position for position, name in enumerate(names) if name or filled(body.columns[position]).any()]
    unique = layout.unique_names([names[position] for position in kept], request)
    columns = [Column(name, body.columns[position], body, request) for name, position in zip(unique, kept, strict=True)]
    proven_marks = {mark for column in columns if len(column.readings) == 1 for mark in column.readings}
    values, has_row_names = {}, not names[kept[0]] and len(kept) > 1
    for column in columns:
        try:
            values[column.name] = column.convert(proven_marks)
        except DataError:
            if request.needs(column.name) and not (has_row_names and column is columns[0]):
                raise
            values[column.name] = column.raw.to_pandas().replace("", None)
    table = pd.DataFrame(values, copy=False)
    first = table[unique[0]]
    if not has_row_names or first.dtype.kind == "f" or not first.is_unique:
        return table
    # An unnamed first column is the index, as R and pandas mean it, unless it only counts the rows.
    is_count = first.dtype == np.int64 and first.iloc[0] in (0, 1) and (np.diff(first) == 1).all()
    return table.iloc[:, 1:] if is_count else table.set_index(unique[0]).rename_axis(None)


def _words(given: Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else [str(word) for word in given]


def _local_file(path: str | os.PathLike[str]) -> Path:
    name = os.fspath(path)
    if re.match(r"[A-Za-z][A-Za-z0-9+]+://", name):
        raise DataError(f"{name!r} is a URL. Only local files are read: download it first.")
    file = Path(os.path.expanduser(name))
    if file.is_dir():
        raise DataError(f"{name!r} is a directory. Name a file in it.")
    require_size(n_bytes=file.stat().st_size)
    if not file.is_file():
        raise DataError(f"{name!r} is a pipe or a device. Save its content to a file first.")
    return file
