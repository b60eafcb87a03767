import numpy as np
import pandas as pd
import pytest

from unitreg.errors import DataError

pytestmark = pytest.mark.filterwarnings("error")


def column(*cells, delimiter=","):
    return f"id{delimiter}x\n" + "".join(f'r{i}{delimiter}"{cell}"\n' for i, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "delimiter", "values"),
    [
        (["12.5%", "3 %", "0"], ",", [12.5, 3, 0]),
        (["1,234.5", "12"], ",", [1234.5, 12]),
        (["1.234,5", "-1,5E-3"], ";", [1234.5, -0.0015]),
        (["1\u202f234,5", "1'000"], ";", [1234.5, 1000]),
        (["$1,200.50", "-$3"], ",", [1200.5, -3]),
        (["1.234", "2.500"], ",", [1.234, 2.5]),
        (["1.234", "2.500"], "\t", [1.234, 2.5]),
        (["1,234", "2,500"], ";", [1.234, 2.5]),
        (["+1", "NA", "", ".", "-Inf"], ",", [1, np.nan, np.nan, np.nan, -np.inf]),
        (["NA", ""], ",", [np.nan, np.nan]),
    ],
)
def test_numbers(read, cells, delimiter, values):
    np.testing.assert_array_equal(read(column(*cells, delimiter=delimiter)).x, values)


@pytest.mark.parametrize(("cell", "delimiter"), [("1,234", ","), ("1.234", ";"), ("1,234", "\t"), ("1.234", "\t")])
def test_a_number_that_reads_two_ways_needs_the_option(read, cell, delimiter):
    content = column("987", cell, delimiter=delimiter)
    with pytest.raises(DataError, match=rf"'{cell}' on line 3 .*decimal="):
        read(content)
    found = {mark: read(content, decimal=mark).x[1] for mark in ".,"}
    assert found == {mark: 1.234 if mark in cell else 1234 for mark in ".,"}


def test_another_column_settles_the_mark(read):
    assert read("rate;pay\n0,5;1.234\n0,7;987\n").pay.tolist() == [1234, 987]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["0.5", "oops", "0.7"], r"'oops' on line 3 is not a number.*missing=\['oops'\]"),
        (["1", "None", "1"], "'None' on line 3"),
        (["<0.1"] * 5 + ["0.5", "0.7"], r"'<0.1' on line 2 \(and 4 more\)"),
        ([f"{i}.5 kg" for i in range(20)], "'0.5 kg' on line 2"),
        (["0.5", "0,7", "0.2"], "'0,7' on line 3 has another decimal mark"),
        (["12%", "0.3", "15%"], "'0.3' on line 3 is not in the unit"),
        (["2024-01-31", "2024-02-30"], "'2024-02-30' on line 3 is not a date"),
        (["01/02/2024", "03/04/2024"], "'01/02/2024' on line 2 .*dayfirst"),
        (["US", "NA", "DE"], r"'NA' on line 3 .*text=\['x'\]"),
    ],
)
def test_trouble_is_an_error_only_in_a_needed_column(read, cells, message):
    for needed in (None, ["x"]):
        with pytest.raises(DataError, match=message):
            read(column(*cells), needed)
    assert read(column(*cells), ["id"]).x.tolist() == cells
    assert read(column(*cells), text=["x"]).x.tolist() == cells


def test_missing_words(read):
    assert read(column("1", "?", "-999"), missing=["?", "-999"]).x.isna().tolist() == [False, True, True]
    assert read(column("None", "NA", "Mild")).x.fillna("gap").tolist() == ["None", "gap", "Mild"]
    assert read(column("US", "NA"), missing=["NA"]).x.hasnans
    assert read('"id","x"\n1,"US"\n2,NA\n').x.hasnans


@pytest.mark.parametrize(
    "cells", [["10 mg", "20 mg"], ["1", "low", "high"], ["12345678901234567890", "12345678901234567891"]]
)
def test_labels_stay_labels(read, cells):
    assert read(column(*cells)).x.tolist() == cells


def test_labels_that_look_alike_are_one_level(read):
    assert read(column("Le Pré", "Le\u00a0Pre\u0301", " Le Pré ")).x.nunique() == 1


def test_truth_values(read):
    assert read(column("TRUE", "false")).x.to_numpy().tolist() == [True, False]
    assert read(column("True", "NA")).x.dtype == "boolean"


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y %H:%M", "%d %b %Y", "%B %d, %Y"]
)
def test_dates(read, form):
    days = pd.to_datetime(["2024-02-01", "2024-03-28"])
    assert read(column(*days.strftime(form))).x.tolist() == days.tolist()


def test_date_order_and_zones(read):
    assert [read(column("01/02/2024"), dayfirst=first).x[0].month for first in (True, False)] == [2, 1]
    assert read(column("2024-01-01T12:00+01:00", "2024-01-01T11:00Z")).x.nunique() == 1
