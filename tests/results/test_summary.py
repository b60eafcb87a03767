import subprocess
import sys
from dataclasses import replace

import arviz as az
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import unitreg as ur
from tests import lep_tables, shared
from tests.results.example_fits import EVERY_FIT, bayes, example, ml, table
from unitreg.results import MLFit

pytestmark = pytest.mark.filterwarnings("error")


def test_posterior_summary():
    fit = example("bayes", "wig")
    gamma, found = np.exp(fit.samples[:, 3]), fit.summary(0.8)
    assert list(found.index) == ["Intercept", "z", "lam", "gamma", "p"]
    assert list(found) == ["estimate", "se", "lower", "upper", "ess_bulk", "ess_tail", "r_hat"]
    expected = [np.median(gamma), stats.median_abs_deviation(gamma, scale="normal"), *np.quantile(gamma, [0.1, 0.9])]
    assert_allclose(found.loc["gamma"].iloc[:4], expected)
    lower, upper = fit.summary(0.8, "hdi").loc["gamma", ["lower", "upper"]]
    assert upper - lower < expected[3] - expected[2]
    assert ((gamma >= lower) & (gamma <= upper)).mean() == pytest.approx(0.8, abs=0.002)
    assert_allclose(fit.point, np.median(fit.samples, axis=0))


def test_the_point_estimate_stays_on_the_ridge_of_uncentred_columns():
    near = bayes("y ~ x + z", table(), "beta")
    far = bayes("y ~ x + z", table().assign(x=lambda d: 1e6 * d.x + 1e10, z=lambda d: d.z - 3e4), "beta")
    assert_allclose(far.residuals(), near.residuals(), atol=0.05)


def test_group_effects_follow_the_groups():
    fit = example("bayes", "groups")
    found = fit.group_effects()
    assert found.index.names == ["group", "effect", "level"] and len(found) == 16
    at_zero = fit.predict(pd.DataFrame({"x": 0.0, "g": [f"g{i}" for i in range(8)]})).estimate
    assert np.corrcoef(found.estimate.xs("Intercept", level="effect"), at_zero)[0, 1] > 0.99
    with pytest.raises(ur.ModelError, match="no group effects"):
        example("bayes", "wig").group_effects()


@pytest.mark.filterwarnings("ignore::unitreg.FitWarning")
def test_the_homicide_regressions_of_the_lep_paper():
    for family, expected in lep_tables.HOMICIDE.items():
        fit = ml(lep_tables.HOMICIDE_FORMULA, shared.table("bli2017"), family)
        found = fit.summary()
        assert_allclose(found.estimate, expected["estimate"], atol=1e-5, rtol=0, err_msg=family)
        assert_allclose(found.se, expected["se"], rtol=1e-4, err_msg=family)
        assert_allclose(found.p_value, [*expected["p_value"], np.nan], rtol=1e-3, err_msg=family)
        assert fit.gof()[list(expected["gof"])].to_dict() == pytest.approx(expected["gof"], abs=1e-5), family
        assert stats.kstest(fit.residuals(), "norm").statistic == pytest.approx(expected["gof"]["ks"], abs=1e-5)


def test_profile_intervals_end_where_the_likelihood_has_fallen_enough():
    fit = example("ml", "qlep")
    found = fit.summary(0.9, "profile")
    for label in ("scale(x)", "theta"):
        at_ends = fit.profile(label, found.loc[label, ["lower", "upper"]].tolist())
        assert_allclose(2 * (fit.loglik - at_ends), stats.chi2.ppf(0.9, 1), rtol=1e-4)
        assert fit.profile(label).max() == pytest.approx(fit.loglik, abs=0.01)
    with pytest.raises(ur.ModelError, match="positive"):
        fit.profile("theta", [-1])
    with pytest.raises(ur.ModelError, match="'wald', 'profile'"):
        fit.summary(interval="hdi")


def test_a_boundary_is_reported_as_one():
    data = ur.datasets.load("attenu").query("event == 19")
    fit = ml("accel ~ dist", data, "wig", link="inverse")
    found = fit.summary()
    assert found.loc[["gamma", "p"], "estimate"].tolist() == [0, 1] and found.loc["p", "upper"] == 1
    assert found.loc[["gamma", "p"], ["se", "z", "p_value"]].isna().all(axis=None)
    assert found.attrs["interval"]["gamma"] == "profile" and found.attrs["interval"]["lam"] == "wald"
    assert fit.summary(interval="wald").loc["gamma", ["lower", "upper"]].isna().all()
    assert np.isfinite(fit.predict()).all(axis=None) and fit.profile("gamma").argmax() == 0
    with pytest.warns(ur.FitWarning, match="gamma, at a boundary"):
        fit.warn()


