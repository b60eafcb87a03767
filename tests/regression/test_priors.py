import numpy as np
import pytest
from scipy import stats

import unitreg as ur
from tests.inference import cases
from unitreg.families import FAMILIES
from unitreg.inference import log_prior
from unitreg.priors.prior import as_prior
from unitreg.sampling import sample_prior

LAWS = {
    "Normal(1, 2)": stats.norm(1, 2),
    "Normal(mu=1, tau=0.25)": stats.norm(1, 2),
    "StudentT(4, mu=1, sigma=2)": stats.t(4, 1, 2),
    "Cauchy(0, 2)": stats.cauchy(0, 2),
    "Laplace(0, 2)": stats.laplace(0, 2),
    "Logistic(0, 2)": stats.logistic(0, 2),
    "Gumbel(0, 2)": stats.gumbel_r(0, 2),
    "SkewNormal(alpha=3, mu=0, sigma=2)": stats.skewnorm(3, 0, 2),
    "Uniform(-1, 3)": stats.uniform(-1, 4),
    "TruncatedNormal(0, 2, lower=-1)": stats.truncnorm(-0.5, np.inf, 0, 2),
    "Beta(2, 3)": stats.beta(2, 3),
    "HalfNormal(2)": stats.halfnorm(0, 2),
    "HalfCauchy(2)": stats.halfcauchy(0, 2),
    "Exponential(2)": stats.expon(0, 0.5),
    "Gamma(2, 3)": stats.gamma(2, 0, 1 / 3),
    "Gamma(mu=2, sigma=1)": stats.gamma(4, 0, 1 / 2),
    "InverseGamma(3, 2)": stats.invgamma(3, 0, 2),
    "LogNormal(0, 1)": stats.lognorm(1),
    "Weibull(2, 3)": stats.weibull_min(2, 0, 3),
}


@pytest.mark.parametrize("text", LAWS)
def test_a_prior_the_data_say_nothing_about_comes_back(text):
    """A column of zeros leaves its coefficient's posterior equal to its prior."""
    model = ur.Model("share ~ nil", cases.table().assign(nil=0.0), "johnson_sb", priors={"nil": text})
    with pytest.warns(ur.FitWarning, match="prior alone"):
        fit = model.fit(seed=1)
    assert as_prior(text).support == pytest.approx(LAWS[text].support())
    assert stats.kstest(fit.samples[::8, 1], LAWS[text].cdf).pvalue > 1e-4
    np.testing.assert_allclose(
        log_prior(model.regression, fit.samples)["nil"], LAWS[text].logpdf(fit.samples[:, 1]), atol=1e-9
    )


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({"xx": "Normal(0, 1)"}, "Did you mean 'x'"),
        ({"x": "Norml(0, 1)"}, "Did you mean 'Normal'"),
        ({"x": "Normal(0, -1)"}, "not valid"),
        ({"x": "Normal(0, sd=1)"}, "takes mu, sigma"),
        ({"x": "Normal(0, 1, 2, 3)"}, "too many"),
        ({"x": "Gamma(2)"}, "not valid"),
        ({"x": "Uniform(3, 1)"}, "not valid"),
        ({"x": "Normal(0, '1')"}, "must be a number"),
        ({"x": "Normal(0, __import__('math').pi)"}, "is not a prior"),
        ({"x": "Poisson(3)"}, "not a prior that unitreg knows"),
        ({"x": 3}, "is not a prior"),
        ({"theta": "Normal(0, 1)"}, "theta is positive"),
        (["Normal(0, 1)"], "must be a dict"),
    ],
)
def test_bad_priors(priors, message):
    with pytest.raises(ur.ModelError, match=message):
        ur.Model("share ~ x", cases.table(), "qlep", priors=priors)


def test_every_prior_is_listed():
    listed = ur.Model(
        "amount ~ x + (1 + z|g)",
        cases.table(),
        "wig",
        link="inverse",
        priors={"lam": ur.Prior("Gamma", alpha=2, beta=1)},
    ).priors
    assert list(listed) == ["Intercept", "x", "lam", "gamma", "sd(Intercept|g)", "sd(z|g)", "cor(Intercept,z|g)"]
    assert listed["lam"] == "Gamma(alpha=2, beta=1)"


@pytest.mark.parametrize("link", [*FAMILIES["qlep"].links, *FAMILIES["wig"].links])
def test_prior_predictive_draws_are_in_the_support_under_every_link(link):
    formula, family = ("share ~ x + z + h", "qlep") if link in FAMILIES["qlep"].links else ("amount ~ x + z + h", "wig")
    model = ur.Model(formula, cases.table(100), family, link=link)
    drawn = model.sample_prior(1000, seed=1).prior_predictive[formula.split()[0]].values[0]
    assert drawn.size == 100_000 and ((drawn > 0) & (drawn < FAMILIES[family].upper)).all()
    assert not model.regression.conditional(sample_prior(model.regression, 1000, 1)).undefined.any()


def test_a_truncated_prior_matches_rejection_sampling():
    data, rng = cases.table(), np.random.default_rng(0)
    model = ur.Model(
        "amount ~ z", data, "wig", link="inverse", priors={"Intercept": "Normal(0.5, 1)", "z": "Normal(0.3, 1)"}
    )
    proposals = rng.normal([0.5, 0.3], 1, (20_000, 2))
    kept = proposals[(proposals[:, :1] + proposals[:, 1:] * data["z"].to_numpy()).min(axis=1) > 0]
    drawn = sample_prior(model.regression, 500, 1)
    assert all(stats.ks_2samp(kept[:, j], drawn[:, j]).pvalue > 0.001 for j in (0, 1))


def test_correlations_are_lkj():
    """Under LKJ(2) in 3 dimensions every correlation is Beta(2.5, 2.5) on (-1, 1)."""
    drawn = ur.Model("share ~ (1 + z + u|g)", cases.table(), "beta").sample_prior(4000, seed=1).prior["cor"].values[0]
    assert all(stats.kstest(column, stats.beta(2.5, 2.5, -1, 2).cdf).pvalue > 0.001 for column in drawn.T)


@pytest.mark.parametrize("terms", ["year + I(year^2)", "year * h"])
def test_defaults_do_not_shrink_the_large_coefficients_of_collinear_columns(terms):
    data = cases.table(400).assign(year=lambda d: 1980 + d["x"])
    bend = 0.3 * ((data["x"] - 50) / 10) ** 2 + 0.05 * (data["h"] == "q") * (data["x"] - 50)
    model = ur.Model(f"y ~ {terms}", data.assign(y=data["amount"] * np.exp(bend)), "lognormal")
    posterior, likelihood = model.fit(seed=1).summary(), model.fit_mle().summary()
    assert (abs(posterior["estimate"] - likelihood["estimate"]) / likelihood["se"]).drop("sigma").max() < 0.2
