"""Awkward but well-specified data sets, drawn with formulas written apart from the library's."""

import numpy as np
import pandas as pd
from scipy.special import expit

import unitreg as ur
from unitreg.families import get_family

CORE = ("qlep", "wig", "inverse_gaussian", "lognormal", "kumaraswamy", "unit_weibull")


def log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def qlep_draws(rng, mu, theta, tau):
    t = np.log1p(rng.exponential(size=len(mu))) / np.log(1 - np.log(tau))
    return np.clip(np.exp(np.log(mu) * t ** (1 / theta)), 1e-300, 1 - 1e-16)


def wig_draws(rng, mu, lam, gamma):
    length_biased = rng.random(len(mu)) < mu / (mu + gamma)
    return rng.wald(mu, lam) + length_biased * mu**2 / lam * rng.chisquare(1, len(mu))


def awkward_model(family, seed):
    """25 to 2,000 rows, with correlated covariates in wild units and a factor with a rare level."""
    rng = np.random.default_rng([seed, *family.encode()])
    rows, count = round(log_uniform(rng, 25, 2000)), int(rng.integers(1, 5))
    z = 0.7 * rng.normal(size=(rows, 1)) + 0.7 * rng.normal(size=(rows, count))
    data = pd.DataFrame(
        (z + rng.normal(0, 20, count)) * 10 ** rng.uniform(-3, 5, count), columns=[f"x{j}" for j in range(count)]
    )
    data["g"] = rng.permutation(np.resize(list("aaaaabbbbc"), rows))
    signal = z @ rng.normal(0, 0.35, count) + 0.3 * (data["g"] == "b").to_numpy()
    formula = f"y ~ {' + '.join(data.columns)}"
    if family in ("wig", "inverse_gaussian", "lognormal"):
        link = "log" if family == "lognormal" else str(rng.choice(["inverse", "log"]))
        size = 10 ** rng.uniform(-3, 4)
        mu = size * (np.exp(signal) if link == "log" else 1 / (signal - signal.min() + log_uniform(rng, 0.1, 2)))
        lam, gamma = size * log_uniform(rng, 0.5, 50), size * log_uniform(rng, 0.1, 10)
        if family == "lognormal":
            data["y"] = rng.lognormal(np.log(mu), log_uniform(rng, 0.05, 2))
        else:
            if (family, link) == ("wig", "log") and seed % 3:  # the default form; the other seeds are misfits of it
                lam, gamma = lam * mu / size, gamma * mu / size
            data["y"] = wig_draws(rng, mu, lam, gamma if family == "wig" else np.inf)
        return ur.Model(formula, data, family, link=link)
    tau, theta = float(rng.choice([0.1, 0.25, 0.5, 0.75, 0.9])), log_uniform(rng, 0.3, 20)
    mu = expit(rng.normal(0, 1) + signal)
    if family == "qlep":
        data["y"] = qlep_draws(rng, mu, theta, tau)
    else:
        data["y"] = getattr(ur.stats, get_family(family).title)(mu=mu, theta=theta, tau=tau).sample(rng=rng)
    return ur.Model(formula, data, family, tau=tau)
