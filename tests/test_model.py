"""Bad input, degenerate data and the invariances, through the front door."""

import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import unitreg as ur
from tests.inference import cases
from tests.inference.simulated import qlep_draws
from unitreg.families import FAMILIES
from unitreg.inference.geometry.log_posterior import LogPosterior
from unitreg.inference.geometry.mode import find_mode
from unitreg.inference.problem import Problem

UNIT = [name for name, family in FAMILIES.items() if family.upper == 1]


def test_importing_loads_nothing_heavy():
    script = "import sys, unitreg; print(*{'pymc', 'pytensor', 'numba', 'arviz', 'matplotlib'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "\n"


@pytest.mark.parametrize("family", FAMILIES)
def test_exact_zeros_are_counted_and_named(family):
    data = pd.DataFrame({"y": [0, 0.3, 0.99, 0]}, index=list("abcd"))
    with pytest.raises(ur.DataError, match=r"'y'.* 2 at exactly 0 \(rows a, d\).*inflated=True"):
        ur.Model("y ~ 1", data, family)


@pytest.mark.parametrize("family", UNIT)
def test_point_masses_have_their_observed_shares(family):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ur.FitWarning)  # three values can put a shape at its limit
        fit = ur.Model("y ~ 1", {"y": [0, 0.2, 0.5, 0.8, 1]}, family, inflated=True).fit_mle()
    np.testing.assert_allclose(np.exp(fit.regression.conditional(fit.point).log_mass(np.array([0, 1]))), 0.2, rtol=1e-5)
    assert {0.0, 1.0} <= set(fit.simulate(draws=200, seed=1).ravel())


@pytest.mark.filterwarnings("ignore::unitreg.FitWarning")
@pytest.mark.parametrize("family", UNIT)
def test_percentages(family):
    with pytest.raises(ur.DataError, match=r"rows 0, 1, 2.*bounds=\(0, 100\)"):
        ur.Model("y ~ 1", {"y": [10, 35, 80]}, family)
    data = cases.table()
    unit = ur.Model("share ~ x", data, family).fit_mle()
    percent = ur.Model("I(100 * share) ~ x", data, family, bounds=(0, 100)).fit_mle()
    np.testing.assert_allclose(percent.point[:2], unit.point[:2], rtol=1e-6)
    np.testing.assert_allclose(percent.predict()["estimate"], 100 * unit.predict()["estimate"], rtol=1e-6)
    assert percent.optimum.loglik == pytest.approx(unit.optimum.loglik - len(data) * np.log(100))


@pytest.mark.parametrize(
    ("formula", "family", "options", "error", "message"),
    [
        ("share ~ x", "qelp", {}, ur.ModelError, "Did you mean 'qlep'"),
        ("share ~ x", "qlep", {"link": "log"}, ur.ModelError, "'logit', 'probit', 'cloglog'"),
        ("share ~ x", "qlep", {"tau": 50}, ur.ModelError, "between 0 and 1"),
        ("share ~ x", "qlep", {"tau": float("nan")}, ur.ModelError, "between 0 and 1"),
        ("share ~ x", "beta", {"inflated": "no"}, ur.ModelError, "True, False or"),
        ("share ~ x", "beta", {"tau": 0.5}, ur.ModelError, "takes no tau"),
        ("share ~ x", "qlep", {"bounds": (1, 0)}, ur.ModelError, "lower first"),
        ("share ~ x", "qlep", {"bounds": 100}, ur.ModelError, "two numbers"),
        ("amount ~ x", "wig", {"bounds": (0, 100)}, ur.ModelError, "takes no bounds"),
        ("z ~ x", "wig", {}, ur.DataError, "positive amounts"),
        ("amount ~ 0 + z", "wig", {"link": "inverse"}, ur.ModelError, "Keep the intercept"),
        (["share ~ x", "one ~ z"], "qlep", {"inflated": True}, ur.ModelError, "never 1"),
        (
            "lumpy ~ x",
            "beta",
            {"inflated": True, "bounds": (0, 100), "censored": "c"},
            ur.DataError,
            "censored at a bound",
        ),
        ("share ~ theta", "qlep", {}, ur.ModelError, r"I\(theta\)"),
    ],
)
def test_mistakes(formula, family, options, error, message):
    with pytest.raises(error, match=message):
        ur.Model(formula, cases.table().assign(theta=lambda d: d["u"]), family, **options)


