"""Thinned, interpolated and subsampled results, against the exact route on the rows that are hardest for them."""

import warnings
from dataclasses import replace
from functools import cache

import arviz as az
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import unitreg as ur
from tests.results.example_fits import MODELS, bayes, example, law, table

pytestmark = pytest.mark.filterwarnings("error")


@cache
def rare_level():
    """6,000 rows, of which the first three are a level of their own."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"s": np.where(np.arange(6000) < 3, "rare", "common"), "x": rng.normal(size=6000)})
    return bayes("y ~ s + x | s + x", data.assign(y=rng.lognormal(0.1 * data.x, 0.5)), "lognormal", draws=250)


@pytest.mark.parametrize("level", [0.5, 0.95, 0.9999])
def test_a_new_observation_of_a_hard_row_is_that_of_all_the_draws(level):
    fit, new = rare_level(), pd.DataFrame({"s": ["common", "rare", "common", "common"], "x": [0, 0, 12, 80]})
    found, exact = fit.predict(new, kind="response", level=level), law(fit, new)
    for column, chance in zip(found, [0.5, (1 - level) / 2, (1 + level) / 2], strict=True):
        cdf = np.exp(exact.logcdf(found[column].to_numpy())).mean(axis=0)
        assert_allclose(special.ndtri(cdf), special.ndtri(chance), atol=0.003)
    assert 1 <= found.attrs["rows_by_quadrature"] <= 2  # the ordinary row needs no more


@pytest.mark.parametrize("family", ["qlep", "gamma"])
def test_a_rare_levels_own_shape_and_mass_reach_its_new_observation(family):
    rng, rare = np.random.default_rng(0), np.arange(8000) < 4
    data = pd.DataFrame({"s": rare, "y": np.where(np.arange(8000) % 100 == 3, 0.0, rng.beta(5, 7, 8000))})
    fit, new = bayes(["y ~ s | s", "zero ~ s"], data, family, draws=250, inflated=True), data[3:5]
    found, exact = fit.predict(new, kind="response"), law(fit, new)
    for column, chance in zip(found, [0.5, 0.025, 0.975], strict=True):
        cdf, inside = np.exp(exact.logcdf(found[column].to_numpy())).mean(axis=0), found[column] > 0
        assert_allclose(special.ndtri(cdf[inside]), special.ndtri(chance), atol=0.003)
        assert (cdf[~inside] >= chance).all()
    assert found.lower.iloc[0] == 0 < found.lower.iloc[1]


@pytest.mark.parametrize("name", MODELS)
def test_interpolation_holds_at_high_leverage_and_far_in_the_tails(name):
    fit, new = example("bayes", name), table().iloc[:3].assign(x=[0, 6, -12], z=table().z.max())
    exact, levels = law(fit, new), [0.5, 0.0005, 0.9995]
    for request, draws in [({"kind": "mean"}, exact.mean())] + [({"q": q}, exact.icdf(q)) for q in (1e-6, 1 - 1e-6)]:
        assert_allclose(fit.predict(new, level=0.999, **request), np.quantile(draws, levels, axis=0).T, rtol=1e-4)
    for q in (1e-9, 1 - 1e-4, 1 - 1e-12):
        threshold = np.median(exact.icdf(q)[:, 0])
        found = fit.exceedance(threshold, new)
        assert_allclose(found.estimate, np.exp(exact.logccdf(threshold)).mean(axis=0), rtol=1e-4)
        for result in (found, *([] if name == "groups" else [example("ml", name).exceedance(threshold, new)])):
            assert result.estimate.between(result.lower, result.upper).all()


@pytest.mark.parametrize("family", ["qlep", "wig"])
def test_an_interpolated_slope_holds_in_a_rare_level_and_at_high_leverage(family):
    data = table().assign(row=np.arange(120).clip(max=4), x=lambda d: d.x.where(d.index != "r3", 9.0))
    data["rare"] = data.row < 3
    fit = bayes("y ~ x + rare | x", data, family, draws=250, link="logit" if family == "qlep" else "log")
    up, down = (law(fit, data[:4].assign(x=data.x + h)) for h in (1e-5, -1e-5))
    for request, rise in [({"kind": "mean"}, up.mean() - down.mean()), ({"q": 0.99}, up.icdf(0.99) - down.icdf(0.99))]:
        expected = np.quantile(rise / 2e-5, [0.5, 0.025, 0.975], axis=0).T
        found = fit.effects("x", by=data.row, **request).to_numpy()[:4]
        assert (np.abs(found - expected) < 1e-3 * np.ptp(expected, axis=1, keepdims=True) + 1e-9).all()  # rounding


def test_a_subsample_does_not_miss_a_rare_level():
    fit = rare_level()
    with warnings.catch_warnings(action="ignore", category=ur.FitWarning):  # the rare rows have a high Pareto k
        full, part = fit.loo(), fit.loo(subsample=100)
    assert part.loo_subsample_observations.min() > 2 and part.elpd_i.notnull().sum() == part.subsample_size == 100
    assert_allclose(part.pareto_k[:3], full.pareto_k[:3])
    assert_allclose(part.elpd_loo_approx[:3], full.elpd_i[:3])
    assert abs(part.elpd - full.elpd) < 3 * part.subsampling_se


def test_results_without_any_pareto_k_print_compare_and_plot():
    fit = example("bayes", "wig")
    values = fit.draws.values[:, :50]
    narrow = replace(fit.draws, values=values.mean(axis=(0, 1)) + 1e-3 * (values - values.mean(axis=(0, 1))))
    result = type(fit)(fit.regression.take(np.arange(5040) % 120), narrow).loo()
    assert result.pareto_k.isnull().all() and "nan" not in str(result) and "5,040 of the rows" in str(result)
    for compare in (ur.compare, az.compare):
        assert list(compare({"a": result, "b": result}).elpd_diff) == [0, 0]
    az.plot_khat(result, backend="none")
