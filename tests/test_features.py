"""Every family through every feature: it converges, recovers the truth, and its results agree with each other."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import unitreg as ur
from unitreg.families import FAMILIES

pytestmark = pytest.mark.filterwarnings("ignore::unitreg.FitWarning")

ROWS, SLOPE = 240, 0.4


def simulated(name, feature):
    """Data from the family itself, with the formula and options of a model that holds."""
    family, rng = FAMILIES[name], np.random.default_rng(list(f"{name} {feature}".encode()))
    data = pd.DataFrame({"x": rng.normal(size=ROWS), "z": rng.uniform(-1, 1, ROWS), "g": np.arange(ROWS) % 12})
    extra = {"offset": data.z, "groups": rng.normal(0, 0.4, 12)[data.g], "smooth": 0.5 * np.sin(3 * data.z)}
    eta = (SLOPE * data.x + extra.get(feature, 0)).to_numpy()
    shapes = {shape.name: np.exp(shape.centre) for shape in family.shapes}
    shapes[family.shapes[0].name] *= np.exp(0.4 * data.z.to_numpy()) if feature == "sub-model" else 1
    mu = stats.logistic.cdf(eta) if family.upper == 1 else np.exp(eta)
    data["y"] = getattr(ur.stats, family.title)(mu=mu, **shapes).sample(rng=rng)
    options = {} if family.upper == 1 else {"link": "log"}
    if feature == "inflated":
        kind = rng.choice(3, ROWS, p=[0.15, 0.15 * (family.upper == 1), 0.85 - 0.15 * (family.upper == 1)])
        data["y"], options["inflated"] = np.where(kind == 2, data.y, kind), True
    if feature == "censored":
        low, high = (0.25, 0.75) if family.upper == 1 else (0.4, 2.5)
        data["c"], options["censored"] = (np.select([data.y < low, data.y > high], ["left", "right"], "none"), "c")
        data["y"] = data.y.clip(low, high)
    if feature == "weights":
        data["w"], options["weights"] = rng.integers(1, 3, ROWS), "w"
    more = {"sub-model": " | z", "offset": " + offset(z)", "groups": " + (1|g)", "smooth": " + s(z)"}
    return data, f"y ~ x{more.get(feature, '')}", options


@pytest.mark.parametrize("feature", ["sub-model", "inflated", "censored", "weights", "offset", "groups", "smooth"])
@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_through_each_feature(family, feature):
    data, formula, options = simulated(family, feature)
    model = ur.Model(formula, data, family, **options)
    fit = model.fit(seed=1)
    slope = fit.summary().loc["x"]
    assert fit.converged
    assert abs(slope["estimate"] - SLOPE) < 4.5 * slope["se"] * (1.3 if feature == "weights" else 1)

    new = data.head(8)
    predicted, replicates = (fit.predict(new, kind="response", level=0.8), fit.simulate(new, draws=2000, seed=1))
    assert (replicates < predicted["lower"].to_numpy()).mean() < 0.115
    assert (replicates <= predicted["upper"].to_numpy()).mean() > 0.885
    assert stats.kstest(fit.residuals(), "norm").pvalue > 1e-4

    assert 0 < fit.loo(subsample=40).p_loo_i.mean() < 40 / ROWS  # effective parameters a row
    if not model.regression.layout.terms:
        assert abs(model.fit_mle().summary().loc["x", "estimate"] - slope["estimate"]) < 0.6 * slope["se"]
