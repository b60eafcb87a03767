import formulaic
import numpy as np
import pandas as pd
import pytest

from tests.formulas.tables import assert_same_blocks, block, design, table
from unitreg.errors import DataError, ModelError
from unitreg.regression.design import build_design


@pytest.mark.parametrize(
    "terms",
    [
        *("1", "x + z", "0 + a", "a - 1", "-1 + x + a + b", "x + -1", "a * b", "a:b", "0 + a:b", "a / x", "x:a"),
        *("a:b + a", "a * b * x", "(x + a + b)**2", "(x + z + a)^3 - x:z", "b %in% a + a", "flag * a"),
        *("C(k)", "C(k):x", "C(a, contr.sum) * b", "C(k, contr.helmert)", "C(k, contr.poly)", "C(k, contr.diff)"),
        *("C(a, Treatment(reference='q'))", "C(a, contr.treatment('r'))", "C(a, levels=['r', 'p', 'q'])"),
        *("log(x) + np.sqrt(x) + I(x**2 / 3 - z)", "scale(x) + center(z)", "scale(x, center=False)"),
        *("poly(x, 3) * b", "bs(x, df=5)", "bs(x, knots=[2, 3], degree=2)", "np.where(z > 0, x, 0)"),
        *("cr(x, df=4, constraints='center')", "cc(x, df=4, constraints='center')"),
    ],
)
def test_columns_and_labels_are_formulaics(terms):
    expected = formulaic.model_matrix(terms, table())
    found = block(f"y ~ {terms}")
    assert sorted(found.labels) == sorted(expected.columns)
    np.testing.assert_allclose(found.X, expected[list(found.labels)].astype(float), atol=1e-12)
    assert found.X.flags.f_contiguous and found.X.dtype == np.float64
    assert found.has_intercept == (found.labels[0] == "Intercept")


def test_terms_keep_the_order_written():
    assert block("y ~ x:z + b + 1 + x").labels == ("Intercept", "x:z", "b[T.v]", "x")
    assert block("y ~ 0").X.shape == (60, 0)


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("I(x^2)", lambda d: d.x**2),
        ("I(k^2)", lambda d: d.k**2),
        ("I(-x^2 + 2^-1)", lambda d: 0.5 - d.x**2),
        ("I(k^9)", lambda d: d.k.astype(float) ** 9),
        ("I(x > 2 & z < 0 | flag)", lambda d: (d.x > 2) & (d.z < 0) | d.flag),
        ("I((x > 2) and (z < 0))", lambda d: (d.x > 2) & (d.z < 0)),
        ("I(!flag)", lambda d: ~d.flag),
        ("I(flag == TRUE)", lambda d: d.flag),
        ("I(k %% 2 + k %/% 2)", lambda d: d.k % 2 + d.k // 2),
        ("I(a == 'q')", lambda d: d.a == "q"),
        ("I(a %in% c('p', 'r'))", lambda d: d.a != "q"),
        ("ifelse(z > 0, log(z), 0)", lambda d: np.log(d.z.where(d.z > 0, 1))),
        ("pmax(z, 0)", lambda d: d.z.clip(lower=0)),
        ("log(x, base=2)", lambda d: np.log2(d.x)),
        ("I((x - mean(x)) / sd(x))", lambda d: (d.x - d.x.mean()) / d.x.std()),
        ("I(x / np.std(x) - median(x))", lambda d: d.x / d.x.std(ddof=0) - d.x.median()),
        ("sin(2 * np.pi * x)", lambda d: np.sin(2 * np.pi * d.x)),
        ("plogis(qlogis(x / 10))", lambda d: d.x / 10),
        ("poly(x, 2, raw=T)", lambda d: d.x**2),
        ("factor(z > 0)", lambda d: d.z > 0),
        ("relevel(factor(b), ref='v')", lambda d: d.b == "u"),
        ("day", lambda d: 18262 + np.arange(60)),
        ("I(day >= '2020-02-01')", lambda d: np.arange(60) >= 31),
    ],
)
def test_expressions(term, expected):
    np.testing.assert_allclose(block(f"y ~ {term}").X[:, -1], np.asarray(expected(table()), float), atol=1e-12)


