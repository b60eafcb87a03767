"""Averages over groups, against closed forms, simulated groups and real tables."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import special, stats

import unitreg as ur
from tests import real_tables
from tests.results.example_fits import bayes, example, table
from unitreg.families import FAMILIES
from unitreg.predictions import effects, population
from unitreg.predictions.new_groups import Marginal
from unitreg.regression import Conditional, specify

pytestmark = pytest.mark.filterwarnings("error")

LEVELS = [0.5, 0.025, 0.975]


def varying_slopes(rng, n_groups, size, slope=0.3):
    g, x = np.repeat(np.arange(n_groups), size), rng.uniform(-1, 1, n_groups * size)
    eta = rng.normal(0, 0.5, n_groups)[g] + rng.normal(slope, 0.4, n_groups)[g] * x
    return pd.DataFrame({"g": g, "x": x, "y": rng.lognormal(eta, 0.3)})


@cache
def lognormal():
    data = varying_slopes(np.random.default_rng(0), 20, 15)
    return bayes("y ~ x + (1 + x|g)", data, "lognormal", draws=250), data


def whole(fit, x):
    """The population's log-normal law at each draw."""
    named = dict(zip(fit.regression.layout.labels, fit.regression.report(fit.samples).T[..., None], strict=True))
    a, b = named["sd(Intercept|g)"], named["sd(x|g)"] * x
    variance = named["sigma"] ** 2 + a**2 + b**2 + 2 * named["cor(Intercept,x|g)"] * a * b
    return stats.lognorm(np.sqrt(variance), scale=np.exp(named["Intercept"] + named["x"] * x))


def test_predictions_are_those_of_the_closed_form():
    fit, new = lognormal()[0], pd.DataFrame({"x": [-1.0, 0.2, 3.0]})
    law, options = whole(fit, new.x.to_numpy()), {"new": new, "groups": "average"}
    assert_allclose(fit.predict(**options), np.quantile(law.mean(), LEVELS, axis=0).T, rtol=1e-4)
    for q in (0.01, 0.5, 0.9):
        assert_allclose(fit.predict(q=q, **options), np.quantile(law.ppf(q), LEVELS, axis=0).T, rtol=5e-4)
    for threshold in (0.3, 20.0):
        found = fit.exceedance(threshold, **options)
        assert_allclose(found.estimate, law.sf(threshold).mean(axis=0), rtol=0.01)
        assert_allclose(found.upper, np.quantile(law.sf(threshold), 0.975, axis=0), rtol=2e-3)
    assert_frame_equal(fit.predict(kind="response", **options), fit.predict(new, "response", groups="new"))


def test_a_new_groups_mean_is_the_mean_over_groups_with_their_spread():
    fit, new = lognormal()[0], pd.DataFrame({"x": 0.5, "g": [3, 99]})
    found, average = fit.predict(new), fit.predict(new, groups="average")
    assert_allclose(found.estimate[1], average.estimate[1])
    assert_allclose(fit.predict(new, groups="new").estimate, average.estimate)
    assert_allclose(found.iloc[:1], fit.predict(new.iloc[:1]))
    assert found.upper[1] / found.lower[1] > 3 * average.upper[1] / average.lower[1]


def test_simulated_rows_of_the_population_share_no_group():
    fit = lognormal()[0]
    draws = np.log(fit.simulate({"x": [0.0, 0.0], "g": 1}, 4000, 0, "average"))
    assert abs(np.corrcoef(draws.T)[0, 1]) < 0.1
    assert stats.kstest(np.exp(draws[:, 0]), lambda y: whole(fit, 0.0).cdf(y).mean(axis=0)).pvalue > 0.001


@pytest.mark.parametrize("q", [None, 0.8])
def test_effects_are_the_populations(q, monkeypatch):
    fit, data = lognormal()
    up, down = (whole(fit, data.x.to_numpy() + h) for h in (1e-5, -1e-5))
    slopes = (up.mean() - down.mean() if q is None else up.ppf(q) - down.ppf(q)).mean(axis=1) / 2e-5
    for error in (effects._REGRESSION_ERROR, 0):  # from a few rows, and from all
        monkeypatch.setattr(effects, "_REGRESSION_ERROR", error)
        assert_allclose(fit.effects("x", q=q).loc["x"], np.quantile(slopes, LEVELS), atol=0.02 * slopes.std())


def test_a_grouping_named_in_by_keeps_its_effects():
    fit = example("bayes", "groups")
    assert_frame_equal(fit.effects("x", by="g"), fit.effects("x", by="g", groups="known"))
    up, down = (fit.predict(table().assign(x=table().x + h), groups="none").estimate for h in (1e-4, -1e-4))
    assert_allclose(fit.effects("x", groups="none").estimate, (up - down).mean() / 2e-4, rtol=0.02)
    with pytest.raises(ur.ModelError, match="not one new group"):
        fit.effects("x", groups="new")


def test_without_groups_there_is_nothing_to_average():
    fit = example("ml", "beta")
    assert_frame_equal(fit.predict(groups="average"), fit.predict())