@pytest.mark.parametrize("formula", ["y ~ 1", ["y ~ 1", "gamma ~ 1"]])
def test_p_follows_gamma(formula):
    rng = np.random.default_rng(1)
    y = rng.wald(1, 0.3, 3000) + rng.binomial(1, 0.5, 3000) * rng.chisquare(1, 3000) / 0.3
    fit = ml(formula, {"y": y}, "wig", link="inverse")
    found, typical, log_gamma = fit.summary(interval="wald").loc["p"], fit.regression.typical, fit.point[2]
    error = fit.optimum.standard_errors[2]
    expected = typical / (typical + np.exp(log_gamma + error * np.array([0, 1.959964, -1.959964])))
    assert_allclose(found[["estimate", "lower", "upper"]], expected, rtol=1e-6)
    assert_allclose(found.se, expected[0] * (1 - expected[0]) * error, rtol=1e-6)


def test_a_failed_search_gives_no_errors_or_intervals():
    good = example("ml", "wig")
    fit = MLFit(good.regression, replace(good.optimum, root=np.full((4, 4), np.nan), problems=("It is flat.",)))
    assert fit.summary().drop(columns="estimate").isna().all(axis=None) and "did not converge" in repr(fit)
    for kind in ("mean", "response"):
        found = fit.predict(kind=kind)
        assert found[["lower", "upper"]].isna().all(axis=None)
        assert_allclose(found.estimate, good.predict(kind=kind).estimate)


@pytest.mark.parametrize(("method", "name"), EVERY_FIT)
def test_every_fit_prints(method, name):
    fit = example(method, name)
    text, html = repr(fit), fit._repr_html_()
    assert all(label in text for label in fit.summary().index) and "120 used" in text and "<table" in html
    assert ("ignores them" in text) == (method == "ml") and "converge" in text and "did not converge" not in text
    assert any("continuous part" in note for note in fit.summary().attrs["notes"]) == (name == "inflated")


def test_names_stay_text_and_dropped_rows_are_counted():
    data = table().rename(columns={"x": "<b>x"}).assign(f=lambda d: d.f.replace({"b": "<script>\x1b[2J", "c": None}))
    fit = bayes("y ~ `<b>x` + f", data, "beta")
    assert "<b>" not in fit._repr_html_() and "<script>" not in fit._repr_html_() and "&lt;b&gt;x" in fit._repr_html_()
    assert "\x1b" not in repr(fit) and f"{data.f.isna().sum()} dropped" in repr(fit)


def test_printing_an_ml_fit_imports_nothing_heavy():
    script = (
        "import sys, unitreg as ur;"
        "fit = ur.Model('food_share ~ log(income)', ur.datasets.load('engel'), 'beta').fit_mle();"
        "repr(fit); fit.predict();"
        "print(*{'arviz', 'arviz_stats', 'xarray', 'scipy.stats', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "\n"


@pytest.mark.parametrize(("copies", "profiled"), [(1, True), (200, False)])
def test_printing_profiles_a_binding_constraint_only_on_small_data(copies, profiled):
    x = np.arange(8.0)
    data = pd.concat([pd.DataFrame({"x": x, "y": np.exp(x)})] * copies)
    with pytest.warns(ur.FitWarning, match="predictor reaches 0"):
        fit = ur.Model("y ~ x", data, "inverse_gaussian", link="inverse").fit_mle()
    assert np.isfinite(fit.summary().lower["x"]) == profiled
    asked = fit.summary(interval="profile").loc["x"]
    assert asked.lower < asked.estimate < asked.upper


@pytest.mark.parametrize("name", ["beta", "wig"])
def test_the_diagnostics_are_those_of_arvizs_summary(name):
    fit, columns = example("bayes", name), ["ess_bulk", "ess_tail", "r_hat"]
    theirs = az.summary(fit.idata, round_to="none").rename(index=lambda label: label.removeprefix("coef[").rstrip("]"))
    ours = fit.summary().rename(index=lambda label: label.rstrip("]"))
    np.testing.assert_allclose(ours[columns], theirs.loc[ours.index, columns], rtol=1e-4)


def test_one_chain_reports_no_r_hat():
    fit = ur.Model("y ~ x", table(), "beta").fit(chains=1, draws=2000, seed=1)
    assert fit.converged and fit.summary().r_hat.isna().all()
    assert "R-hat needs two chains" in " ".join(repr(fit).split())
    assert not {"nan", "r_hat"} & set(repr(fit).lower().replace(",", " ").split())
