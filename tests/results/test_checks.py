from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

import unitreg as ur
from tests.results.example_fits import bayes, example, ml, table
from unitreg.predictions.residuals import log_tails
from unitreg.results import BayesFit, MLFit, QuantilePaths
from unitreg.validation.checks import Calibration

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def wrapped():
    """A right model with point masses and censoring on both sides."""
    rng, n = np.random.default_rng(2), 20_000
    x, limit = rng.normal(size=n), rng.uniform(0.2, 0.8, n)
    y = np.select([rng.random(n) < 0.1, rng.random(n) < 0.2], [0.0, 1.0], expit(x / 2 + rng.logistic(size=n) / 3))
    side = np.where(np.arange(n) % 2, np.where(y > limit, "right", "none"), np.where(y <= limit, "left", "none"))
    data = pd.DataFrame({"x": x, "y": np.where(side == "none", y, limit), "side": side})
    return ml("y ~ x", data, "unit_logistic", tau=0.8, inflated=True, censored="side")


def test_the_share_below_is_right_under_inflation_and_censoring(wrapped):
    assert wrapped.share_below == pytest.approx(0.8, abs=0.01) and not wrapped.concerns()


def test_randomised_residuals_of_a_right_model_have_their_laws(wrapped):
    assert stats.kstest(wrapped.residuals(), "norm").pvalue > 0.01
    assert stats.kstest(wrapped.residuals("cox_snell"), "expon").pvalue > 0.01
    assert wrapped.residuals().equals(wrapped.residuals()) and not wrapped.residuals().equals(wrapped.residuals(seed=1))
    assert_allclose(np.logaddexp(*log_tails(wrapped.regression, wrapped.samples[:3], 0)), 0, atol=1e-12)


def test_residuals_are_exact_far_into_both_tails():
    fit = ml("amount ~ 1", table(), "lognormal")
    y = np.r_[1e-90, 1e90, table().amount.iloc[2:]]
    far = MLFit(fit.regression.with_response(y), fit.optimum)
    expected = (np.log(y) - fit.point[0]) / np.exp(fit.point[1])
    assert_allclose(far.residuals(), expected, rtol=1e-9)
    assert_allclose(far.residuals("cox_snell"), -stats.norm.logsf(expected), rtol=1e-9)
    assert far.residuals().index.equals(table().index)
    qlep = example("ml", "qlep")
    extreme = qlep.regression.with_response(np.resize([1e-300, 1 - 1e-16], 120))
    assert np.isfinite(MLFit(extreme, qlep.optimum).residuals()).all()


def test_the_share_below_counts_weights():
    fit = ml("y ~ x", table(), "kumaraswamy", tau=0.3, weights="w")
    assert fit.share_below == pytest.approx(np.average(table().y <= fit.predict().estimate, weights=table().w))
    assert example("ml", "beta").share_below is None


def test_a_miss_must_be_both_real_and_large():
    assert not Calibration(0.5, 0.51, 1e6).fails and not Calibration(0.5, 0.7, 20).fails
    for tau in (0.1, 0.5, 0.9):
        lower, upper = stats.binom.interval(0.99, 200, tau)
        found = [Calibration(tau, k / 200, 200).fails for k in (lower - 1, lower, upper, upper + 1)]
        assert found == [True, False, False, True]


@pytest.mark.parametrize("method", [bayes, ml])
def test_a_family_that_misses_its_quantile_warns(method):
    data = ur.datasets.load("engel")
    fit = method("food_share ~ log(income)", data, "qlep", tau=0.9)
    with pytest.warns(ur.FitWarning, match="of the rows lie below.*compare"):
        fit.warn()
    below = (data.food_share <= fit.predict().estimate).sum()
    assert fit.share_below == pytest.approx(below / len(data)) and below > stats.binom.ppf(0.995, len(data), 0.9)


def test_aliased_terms_and_sampling_problems_warn():
    with pytest.warns(ur.FitWarning, match="copy.*the prior alone separates"):
        bayes("y ~ x + copy", table().assign(copy=lambda d: 2 * d.x), "beta").warn()
    good = example("bayes", "beta")
    bad = BayesFit(good.regression, replace(good.draws, problems=("The chains disagree.",)))
    with pytest.warns(ur.ConvergenceWarning, match="chains disagree"):
        bad.warn()
    assert not bad.converged and "chains converged" not in repr(bad)


def test_paths_recover_slopes_that_differ_between_the_tails():
    rng, n = np.random.default_rng(0), 4000
    x = rng.integers(0, 2, n)
    data = {"x": x, "y": expit(rng.logistic(size=n) * np.where(x, 0.6, 0.3))}
    paths = QuantilePaths({tau: ml("y ~ x | x", data, "unit_logistic", tau=tau) for tau in (0.9, 0.1, 0.5)})
    slopes = paths.summary().xs("x", level="term")
    assert list(paths) == [0.1, 0.5, 0.9] and (abs(slopes.estimate - 0.3 * np.log([1 / 9, 1, 9])) < 3 * slopes.se).all()
    found = paths.predict({"x": [0, 1]})
    assert found.index.tolist()[2:4] == [(0, 0.9), (1, 0.1)] and found.index.names[-1] == "tau"
    assert found.estimate[1, 0.9] == pytest.approx(paths[0.9].predict({"x": 1}).estimate[0], rel=1e-12)
    assert paths.crossings().empty and not paths.concerns() and "no quantiles cross" in repr(paths)


def test_crossings_are_listed_and_warned_of():
    low, high = ml("y ~ x", table(), "johnson_sb", tau=0.45), ml("y ~ z", table(), "johnson_sb", tau=0.55)
    paths = QuantilePaths({0.45: low, 0.55: high})
    assert paths.crossings().index.equals(table().index[low.predict().estimate > high.predict().estimate])
    assert len(paths.crossings({"x": [-3, 3], "z": [2, 2]})) == 1
    with pytest.warns(ur.FitWarning, match="tau 0.45 and 0.55 cross in rows"):
        paths.warn()
