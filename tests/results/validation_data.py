"""Small simulated tables, and fits without their warnings, for testing cross-validation and comparison."""

import warnings

import numpy as np
import pandas as pd
from scipy import special

import unitreg as ur


def shares(n=60, seed=0):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, n))
    mean = special.expit(0.3 + 0.7 * x)
    table = {"x": x, "z": z, "y": rng.beta(20 * mean, 20 * (1 - mean)), "w": rng.integers(1, 4, n)}
    return pd.DataFrame(table, index=[f"r{i}" for i in range(n)])


def amounts(n=40, seed=0):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, n))
    return pd.DataFrame({"x": x, "z": z, "y": np.exp(1 + 0.5 * x + 0.3 * rng.normal(size=n))})


def far_row():
    """Under the inverse link, the first 24 rows give the last one a negative predictor."""
    rng = np.random.default_rng(0)
    x = np.linspace(0, 1, 24)
    y = rng.wald(1 / (1 - 0.6 * x), 40)
    return pd.DataFrame({"x": [*x, 1.9], "y": [*y, 6.0]})


def repeated(data):
    return data.loc[data.index.repeat(data["w"])].reset_index(drop=True)


def bayes(formula, data, family, method="nuts", draws=1000, **options):
    with warnings.catch_warnings(action="ignore", category=ur.UnitregWarning):
        return ur.Model(formula, data, family, **options).fit(draws=draws, seed=1, progress=False, method=method)


def ml(formula, data, family, **options):
    with warnings.catch_warnings(action="ignore", category=ur.UnitregWarning):
        return ur.Model(formula, data, family, **options).fit_mle()
