import numpy as np
import pytest
from scipy.interpolate import CubicSpline

from tests.formulas.tables import block, design, smooths, table
from unitreg.errors import DataError
from unitreg.regression.design import build_design


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ("(1|a)", [("a", ("Intercept",))]),
        ("(x|a)", [("a", ("Intercept", "x"))]),
        ("(0 + b|factor(k))", [("k", ("b[u]", "b[v]"))]),
        ("(x||a)", [("a", ("Intercept",)), ("a", ("x",))]),
        ("(1|a) + (x - 1|a)", [("a", ("Intercept",)), ("a", ("x",))]),
        ("(1|a/b/k)", [(name, ("Intercept",)) for name in ("a", "a:b", "a:b:k")]),
        ("(1|a:b) + (1|k)", [("a:b", ("Intercept",)), ("k", ("Intercept",))]),
    ],
)
def test_group_terms(terms, expected):
    data = table(120)
    found = block(f"y ~ z + {terms}", data)
    assert found.labels == ("Intercept", "z")
    assert [(term.name, term.effects) for term in found.groups] == expected
    columns = {"Intercept": np.ones(120), "x": data.x, "b[u]": data.b == "u", "b[v]": data.b == "v"}
    for term in found.groups:
        names = data[term.name.split(":")].astype(str).agg(":".join, axis="columns")
        assert term.codes.dtype == np.int32 and term.levels == tuple(sorted(set(names)))
        assert [term.levels[code] for code in term.codes] == list(names)
        np.testing.assert_array_equal(term.values, np.column_stack([columns[e] for e in term.effects]))


def test_each_unseen_group_has_its_own_code():
    data = table().query("not (a == 'r' and b == 'v')")
    recipe = design("y ~ (1|a/b)", data).recipe
    new = {"a": ["q", "new", "other", "new", "r", "new"], "b": ["v", "u", "u", "u", "v", "v"]}
    outer, inner = recipe.apply(new).blocks["mu"].groups
    assert outer.codes.tolist() == [1, 3, 4, 3, 2, 3]
    assert inner.levels == ("p:u", "p:v", "q:u", "q:v", "r:u")
    assert inner.codes.tolist() == [3, 5, 6, 5, 7, 8]


def test_groups_that_arrive_in_another_type():
    recipe = design("y ~ (1|k) + (1|a)").recipe
    assert recipe.apply({"k": [2001.0], "a": "p"}).blocks["mu"].groups[0].codes.tolist() == [1]
    assert recipe.apply({"k": ["2001", "new"], "a": "p"}).blocks["mu"].groups[0].codes.tolist() == [1, 5]
    with pytest.raises(DataError, match="pass them as text"):
        recipe.apply({"k": [2001], "a": [0]})


def test_without_groups_their_columns_are_not_needed():
    recipe = design("y ~ x + (z|a)").recipe
    assert (recipe.covariates, recipe.grouping_columns) == (("x", "z", "a"), ("a",))
    found = recipe.apply({"x": [2.0]}, groups=False).blocks["mu"]
    assert found.groups == () and found.X.tolist() == [[1, 2]]


def test_a_smooths_line_is_one_ordinary_column():
    found = block("y ~ s(log(x), k=7) + z")
    assert found.labels == ("Intercept", "s(log(x))", "z")
    assert [(term.name, term.matrix.X.shape) for term in smooths(found)] == [("s(log(x))", (60, 5))]
    np.testing.assert_array_equal(found.X[:, 1], np.log(table().x))
    assert block("y ~ s(x) + x").labels == ("Intercept", "x")
    assert smooths(block("y ~ s(k)"))[0].matrix.X.shape == (60, 3)


@pytest.mark.parametrize("variable", ["x", "exp(3 * z)", "1e6 * x + 1e9", "day"])
def test_a_smooths_basis_is_orthogonal_and_scaled(variable):
    found = block(f"y ~ s({variable})")
    basis, x = smooths(found)[0].matrix.X, found.X[:, 1]
    gram = basis.T @ basis / 60
    np.testing.assert_allclose(gram, np.diag(np.diag(gram)), atol=1e-9)
    assert np.trace(gram) == pytest.approx(1) and np.diag(gram).min() > 0
    np.testing.assert_allclose(basis.mean(axis=0), 0, atol=1e-9)
    np.testing.assert_allclose((x - x.mean()) / x.std() @ basis / 60, 0, atol=1e-9)


def test_a_smooth_is_a_natural_spline_whose_roughness_is_the_sum_of_squares():
    recipe = design("y ~ s(x, k=6)").recipe

    def basis(x):
        return smooths(recipe.apply({"x": x}).blocks["mu"])[0].matrix.X

    knots = np.quantile(table().x, np.linspace(0, 1, 6))
    spline = CubicSpline(knots, basis(knots), bc_type="natural")
    grid = np.linspace(knots[0], knots[-1], 5001)
    np.testing.assert_allclose(basis(grid), spline(grid), atol=1e-10)
    curvature = spline(grid, 2)
    roughness = curvature.T @ curvature
    np.testing.assert_allclose(roughness / roughness[0, 0], np.eye(4), atol=1e-5)
    for end, step in [(knots[0], -7), (knots[-1], 7)]:
        np.testing.assert_allclose(basis([end + step])[0], spline(end) + step * spline(end, 1), atol=1e-9)


def _recipe_with_groups(labels):
    data = {"y": np.linspace(1, 2, 12), "x": np.arange(12), "g": labels * 4}
    return build_design("y ~ x + (1|g)", data, submodels=()).recipe


@pytest.mark.parametrize("label", ["North", "north "])
def test_a_respelt_group_does_not_pass_for_a_new_one(label):
    with pytest.raises(DataError, match="fitted 'north' only in case or outer spaces"):
        _recipe_with_groups(["north", "south", "east"]).apply({"x": 1, "g": label})


def test_case_makes_a_new_group_where_it_tells_fitted_groups_apart():
    rows = _recipe_with_groups(["aB", "Ab", "cd"]).apply({"x": 1, "g": "ab"})
    assert rows.blocks["mu"].groups[0].codes.tolist() == [3]


def test_a_missing_grouping_column_is_explained():
    with pytest.raises(DataError, match=r"no column 'g', which is a grouping.*groups='none'"):
        _recipe_with_groups(["north", "south", "east"]).apply({"x": 1})


def recipe_with_groups(levels):
    return design("y ~ (1|g)", {"y": np.linspace(0.1, 0.9, 12), "g": levels * 4}).recipe


@pytest.mark.parametrize("fitted", [[308, 309, 310], [308.0, 309.5, 310.0], ["308", "a", "A"]])
@pytest.mark.parametrize("written", ["308.0", "308.", " 308", "+308", "0308", "3.08E+02"])
def test_a_fitted_number_written_another_way_is_no_new_group(fitted, written):
    with pytest.raises(DataError, match="fitted '308' only in"):
        recipe_with_groups(fitted).apply({"g": [written]})


def test_other_numbers_are_new_groups_however_close():
    rows = recipe_with_groups([308, 2**60, 2**60 + 2]).apply({"g": ["308", "308.5", str(2**60 + 1)]})
    assert (rows.blocks["mu"].groups[0].codes >= 3).tolist() == [False, True, True]
