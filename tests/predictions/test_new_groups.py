"""Integrals over a new group's effects, against closed forms and brute-force quadrature on the same draws."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import special, stats

import unitreg as ur
from tests.results.example_fits import example, table
from tests.results.validation_data import bayes
from unitreg.families import FAMILIES
from unitreg.predictions.new_groups import Marginal
from unitreg.regression import Conditional, specify
from unitreg.validation.refits import Fold, Refitter, with_new_levels
from unitreg.validation.scores import log_predictive

pytestmark = pytest.mark.filterwarnings("error")


@cache
def tight():
    """Six groups of five rows and three of one, some 100 times as far apart as they are wide."""
    rng, g = np.random.default_rng(0), np.r_[np.repeat(np.arange(6), 5), 6, 7, 8]
    data = pd.DataFrame({"g": g, "y": np.exp(2 * rng.normal(size=9)[g] + 0.02 * rng.normal(size=len(g)))})
    return bayes("y ~ (1|g)", data, "lognormal", draws=250)


def new_group(regression, values):
    """The log-normal model's law for a new group, at each draw."""
    centre, sigma, sd = regression.report(values).T[..., None]
    return stats.lognorm(np.hypot(sigma, sd), scale=np.exp(centre))


def test_kfold_scores_tight_groups_as_the_closed_form_does():
    fit = tight()
    result, y = fit.kfold(3, by="g", workers=1), fit.regression.design.y
    for number in range(3):
        rows = np.flatnonzero(result.folds == number)
        law = new_group(fit.regression, Refitter.of(fit.regression, fit.draws).without(Fold(number, rows, 1.0)).values)
        assert_allclose(result.elpd_i[rows], np.log(law.pdf(y[rows]).mean(axis=0)), atol=0.005)


def test_loo_of_a_one_row_group_is_that_of_a_refit():
    fit = tight()
    with warnings.catch_warnings(action="ignore", category=ur.FitWarning):  # of rows in the other groups
        result, errors = fit.loo(), fit.prediction_error()
    densities = new_group(fit.regression, fit.samples).pdf(fit.regression.design.y[30:])
    assert (result.pareto_k[30:] < result.good_k).all()
    assert_allclose(result.elpd_i[30:], -np.log((1 / densities).mean(axis=0)), atol=0.03)
    values = Refitter.of(fit.regression, fit.draws).without(Fold.of_row(32)).values
    exact = np.log(new_group(fit.regression, values).pdf(fit.regression.design.y[32]).mean())
    assert result.elpd_i[32] == pytest.approx(exact, abs=0.15)
    mean = np.median(new_group(fit.regression, values).mean())
    assert np.log(errors.predictions[32]) == pytest.approx(np.log(mean), abs=0.4)


def test_a_new_groups_response_and_exceedance_match_the_closed_form():
    fit, new = tight(), pd.DataFrame({"g": [99]})
    law = new_group(fit.regression, fit.samples)
    for level in (0.95, 0.99999):
        ends = fit.predict(new, kind="response", level=level).to_numpy()[0]
        expected = special.ndtri([0.5, (1 - level) / 2, (1 + level) / 2])
        assert_allclose(special.ndtri(law.cdf(ends).mean(axis=0)), expected, atol=0.005)
    thresholds = np.exp([-15, 0, 5, 15, 60])
    found = fit.exceedance(thresholds, new)
    assert_allclose(found.estimate, law.sf(thresholds).mean(axis=0), rtol=0.01)
    assert found.estimate.between(found.lower, found.upper).all()


