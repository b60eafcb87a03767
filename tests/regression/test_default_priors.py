"""The default priors yield to the data, and still bound what the data leave open."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import unitreg as ur
from tests import corpus
from tests.real_tables import table
from unitreg.families import FAMILIES, LINKS, NUMPY
from unitreg.inference import log_prior
from unitreg.inference.samplers import nuts

pytestmark = pytest.mark.filterwarnings("ignore::unitreg.UnitregWarning")


def flattened(model):
    """The labels whose priors the reference makes flat. A weak shape has no regular likelihood, and keeps its own."""
    weak = model.regression.likelihood.weak_shapes
    return [row for row in model.regression.layout.reported if row.index is not None and row.predictor not in weak]


def regular(model):
    """Whether maximum likelihood has an interior optimum in all but the weak shapes."""
    try:
        fit = model.fit_mle()
    except ur.ModelError:
        return False
    return fit.converged and not {row.index for row in flattened(model)} & set(fit.optimum.boundaries)


def shift(formula, data, family, **options):
    """The largest distance of a default posterior median from the flat-prior one, in standard deviations."""
    model = ur.Model(formula, data, family, **options)
    if not regular(model):
        return np.nan
    priors = {row.label: "Flat" if row.role == "coefficient" else "LogNormal(0, 1000)" for row in flattened(model)}
    options["shapes"] = model.regression.likelihood.family.form
    with mock.patch.object(nuts, "_CAREFUL", nuts._CAREFUL[:2]):  # an improper posterior would use every retry
        flat = ur.Model(formula, data, family, priors=priors, **options).fit(seed=2)
    if not flat.converged:  # with a likelihood that levels off, there is no flat-prior posterior
        return np.nan
    ours = model.fit(seed=1)
    assert ours.converged, (family, options)
    gaps = np.median(ours.samples, axis=0) - np.median(flat.samples, axis=0)
    return np.abs(gaps / flat.samples.std(axis=0))[[row.index for row in flattened(model)]].max()


def reweighted_shift(model):
    """The same from one fit, whose draws are reweighted to flat priors. On many rows the weights are nearly equal."""
    fit, rows = model.fit(200, chains=2, seed=1), flattened(model)
    densities = log_prior(model.regression, fit.samples)
    logs = -sum(densities[row.label] + row.domain.natural(NUMPY, fit.samples[:, row.index])[1] for row in rows)
    weights, draws = np.exp(logs - logs.max()), fit.samples[:, [row.index for row in rows]]
    if weights.sum() ** 2 < 0.5 * len(weights) * (weights @ weights):
        return None
    medians = [np.quantile(draws, 0.5, axis=0, weights=w, method="inverted_cdf") for w in (weights, 0 * weights + 1)]
    return np.abs(np.subtract(*medians) / draws.std(axis=0)).max()


def test_a_slope_far_above_the_median_response():
    fit = ur.Model("brain ~ body", table("MASS::mammals"), "gamma", link="identity").fit(seed=1)
    assert fit.summary().loc["body", "estimate"] == pytest.approx(6.92, abs=1.05 / 2)  # R's glm: 6.92 ± 1.05


@pytest.mark.parametrize(("family", "rows"), [("wig", 20), ("gamma", 5)])
def test_a_small_group_under_the_inverse_link(family, rows):
    rng, small = np.random.default_rng(0), np.arange(60 + rows) >= 60
    data = pd.DataFrame({"small": small, "y": np.where(small, 0.1, 10) * rng.lognormal(0, 0.2, len(small))})
    found = ur.Model("y ~ small", data, family, link="inverse").fit(seed=1).predict({"small": [True]}, kind="mean")
    assert found["estimate"].item() == pytest.approx(data.y[small].mean(), rel=0.1)


def test_steep_slopes_under_the_cauchit_link_and_in_a_shape():
    rng = np.random.default_rng(0)
    x = rng.normal(size=60)
    mu = 0.5 + np.arctan(40 * x) / np.pi
    assert shift("y ~ x", {"x": x, "y": rng.beta(200 * mu, 200 * (1 - mu))}, "beta", link="cauchit") < 0.5
    assert shift("y ~ x | x", {"x": x, "y": rng.lognormal(x, np.exp(-7 + 4 * x))}, "lognormal") < 0.5


def test_small_and_separated_data_are_regularised():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": np.sort(rng.normal(size=60)), "y": np.r_[np.zeros(20), rng.beta(4, 4, 40)]})
    separated = ur.Model("y ~ x", data, "beta", inflated=True).fit(seed=1)
    assert separated.converged and -200 < separated.summary().loc["zero_x", "lower"] < -5
    few = ur.Model("y ~ x + I(x^2) + I(x^3)", data[20::10], "beta").fit(seed=1)
    assert few.converged and np.isfinite(few.summary()["se"]).all()


def pairs(positive):
    return [
        (name, link) for name, family in FAMILIES.items() if (family.upper > 1) == positive for link in family.links
    ]


def report(what, shifts):
    worst = max(shifts, key=lambda key: np.nan_to_num(shifts[key]))
    print(f"{what}: {np.isfinite(list(shifts.values())).sum()} of {len(shifts)} regular; {worst} {shifts[worst]:.2f}")
    assert not {key: round(value, 2) for key, value in shifts.items() if value >= 0.5}


@pytest.mark.slow
@pytest.mark.parametrize("name", corpus.NAMES)
def test_every_family_and_link_on_the_corpus(name):
    formula, data, options = corpus.regression(name)
    choices = pairs(name in corpus.POSITIVE)
    models = {(family, link): ur.Model(formula, data, family, link=link, **options) for family, link in choices}
    found = {key: reweighted_shift(model) if regular(model) else np.nan for key, model in models.items()}
    found |= {(f, link): shift(formula, data, f, link=link, **options) for f, link in choices if found[f, link] is None}
    report(f"{name}, whole", found)
    some = data.sample(10 * max(model.regression.layout.size for model in models.values()), random_state=0)
    report(
        f"{name}, {len(some)} rows", {(f, link): shift(formula, some, f, link=link, **options) for f, link in choices}
    )


@pytest.mark.slow
@pytest.mark.parametrize("positive", [False, True])
def test_every_family_and_link_on_responses_that_span_six_orders_of_magnitude(positive):
    rng, shifts = np.random.default_rng(0), {}
    for name, link in pairs(positive):
        family = FAMILIES[name]
        mu = 10 ** rng.permutation(np.linspace(-6.3, -0.3, 50)) * (1e4 if positive else 1)
        data = {"x": 7 + 3 * LINKS[link].forward(mu) / np.ptp(LINKS[link].forward(mu)), "z": rng.normal(size=50)}
        data["y"] = mu * rng.lognormal(0, 0.3, 50) if positive else expit(np.log(mu) + rng.normal(0, 0.3, 50))
        shifts[name, link] = shift("y ~ x + z", data, family.name, link=link)
    report("simulated", shifts)
