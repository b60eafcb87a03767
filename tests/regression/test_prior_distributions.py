"""Each of PyMC's continuous distributions as a prior, in each of its parameterisations, against SciPy."""

import math

import numpy as np
import pytest
from pymc.distributions import continuous
from scipy import stats

import unitreg as ur
from tests.inference import cases
from unitreg.inference import log_prior
from unitreg.inference.prior_density import density_program
from unitreg.priors.prior import as_prior
from unitreg.sampling import sample_prior


class Kumaraswamy(stats.rv_continuous):
    def _pdf(self, x):
        return 6 * x * (1 - x**2) ** 2

    def _cdf(self, x):
        return 1 - (1 - x**2) ** 3


class VonMises(stats.rv_continuous):
    """SciPy's, on PyMC's interval (-pi, pi)."""

    def _pdf(self, x):
        return stats.vonmises.pdf(x, 3, 0.5)

    def _cdf(self, x):
        return stats.vonmises.cdf(x, 3, 0.5) - stats.vonmises.cdf(-math.pi, 3, 0.5)


LAWS = {
    "AsymmetricLaplace(kappa=2, mu=1, b=3)": stats.laplace_asymmetric(2, 1, 1 / 3),
    "AsymmetricLaplace(q=0.8, mu=1, b=3)": stats.laplace_asymmetric(2, 1, 1 / 3),
    "Beta(mu=0.4, sigma=0.2)": stats.beta(2, 3),
    "Beta(mu=0.4, nu=5)": stats.beta(2, 3),
    "Beta(0.5, 0.5)": stats.beta(0.5, 0.5),
    "Cauchy(1, 2)": stats.cauchy(1, 2),
    "ChiSquared(3)": stats.chi2(3),
    "ExGaussian(1, 2, nu=3)": stats.exponnorm(1.5, 1, 2),
    "ExGaussian(1, 2, nu=0.08)": stats.exponnorm(0.04, 1, 2),
    "Exponential(scale=2)": stats.expon(0, 2),
    "Exponential": stats.expon(),
    "Gamma(0.5, 2)": stats.gamma(0.5, 0, 0.5),
    "Gumbel(1, 2)": stats.gumbel_r(1, 2),
    "HalfCauchy(3)": stats.halfcauchy(0, 3),
    "HalfNormal(tau=0.25)": stats.halfnorm(0, 2),
    "HalfStudentT(1, lam=0.25)": stats.halfcauchy(0, 2),
    "InverseGamma(mu=1, sigma=1)": stats.invgamma(3, 0, 2),
    "InverseGamma(3)": stats.invgamma(3),
    "Kumaraswamy(2, 3)": Kumaraswamy(a=0, b=1)(),
    "Laplace(1, 2)": stats.laplace(1, 2),
    "Logistic": stats.logistic(),
    "LogNormal(mu=1, tau=4)": stats.lognorm(0.5, 0, math.e),
    "Moyal(1, 2)": stats.moyal(1, 2),
    "Normal": stats.norm(),
    "Pareto(3, 2)": stats.pareto(3, 0, 2),
    "SkewNormal(alpha=-3, mu=1, tau=0.25)": stats.skewnorm(-3, 1, 2),
    "SkewStudentT(3, 5, mu=1, sigma=2)": stats.jf_skew_t(3, 5, 1, 2),
    "SkewStudentT(3, 5, lam=0.25)": stats.jf_skew_t(3, 5, 0, 2),
    "StudentT(4, lam=0.25)": stats.t(4, 0, 2),
    "Triangular(1, 5, 2)": stats.triang(0.25, 1, 4),
    "Triangular(1, 5, 1)": stats.triang(0, 1, 4),
    "Triangular(-1, 5, 5)": stats.triang(1, -1, 6),
    "Triangular": stats.triang(0.5),
    "TruncatedNormal(1, 2)": stats.norm(1, 2),
    "TruncatedNormal(1, 2, lower=0)": stats.truncnorm(-0.5, np.inf, 1, 2),
    "TruncatedNormal(1, 2, upper=0)": stats.truncnorm(-np.inf, -0.5, 1, 2),
    "TruncatedNormal(1, 2, lower=-1e999, upper=3)": stats.truncnorm(-np.inf, 1, 1, 2),
    "TruncatedNormal(1, tau=0.25, lower=2, upper=3)": stats.truncnorm(0.5, 1, 1, 2),
    "TruncatedNormal(-40, 2, lower=1)": stats.truncnorm(20.5, np.inf, -40, 2),
    "Uniform": stats.uniform(),
    "VonMises(0.5, 3)": VonMises(a=-math.pi, b=math.pi)(),
    "Wald(2)": stats.invgauss(2),
    "Wald(mu=2, lam=4, alpha=1)": stats.invgauss(0.5, 1, 4),
    "Wald(mu=2, phi=2)": stats.invgauss(0.5, 0, 4),
    "Wald(lam=4, phi=2)": stats.invgauss(0.5, 0, 4),
    "Weibull(0.7, 3)": stats.weibull_min(0.7, 0, 3),
}
QUICK = ("Triangular(1, 5, 1)", "TruncatedNormal(1, 2, upper=0)", "VonMises(0.5, 3)", "Wald(mu=2, lam=4, alpha=1)")
REFUSED = ("Interpolated", "LogitNormal", "PolyaGamma", "Rice")
pytestmark = pytest.mark.filterwarnings("ignore::unitreg.FitWarning")


