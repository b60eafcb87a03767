"""The way in: check the path and the options, and pick the reader by the file's first bytes."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from unitreg.errors import DataError, suggestion
from unitreg.tables.files.cell_options import CellOptions

if TYPE_CHECKING:
    import pandas as pd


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
    labels: Iterable[str] | Mapping[str, Sequence[Any]] = (),
    text: Iterable[str] = (),
    keep_totals: bool = False,
) -> "pd.DataFrame":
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
    meaning = CellOptions(decimal, dayfirst, _words(missing), known, _words(text))
    frame = _read(path, needed, meaning, sheet, header, list(skip), delimiter, encoding, keep_totals)
    for name in known:
        if name in frame:
            frame[name] = frame[name].astype("category")
        elif name not in (needed or ()):
            raise DataError(f"The labels column {name!r} is not in the file.{suggestion(name, frame.columns)}")
    return frame


def _read(
    path: str | os.PathLike[str],
    needed: set[str] | None,
    meaning: CellOptions,
    sheet: str | None,
    header: int | None,
    skip: list[int],
    delimiter: str | None,
    encoding: str | None,
    keep_totals: bool,
) -> "pd.DataFrame":
    # Imported here so that `import unitreg` loads none of the readers.
    from unitreg.tables.files import plain, table, totals

    has_options = any([sheet, skip, delimiter, encoding, meaning.decimal, meaning.missing, meaning.text])
    try:
        file = _local_file(path)
        is_plain = not has_options and header is None and meaning.dayfirst is None
        frame = plain.read_plain(file, needed or (), meaning.labels) if is_plain else None
        if frame is not None:
            return frame
        data = file.read_bytes()
    except OSError as error:
        raise DataError(f"Cannot read {os.fspath(path)!r}: {error.strerror}.") from None
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise DataError("The file is an old .xls workbook or has a password. Save it as plain xlsx or CSV.")
    if data.startswith(b"PAR1\x15"):
        from unitreg.tables.files.parquet import read_parquet

        return read_parquet(data)
    if data.startswith(b"PK\x03\x04"):
        from unitreg.tables.files.workbook import read_workbook

        grid = read_workbook(data, needed or (), sheet, meaning.decimal)
    else:
        from unitreg.tables.files.delimited import read_delimited

        grid = read_delimited(data, delimiter, encoding)
    names, body = table.split_header(grid, needed or (), header, skip, keep_totals)
    if not keep_totals:
        totals.refuse_labelled_totals(body)
    frame = table.build_table(names, body, needed, meaning)
    if not keep_totals:
        totals.refuse_unlabelled_total(frame, body)
    return frame


def _words(given: Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else [str(word) for word in given]


def _local_file(path: str | os.PathLike[str]) -> Path:
    from unitreg.tables.files.grid import require_size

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
