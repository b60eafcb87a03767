"""Small models that between them use every stage of the sampler's log density."""

import numpy as np
import pandas as pd
from scipy.special import expit

import unitreg as ur
from unitreg.families import NUMPY


def table(rows=70, seed=0):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, rows))
    group = rng.integers(0, 6, rows)
    signal = 0.5 * x + rng.normal(0, 0.5, 6)[group]
    share = expit(signal + rng.normal(0, 0.5, rows))
    lumpy = np.where(rng.random(rows) < 0.12, 0, np.where(rng.random(rows) < 0.12, 100, 100 * share))
    censoring = rng.choice(["none", "none", "none", "left", "right"], rows)
    return pd.DataFrame(
        {
            "share": share,
            "lumpy": lumpy,
            "amount": 30 * np.exp(2 * signal + rng.normal(0, 0.4, rows)),
            "steep": np.exp(x * np.linspace(-1, 1, 6)[group] + signal / 5 + z / 10),
            "x": 50 + 10 * x,
            "z": z,
            "u": rng.uniform(0.5, 2, rows),
            "g": [f"g{level}" for level in group],
            "h": rng.choice(list("pqrs"), rows),
            "w": rng.integers(1, 4, rows),
            "c": censoring,
            "rare": np.where(np.arange(rows) == 0, "alone", "usual"),
            "inner_c": np.where((lumpy == 0) | (lumpy == 100), "none", censoring),
        }
    )


CASES = {
    "plain": ("share ~ x + h", "qlep", {"tau": 0.3}),
    "wrapped": (
        ["lumpy ~ x + offset(u)", "theta ~ z", "zero ~ z"],
        "kumaraswamy",
        {"bounds": (0, 100), "inflated": True, "weights": "w", "censored": "inner_c", "link": "cloglog"},
    ),
    "users' priors": (
        "share ~ x + z + u",
        "beta",
        {
            "priors": {
                "Intercept": "Uniform(-2, 5)",
                "x": "StudentT(nu=4, mu=0, sigma=1)",
                "z": "HalfNormal(1)",
                "u": "TruncatedNormal(0, 1, lower=-0.1, upper=0.05)",
                "theta": "Uniform(1, 8)",
            }
        },
    ),
    "ridge and floor": (
        "amount ~ x + z",
        "wig",
        {"link": "inverse", "priors": {"lam": "Gamma(2, 0.02)", "gamma": "Gamma(2, 0.05)"}},
    ),
    "truncated": ("amount ~ x", "gamma", {"link": "identity", "priors": {"Intercept": "Normal(0, 300)"}}),
    "no intercept": ("amount ~ 0 + u + z", "inverse_gaussian", {"link": "inverse_squared"}),
    "terms": (["share ~ s(x, k=5) + (1 + z + u|g) + (1|h)", "theta ~ (1|h)"], "unit_logistic", {}),
    "uncentred slope": ("steep ~ x + (1 + x|g)", "wig", {}),
    "terms and floor": ("amount ~ x + (1|g)", "wig", {"link": "inverse", "censored": "c"}),
    "relative": (["amount ~ x", "theta ~ z"], "wig", {"censored": "c"}),
    "ordered": ("lumpy ~ x", "beta", {"bounds": (0, 100), "inflated": "ordered"}),
    "funnel": ("share ~ z + rare | rare", "qlep", {}),
}


def model(name):
    formula, family, options = CASES[name]
    return ur.Model(formula, table(), family, **options)


def cholesky(term, values):
    """The factor of a group term's covariance, as a matrix."""
    rows = term.factor(NUMPY, values)
    return np.array([np.pad(np.concatenate(row), (0, len(rows) - len(row))) for row in rows])
