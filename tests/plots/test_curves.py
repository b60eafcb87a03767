from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats

import unitreg as ur
from tests.plots import drawn


def test_quantile_curves_are_the_closed_form_at_typical_covariates(lognormal, data):
    (ax,) = ur.plots.quantiles(lognormal, q=[0.2, 0.9]).axes
    b = lognormal.summary().estimate
    for line, q in zip(ax.lines, (0.9, 0.2), strict=True):
        x, y = line.get_data()
        eta = b["Intercept"] + b["x"] * x + b["z"] * data.z.median() + b["f[T.b]"]
        assert_allclose(y, np.exp(eta + b["sigma"] * stats.norm.ppf(q)))
    assert (x[0], x[-1]) == (data.x.min(), data.x.max())
    assert_allclose(drawn.points(ax), [data.x, data.y])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x", "y")
    assert "f = b" in ax.get_title("left")


def test_an_effects_band_is_the_predictions_interval(lognormal):
    (ax,) = ur.plots.effect(lognormal, "z", "mean", at={"x": 1, "f": "c"}, level=0.8).axes
    found = drawn.band(ax)
    expected = lognormal.predict(pd.DataFrame({"z": found.index, "x": 1, "f": "c"}), "mean", level=0.8)
    assert_allclose(found, expected[["lower", "upper"]])
    assert ax.get_ylabel() == "Mean of y"


def test_a_factor_by_a_number(lognormal, data):
    figure = ur.plots.effect(lognormal, "f", q=0.5, by="x", at={"z": 0})
    b, ax = lognormal.summary().estimate, figure.axes[0]
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["a", "b", "c"]
    for line, x in zip(ax.lines, np.quantile(data.x, [0.1, 0.5, 0.9], method="inverted_cdf"), strict=True):
        assert_allclose(np.log(line.get_ydata()), b["Intercept"] + b["x"] * x + np.r_[0, b["f[T.b]"], b["f[T.c]"]])
    assert len(drawn.key(figure)) == 3


@pytest.mark.parametrize("plot", [ur.plots.effect, ur.plots.quantiles])
@pytest.mark.parametrize(("count", "step"), [(45, 1), (80, 1), (100, 2)])
def test_up_to_eighty_levels_are_all_named_without_overlap(plot, count, step):
    levels = [f"site {number:03}" for number in range(count)]
    table = pd.DataFrame({"f": levels * 3, "y": np.random.default_rng(0).lognormal(size=3 * count)})
    figure = plot(ur.Model("y ~ f", table, "lognormal").fit_mle(), "f")
    figure.draw_without_rendering()
    ticks = figure.axes[0].get_xticklabels()
    assert [tick.get_text() for tick in ticks] == levels[::step]
    assert not any(a.get_window_extent().overlaps(b.get_window_extent()) for a, b in pairwise(ticks))


@pytest.mark.parametrize("zeros", [0, 30])
def test_the_users_logarithmic_axis_gets_positive_limits(data, zeros):
    table = data.assign(share=np.where(data.index < zeros, 0, (data.y / (1 + data.y)) ** 4))
    fit = ur.Model("share ~ x", table, "beta", inflated=bool(zeros)).fit_mle()
    ax, other = Figure().subplots(2, subplot_kw={"yscale": "log"})
    ur.plots.quantiles(fit, ax=ax)
    low, high = ax.get_ylim()
    assert 0 < low < table.share[zeros:].min() and table.share.max() < high
    ur.plots.distribution(fit, kind="density", ax=other)
    assert other.get_ylim()[0] > 0


def test_group_effects_are_zero_unless_a_grouping_is_named(data):
    fit = ur.Model("y ~ s(x) + (1|g)", data, "lognormal").fit(draws=200, chains=2, seed=1, progress=False)
    for at, groups in ((None, "none"), ({"g": 3}, "known")):
        x, y = ur.plots.effect(fit, "x", at=at).axes[0].lines[0].get_data()
        assert_allclose(y, fit.predict(pd.DataFrame({"x": x, "g": 3}), groups=groups).estimate)
    x, y = ur.plots.quantiles(fit, "x", 0.9, groups="average").axes[0].lines[0].get_data()
    assert_allclose(y, fit.predict({"x": x}, q=0.9, groups="average").estimate)


def test_dates_keep_their_own_calendar(data):
    (ax,) = ur.plots.quantiles(ur.Model("y ~ f + day", data, "gamma").fit_mle()).axes
    assert ax.get_xlabel() == "day"
    assert ax.lines[0].get_xdata()[0] == data.day.min().tz_localize(None)


def test_censored_rows_are_marked_apart(data):
    figure = ur.plots.quantiles(ur.Model("capped ~ x", data, "lognormal", censored={"right": "over"}).fit_mle())
    assert_allclose(drawn.points(figure.axes[0], 1)[0], data.x[data.over])
    assert drawn.key(figure)[-1] == "right-censored"


def test_an_inflated_quantile_reaches_the_bound_in_the_users_units(data):
    fit = ur.Model(["percent ~ x", "one ~ 1"], data, "beta", bounds=(0, 100), inflated=True).fit_mle()
    top, middle, _ = (line.get_ydata() for line in ur.plots.quantiles(fit).axes[0].lines)
    assert (top == 100).all() and (middle < 100).all() and middle.max() > 50


def test_no_curve_where_the_link_is_undefined(data):
    fit = ur.Model("y ~ x + z", data, "inverse_gaussian", link="inverse").fit_mle()
    (ax,) = ur.plots.effect(fit, "x", at={"z": 2}).axes
    x, y = ax.lines[0].get_data()
    b = fit.summary(interval="wald").estimate
    undefined = b["Intercept"] + b["x"] * x + 2 * b["z"] <= 0
    assert undefined.any() and (np.isnan(y) == undefined).all()
    assert "undefined" in ax.get_title("left") and ax.get_ylim()[1] < 2 * data.y.max()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"column": "zz"}, "Did you mean 'z'"),
        ({"at": {"x": 1}}, "varies in this figure"),
        ({"at": {"z": [1, 2]}}, "one value"),
        ({"at": {"z": None}}, "missing"),
        ({"at": {"f": "d"}}, "'d'"),
        ({"q": 50}, "between 0 and 1"),
        ({"q": np.linspace(0.1, 0.9, 50)}, "50 curves"),
    ],
)
def test_mistakes(lognormal, options, message):
    with pytest.raises((ur.ModelError, ur.DataError), match=message):
        ur.plots.quantiles(lognormal, **options)


def test_a_thinned_scatter_keeps_a_rare_level_and_far_rows():
    rng, n = np.random.default_rng(0), 100_000
    data = {"x": np.r_[30, -20, rng.normal(size=n - 2)], "s": np.r_[["b"] * 3, rng.choice(["a", "c"], n - 3)]}
    fit = ur.Model("y ~ x + s", data | {"y": np.r_[0.5, 0.51, 0.52, rng.beta(9, 9, n - 3)]}, "johnson_sb").fit_mle()
    x, _ = drawn.points(ur.plots.quantiles(fit, "x").axes[0])
    assert {30, -20} <= set(x) and len(x) < 23_000
    places, _ = drawn.points(ur.plots.quantiles(fit, "s").axes[0])
    assert np.count_nonzero(np.round(places) == 1) == 3