def test_dropped_rows_are_counted():
    data = cases.table(6).assign(unused=np.nan)
    data.loc[5, "x"] = data.loc[2, "z"] = np.nan
    with pytest.warns(ur.DataWarning, match="Dropped 2 rows with missing values; 4 remain"):
        ur.Model("share ~ x | z", data, "qlep")


@pytest.mark.parametrize("respelt", ["P", "p.", "ｐ"])
@pytest.mark.parametrize("terms", ["h", "(1|h)"])
def test_levels_that_look_alike_are_named(terms, respelt):
    data = cases.table()
    data.loc[0, "h"] = respelt
    with pytest.warns(ur.DataWarning, match=f"'h'.*'{respelt}'.* differ only in"):
        ur.Model(f"share ~ {terms}", data, "beta")


def test_a_family_that_misses_its_quantile_is_warned_of():
    model = ur.Model("food_share ~ log(income)", ur.datasets.load("engel"), "qlep", tau=0.9)
    with pytest.warns(ur.FitWarning, match="lie below the fitted 0.9-quantile, where 90% should"):
        model.fit(seed=1)


def degenerate(kind, family):
    rng, unit = np.random.default_rng(0), FAMILIES[family].upper == 1
    x = rng.normal(size=40)
    exact = expit(x) if unit else np.exp(x)
    y = expit(x + rng.normal(0, 0.3, 40)) if unit else exact * rng.lognormal(0, 0.3, 40)
    first = {"tiny": 1e-300, "huge": 1 - 1e-16 if unit else 1e12, "outlier": 1e-9}
    if kind in first:
        return {"x": x, "y": np.append(first[kind], y[1:])}
    return {
        "one row": {"x": x[:1], "y": y[:1]},
        "two rows": {"x": x[:2], "y": y[:2]},
        "constant": {"x": x, "y": np.full(40, 0.3)},
        "perfect": {"x": x, "y": exact},
        "nearly perfect": {"x": x, "y": exact * (1 + 1e-7 * rng.normal(size=40))},
        "identifier": {"x": [f"id{i}" for i in range(40)], "y": y},
        "wild covariate": {"x": np.append(1e9, x[1:]), "y": y},
    }[kind]


KINDS = [
    "one row",
    "two rows",
    "constant",
    "perfect",
    "nearly perfect",
    "tiny",
    "huge",
    "outlier",
    "identifier",
    "wild covariate",
]


@pytest.mark.parametrize("method", ["fit", "fit_mle"])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "family",
    [name if name in ("qlep", "wig", "beta") else pytest.param(name, marks=pytest.mark.slow) for name in FAMILIES],
)
def test_degenerate_data_give_a_fit_or_say_why_not(family, kind, method):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            model = ur.Model("y ~ x", degenerate(kind, family), family, link=None if family in UNIT else "log")
            fit = model.fit(seed=1) if method == "fit" else model.fit_mle()
        except (ur.DataError, ur.ModelError):
            assert kind not in ("nearly perfect", "huge", "outlier")
            return
        table = fit.summary()
    assert all(issubclass(warning.category, ur.UnitregWarning) for warning in caught)
    assert kind not in ("one row", "constant", "perfect")
    assert not table["estimate"].isna().any()
    assert np.isfinite(table["se"]).all() or caught
    if kind == "nearly perfect":
        assert table.loc["x", "estimate"] == pytest.approx(1, abs=1e-5)


