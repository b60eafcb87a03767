"""Small fits that several test modules read, each made once."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit

from unitreg import inference, sampling
from unitreg.regression import specify
from unitreg.results import BayesFit, MLFit


@cache
def table():
    rng, n = np.random.default_rng(5), 120
    data = pd.DataFrame(
        {
            "x": rng.normal(size=n),
            "z": rng.uniform(1, 4, n),
            "f": rng.choice(["a", "b", "c"], n),
            "g": np.repeat([f"g{i}" for i in range(8)], n // 8),
            "w": rng.integers(1, 4, n),
            "side": rng.choice(["none", "left", "right"], n, p=[0.7, 0.15, 0.15]),
        },
        index=[f"r{i}" for i in range(n)],
    )
    mean = expit(0.5 * data.x + 0.4 * (data.f == "b") + np.repeat(rng.normal(0, 0.4, 8), n // 8))
    data["y"] = rng.beta(12 * mean, 12 * (1 - mean))
    data["amount"] = rng.wald(1 / (1 + 0.5 * data.z), 2.0)
    data["percent"] = 100 * np.select([rng.random(n) < 0.15, rng.random(n) < 0.2], [0.0, 1.0], data.y)
    data["side_inside"] = data.side.where(data.percent % 100 != 0, "none")
    return data


MODELS = {
    "qlep": ("y ~ scale(x) + bs(z, df=4) + f", "qlep", {"tau": 0.25}),
    "submodel": ("y ~ x + offset(0.1 * z) | z", "kumaraswamy", {"link": "cloglog"}),
    "beta": ("y ~ x * f + log(z)", "beta", {"weights": "w"}),
    "wig": ("amount ~ z", "wig", {"link": "inverse"}),
    "lognormal": ("amount ~ z", "lognormal", {"censored": "side"}),
    "inflated": (["percent ~ x", "zero ~ x"], "unit_logistic", {"bounds": (0, 100), "inflated": True}),
    "groups": ("y ~ x + (1 + x|g)", "johnson_sb", {}),
}
WITHOUT_GROUPS = [name for name in MODELS if name != "groups"]
EVERY_FIT = [("bayes", name) for name in MODELS] + [("ml", name) for name in WITHOUT_GROUPS]


def ml(formula, data, family, **options):
    regression = specify(formula, data, family, **options)
    return MLFit(regression, inference.maximise(regression))


def bayes(formula, data, family, draws=500, **options):
    regression = specify(formula, data, family, **options)
    return BayesFit(regression, sampling.sample(regression, draws=draws, seed=1, progress=False))


@cache
def example(method, name):
    formula, family, options = MODELS[name]
    return {"ml": ml, "bayes": bayes}[method](formula, table(), family, **options)


def law(fit, new, values=None):
    """The distribution on the rows of `new` at every draw, with no blocks or approximation."""
    blocks = fit.regression.design.recipe.apply(new).blocks
    return fit.regression.conditional(fit.samples if values is None else values, blocks)