CASES = [(family, "y", {}) for family in FAMILIES if FAMILIES[family].upper == 1] + [
    ("beta", "percent", {"bounds": (0, 100), "inflated": True}),
    ("kumaraswamy", "percent", {"bounds": (0, 100), "inflated": True, "link": "cloglog"}),
    ("beta", "percent", {"bounds": (0, 100), "inflated": "ordered"}),
    ("gamma", "I(amount * (x < 1))", {"inflated": "ordered"}),
    ("gamma", "amount", {"link": "identity"}),
    ("gamma", "I(amount * (x < 1))", {"link": "log", "inflated": True}),
    ("inverse_gaussian", "amount", {"link": "inverse_squared"}),
    ("wig", "amount", {"link": "log"}),
    ("wig", "amount", {"link": "identity"}),
]


@pytest.mark.parametrize(("family", "response", "options"), CASES)
def test_averages_match_simulated_groups(family, response, options):
    likelihood, rng, n = (
        specify(f"{response} ~ 1", table(), family, **options).likelihood,
        np.random.default_rng(0),
        10**5,
    )
    centres = {"zero": -1.5, "one": -1.5, "zero_cut": -1.5, "cut_gap": 1.5}
    means = {name: np.full((1, 1), centres.get(name, 0.8)) for name in likelihood.predictors}
    sds = {
        name: np.full((1, 1), 0.3 if name in likelihood.shape_names else 0.6)
        for name in means
        if name in ("mu", *likelihood.shape_names, *likelihood.masses)
    }
    groups = {name: rng.normal(means[name], sds.get(name, 0), (1, n))[0] for name in means}
    y = Conditional(likelihood, groups).sample(rng)
    y, eta = y[~np.isnan(y)], population.predictors(Marginal(likelihood, means, sds))
    mean, quantile, chance = (
        population.of_kind(likelihood, *request).at(eta, None).item()
        for request in [("mean", 0.5), ("quantile", 0.7), ("exceedance", np.quantile(y, 0.4))]
    )
    assert mean == pytest.approx(y.mean(), abs=4 * stats.sem(y))
    assert_allclose([(y <= quantile).mean(), chance], [0.7, 0.6], atol=4 * 0.5 / np.sqrt(len(y)))


@pytest.mark.parametrize(("sd", "sigma"), [(3.0, 0.01), (1.0, 0.1), (0.0, 1.0), (0.02, 0.02)])
def test_quantiles_hold_for_groups_of_any_tightness(sd, sigma):
    likelihood, rng = specify("y ~ 1", table(), "lognormal").likelihood, np.random.default_rng(0)
    mu, sd, sigma = rng.normal(size=(4000, 1)), *np.exp(rng.normal(0, 0.1, (2, 4000, 1))) * [[[sd]], [[sigma]]]
    eta = population.predictors(Marginal(likelihood, {"mu": mu, "sigma": np.log(sigma)}, {"mu": sd}))
    found = np.log(population.of_kind(likelihood, "quantile", 0.9).at(eta, None))
    assert_allclose((found - mu) / np.hypot(sd, sigma), special.ndtri(0.9), atol=2e-3)


def test_an_infinite_mean_gives_way_to_the_median_group():
    fit = bayes("amount ~ z + (1|g)", table(), "gamma", draws=100, link="inverse")
    with pytest.warns(ur.FitWarning, match="infinite, since the inverse link"):
        found = fit.effects("z")
    assert_allclose(found, fit.effects("z", groups="none"), rtol=0.02)
    assert np.isfinite(fit.effects("z", q=0.5)).all(axis=None)
    fit = bayes(["amount ~ z", "sigma ~ (1|g)"], table(), "lognormal", draws=100)
    with pytest.warns(ur.FitWarning, match="median group of sigma"):
        assert_allclose(fit.predict(groups="average"), fit.predict(groups="none"), rtol=1e-4)


def test_the_sleep_studys_slope_is_the_populations():
    """lme4 gives 10.47 with a standard error of 1.55."""
    fit = bayes("Reaction ~ Days + (1 + Days|Subject)", real_tables.table("lme4::sleepstudy"), "lognormal", draws=250)
    assert_allclose(fit.effects("Days").loc["Days"], [10.5, 7, 14], atol=1)


def test_a_new_states_mean_adds_up():
    data = real_tables.table("AER::Guns")
    fit = bayes("afam ~ (1|state)", data, "gamma", draws=250)
    named = dict(zip(fit.regression.layout.labels, fit.regression.report(fit.samples).T, strict=True))
    found = fit.predict({"state": ["new"]}).iloc[0]
    assert found.estimate == pytest.approx(
        np.median(np.exp(named["Intercept"] + named["sd(Intercept|state)"] ** 2 / 2))
    )
    assert found.estimate == pytest.approx(data.afam.mean(), rel=0.15)
    assert found.lower < data.afam.quantile(0.1) and found.upper > data.afam.quantile(0.9)


@pytest.mark.slow
def test_the_interval_of_effects_covers_the_populations_slope():
    covered = []
    for seed in range(1000):
        data = varying_slopes(np.random.default_rng(seed), 20, 6)
        with warnings.catch_warnings(action="ignore", category=ur.UnitregWarning):  # of the short chains
            found = bayes("y ~ x + (1 + x|g)", data, "lognormal", draws=250).effects("x").loc["x"]
        x = data.x.to_numpy()
        truth = np.mean((0.3 + 0.4**2 * x) * np.exp(0.3 * x + (0.3**2 + 0.5**2 + 0.4**2 * x**2) / 2))
        covered.append(found.lower < truth < found.upper)
    print(f"Covered in {sum(covered)} of {len(covered)}")
    assert 0.93 <= np.mean(covered) <= 0.97
