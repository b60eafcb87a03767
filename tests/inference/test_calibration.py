"""Simulation-based calibration: the truth's rank among posterior draws is uniform when it comes from the prior.

The priors are explicit, the covariates fixed, and parameters and data are drawn here without the library.
No fit is dropped.
"""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logit

import unitreg as ur
from tests.inference.simulated import qlep_draws, wig_draws

pytestmark = pytest.mark.slow

REPLICATES, RANKS, FALSE_ALARM = 1000, 100, 0.01
# The README says that there is nothing to tune, which test_convergence.py reads as 99 fits in 100 converging.
MOST_UNCONVERGED = REPLICATES // 100


def covariates(rows):
    rng = np.random.default_rng(rows)
    return pd.DataFrame({"x": rng.normal(1, 1, rows), "z": rng.uniform(-1, 1, rows), "g": np.arange(rows) % 8})


def normals(rng, **priors):
    truth = {label: rng.normal(*prior) for label, prior in priors.items()}
    return truth, {label: f"Normal{prior}" for label, prior in priors.items()}


def qlep(rng):
    data = covariates(30)
    t, priors = normals(rng, Intercept=(0, 0.7), x=(0, 0.5), z=(0, 0.5))
    theta = rng.gamma(6, 1 / 2)
    data["y"] = qlep_draws(rng, expit(t["Intercept"] + t["x"] * data.x + t["z"] * data.z), theta, 0.3)
    return ur.Model("y ~ x + z", data, "qlep", tau=0.3, priors=priors | {"theta": "Gamma(6, 2)"}), [
        *t.values(),
        np.log(theta),
    ]


def wig(rng):
    """The prior is truncated to positive predictors, and that limit matters in many replicates."""
    data, eta = covariates(30), -np.ones(1)
    while eta.min() <= 0:
        t, priors = normals(rng, Intercept=(1, 0.5), x=(0, 0.4), z=(0, 0.4))
        eta = (t["Intercept"] + t["x"] * data.x + t["z"] * data.z).to_numpy()
    lam, gamma = rng.gamma(4, 1), rng.gamma(1.5, 1)
    data["y"] = wig_draws(rng, 1 / eta, lam, gamma)
    priors |= {"lam": "Gamma(4, 1)", "gamma": "Gamma(1.5, 1)"}
    return ur.Model("y ~ x + z", data, "wig", link="inverse", priors=priors), [*t.values(), np.log(lam), np.log(gamma)]


def relative_wig(rng):
    data = covariates(30)
    t, priors = normals(rng, Intercept=(0, 1), z=(0, 1))
    slope, theta, p = 0.5 * rng.standard_t(4), rng.lognormal(0.7, 0.7), rng.uniform()  # p has its default prior
    mu = np.exp(t["Intercept"] + slope * data.x + t["z"] * data.z)
    data["y"] = wig_draws(rng, mu, theta * mu, mu * (1 - p) / p)
    priors |= {"x": "StudentT(nu=4, mu=0, sigma=0.5)", "theta": "LogNormal(0.7, 0.7)"}
    return ur.Model("y ~ z + x", data, "wig", priors=priors), [*t.values(), slope, np.log(theta), logit(p)]


def ordered(rng):
    data = covariates(120)
    t, priors = normals(rng, Intercept=(0, 0.3), z=(0, 0.7), zero_cut=(-1.5, 0.3))
    theta, gap, eta = rng.lognormal(2, 0.4), rng.lognormal(1, 0.15), t["Intercept"] + t["z"] * data.z
    latent, inside = eta + rng.logistic(size=120), rng.beta(expit(eta) * theta, expit(-eta) * theta)
    data["y"] = np.select(
        [latent < t["zero_cut"], latent > t["zero_cut"] + gap], [0, 1], inside.clip(1e-300, 1 - 1e-16)
    )
    priors |= {"theta": "LogNormal(2, 0.4)", "cut_gap": "LogNormal(1, 0.15)"}
    model = ur.Model("y ~ z", data, "beta", inflated="ordered", priors=priors)
    return model, [t["Intercept"], t["z"], np.log(theta), t["zero_cut"], np.log(gap)]