def test_slopes_nested_crossed_and_submodel_terms_are_all_integrated():
    rng = np.random.default_rng(1)
    data = table().assign(amount=lambda d: d.amount.where(d.x < 1.5, 0.0), side=lambda d: d.side.where(d.x < 1, "none"))
    formulas = ["amount ~ x + (1 + x|g) + (1|g:f) + (1|w)", "sigma ~ (1|g)", "zero ~ (1|g)"]
    regression = specify(formulas, data, "lognormal", inflated=True, censored="side")
    layout = regression.layout
    values = 0.2 * rng.normal(size=(200, layout.size))
    values[:, layout.fixed["sigma"]] -= 3
    held = with_new_levels(regression, lambda term: np.full(len(data), term.name != "w"))
    named = dict(zip(layout.labels, regression.report(values).T[..., None], strict=True))
    x, y, side = data.x.to_numpy(), data.amount.to_numpy(), regression.design.censoring
    a, b = named["sd(Intercept|g)"], named["sd(x|g)"] * x
    variance = a**2 + b**2 + 2 * named["cor(Intercept,x|g)"] * a * b + named["sd(Intercept|g:f)"] ** 2
    mean = named["Intercept"] + named["x"] * x + values[:, layout.terms[2].coefficients][:, data.w - 1]
    z, weights = special.roots_hermitenorm(40)
    z, weights = z[:, None, None], weights / weights.sum()
    sigma = np.exp(named["sigma_Intercept"] + named["sigma_sd(Intercept|g)"] * z)
    zero = np.tensordot(weights, special.expit(named["zero_Intercept"] + named["zero_sd(Intercept|g)"] * z), 1)
    law = stats.lognorm(np.sqrt(variance + sigma**2), scale=np.exp(mean))
    inside = np.tensordot(weights, np.select([side < 0, side > 0], [law.cdf(y), law.sf(y)], law.pdf(y)), 1)
    exact = np.where(y == 0, zero, (1 - zero) * inside + zero * (side < 0)).mean(axis=0)
    rows = np.arange(0, 120, 4)
    assert (y[rows] == 0).any() and {-1, 0, 1} == set(side[rows])
    assert_allclose(log_predictive(held, values, rows), np.log(exact[rows]), atol=0.015)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_familys_integral_matches_a_fine_grid(family):
    likelihood, rng = specify("y ~ 1", table(), family).likelihood, np.random.default_rng(0)
    log_shapes, y = np.repeat([-3.0, 3.0], 2), np.tile([0.3, 0.97], 2)  # one of the shapes makes the law narrow
    means = {name: log_shapes + 0.1 * rng.normal(size=(10, 1)) for name in likelihood.shape_names}
    means["mu"], sd = 1 + 0.3 * rng.normal(size=(10, 4)), np.exp(0.2 * rng.normal(size=(10, 4)))
    # A narrow law is a spike along mu, under 0.001 wide for unit_chen, so the grid is densest at the response.
    eta = likelihood.link.forward(y) + 1e-4 * np.sinh(np.linspace(-12.5, 12.5, 2001))[:, None, None]
    heights = np.exp(Conditional(likelihood, means | {"mu": eta}).logpdf(y)) * stats.norm.pdf(eta, means["mu"], sd)
    exact = np.trapezoid(np.nan_to_num(heights), eta, axis=0).sum(axis=0)
    found = Marginal(likelihood, means, {"mu": sd}).log_draws(lambda law, rows: law.logpdf(y[rows]), np.arange(4))
    assert_allclose(np.exp(found).sum(axis=0), exact, rtol=0.01)


def test_new_groups_need_no_column():
    fit, new = example("bayes", "groups"), pd.DataFrame({"x": [0.0, 0.0, np.nan]}, list("abc"))
    named = new.assign(g=["u", "v", "w"])
    for kind in ("quantile", "response"):
        assert_frame_equal(fit.predict(new, kind, groups="new"), fit.predict(named, kind))
    assert_frame_equal(fit.exceedance(0.5, new, groups="new"), fit.exceedance(0.5, named))
    assert_frame_equal(
        ur.results.QuantilePaths({0.5: fit}).predict(new, groups="new"),
        fit.predict(named, q=[0.5]).rename_axis([None, "tau"]),
    )
    apart, together = (
        np.corrcoef(fit.simulate(rows, 4000, 0, "new")[:, :2].T)[0, 1] for rows in (new, new.assign(g="g0"))
    )
    assert apart == pytest.approx(np.corrcoef(fit.simulate(named, 4000, 0)[:, :2].T)[0, 1], abs=0.06)
    assert together > apart + 0.1
    assert list(new) == ["x"]
    with pytest.raises(ur.DataError, match="no column 'g'"):
        fit.predict(new)
