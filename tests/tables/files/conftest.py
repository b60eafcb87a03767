import openpyxl
import pytest

from unitreg.tables.files import read_table


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as a file, and read it."""

    def save_and_read(content, columns=None, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, columns, **options)

    return save_and_read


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
