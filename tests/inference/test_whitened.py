"""The sampler's density is exactly the declared posterior, whatever its coordinates."""

import numpy as np
import pytest
from scipy import stats

from tests.inference.cases import CASES, cholesky, model
from unitreg.inference import log_prior
from unitreg.inference.geometry.coordinates import Geometry
from unitreg.inference.geometry.mode import LogPosterior
from unitreg.inference.geometry.whitened import Whitened
from unitreg.inference.problem import Problem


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
