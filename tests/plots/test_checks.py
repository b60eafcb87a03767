"""Residual, PP, QQ and predictive plots."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import unitreg as ur
from tests.plots import drawn
from unitreg.plots.empirical import Empirical
from unitreg.plots.envelope import envelope


def test_residual_panels_show_the_least_squares_residuals_of_the_logs(data):
    normal, cox_snell, fitted = ur.plots.residuals(ur.Model("y ~ x", data, "lognormal").fit_mle()).axes
    line = np.polyval(np.polyfit(data.x, np.log(data.y), 1), data.x)
    scores, p = stats.zscore(np.log(data.y) - line), (np.arange(len(data)) + 0.5) / len(data)
    assert_allclose(drawn.points(normal), [stats.norm.ppf(p), np.sort(scores)], atol=1e-6)
    assert_allclose(drawn.points(cox_snell), [stats.expon.ppf(p), np.sort(-stats.norm.logsf(scores))], atol=1e-6)
    assert_allclose(drawn.points(fitted), [np.exp(line), scores], atol=1e-6)


@pytest.mark.parametrize("count", [20, 2000])
def test_the_envelope_holds_its_share_of_whole_samples(count):
    p, lower, upper = envelope(count, 0.9)
    samples = np.sort(np.random.default_rng(5).random((2000, count)))[:, (p * count).astype(int)]
    assert ((samples >= lower) & (samples <= upper)).all(axis=1).mean() == pytest.approx(0.9, abs=0.035)


def test_a_gross_outlier_is_named_and_does_not_flatten_the_rest(data):
    spoilt = data.assign(y=data.y.mask(data.index == 7, 1e-9))
    fit = ur.Model("y ~ x", spoilt, "lognormal").fit_mle()
    figure = ur.plots.residuals(fit, "fitted")
    assert drawn.key(figure) == [f"row 7: {fit.residuals()[7]:.3g}"]
    assert fit.residuals()[7] < drawn.points(figure.axes[0])[1].min() == -8


@pytest.mark.parametrize("plot", [ur.plots.residuals, ur.plots.pp, ur.plots.qq])
def test_a_weight_is_a_repeated_row(data, plot):
    weighted = ur.Model("y ~ x", data, "lognormal", weights="w").fit_mle()
    repeated = ur.Model("y ~ x", data.loc[data.index.repeat(data.w)], "lognormal").fit_mle()
    assert_allclose(drawn.points(plot(weighted).axes[0]), drawn.points(plot(repeated).axes[0]), atol=1e-6)


def test_pp_and_qq_of_one_sample(flood):
    law, y = stats.beta(*flood.summary().estimate), np.sort(flood.regression.design.y)
    assert_allclose(drawn.points(ur.plots.pp(flood).axes[0]), [(np.arange(20) + 0.5) / 20, law.cdf(y)])
    expected = np.unique([law.ppf((stats.rankdata(y) - 0.5) / 20), y], axis=1)
    assert_allclose(drawn.points(ur.plots.qq(flood).axes[0]), expected)


def test_qq_of_a_regression_inverts_the_mixture_over_its_rows(lognormal, data):
    x, _ = drawn.points(ur.plots.qq(lognormal).axes[0])
    law = stats.lognorm(lognormal.summary().estimate["sigma"], scale=lognormal.predict(q=0.5).estimate)
    assert_allclose(law.cdf(x[:, None]).mean(axis=1), (np.arange(len(data)) + 0.5) / len(data), atol=0.003)


def test_the_empirical_cdf_is_kaplan_and_meiers_on_either_side():
    rng = np.random.default_rng(2)
    y, censored = rng.exponential(size=80).round(1), rng.random(80) < 0.3
    expected = stats.ecdf(stats.CensoredData.right_censored(y, censored)).cdf
    assert_allclose(Empirical.of(y, None, censored.astype(int)).cdf, expected.probabilities)
    y = rng.exponential(size=80)
    mirrored = stats.ecdf(stats.CensoredData.right_censored(-y, censored)).sf
    found = Empirical.of(y, None, -censored.astype(int))
    assert_allclose(found.cdf, mirrored.evaluate(-found.values - 1e-12), atol=1e-4)


def test_values_below_a_limit_are_not_counted_as_seen_at_it():
    found = Empirical.of(np.array([1.0, 1, 1, 2]), None, np.array([-1, -1, 0, 0]))
    assert_allclose([found.cdf, found.shares], [[0.5, 0.75, 1], [0, 0.25, 0.25]])


def test_predictive_intervals_are_binomial_for_one_sample(flood):
    bars, curves = ur.plots.predictive(flood, draws=4000, level=0.8).axes
    y, found = flood.regression.design.y, drawn.band(curves)
    law = stats.beta(*flood.summary().estimate)
    expected = stats.binom.ppf([0.1, 0.9], 20, law.cdf(found.index)[:, None]) / 20
    assert np.abs(found.to_numpy() - expected).mean() < 0.005
    edges = [bar.get_x() for bar in bars.patches] + [1]
    assert_allclose([bar.get_height() for bar in bars.patches], np.histogram(y, edges)[0] / 20, atol=1e-12)


def test_a_prior_check_draws_the_prior_predictive(data):
    tree = ur.Model("capped ~ x", data, "lognormal", censored={"right": "over"}).sample_prior(50, seed=1)
    figure = ur.plots.predictive(tree, "cdf", level=0.5)
    found, simulated = drawn.band(figure.axes[0]), tree["prior_predictive"]["capped"].to_numpy()[0]
    shares = (simulated[..., None] <= found.index.to_numpy()).mean(axis=1)
    assert_allclose(found, np.quantile(shares, [0.25, 0.75], axis=0).T, atol=1e-12)
    assert "observed, allowing for censoring" in drawn.key(figure)


def test_many_rows_are_thinned_but_keep_their_extremes():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=100_000), "y": rng.lognormal(size=100_000)})
    fit = ur.Model("y ~ x", frame, "lognormal").fit_mle()
    ends = fit.residuals().agg(["min", "max"])
    for ax in ur.plots.residuals(fit, ["qq", "fitted"]).axes:
        y = drawn.points(ax)[1]
        assert len(y) < 21_000
        assert_allclose([y.min(), y.max()], ends)
