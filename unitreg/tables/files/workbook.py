"""xlsx: the right sheet of a workbook, as a grid of cells."""

import io
import re
import zipfile
import zlib
from collections.abc import Collection
from datetime import timedelta

import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetVisibleEnum

from unitreg.errors import DataError, option, some, suggestion
from unitreg.tables.files.grid import HEADER_SEARCH_ROWS, Grid, require_size
from unitreg.tables.files.layout import count_names
from unitreg.tables.files.request import Request

_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Z]+)(\d+)["'][^<>/]*>""")


def read_workbook(data: bytes, request: Request) -> Grid:
    """The cells of the sheet named, or else of the one sheet that holds the table."""
    sheet, decimal = request.sheet, request.decimal or "."
    try:
        _require_safe_size(data)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        if sheet is not None and sheet not in book.sheet_names:
            raise DataError(
                f"There is no sheet {sheet!r}.{suggestion(sheet, book.sheet_names)} "
                f"The sheets are {some([repr(name) for name in book.sheet_names])}."
            )
        visible = [entry.name for entry in book.sheets_metadata if entry.visible == SheetVisibleEnum.Visible]
        names = visible if sheet is None else [sheet]
        grids = {name: _cells(book.get_sheet_by_name(name, load_merged_cells=True), decimal) for name in names}
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, CalamineError) as error:
        raise DataError(f"The workbook is damaged or was cut short ({error}). Save it again.") from None
    scores = {name: _promise(grid, request.columns) for name, grid in grids.items()}
    best = [name for name in names if scores[name] == max(scores.values())]
    if not best or not any(len(grid) for grid in grids.values()):
        raise DataError("The workbook is empty." if sheet is None else f"The sheet {sheet!r} is empty.")
    if len(best) > 1:
        raise DataError(
            f"The table could be on any of the sheets {some([repr(name) for name in best])}. "
            f"Choose one, as in " + option("sheet", best[0]) + "."
        )
    return grids[best[0]]


def _require_safe_size(data: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise DataError("The file is a zip archive but no xlsx workbook. Unpack it, or save it as xlsx.")
        require_size(n_bytes=sum(member.file_size for member in archive.infolist()))
        # calamine allocates a sheet's whole rectangle, so one far-off cell could exhaust memory.
        for name in archive.namelist():
            n_rows, letters = 0, set()
            for cell in _FILLED_CELL.finditer(archive.read(name) if "worksheets/" in name else b""):
                letters.add(cell[1])
                n_rows = max(n_rows, int(cell[2][:12]))
            require_size(n_rows=n_rows, n_columns=max(map(_column_number, letters), default=0))


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters[:6][::-1]))


def _promise(grid: Grid, needed: Collection[str] | None) -> tuple[int, bool, bool]:
    """How much a sheet looks like the table: a sheet of notes has none of the names, or one column."""
    head = grid[:HEADER_SEARCH_ROWS].rows()
    names = max((count_names(row, needed) for row in head), default=0)
    return names, sum(sum(map(bool, row)) > 1 for row in head) > 1, len(head) > 1


def _cells(sheet: CalamineSheet, decimal: str) -> Grid:
    values = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    rows = [[_as_text(value, decimal) for value in row] for row in values]
    # A cell merged downwards belongs to every row that it spans.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return Grid.from_rows(rows, range(1, len(rows) + 1)).used_rows()


def _as_text(value: object, decimal: str) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal)
    if isinstance(value, timedelta):
        return str(pd.Timedelta(value))
    return value.value if isinstance(value, CellError) else str(value)
