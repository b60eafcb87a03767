import numpy as np
import pandas as pd
import pytest

import unitreg as ur
from unitreg.regression.design import build_design


def csv(cells):
    return "y,g\n" + "".join(f"0.5,{cell}\n" for cell in cells)


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["007", "012", "7"], ["007", "012", "7"]),
        (["12", "A3", "5", "NA"], ["12", "5", "A3"]),
        (["10", "2", "NA"], [2, 10]),
        (["1.1", "1.10", "1.2"], ["1.1", "1.10", "1.2"]),
        (["2024-01-31", "2024-02-29", "pilot"], ["2024-01-31", "2024-02-29", "pilot"]),
    ],
)
def test_labels_lose_nothing_and_plain_numbers_sort_as_numbers(read, cells, levels):
    column = read(csv(cells), labels=["g"])["g"]
    assert column.cat.categories.tolist() == levels
    assert column.isna().tolist() == [cell == "NA" for cell in cells]


@pytest.mark.parametrize(
    ("cells", "known", "expected"),
    [
        (["12", "5"], ["12", "A3"], ["12", "5"]),
        (["TRUE", "TRUE"], ["TRUE", "unsure"], ["TRUE", "TRUE"]),
        (["NA", "EU"], ["EU", "NA"], ["NA", "EU"]),
        (["01", "2.0"], [1, 2], [1, 2]),
        (["Z\u00fcrich", "Bern"], ["Zu\u0308rich"], ["Zu\u0308rich", "Bern"]),
    ],
)
def test_cells_are_read_to_match_known_levels(read, cells, known, expected):
    assert read(csv(cells), labels={"g": known})["g"].tolist() == expected


def test_a_misspelt_labels_column_is_refused(read):
    with pytest.raises(ur.DataError, match="Did you mean 'g'"):
        read(csv("ab"), labels=["G"])


@pytest.mark.parametrize("codes", [["007", "12", "A3", "NA"], ["10", "2", "NA"]])
def test_a_large_file_with_labels_keeps_the_quick_route(tmp_path, both_splitters, codes):
    path = tmp_path / "t.csv"
    path.write_text(csv(codes * 10_000))
    pd.testing.assert_frame_equal(*both_splitters(path, labels=["g"]))


@pytest.fixture
def path(tmp_path):
    y = np.linspace(0.1, 0.9, 12)
    pd.DataFrame({"y": y, "g": ["007", "12", "A3", "NA"] * 3}).to_csv(tmp_path / "t.csv", index=False)
    return tmp_path / "t.csv"


@pytest.mark.parametrize("formula", ["y ~ (1|g)", "y ~ C(g)"])
def test_a_factor_may_mix_digits_letters_and_missing_values(path, formula):
    design = build_design(formula, path, submodels=())
    assert (design.recipe.levels["g"], design.n_dropped) == (("007", "12", "A3"), 3)


def test_new_rows_match_the_fitted_levels_and_lost_zeros_are_noticed(path):
    recipe = build_design("y ~ (1|g)", path, submodels=()).recipe
    path.write_text("g\n12\n007\n99\n")
    assert recipe.apply(path).blocks["mu"].groups[0].codes.tolist() == [1, 0, 3]
    path.write_text("g\n12\n7\n")
    with pytest.raises(ur.DataError, match="leading zeros"):
        recipe.apply(path)


def test_a_grouping_that_is_a_slope_too_must_hold_numbers(path):
    with pytest.raises(ur.DataError, match="'A3' on line 4"):
        build_design("y ~ g + (1|g)", path, submodels=())


def test_a_header_in_another_case_is_matched_unless_that_could_be_chance(read):
    with pytest.warns(ur.DataWarning, match="'SHARE' as 'share'"):
        assert list(read("SHARE,AGE,ID\n0.5,3,a\n", ["share", "age"])) == ["share", "age", "ID"]
    assert list(read("X,y\n1,0.5\n", ["x", "y"])) == ["X", "y"]


@pytest.mark.parametrize("n_codes", [3, 20_000])
@pytest.mark.parametrize("form", ["{}", "{:05}", " s{}", "{}.5"])
def test_both_routes_agree_on_few_labels_and_on_many(tmp_path, both_splitters, form, n_codes):
    path = tmp_path / "t.csv"
    path.write_text(csv(["", "NA", *(form.format(i % n_codes) for i in range(30_000, 0, -1))]))
    pd.testing.assert_frame_equal(*both_splitters(path, labels=["g"]))
