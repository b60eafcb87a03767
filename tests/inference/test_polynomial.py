"""The polynomial that stands in for many rows: right where it is used, and rejected where it would not be."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import unitreg as ur
from tests.inference.simulated import qlep_draws, wig_draws
from unitreg.inference.geometry import polynomial
from unitreg.inference.samplers import approximation
from unitreg.predictions.blocks import pointwise

pytestmark = pytest.mark.filterwarnings("ignore::unitreg.FitWarning")


@cache
def table(rows=12_000):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=rows), "z": rng.normal(size=rows), "g": rng.integers(5, size=rows)})
    mu = np.exp(0.3 * data.x)
    data["share"] = qlep_draws(rng, expit(0.5 * data.x + 0.1 * data.g), 3, 0.5)
    data["inflated"] = data.share.where(rng.random(rows) > 0.3, 0.0)
    data["amount"], data["inverse"] = wig_draws(rng, mu, 4 * mu, mu), wig_draws(rng, 1 / (1 + 0.1 * data.x), 4, 1)
    return data.assign(over=rng.random(rows) < 0.2, count=rng.integers(1, 4, rows), rare=np.arange(rows) < 4)


MODELS = {
    "sub-model": ("share ~ x + g | z", "qlep", {"weights": "count"}),
    "masses": ("inflated ~ x", "beta", {"inflated": True}),
    "censored": ("amount ~ x + offset(z / 100)", "lognormal", {"censored": {"right": "over"}}),
    "groups": ("share ~ x + (1|g)", "unit_logistic", {}),
    "smooth": ("amount ~ s(x, k=4)", "gamma", {}),
    "weak p": ("amount ~ x", "wig", {}),
    "weak gamma": ("inverse ~ x", "wig", {"link": "inverse"}),
}


def model(name):
    formula, family, options = MODELS[name]
    return ur.Model(formula, table(), family, **options)


@pytest.mark.parametrize("name", MODELS)
def test_the_stated_error_is_that_of_numpys_likelihood(name, monkeypatch):
    made, fitted = [], polynomial.fit_polynomial
    monkeypatch.setattr(approximation, "fit_polynomial", lambda *a: made.append((a[0], fitted(*a))) or made[0][1])
    fit = model(name).fit(seed=1)
    assert fit.converged and 0 < fit.polynomial_error < 0.005
    assert f"polynomial in place of the rows, whose error is {fit.polynomial_error:.1g} sd" in str(fit)
    (geometry, found), values, weights = made[0], fit.samples[7::40], fit.regression.design.weights
    exact = pointwise(fit.regression, values, slice(None)) @ (np.ones(len(table())) if weights is None else weights)
    x = np.array([geometry.posterior.problem.standardised(row) for row in values])
    assert np.std(exact - found(x)) < 2 * fit.polynomial_error


@pytest.mark.parametrize("name", ["sub-model", "groups", "weak gamma"])
def test_the_posterior_is_that_of_the_rows(name):
    quick, exact = (model(name).fit(seed=2, exact=exact) for exact in (False, True))
    assert quick.polynomial_error and exact.polynomial_error is None and "polynomial" not in str(exact)
    ours, theirs = quick.summary(0.8), exact.summary(0.8)
    for end in ("estimate", "lower", "upper"):  # each has a Monte Carlo error of about 0.02 of the width
        assert ((ours[end] - theirs[end]).abs() < 0.08 * (theirs.upper - theirs.lower)).all()


def hard(name):
    data = table()
    if name == "a rare level":
        return ur.Model("share ~ x + rare", data, "qlep")
    if name == "an outlier":
        return ur.Model("share ~ x + z", data.assign(z=data.z.where(data.index > 0, 500)), "qlep")
    if name == "a link's limit":
        mu = 1 / (data.x - data.x.min() + 1e-3)
        y = np.random.default_rng(1).gamma(0.5, 2 * mu)
        return ur.Model("y ~ x", data.assign(y=y), "gamma", link="inverse")
    return model("weak gamma")


@pytest.mark.parametrize("name", ["a rare level", "an outlier", "a link's limit", "a weak gamma"])
def test_the_check_rejects_it(name, monkeypatch):
    """With the earlier guards off, and no allowance for a ridge, only the exact density is left to object."""
    rejections, check = [], approximation.checked_error

    def recorded(whitened, x):
        try:
            return check(whitened, x)
        except approximation.Rejected as error:
            rejections.append(error)
            raise

    monkeypatch.setattr("unitreg.inference.samplers.nuts.checked_error", recorded)
    monkeypatch.setattr(approximation, "worth_trying", lambda _: True)
    monkeypatch.setattr(polynomial, "MOST_ERROR", np.inf)
    monkeypatch.setattr(polynomial, "_weak", lambda _: None)
    monkeypatch.setattr(polynomial, "_entries", lambda geometry: np.arange(geometry.posterior.layout.size))
    assert hard(name).fit(seed=1).polynomial_error is None
    assert len(rejections) == (name != "a link's limit")  # there the density is already 0 at some of the design points


@pytest.mark.parametrize("name", ["a rare level", "an outlier", "a link's limit"])
def test_a_hard_model_is_sampled_on_its_rows(name):
    fit = hard(name).fit(seed=1)
    assert fit.converged and fit.polynomial_error is None


@pytest.mark.filterwarnings("ignore::unitreg.ConvergenceWarning")
def test_exact_reaches_every_refit_and_prediction(monkeypatch, tmp_path):
    small = ur.Model("share ~ x", table(), "qlep")
    quick = small.fit(seed=1, method="laplace")
    quick.save(tmp_path / "quick.nc")
    assert ur.load(tmp_path / "quick.nc").polynomial_error == quick.polynomial_error > 0
    monkeypatch.delattr(approximation, "approximated")
    monkeypatch.delattr("unitreg.predictions.quadrature.Quadrature.of")
    small.fit(150, seed=1, exact=True).save(tmp_path / "exact.nc")
    fit = ur.load(tmp_path / "exact.nc")
    assert not fit.predict(table()[:5]).attrs and np.isfinite(fit.kfold(2, seed=1).elpd + fit.loo(subsample=50).elpd)
    assert small.fit(seed=1, method="laplace", exact=True).polynomial_error is None
    assert small.fit_quantiles([0.5], draws=150, exact=True)[0.5].polynomial_error is None