def answers(formula, data, family, **options):
    """The fitted locations at the maximum of the likelihood and of the posterior under the default priors."""
    regression = ur.Model(formula, data, family, **options).regression
    posterior = LogPosterior(Problem(regression))
    mode = posterior.problem.raw(posterior.maximise(find_mode(posterior).x, 1e-12).at.x)
    found = regression.conditional(np.array([ur.inference.maximise(regression).values, mode])).location()
    assert np.isfinite(found).all()  # NaN would equal NaN in the comparisons
    return found


def regressions(test):
    families = st.sampled_from(["qlep", "kumaraswamy", "beta", "inverse_gaussian", "lognormal", "gamma"])
    return settings(max_examples=15, derandomize=True, deadline=None)(
        given(family=families, seed=st.integers(0, 999))(test)
    )


def example(family, seed):
    data = cases.table(60, seed)
    return data.assign(y=data["share"] if family in UNIT else 1 + data["share"])


@regressions
def test_row_order_does_not_matter(family, seed):
    data, order = example(family, seed), np.random.default_rng(seed).permutation(60)
    np.testing.assert_allclose(
        answers("y ~ x + h", data.iloc[order], family), answers("y ~ x + h", data, family)[:, order], rtol=1e-5
    )


@regressions
def test_units_do_not_matter(family, seed):
    data, factor = example(family, seed), 1 if family in UNIT else 1e6
    moved = data.assign(x=1e6 * data["x"] + 1e9, y=factor * data["y"])
    np.testing.assert_allclose(
        answers("y ~ x + z | x", moved, family), factor * answers("y ~ x + z | x", data, family), rtol=1e-5
    )


@regressions
def test_level_order_does_not_matter_to_the_likelihood(family, seed):
    data = example(family, seed)
    reordered = data.assign(h=pd.Categorical(data["h"], list("sqpr")))
    np.testing.assert_allclose(
        answers("y ~ x + h", reordered, family)[0], answers("y ~ x + h", data, family)[0], rtol=1e-5
    )


@regressions
def test_a_weight_is_a_repeated_row(family, seed):
    data = example(family, seed)
    repeats = np.repeat(np.arange(60), data["w"])
    weighted = answers("y ~ x + h | z", data, family, weights="w")[:, repeats]
    if family != "inverse_gaussian":  # whose stand-in for the least predictor, in the mode alone, counts rows
        np.testing.assert_allclose(weighted, answers("y ~ x + h | z", data.iloc[repeats], family), rtol=1e-5)
    np.testing.assert_allclose(weighted[0], answers("y ~ x + h | z", data.iloc[repeats], family)[0], rtol=1e-5)


@pytest.mark.filterwarnings("ignore::unitreg.FitWarning")
def test_quantile_paths_recover_slopes_that_differ_between_the_tails():
    rng = np.random.default_rng(0)
    x, taus = rng.integers(0, 2, 20_000), [0.1, 0.5, 0.9]
    thetas = np.array([4.0, 1.5])
    model = ur.Model("y ~ x", {"x": x, "y": qlep_draws(rng, np.full(len(x), 0.5), thetas[x], 0.5)}, "qlep")
    paths = model.fit_quantiles(taus, method="mle")
    for tau in taus:
        quantiles = 0.5 ** ((np.log(1 - np.log(tau)) / np.log(1 + np.log(2))) ** (1 / thetas))
        slope = paths[tau].summary().loc["x"]
        assert abs(slope["estimate"] - np.diff(np.log(quantiles / (1 - quantiles)))[0]) < 4 * slope["se"] < 0.15
    assert "theta_x" not in model.fit_quantiles([0.5], method="mle", constant_shape=True)[0.5].summary().index


@pytest.mark.filterwarnings("ignore::unitreg.FitWarning")
def test_the_shape_of_a_path_takes_the_terms_but_not_the_offset_or_groups():
    data = cases.table().rename(columns={"x": "my x"})
    model = ur.Model("share ~ log(`my x`) * I(h == 'p') + offset(z) + (1|g)", data, "unit_logistic")
    blocks = model.fit_quantiles([0.5], seed=1)[0.5].regression.design.blocks
    assert blocks["theta"].labels == blocks["mu"].labels
    assert blocks["theta"].offset is None and not blocks["theta"].groups
