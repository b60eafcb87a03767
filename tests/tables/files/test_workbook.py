import datetime
import zipfile

import pytest

from unitreg.errors import DataError
from unitreg.tables.files import grid
from unitreg.tables.files.reader import read_table

pytestmark = pytest.mark.filterwarnings("error")
ROWS = [["g", "x"], ["a", 1.234], ["b", 0.1 + 0.7]]
TABLE = {"g": ["a", "b"], "x": [1.234, 0.1 + 0.7]}


@pytest.mark.parametrize("options", [{}, {"columns": ["x"]}, {"decimal": ","}])
def test_an_offset_table_on_a_later_sheet(workbook, options):
    path = workbook(Notes=[["About"], ["Made in May"]], Data=[["Survey"], [], *([None, *row] for row in ROWS)])
    assert read_table(path, **options).to_dict("list") == TABLE


def test_choosing_a_sheet(workbook):
    path = workbook(Other=[["u", "v"], [1, 2]], Data=ROWS)
    assert read_table(path, ["x"]).to_dict("list") == TABLE
    assert list(read_table(path, sheet="Other")) == ["u", "v"]
    with pytest.raises(DataError, match="sheet='Other'"):
        read_table(path)
    with pytest.raises(DataError, match="Did you mean 'Data'"):
        read_table(path, sheet="data")


def test_typed_percent_and_merged_cells(workbook):
    def edit(sheet):
        sheet["B2"].number_format = "0.0%"
        sheet.merge_cells("A2:A3")

    day = datetime.datetime(2024, 2, 1)
    rows = [["g", "share", "day", "ok", "n"], ["a", 0.125, day, True, "7"], [None, "#N/A", day, False, 8]]
    table = read_table(workbook(edit, Data=rows))
    assert table.iloc[0].tolist() == ["a", 0.125, day, True, 7]
    assert table.fillna({"share": -1}).iloc[1].tolist() == ["a", -1, day, False, 8]


@pytest.mark.parametrize("cell", ["#DIV/0!", "12.5%", "1,234", "0,5"])
def test_a_doubtful_cell_is_named_by_its_row(workbook, cell):
    with pytest.raises(DataError, match=f"'{cell}' on row 5"):
        read_table(workbook(Data=[[], *ROWS, ["c", cell]]))


def test_empty_and_truncated(workbook, read):
    with pytest.raises(DataError, match="empty"):
        read_table(workbook(Data=[]))
    with pytest.raises(DataError, match="cut short"):
        read(workbook(Data=ROWS).read_bytes()[:-200])


def test_a_far_off_cell_is_refused_before_memory_is_taken(workbook):
    with pytest.raises(DataError, match="limit"):
        read_table(workbook(lambda sheet: sheet.cell(20_000, 6_000, 1), Data=ROWS))


def test_the_limit_applies_to_the_unpacked_size(workbook, monkeypatch):
    path = workbook(Data=ROWS)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", " " * 200_000)
    monkeypatch.setattr(grid, "MAX_BYTES", 100_000)
    assert path.stat().st_size < grid.MAX_BYTES
    with pytest.raises(DataError, match="unpacked"):
        read_table(path)
