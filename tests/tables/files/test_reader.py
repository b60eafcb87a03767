import gzip
from decimal import Decimal

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests import real_tables
from unitreg.errors import DataError
from unitreg.tables.files import grid
from unitreg.tables.files.reader import read_table


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (" \n,,\n,,\n", "empty"),
        ("x,y\n", "no rows"),
        (gzip.compress(b"x,y\n1,2\n", mtime=0), "compressed"),
        (b"\xd0\xcf\x11\xe0" + bytes(100), "old .xls"),
        ("x,y\n1,2\n".encode("utf-16")[:-1], "not xlsx, Parquet, or text"),
    ],
)
def test_files_that_hold_no_table(read, content, message):
    with pytest.raises(DataError, match=message):
        read(content)


def test_paths_that_are_no_file(tmp_path):
    cases = {tmp_path: "directory", tmp_path / "no.csv": "No such file", f"file://{tmp_path}/t.csv": "URL"}
    for path, message in cases.items():
        with pytest.raises(DataError, match=message):
            read_table(path)


def test_a_file_past_the_limit_is_refused(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(grid.MAX_BYTES + 1)
    with pytest.raises(DataError, match="limit is 1,000,000,000"):
        read_table(tmp_path / "huge.csv")


@pytest.mark.parametrize(
    "option", [{"decimal": ";"}, {"delimiter": ";;"}, {"header": 0}, {"text": ["z"]}, {"encoding": "no"}]
)
def test_bad_options_are_named(read, option):
    with pytest.raises(DataError, match=next(iter(option))):
        read("x,y\n1,2\n", **option)


def test_a_named_encoding_and_delimiter(read):
    assert read("g:x\nŁódź:1\n".encode("cp1250"), encoding="windows-1250", delimiter=":").g[0] == "Łódź"


def test_parquet_keeps_its_types(read):
    table = pd.DataFrame({"code": ["NA", "007"], "x": [0.1, 1 / 3], "pay": [Decimal("0.3"), Decimal("1.1")]})
    pd.testing.assert_frame_equal(read(table.to_parquet()), table.assign(pay=[0.3, 1.1]), check_exact=True)
    with pytest.raises(DataError, match="cut short"):
        read(table.to_parquet()[:-20])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "name",
    ["flood", "statecrime", "wooldridge::k401k", "wooldridge::airfare", "ggplot2::mpg", "datasets::airquality"],
)
def test_real_tables_read_as_pandas_reads_them(name, tmp_path):
    real_tables.table(name).to_csv(path := tmp_path / "table.csv", index=False)
    pd.testing.assert_frame_equal(read_table(path), pd.read_csv(path), check_exact=True)


PIECES = [*',,,;\t\n\n\n\r" ', "x", "y", "1", "0.5", "1.234", "NA", "%", "é", "Total", "1e999", "1/2/2024", "TRUE"]


@pytest.mark.filterwarnings("ignore::unitreg.errors.DataWarning")
@settings(derandomize=True, deadline=None, max_examples=200, suppress_health_check=list(HealthCheck))
@given(st.lists(st.sampled_from(PIECES), max_size=30), st.sampled_from([None, ["x"]]))
def test_any_text_gives_a_table_or_a_data_error(read, pieces, columns):
    try:
        table = read("".join(pieces), columns)
    except DataError:
        return
    assert len(table) and table.columns.is_unique


@pytest.mark.parametrize("n_rows", [3, 9000])
def test_the_table_can_be_edited(read, n_rows):
    saved = pd.DataFrame({"x": 0.5, "n": range(n_rows), "day": pd.Timestamp("2024-03-01")})
    for content in (saved.to_csv(index=False), saved.to_parquet()):
        table = read(content)
        for name in table:
            table.loc[0, name] = table[name][1]
        assert table.iloc[0].equals(table.iloc[1])