def hierarchical(rng):
    data = covariates(64)
    t, priors = normals(rng, Intercept=(0, 0.5), z=(0, 0.5))
    theta, sds, share = rng.lognormal(3.5, 0.3), np.abs(rng.normal(0, 0.5, 2)), rng.beta(2, 2)
    correlation = np.array([[1, 2 * share - 1], [2 * share - 1, 1]])
    effects = rng.multivariate_normal([0, 0], correlation * np.outer(sds, sds), 8).T
    mu = expit(t["Intercept"] + effects[0, data.g] + (t["z"] + effects[1, data.g]) * data.z)
    data["y"] = np.minimum(rng.beta(mu * theta, (1 - mu) * theta), 1 - 1e-16)
    priors |= {"theta": "LogNormal(3.5, 0.3)", "sd(Intercept|g)": "HalfNormal(0.5)", "sd(z|g)": "HalfNormal(0.5)"}
    model = ur.Model("y ~ z + (1 + z|g)", data, "beta", priors=priors)
    return model, [*t.values(), np.log(theta), *np.log(sds), logit(share), *effects.ravel()]


def inflated(rng):
    data = covariates(120)
    t, priors = normals(
        rng, Intercept=(0, 0.5), x=(0, 0.5), theta_Intercept=(1, 0.3), theta_z=(0, 0.4),
        zero_Intercept=(-0.7, 0.3), zero_z=(0, 0.7), one_Intercept=(-0.7, 0.3),
    )  # fmt: skip
    mu, theta = expit(t["Intercept"] + t["x"] * data.x), np.exp(t["theta_Intercept"] + t["theta_z"] * data.z)
    odds = np.column_stack([t["zero_Intercept"] + t["zero_z"] * data.z, [t["one_Intercept"]] * 120, [0] * 120])
    kind = np.argmax(odds + rng.gumbel(size=odds.shape), axis=1)
    data["y"] = np.where(kind == 2, qlep_draws(rng, mu, theta, 0.5), kind)
    return ur.Model(["y ~ x", "theta ~ z", "zero ~ z", "one ~ 1"], data, "qlep", inflated=True, priors=priors), list(
        t.values()
    )


def censored(rng):
    data = covariates(50)
    t, priors = normals(rng, Intercept=(0, 0.3), x=(0, 0.3))
    theta, limit = rng.lognormal(0.7, 0.4), 0.75 + 0.15 * data.z
    y = qlep_draws(rng, expit(t["Intercept"] + t["x"] * data.x), theta, 0.5)
    data["y"], data["c"] = np.clip(y, 0.3, limit), np.select([y < 0.3, y > limit], ["left", "right"], "none")
    priors |= {"theta": "LogNormal(0.7, 0.4)"}
    return ur.Model("y ~ x", data, "qlep", censored="c", priors=priors), [*t.values(), np.log(theta)]


def least_tail_probability(ranks):
    """Of the ranks' ECDF at any point, under uniformity. Ranks are (..., replicate)."""
    below = (ranks[..., None] < np.arange(1, RANKS)).sum(axis=-2)
    law = stats.binom(ranks.shape[-1], np.arange(1, RANKS) / RANKS)
    return np.minimum(law.cdf(below), law.sf(below - 1)).min(axis=-1)


@pytest.mark.parametrize("simulate", [qlep, wig, relative_wig, hierarchical, inflated, ordered, censored])
def test_ranks_stay_within_simultaneous_ecdf_bands(simulate):
    ranks, unconverged = [], 0
    for seed in range(REPLICATES):
        model, truth = simulate(np.random.default_rng(seed))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ur.UnitregWarning)
            fit = model.fit(seed=seed)
        unconverged += not fit.converged
        values, design = np.vstack([truth, fit.samples[::40][: RANKS - 1]]), fit.regression.design
        loglik = fit.regression.conditional(values).pointwise(design.y, design.censoring).sum(axis=-1)
        quantities = np.column_stack([values[:, : fit.regression.layout.n_global + 1], loglik])
        ranks.append((quantities[1:] < quantities[0]).sum(axis=0))
    found = least_tail_probability(np.transpose(ranks))
    rng = np.random.default_rng(0)
    null = np.concatenate([least_tail_probability(rng.integers(0, RANKS, (500, REPLICATES))) for _ in range(20)])
    p_values = (null <= found[:, None]).mean(axis=1)
    print(f"{simulate.__name__}: p-values {p_values.round(3)}, {unconverged} fits did not converge")
    assert unconverged <= MOST_UNCONVERGED
    assert p_values.min() > FALSE_ALARM / len(p_values)