def test_every_distribution_is_tried_or_refused():
    assert {as_prior(text).name for text in LAWS} == set(continuous.__all__) - {*REFUSED, "Flat", "HalfFlat"}
    for name in REFUSED:
        with pytest.raises(ur.ModelError, match=f"{name} cannot be a prior here, since"):
            ur.Model("share ~ x", cases.table(), "beta", priors={"x": name})


@pytest.mark.parametrize("text", LAWS)
def test_support_density_and_slope(text):
    prior, law = as_prior(text), LAWS[text]
    assert prior.support == pytest.approx(law.support())
    x = law.ppf([0.01, 0.3, 0.6, 0.99])
    found = density_program(prior).bind(prior.arguments, ["logp", "d:value", "d:value:value"])({"value": x})
    step = 1e-5 * np.minimum(np.minimum(x - law.support()[0], law.support()[1] - x), 1)
    np.testing.assert_allclose(found["logp"], law.logpdf(x), atol=1e-9)
    slope = (law.logpdf(x + step) - law.logpdf(x - step)) / (2 * step)
    np.testing.assert_allclose(found["d:value"], slope, rtol=1e-5, atol=1e-5)
    assert np.isfinite(found["d:value:value"]).all()


@pytest.mark.parametrize("text", [pytest.param(text, marks=() if text in QUICK else pytest.mark.slow) for text in LAWS])
def test_draws_on_a_coefficient_and_on_a_shape(text):
    """The coefficient of a column of zeros keeps its prior. The shape's posterior is summed on a grid."""
    law, data = LAWS[text], cases.table(12).assign(nil=0.0)
    if law.support()[0] < 0:
        with pytest.raises(ur.ModelError, match="sigma is positive"):
            ur.Model("amount ~ nil", data, "lognormal", priors={"sigma": text})
    priors = {"Intercept": "Normal(3, 1)", "nil": text} | ({"sigma": text} if law.support()[0] >= 0 else {})
    model = ur.Model("amount ~ nil", data, "lognormal", priors=priors)
    prior, posterior = sample_prior(model.regression, 1000, 1), model.fit(seed=1).samples[::8]
    assert stats.kstest(prior[:, 1], law.cdf).pvalue > 1e-4
    assert stats.kstest(posterior[:, 1], law.cdf).pvalue > 1e-4
    if "sigma" in priors:
        sigma = np.exp(posterior[:, 2])
        assert stats.kstest(np.exp(prior[:, 2]), law.cdf).pvalue > 1e-4
        np.testing.assert_allclose(log_prior(model.regression, posterior)["sigma"], law.logpdf(sigma), atol=1e-7)
        edges = np.linspace(max(law.support()[0], 0.2), min(law.support()[1], 3 * sigma.max()), 4001)
        variance, residuals = ((edges[1:] + edges[:-1]) / 2) ** 2, np.log(data["amount"].to_numpy()) - 3
        squares = (residuals @ residuals - residuals.sum() ** 2 / (variance + 12)) / variance
        mass = -np.diff(law.sf(edges)) * np.exp(-squares / 2) / np.sqrt(variance**11 * (variance + 12))
        assert stats.kstest(sigma, lambda s: np.interp(s, edges[1:], mass.cumsum() / mass.sum())).pvalue > 1e-4


@pytest.mark.parametrize(
    "text",
    [
        "Gamma(alpha=2, beta=1, mu=5)",
        "Beta(mu=0.5, sigma=0.9)",
        "Normal(0, 1e999)",
        "Normal(0, sigma=1, tau=1)",
        "StudentT(1e999)",
        "Uniform(0, 1e999)",
        "Triangular(0, 1, 2)",
        "Triangular(1, 1, 1)",
        "TruncatedNormal(0, 1, lower=2, upper=1)",
        "TruncatedNormal(0, -1, lower=0)",
        "VonMises(0, -1)",
        "Wald(alpha=1)",
        "Wald(1, 1, alpha=-1)",
        "Wald(1, 1, 1)",
        "ExGaussian(0, 1, nu=0)",
        "AsymmetricLaplace(kappa=1)",
        "AsymmetricLaplace(q=2, mu=0, b=1)",
        "HalfNormal(0)",
        "Pareto(1, 0)",
    ],
)
def test_invalid_arguments_are_refused_when_the_model_is_built(text):
    with pytest.raises(ur.ModelError, match="is not valid"):
        ur.Model("share ~ x", cases.table(), "beta", priors={"x": text})
