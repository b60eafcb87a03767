import numpy as np
import pandas as pd
import pytest

from unitreg.errors import DataError, DataWarning

pytestmark = pytest.mark.filterwarnings("error")
N = 4000


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "id": [f"P{i}" for i in range(N)],
            "group": rng.choice(["None", "mild", None], N),
            "day": pd.to_datetime(rng.choice(["2024-01-31", "2024-03-01"], N)),
            "seen": rng.random(N) < 0.5,
            "n": rng.integers(-5, 99, N),
            "x": np.where(rng.random(N) < 0.1, np.nan, rng.random(N) * 10.0 ** rng.integers(-320, 15, N)),
        }
    )


@pytest.mark.parametrize(
    "saving",
    [
        {"index": False},
        {"sep": "\t", "na_rep": "NA", "encoding": "utf-8-sig"},
        {"sep": ";", "decimal": ",", "encoding": "utf-16", "lineterminator": "\r\n"},
    ],
)
def test_both_routes_give_back_the_saved_table_exactly(tmp_path, both_splitters, table, saving):
    table.to_csv(tmp_path / "t.csv", **saving)
    for found in both_splitters(tmp_path / "t.csv"):
        pd.testing.assert_frame_equal(found, table, check_exact=True)


def with_row(table, row):
    lines = table.to_csv(index=False).splitlines()
    return "\n".join([*lines[:2000], row, *lines[2000:]]) + "\n"


@pytest.mark.parametrize(
    "row",
    [
        "Q,mild,2024-01-31,True,1,oops",
        "Q,mild,2024-01-31,True,1",
        "Q,mild,2024-01-31,True,1,0,5",
        "Q,mild,soon,True,1,0.5",
        'Q,"mild,2024-01-31,True,1,0.5',
        "Total,,,,1,0.5",
    ],
)
def test_trouble_deep_in_a_large_file_is_found(read, table, row):
    with pytest.raises(DataError, match="line 2001"):
        read(with_row(table, row))


def test_a_stray_word_in_the_first_rows_of_a_large_file_is_found(read, table):
    with pytest.raises(DataError, match="'oops' on line 2 "):
        read(table.assign(n=["oops", "eh", *[1] * (N - 2)]).to_csv(index=False))


def test_blank_rows_titles_and_notes_in_a_large_file(read, table):
    pd.testing.assert_frame_equal(read(with_row(table, ",,,,,")), table)
    pd.testing.assert_frame_equal(read("Survey,,,,,\n" + table.to_csv(index=False)), table)
    with pytest.warns(DataWarning, match=f"line {N + 2}"):
        pd.testing.assert_frame_equal(read(table.to_csv(index=False) + "Source: us,,,,,\n"), table)