@pytest.mark.parametrize(
    "name", ["yield", "lambda", "in", "or", "None", "scale", "s", "C", "np", "Sepal.Length", "größe", "_0", "v0"]
)
def test_any_one_word_name_needs_no_quoting(name):
    data = table().rename(columns={"x": name})
    found = block(f"y ~ {name} + log({name}) + scale({name})", data)
    assert found.labels == ("Intercept", name, f"log({name})", f"scale({name})")
    np.testing.assert_array_equal(found.X[:, 2], np.log(table().x))
    np.testing.assert_array_equal(design(f"{name} ~ z", data).y, table().x)


@pytest.mark.parametrize("name", ["rate (%)", "a|b ~ c", "2020", "it's {x}", "TRUE", "np.pi"])
def test_back_ticked_names(name):
    found = block(f"y ~ `{name}`:b + log(`{name}`)", table().rename(columns={"x": name}))
    assert found.labels == ("Intercept", f"{name}:b[u]", f"{name}:b[v]", f"log({name})")
    np.testing.assert_array_equal(found.X[:, 3], np.log(table().x))


def test_dot_leaves_out_the_columns_with_another_job():
    data = table()[["y", "x", "z", "a", "k", "flag"]].assign(note=None)
    found = design("log(y) ~ . - note + (1|a)", data, weights="k", censored={"right": "flag"})
    assert found.blocks["mu"].labels == ("Intercept", "x", "z")
    assert len(found) == 60 and found.recipe.covariates == ("x", "z", "a")


def test_transformed_response():
    for formula, label in [("I(y/100) ~ x", "I(y / 100)"), ("y/100 ~ x", "y / 100")]:
        found = design(formula)
        assert (found.recipe.response, found.recipe.response_columns) == (label, ("y",))
        np.testing.assert_array_equal(found.y, table().y / 100)


def test_submodels():
    assert_same_blocks(design("y ~ x | z + (1|a)").blocks, design(["y ~ x", "theta ~ z + (1|a)"]).blocks)
    blocks = build_design(["y ~ x", "one ~ z"], table(), submodels=("lam", "gamma", "one")).blocks
    assert {name: b.modelled for name, b in blocks.items()} == {"mu": 1, "lam": 0, "gamma": 0, "one": 1}
    assert blocks["lam"].X.strides == (0, 0) and blocks["lam"].X.shape == (60, 1)
    assert design("y ~ x | 1").blocks["theta"].modelled


def test_offsets_add_up():
    found = block("y ~ offset(log(x)) + b + offset(z)")
    assert found.labels == ("Intercept", "b[T.v]")
    np.testing.assert_allclose(found.offset, np.log(table().x) + table().z)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        *((bad, 'one "~"') for bad in ("", "y", "~ x", "y ~ x ~ z")),
        (3, "must be text"),
        ("y ~", "empty"),
        ("y ~ x +", "missing"),
        ("y ~ x z", "back-ticks"),
        ("y ~ (x", "never closed"),
        ("y ~ x)", "no opening"),
        ("y ~ `x", "Close every quote"),
        *((f"y ~ {power}", r"I\(x\^2\)") for power in ("x^2", "x + log(x)**2", "(x - z)^2")),
        *((f"y ~ {sums}", r"I\(x / 100\)") for sums in ("x / 100", "2 * x", "x + 2", "(x - 1)^2")),
        ("y ~ I(3 * k %% 2)", "Add brackets"),
        ("y ~ x > z", "comparisons inside"),
        ("y + x ~ z", "one response"),
        ("y | weights(k) ~ x", "weights="),
        ("y ~ x + y", "also on the right"),
        ("y ~ x | z | a", "one bar"),
        ("y ~ x + 1|a", "needs brackets"),
        (["y ~ x | z", "theta ~ a"], "two formulas"),
        (["y ~ x", "thetta ~ z"], "Did you mean 'theta'"),
        (["y ~ x", "zero ~ z"], "inflated=True"),
        ("y ~ lgo(x)", "add it to the table as a column"),
        ("y ~ ns(x, 3)", r"cr\(x"),
        ("y ~ log(x, z)", "base must be a number"),
        ("y ~ sqrt(x, z)", "takes 1 column"),
        ("y ~ s(x, by=a)", "optionally k"),
        ("y ~ log(poly(x, 2))", "term of its own"),
        ("y ~ s(x):a", "interaction"),
        ("y ~ x:(1|a)", "interaction"),
        ("y ~ I(2)", "uses no column"),
        ("y ~ log('x')", "back-ticks"),
        ("y ~ (1|a) + (x|a)", r"\(0 \+ x\|g\)"),
        ("y ~ s(x) + s(x, k=5)", "both called"),
    ],
)
def test_mistakes_in_formulas(formula, message):
    with pytest.raises(ModelError, match=message):
        design(formula)


