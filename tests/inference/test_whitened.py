"""The sampler's density is exactly the declared posterior, whatever its coordinates."""

import numpy as np
import pytest
from scipy import stats

import unitreg as ur
from tests.inference.cases import CASES, cholesky, model
from unitreg.inference import log_prior
from unitreg.inference.geometry.constraints import possibly_least
from unitreg.inference.geometry.coordinates import Geometry
from unitreg.inference.geometry.log_posterior import LogPosterior
from unitreg.inference.geometry.whitened import Whitened
from unitreg.inference.problem import Problem
from unitreg.predictions.blocks import pointwise


def declared(regression, values):
    """The log posterior of a flat vector, from the NumPy likelihood and SciPy's multivariate normal."""
    design = regression.design
    rows = regression.conditional(values).pointwise(design.y, design.censoring)
    total = np.sum(rows if design.weights is None else design.weights * rows) + sum(
        log_prior(regression, values).values()
    )
    for placed in regression.priors.values():
        entry = values[placed.index]
        total += {"positive": entry, "share": stats.logistic.logpdf(entry)}.get(placed.on, 0)
    for term in regression.layout.terms:
        factor = cholesky(term, values)
        total += stats.multivariate_normal(cov=factor @ factor.T).logpdf(np.transpose(term.by_effect(values))).sum()
    return total


def differences(function, z, step=1e-5):
    moves = step * np.eye(len(z))
    return (function(z + moves) - function(z - moves)) / (2 * step)


@pytest.mark.parametrize("name", CASES)
def test_density_and_gradient(name):
    regression = model(name).regression
    problem, rng = Problem(regression), np.random.default_rng(1)
    geometry = Geometry.of(LogPosterior(problem))
    if not geometry.near_bound:
        geometry = geometry.straightened(1)
    geometry = geometry.rewhitened(rng.normal(size=(600, regression.layout.n_global)))
    whitened = Whitened(geometry)
    values, gradient = whitened.log_density(whitened.x), whitened.tape.gradient(logp=True)
    gaps = []
    for z in rng.normal(size=(6, regression.layout.size)):
        found, slopes = values(z[None])[0], differences(values, z)
        gaps.append(found[0] - declared(regression, problem.raw(found[1:])) - np.linalg.slogdet(slopes[:, 1:])[1])
        np.testing.assert_allclose(gradient(z[None])[0], [found[0], *slopes[:, 0]], rtol=1e-5, atol=1e-6)
        np.testing.assert_allclose(whitened.tape.interpreted(whitened.x, logp=True)(z[None])[0], found, rtol=1e-9)
    assert np.ptp(gaps) < 1e-5


def test_the_spreads_of_an_uncentred_slope_are_centred():
    geometry = Geometry.of(LogPosterior(Problem(model("uncentred slope").regression)))
    assert all(spreads.mixing for spreads in geometry.spreads.values())
    assert geometry.spread_ridges and geometry.group_means


@pytest.mark.parametrize(
    ("formula", "link"),
    [
        (["y ~ x + (1 + x|outer/inner) + (1|crossed)", "theta ~ (1|outer)"], "log"),
        ("y ~ x + (1|inner) + (1|many)", "log"),
        ("y ~ x * C(few) + C(inner)", "log"),
        ("y ~ x + C(few)", "inverse"),
    ],
)
def test_rows_in_any_order_and_sparse_columns_give_numpys_density(formula, link):
    rng, rows = np.random.default_rng(0), 2500
    inner, x = np.minimum(rng.geometric(0.02, rows), 150), rng.normal(size=rows)
    levels = {"inner": inner, "outer": inner % 7, "crossed": rng.integers(9, size=rows), "few": inner % 3}
    data = {"y": rng.gamma(5, np.exp(0.1 * x)), "x": x, "many": rng.integers(700, size=rows), "w": 1 + inner % 2}
    regression = ur.Model(formula, data | levels, "gamma", link=link, weights="w").regression
    whitened, size = Whitened(Geometry.of(LogPosterior(Problem(regression)))), regression.layout.size
    z, move = rng.normal(size=(2, size)), 1e-5 * rng.normal(size=size)
    x = whitened.tape.values(whitened.x)(z)
    exact = pointwise(regression, whitened.problem.raw(x), slice(None)) @ regression.design.weights
    np.testing.assert_allclose(whitened.geometry.posterior.rows(x)[:, 0], exact, rtol=1e-10)
    found = whitened.gradient(z)
    np.testing.assert_allclose(found[:, :1], whitened.tape.interpreted(logp=True)(z), rtol=1e-10)
    np.testing.assert_allclose(
        2 * found[:, 1:] @ move, whitened.heights(z + move) - whitened.heights(z - move), rtol=1e-4
    )
    if link == "inverse":
        few = possibly_least(whitened.problem.whole)
        assert few.rows == 6 and np.allclose(
            few.predictors(x)["mu"].min(axis=1), regression.smallest(whitened.problem.raw(x))
        )


@pytest.mark.parametrize(("family", "link"), [("beta", "logit"), ("wig", "inverse")])
def test_the_mode_of_many_rows_is_the_same_by_machine_code(family, link):
    x = np.random.default_rng(0).normal(size=16_000)
    y = np.random.default_rng(1).beta(4 + x.clip(-3, 3) / 3, 30)
    problem = Problem(ur.Model("y ~ x", {"x": x, "y": y}, family, link=link).regression)
    quick, plain = (Geometry.of(LogPosterior(problem), native) for native in (True, False))
    assert quick.posterior.compiled and not plain.posterior.compiled
    gap = quick.mode.x - plain.mode.x
    assert gap @ plain.mode.curvature @ gap < 0.04  # each stops within 0.1 standard deviations
    exact = plain.posterior.likelihood(plain.mode.x).curvature
    np.testing.assert_allclose(quick.posterior.rows.expansion(plain.mode.x).curvature, exact, atol=1e-5 * exact.max())
