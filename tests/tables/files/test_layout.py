import pandas as pd
import pytest

from unitreg.errors import DataError, DataWarning

pytestmark = pytest.mark.filterwarnings("error")

CLEAN = "site,rate,n\nZürich,0.25,3\nOslo,0.5,−4\nSt Ives,0.125,12\n"
TABLE = pd.DataFrame({"site": ["Zürich", "Oslo", "St Ives"], "rate": [0.25, 0.5, 0.125], "n": [3, -4, 12]})
LATIN = CLEAN.replace("−", "-")
GERMAN = LATIN.replace(",", ";").replace(".", ",")
R_ROWS = '"1","Zürich",0.25,3\n"2","Oslo",0.5,-4\n"3","St Ives",0.125,12\n'
SAVED = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "utf16 tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "german excel": GERMAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.strip(),
    "pipes": CLEAN.replace(",", "|"),
    "padded": CLEAN.replace(",", " , "),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "trailing delimiter below header": "site,rate,n\n" + CLEAN.split("\n", 1)[1].replace("\n", ",\n"),
    "blank rows": "\n" + CLEAN.replace("\nOslo", "\n,,\n  \nOslo") + "\n\n",
    "blank column": CLEAN.replace(",", ",,"),
    "title": "Rates, by site\n\n" + CLEAN,
    "title over semicolons": "Rates, by site, 2024\n\n" + GERMAN,
    "metadata": "Source,Survey,\nYear,2024,\n" + CLEAN,
    "sep line": "sep=;\n" + GERMAN,
    "write.csv": '"","site","rate","n"\n' + R_ROWS,
    "write.table": ('"site","rate","n"\n' + R_ROWS).replace(",", " "),
}


@pytest.mark.parametrize("columns", [None, ["rate"], ["rate", "site", "absent"]])
@pytest.mark.parametrize("variant", SAVED)
def test_saved_forms_give_the_clean_table(read, variant, columns):
    pd.testing.assert_frame_equal(read(SAVED[variant], columns), TABLE)


@pytest.mark.parametrize("content", ["rate\n0,25\n1,5\n", "rate\n0.25\n1.5", "Floods\n\nrate\n0.25\n1.5\n"])
def test_one_column(read, content):
    assert read(content).to_dict("list") == {"rate": [0.25, 1.5]}


def test_needed_names_or_the_option_find_a_header_below_a_full_row(read):
    content = "a,b,c\n" + CLEAN
    pd.testing.assert_frame_equal(read(content, ["rate"]), TABLE)
    pd.testing.assert_frame_equal(read(content, header=2), TABLE)
    with pytest.raises(DataError, match=r"'rate' on line 2.*header=2"):
        read(content)


def test_an_absent_name_that_is_a_label_does_not_move_the_header(read):
    pd.testing.assert_frame_equal(read(CLEAN, ["Oslo"]), TABLE)


def test_years_are_names_but_fractions_are_not(read):
    assert list(read("site,2019,2020\na,0.5,0.7\n")) == ["site", "2019", "2020"]
    with pytest.raises(DataError, match=r"line 1 .*header=1"):
        read("a,0.5\nb,0.7\n")


def test_commas_in_names_do_not_outvote_semicolons(read):
    table = read("Share, %;Pay, EUR\n0,5;1,25\n0,7;2,5\n")
    assert table.to_dict("list") == {"Share, %": [0.5, 0.7], "Pay, EUR": [1.25, 2.5]}


def test_row_names_become_the_index(read):
    assert read('"","x"\n"Ohio",1\n"Utah",2\n').x.to_dict() == {"Ohio": 1, "Utah": 2}


def test_unnamed_and_repeated_columns(read):
    content = ",x,,z,z\na,1,2,3,4\na,5,6,7,8\n"
    assert list(read(content, ["x"])) == ["column_1", "x", "column_3", "z_4", "z_5"]
    with pytest.raises(DataError, match="2 columns are named 'z'"):
        read(content, ["z"])


@pytest.mark.parametrize("row", ["Rome,0.5", "Rome,0,5,7", "Rome,0,5,", "Rome"])
def test_a_ragged_row_is_refused_by_its_line(read, row):
    content = 'site,rate,n\n"two\nlines",0.1,1\n\nOslo,0.2,2\n' + row + "\nBonn,0.3,9\n"
    with pytest.raises(DataError, match=r"line 6 .*skip=\[6\]"):
        read(content, ["site"])
    assert read(content, skip=[6]).rate.tolist() == [0.1, 0.2, 0.3]


def test_unquoted_decimal_commas_are_not_taken_for_row_names(read):
    with pytest.raises(DataError, match="line 2 has 3 cell"):
        read("id,rate\n1,0,5\n2,0,7\n")


@pytest.mark.parametrize("end", ['1,"b', '1,"b\n2,c\n', '1,"b\n2,"c"\n'])
def test_an_open_quote_is_refused(read, end):
    with pytest.raises(DataError, match=r"line 3 .*quotation mark"):
        read("x,g\n0,a\n" + end)


@pytest.mark.parametrize(
    "footer",
    ["Total,0.875,11\n", "\nSource: Census, 2020\n", "TOTAL:,,11\n* provisional,,\n", "Rounded to one place\n"],
)
def test_totals_and_notes_at_the_end_are_left_out_aloud(read, footer):
    with pytest.warns(DataWarning, match="line [56]"):
        pd.testing.assert_frame_equal(read(CLEAN + footer), TABLE)


@pytest.mark.parametrize(
    ("rows", "line"), [("Subtotal,9\nd,1\n", 5), ("Mean,3\n", 5), (",9\n", 5), ("d,5\nEurope,14\n", 6)]
)
def test_other_summary_rows_are_refused_unless_kept(read, rows, line):
    content = "g,x\na,2\nb,3\nc,4\n" + rows
    with pytest.raises(DataError, match=rf"skip=\[{line}\].*keep_totals"):
        read(content)
    assert len(read(content, keep_totals=True)) == content.count("\n") - 1


@pytest.mark.parametrize("keep_totals", [False, True])
@pytest.mark.parametrize(
    "rows",
    [
        "New Zealand,,\n",
        "SD,0.3,7\n",
        "Max,0.5,2\n",
        "Min,0.2,1\nMean,0.4,9\n",
        "Total,0.3,7\nBP,0.1,2\n",
        "Total,3,1\n",
    ],
)
def test_a_label_alone_makes_no_summary(read, rows, keep_totals):
    table = read(CLEAN + rows, keep_totals=keep_totals)
    assert table["site"].tolist()[3:] == [row.split(",")[0] for row in rows.splitlines()]


@pytest.mark.parametrize("row", ["SD,0.191,8.02", "Max,0.5,12", "Average:,0.29,", "All,0.3,11", "Total,0.4,"])
def test_a_summary_is_known_by_its_numbers(read, row):
    with pytest.raises(DataError, match=r"skip=\[5\]"):
        read(CLEAN + row)


@pytest.mark.parametrize("content", ["x,y\n1,2\n3,5\nRounded by hand,\n", "g,y\na,2\nb,5\n,\nRounded by hand,\n"])
def test_words_that_cannot_be_a_label_or_follow_a_gap_are_a_note(read, content):
    with pytest.warns(DataWarning, match="Rounded"):
        assert read(content)["y"].tolist() == [2, 5]