def test_a_column_cannot_take_the_intercepts_label():
    with pytest.raises(ModelError, match=r"I\(name\)"):
        design("y ~ Intercept", table().rename(columns={"x": "Intercept"}))


@pytest.mark.parametrize(
    "term",
    [
        "I(x + open({path!r}, 'w'))",
        "np.save({path!r}, x)",
        "x.to_csv({path!r})",
        "I(x).to_csv({path!r})",
        "I(__import__('pathlib').Path({path!r}).touch())",
        "C(a, open({path!r}, 'w'))",
        "bs(x, df=open({path!r}, 'w'))",
    ],
)
def test_only_listed_functions_run(term, tmp_path):
    with pytest.raises(ModelError):
        design("y ~ " + term.format(path=str(tmp_path / "written")))
    assert not list(tmp_path.iterdir())


def test_the_callers_variables_are_not_seen():
    outside = np.ones(60)  # noqa: F841
    with pytest.raises(DataError, match="not your variables"):
        design("y ~ I(x + outside)")


def _sum(count):
    return " + ".join(f"c{i}" for i in range(count))


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        (f"({_sum(30)})**20", "Too many"),
        (_sum(30).replace("+", "*"), "Too many"),
        (" + ".join(f"(({_sum(20)})^3 - ({_sum(20)})^3 | c{i})" for i in range(25)), "Too many"),
        ("poly(x, 10**9)", "from 1 to 20"),
        ("bs(x, df=1000000000)", "from 1 to 100"),
        ("s(x, k=1000000)", "from 3 to 100"),
        ("I(9**9**9)", "no column"),
        ("I(x * 9**9**9)", "infinite"),
        ("I(x * " + "9" * 5000 + ")", "Cannot read"),
        ("x + " * 6000 + "x", "characters"),
        ("(" * 500 + "x" + ")" * 500, "nested brackets"),
        ("I(" + "-" * 500 + "x)", "nested operations"),
        ("I(" + "x+" * 9000 + "x)", "Cannot read|nested operations"),
        ("bs(x, df=50):bs(z, df=50)", "design columns"),
        ("(poly(x, 8)|a)", "correlated effects"),
    ],
    ids=lambda value: value[:20],
)
def test_limits(terms, message):
    with pytest.raises((ModelError, DataError), match=message):
        design(f"y ~ {terms}", table().assign(**{f"c{i}": 1.0 for i in range(30)}))


def test_many_interactions_of_factors_are_refused():
    terms = " + ".join(":".join(f"c{6 * i + j}" for j in range(6)) for i in range(40))
    with pytest.raises(ModelError, match="design columns"):
        design(f"y ~ {terms}", {"y": [0.2, 0.4]} | {f"c{i}": ["u", "v"] for i in range(240)})


def test_too_many_cells_are_refused_before_they_are_allocated():
    position = np.arange(200_000)
    with pytest.raises(ModelError, match="design cells"):
        design("y ~ C(g)", pd.DataFrame({"y": 0.5, "g": position % 1500}))
