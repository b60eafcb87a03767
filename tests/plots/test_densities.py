import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import unitreg as ur
from tests.plots import drawn


def test_one_samples_density_cdf_and_hazard(flood):
    law, axes = stats.beta(*flood.summary().estimate), ur.plots.distribution(flood).axes
    for ax, function in zip(axes, (law.pdf, law.cdf, lambda y: law.pdf(y) / law.sf(y)), strict=True):
        y, found = ax.lines[0].get_data()
        assert_allclose(found, function(y), rtol=1e-6)
        assert ax.get_xlabel() == "flood_level"
    limits = drawn.band(axes[1])
    assert (limits["min"] <= law.cdf(limits.index)).all() and (law.cdf(limits.index) <= limits["max"]).all()
    assert sum(bar.get_height() * bar.get_width() for bar in axes[0].patches) == pytest.approx(1)


def test_a_regression_is_averaged_over_its_rows_or_taken_at_given_values(lognormal, data):
    sigma = lognormal.summary().estimate["sigma"]
    y, found = ur.plots.distribution(lognormal, kind="cdf").axes[0].lines[0].get_data()
    medians = lognormal.predict(q=0.5).estimate
    assert_allclose(found, stats.lognorm.cdf(y[:, None], sigma, scale=medians).mean(axis=1))
    lines = ur.plots.distribution(lognormal, data[:2], "cdf").axes[0].lines
    for line, median in zip(lines, medians[:2], strict=True):
        assert_allclose(line.get_ydata(), stats.lognorm.cdf(line.get_xdata(), sigma, scale=median), atol=1e-12)


def test_rivals_may_have_different_covariates(lognormal, data):
    fits = {"large": lognormal, "small": ur.Model("y ~ x", data, "gamma").fit_mle()}
    assert drawn.key(ur.plots.distribution(fits, {"x": 0, "z": 1})) == ["large", "small"]


def test_a_point_mass_is_left_out_of_the_density_and_given_in_the_legend(data):
    fit = ur.Model("percent ~ 1", data, "beta", bounds=(0, 100), inflated=True).fit_mle()
    figure, share = ur.plots.distribution(fit, kind="density"), (data.percent == 100).mean()
    ax = figure.axes[0]
    assert np.trapezoid(*ax.lines[0].get_data()[::-1]) == pytest.approx(1 - share, abs=0.005)
    assert sum(bar.get_height() * bar.get_width() for bar in ax.patches) == pytest.approx(1 - share)
    assert drawn.key(figure) == [f"beta, P(100) = {share:.2g}"]


def test_on_a_log_axis_the_density_is_that_of_the_logarithm():
    fit = ur.fit_distribution(np.random.default_rng(0).lognormal(0, 2, 300), "lognormal")
    (ax,) = ur.plots.distribution(fit, kind="density").axes
    y, found = ax.lines[0].get_data()
    assert ax.get_xscale() == "log"
    assert_allclose(found, stats.norm.pdf(np.log(y), *fit.summary().estimate))


@pytest.mark.parametrize("formula", ["y ~ x + s", "y ~ x + s | x + s"])
def test_the_mixture_over_many_rows_keeps_a_rare_level(formula):
    rng, rare = np.random.default_rng(0), np.arange(6000) < 4
    data = {"x": rng.normal(size=6000), "s": rare, "w": rng.uniform(0.2, 2, 6000)}
    data["y"] = rng.lognormal(0.3 * data["x"] + 3 * rare, 0.3)
    fit = ur.Model(formula, data, "lognormal", weights="w").fit_mle()
    (y, cdf), (_, hazard) = (ax.lines[0].get_data() for ax in ur.plots.distribution(fit, kind=["cdf", "hazard"]).axes)
    law = fit.regression.conditional(fit.point)
    density, above = (np.average(np.exp(f(y[:, None])), 1, data["w"]) for f in (law.logpdf, law.logccdf))
    assert_allclose(cdf, 1 - above, atol=5e-4)
    assert_allclose(hazard, density / above, rtol=0.02)


def test_a_band_is_that_of_all_the_draws(flood):
    limits = drawn.band(ur.plots.distribution(flood, kind="cdf", level=0.999).axes[0])
    law = flood.regression.take([0]).conditional(flood.samples)
    expected = np.quantile(np.exp(law.logcdf(limits.index.to_numpy())), [0.0005, 0.9995], axis=0, method="nearest")
    assert_allclose(limits, expected.T, atol=1e-12)
