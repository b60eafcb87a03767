import openpyxl
import pytest

from unitreg.tables.files import delimited
from unitreg.tables.files.reader import read_table


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as a file, and read it."""

    def save_and_read(content, columns=None, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, columns, **options)

    return save_and_read


@pytest.fixture
def both_splitters(monkeypatch):
    """Read a long file as pandas splits it, and again as the csv module does."""

    def read_twice(path, **options):
        with monkeypatch.context() as patch:
            patch.setattr(type(path), "read_bytes", lambda _: pytest.fail("pandas did not split the file."))
            quick = read_table(path, **options)
        with monkeypatch.context() as patch:
            patch.setattr(delimited, "_HEAD_BYTES", 10**9)
            return quick, read_table(path, **options)

    return read_twice


@pytest.fixture
def workbook(tmp_path):
    """Save lists of rows as the sheets of a workbook, after an optional edit to the last sheet."""

    def save(edit=None, **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        if edit:
            edit(sheet)
        book.save(tmp_path / "table.xlsx")
        return tmp_path / "table.xlsx"

    return save
