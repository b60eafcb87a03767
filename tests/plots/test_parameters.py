import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import unitreg as ur
from tests.plots import drawn


def test_paths_show_each_fits_coefficient():
    data, taus = ur.datasets.load("engel"), [0.25, 0.5, 0.75]
    paths = ur.Model("food_share ~ log(income)", data, "unit_logistic").fit_quantiles(taus, method="mle")
    axes = ur.plots.paths(paths, level=0.9).axes
    assert [ax.get_ylabel() for ax in axes] == ["Intercept", "log(income)"]
    expected = np.array([paths[tau].summary(0.9).loc["log(income)", ["estimate", "lower", "upper"]] for tau in taus])
    assert_allclose(axes[1].lines[0].get_data(), [taus, expected[:, 0]])
    assert_allclose(drawn.band(axes[1]), expected[:, 1:])


@pytest.mark.parametrize("count", [30, 6000])
def test_a_profile_is_the_closed_form_one(count):
    logs = np.random.default_rng(0).normal(size=count)
    (ax,) = ur.plots.profile(ur.fit_distribution(np.exp(logs), "lognormal"), "meanlog").axes

    def profile(centre):
        return stats.norm.logpdf(logs, centre, np.sqrt(np.mean((logs - centre) ** 2))).sum() - logs.sum()

    x, found = ax.lines[0].get_data()
    assert_allclose(found, [profile(centre) for centre in x], atol=1e-3, rtol=0)
    assert ax.lines[1].get_ydata()[0] == pytest.approx(profile(logs.mean()) - stats.chi2.ppf(0.95, 1) / 2)


def test_an_estimate_at_a_boundary_is_written_out():
    fit = ur.Model("accel ~ dist", ur.datasets.load("attenu").query("event == 19"), "wig", link="inverse").fit_mle()
    estimate = fit.summary(interval="wald").estimate["gamma"]
    (ax,) = ur.plots.profile(fit, "gamma").axes
    assert estimate in (0, np.inf)
    assert ax.texts[0].get_text() == f"estimate: {estimate:g}"


@pytest.mark.parametrize("count", [3, 60])
def test_the_profile_of_a_rare_level_among_many_rows_is_the_exact_one(count):
    rng = np.random.default_rng(0)
    fit = ur.Model("y ~ s", {"y": rng.gamma(2, size=5100), "s": 1.0 * (np.arange(5100) < count)}, "gamma").fit_mle()
    x, found = ur.plots.profile(fit, "s").axes[0].lines[0].get_data()
    assert_allclose(found[3::7], fit.profile("s", x[3::7]), atol=0.01, rtol=0)
