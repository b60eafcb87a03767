import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from tests import real_tables
from tests.formulas.tables import assert_same_blocks, block, design, table
from unitreg import datasets
from unitreg.errors import DataError, ModelError

FORMULA = "y ~ log(x) + a + C(k) + flag + day + (1|b)"


def _changed(name, row, value):
    data = table().astype({name: object})
    data.loc[row, name] = value
    return data


@pytest.mark.parametrize(
    "convert",
    [
        lambda d: d.astype(object),
        lambda d: d.convert_dtypes(),
        lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
        lambda d: d.astype({"a": "string[python]", "b": "string[pyarrow]", "k": float}),
        lambda d: d.astype({"a": "category", "k": "category", "x": "Sparse[float]"}),
        lambda d: d.assign(a=pd.Categorical(d.a, ["unused", "p", "q", "r"])),
        lambda d: d.assign(x=d.x.map(decimal.Decimal), day=d.day.dt.date),
        lambda d: d.assign(day=d.day.dt.to_period("D")),
        lambda d: d.assign(day=d.day.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
        lambda d: d.set_axis([7] * len(d)),
        lambda d: pd.concat([d, d.z, d.z.rename(0)], axis="columns"),
        lambda d: d.to_dict("list"),
        lambda d: {name: d[name].to_numpy() for name in d},
        pl.from_pandas,
        lambda d: pl.from_pandas(d).lazy(),
        lambda d: pl.from_pandas(d.iloc[::-1]).with_columns(pl.col("a").cast(pl.Categorical)).reverse(),
    ],
)
def test_every_kind_of_table_gives_the_same_design(convert):
    expected = design(FORMULA)
    assert_same_blocks(design(FORMULA, convert(table())).blocks, expected.blocks)
    assert_same_blocks(expected.recipe.apply(convert(table())).blocks, expected.blocks)


def test_a_path_is_read(tmp_path):
    table().to_csv(tmp_path / "table.csv", index=False)
    assert_same_blocks(design(FORMULA, tmp_path / "table.csv").blocks, design(FORMULA).blocks, 1e-14)


def test_codes_in_a_file_may_mix_digits_and_letters(tmp_path):
    data, formula = datasets.load("attenu"), "accel ~ mag + (1|station)"
    data.to_csv(tmp_path / "attenu.csv", index=False)
    assert_same_blocks(design(formula, str(tmp_path / "attenu.csv")).blocks, design(formula, data).blocks)


def test_na_in_a_file_is_not_taken_for_a_group(tmp_path):
    table(6).assign(g=["EU", "NA", "AS"] * 2).to_csv(tmp_path / "table.csv", index=False)
    with pytest.raises(DataError, match="missing"):
        design("y ~ (1|g)", tmp_path / "table.csv")


@pytest.mark.parametrize("nullable", [False, True])
def test_one_row_mask_serves_all_formulas(nullable):
    data = table(6).assign(unused=np.nan).set_axis(list("ABCDEF"))
    data.loc["E", "x"] = data.loc["B", "z"] = np.nan
    found = design(["y ~ center(x)", "theta ~ z"], data.convert_dtypes() if nullable else data)
    kept = data.drop(index=["B", "E"])
    assert (len(found), found.n_dropped, list(found.index)) == (4, 2, list("ACDF"))
    np.testing.assert_allclose(found.blocks["mu"].X[:, 1], kept.x - kept.x.mean())
    np.testing.assert_array_equal(found.blocks["theta"].X[:, 1], kept.z)
    np.testing.assert_array_equal(found.y, kept.y)


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA, ""])
@pytest.mark.parametrize("name", ["x", "a", "k", "flag", "day"])
def test_gaps_in_object_columns(name, gap):
    found = design(FORMULA, _changed(name, 3, gap))
    assert found.n_dropped == 1
    assert_same_blocks(found.blocks, design(FORMULA, table().drop(index=3)).blocks)


def test_a_categoricals_order_sets_the_reference_and_dropped_rows_lose_their_level():
    data = table().assign(a=lambda d: pd.Categorical(d.a, ["r", "q", "p"]))
    assert block("y ~ a", data).labels == ("Intercept", "a[T.q]", "a[T.p]")
    assert block("y ~ a", data.assign(y=data.y.where(data.a != "r"))).labels == ("Intercept", "a[T.p]")
    assert block("y ~ a", data.assign(w=data.a != "r"), weights="w").labels == ("Intercept", "a[T.p]")


def test_the_design_shares_no_memory_with_the_table():
    columns = {name: np.array(table()[name]) for name in ("y", "x", "z")}
    found = design("y ~ x + offset(z)", columns, weights="x")
    held = [found.y, found.weights, found.blocks["mu"].offset, *(found.frame[n].to_numpy() for n in columns)]
    assert not any(np.shares_memory(mine, theirs) for mine in held for theirs in columns.values())


def test_a_weight_is_a_repeated_row():
    data = table().assign(w=np.arange(60) % 3)
    formula = "y ~ scale(x) + I(z - mean(z)) + s(z, k=6)"
    weighted = design(formula, data, weights="w")
    repeated = design(formula, data.loc[data.index.repeat(data.w)])
    assert (len(weighted), weighted.n_dropped, weighted.weights.sum()) == (40, 0, 60)
    copies = np.repeat(np.arange(40), weighted.weights.astype(int))
    assert_same_blocks(weighted.take(copies).blocks, repeated.blocks, 1e-9)


def test_censoring():
    data = table(4).assign(c=["none", "Left", " right", None])
    found = design("y ~ x", data, censored="c")
    assert found.censoring.tolist() == [0, -1, 1] and found.censoring.dtype == np.int8
    assert design("y ~ x", data, censored={"right": "flag"}).censoring.tolist() == [1, 0, 0, 0]
    both = design("y ~ x", data.assign(low=[0, 1, 0, 1]), censored={"left": "low", "right": "flag"})
    assert both.censoring.tolist() == [1, -1, 0, -1] and both.censoring.dtype == np.int8


