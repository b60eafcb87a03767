"""Results by quadrature on a large fit, against the same fit's results from all its draws."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

import unitreg as ur
from tests.inference.test_polynomial import MODELS, model, table
from unitreg.predictions.quadrature import Quadrature

pytestmark = pytest.mark.filterwarnings("ignore::unitreg.FitWarning")


def both(fit):
    return fit, type(fit)(fit.regression, replace(fit.draws, exact=True))


@cache
def fits(name):
    return both(model(name).fit(seed=1))


def assert_within_monte_carlo_error(found, exact):
    """The ends from 4,000 draws are off by about 0.04 standard deviations, and at times by three times that."""
    gaps = (found - exact).div((exact.upper - exact.lower) / 3.92 + 1e-12, axis=0).to_numpy()
    assert np.abs(gaps).max() < 0.2 and np.sqrt(np.square(gaps).mean()) < 0.07


@pytest.mark.parametrize("name", MODELS)
def test_predictions(name):
    (quick, exact), new = fits(name), table()[:40]
    for request in ({"q": 0.5}, {"q": 0.9}, {"kind": "mean"}, {"kind": "mean", "groups": "none"}):
        found = quick.predict(new, **request)
        if name != "groups" or "groups" not in request:  # the mean of five groups has heavy tails
            assert found.attrs["rows_by_quadrature"] > 30
        assert_within_monte_carlo_error(found, exact.predict(new, **request))
    assert_within_monte_carlo_error(quick.exceedance(0.6, new), exact.exceedance(0.6, new))
    found = quick.predict(new, kind="response")
    assert found.attrs["rows_by_quadrature"] > 30
    assert_allclose(found, exact.predict(new, kind="response"), rtol=1e-3)
    assert_allclose(quick.predict(new[3:4], q=0.9), quick.predict(new, q=0.9)[3:4], rtol=4e-5)  # that of tabulation


@pytest.mark.parametrize("name", MODELS)
def test_leaving_out(name):
    quick, exact = fits(name)
    found, expected = (fit.loo(subsample=60) for fit in (quick, exact))
    assert_allclose(found.elpd_i, expected.elpd_i, atol=2e-4)
    assert_allclose(found.p_loo_i, expected.p_loo_i, rtol=0.1, atol=1e-6)
    if name != "censored":
        found, expected = (fit.prediction_error(subsample=60).predictions for fit in (quick, exact))
        assert_allclose(found, expected, rtol=2e-3)


def test_kfold_scores_and_effects():
    quick, exact = both(ur.Model("share ~ x * z", table()[:6000], "qlep").fit(seed=1))
    found, expected = (fit.effects("x", q=[0.5, 0.9], by=table().g[:6000] > 1) for fit in (quick, exact))
    assert (np.abs(found - expected).max(axis=1) < 0.01 * (expected.upper - expected.lower)).all()
    found, expected = (fit.kfold(2, seed=1) for fit in (quick, exact))
    assert abs(found.elpd - expected.elpd) < 0.5  # the refits have their own Monte Carlo error


def test_hard_rows_keep_all_the_draws():
    quick, exact = both(ur.Model("share ~ x + rare + (1|g)", table(), "qlep").fit(seed=1))
    new = table()[:8].assign(x=[0, 0, 0, 0, 300, 0, 0, 0], g=[0, 1, 2, 3, 4, 99, 0, 1])
    found, expected = quick.predict(new), exact.predict(new)
    assert found.attrs["rows_by_quadrature"] == 2
    assert_allclose(found[:6], expected[:6], rtol=1e-12)


def test_the_nodes_have_the_draws_moments():
    fit = fits("weak gamma")[0]
    rule, blocks = Quadrature.of(fit.regression, fit.samples), fit.regression.design.take([0]).blocks
    nodes, draws = rule.predictors(blocks, "known")[0], fit.regression.layout.predictors(blocks, fit.samples)
    ours, theirs = (np.hstack([eta["mu"], eta["lam"]]).T for eta in (nodes, draws))
    assert_allclose(ours @ rule.weights, theirs.mean(axis=1), rtol=1e-9)
    assert_allclose(np.cov(ours, aweights=rule.weights, ddof=0), np.cov(theirs, ddof=0), rtol=5e-3)