def test_durations_are_days_and_whole_number_codes_in_text_are_levels():
    data = table().assign(wait=datetime.timedelta(hours=36), year=lambda d: d.k.astype(str))
    assert design("wait ~ x", data).y[0] == 1.5
    assert block("y ~ year", data).labels[1] == "year[T.2001]"


@pytest.mark.parametrize(
    ("formula", "data", "options", "message"),
    [
        ("y ~ x", table(0), {}, "empty"),
        ("y ~ x", {}, {}, "empty"),
        ("y ~ x", np.ones((3, 2)), {}, "got ndarray"),
        ("y ~ x", {"y": [1, 2], "x": [1]}, {}, "one length"),
        ("y ~ x", table().assign(x=np.nan), {}, "No row is complete.*x 60"),
        ("y ~ flg", table(), {}, "Did you mean 'flag'"),
        ("y ~ flg", pl.from_pandas(table()), {}, "Did you mean 'flag'"),
        ("y ~ x - flg", table(), {}, "Did you mean 'flag'"),
        ("y ~ a", table().set_index("a"), {}, "reset_index"),
        ("y ~ x", pd.concat([table(), table().x], axis="columns"), {}, "more than one column named 'x'"),
        ("y ~ x", _changed("x", 4, np.inf), {}, "'x' is infinite.*row 4"),
        ("y ~ x", _changed("y", 4, -np.inf), {}, "'y' is infinite.*row 4"),
        ("y ~ log(x)", _changed("x", 4, 0), {}, r"log\(x\) is infinite.*row 4"),
        ("y ~ scale(sqrt(x))", _changed("x", 4, -1), {}, r"sqrt\(x\) is infinite or undefined in row 4"),
        ("y ~ I(log(x) > 0)", _changed("x", 4, -1), {}, "row 4"),
        ("y ~ x:I(x)", _changed("x", 4, 1e200), {}, "row 4"),
        ("y ~ x", _changed("x", 4, "n/a"), {}, "'x'.*'n/a' in row 4"),
        ("y ~ k", _changed("k", 4, "?"), {}, r"'\?' in row 4.*C\(k\)"),
        ("y ~ x", _changed("y", 4, "<0.01"), {}, "'<0.01' in row 4"),
        ("y ~ x", table().assign(x=["0,5", "1,5"] * 30), {}, "should hold numbers"),
        ("y ~ x", table().astype({"x": str}), {}, "stored as text"),
        ("y ~ x", table().astype({"x": complex}), {}, "'x'"),
        ("a ~ x", table(), {}, "'a' should hold numbers"),
        ("day ~ x", table(), {}, "holds dates"),
        ("y ~ id", table().assign(id=[f"s{i}" for i in range(60)]), {}, "identifier"),
        ("y ~ (1|x)", table(), {}, "identifier"),
        ("y ~ a", table().assign(a="p"), {}, "one level 'p'"),
        ("y ~ (1|a)", table().assign(a="p"), {}, "one level 'p'"),
        ("y ~ scale(x)", table().assign(x=0.1), {}, "no usable spread"),
        ("y ~ poly(k, 5)", table(), {}, "distinct values"),
        ("y ~ bs(x, knots=[3, 2])", table(), {}, "must rise"),
        ("y ~ bs(x, knots=[7])", table(), {}, "must rise"),
        ("y ~ s(flag)", table(), {}, "at least 3"),
        ("y ~ I(a == 'Q')", table(), {}, "Did you mean 'q'"),
        ("y ~ C(a, levels=['p', 'q'])", table(), {}, "each of its levels"),
        ("y ~ x", table(), {"weights": "z"}, "cannot be negative"),
        ("y ~ x", table().assign(w=0), {"weights": "w"}, "Every weight"),
        ("y ~ x", table().assign(c=[0, 1] * 30), {"censored": "c"}, "censored={'left': 'c'}"),
        ("y ~ x", table(), {"censored": "flag"}, "censored={'right': 'flag'}"),
        ("y ~ x", table(2).assign(c=[1, 2]), {"censored": {"left": "c"}}, "has 2 in row 1"),
        ("y ~ x", table(2).assign(c=1), {"censored": {"left": "c", "right": "flag"}}, "mark row 0"),
        ("y ~ x", table(2).assign(c=["none", "interval"]), {"censored": "c"}, "'interval' in row 1"),
    ],
)
def test_mistakes_in_tables(formula, data, options, message):
    with pytest.raises(DataError, match=message):
        design(formula, data, **options)


def test_weights_are_named_not_passed():
    with pytest.raises(ModelError, match="name of a column"):
        design("y ~ x", weights=np.ones(60))


@pytest.mark.parametrize(
    ("name", "formula", "shape", "n_groups"),
    [
        ("datasets::npk", "yield ~ C(block) + N | N", (24, 7), []),
        ("wooldridge::airfare", "concen ~ log(dist) + C(year) + (1|id)", (4596, 5), [1149]),
        ("lme4::sleepstudy", "Reaction ~ Days + (1 + Days|Subject)", (180, 2), [18]),
        ("lme4::Penicillin", "diameter ~ (1|plate) + (1|sample)", (144, 1), [24, 6]),
        ("ggplot2::mpg", "hwy ~ displ + drv + manufacturer", (234, 18), []),
    ],
)
def test_real_tables(name, formula, shape, n_groups):
    found = block(formula, real_tables.table(name))
    assert (found.X.shape, [len(term.levels) for term in found.groups]) == (shape, n_groups)
