import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import unitreg as ur
from tests.results.example_fits import WITHOUT_GROUPS, bayes, example, law, ml, table

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("name", WITHOUT_GROUPS)
@pytest.mark.parametrize("options", [{"kind": "mean"}, {"q": 0.5}])
def test_slopes_are_finite_differences_of_predictions(name, options):
    fit, data, column = example("ml", name), table(), "z" if name in ("wig", "lognormal", "submodel") else "x"
    up, down = (fit.predict(data.assign(**{column: data[column] + h}), **options).estimate for h in (1e-5, -1e-5))
    expected = np.average((up - down) / 2e-5, weights=fit.regression.design.weights)
    assert_allclose(fit.effects(column, **options).estimate[column], expected, rtol=1e-4)


@pytest.mark.parametrize("name", ["beta", "groups"])
def test_bayesian_slopes_summarise_each_draws_average(name):
    fit, data = example("bayes", name), table()
    up, down = (
        law(fit, data.assign(x=data.x + h)).icdf(0.5)
        if name == "groups"
        else law(fit, data.assign(x=data.x + h)).mean()
        for h in (1e-5, -1e-5)
    )
    draws = np.average((up - down) / 2e-5, axis=1, weights=fit.regression.design.weights)
    assert_allclose(fit.effects("x", groups="known").loc["x"], np.quantile(draws, [0.5, 0.025, 0.975]), rtol=1e-4)


def test_contrasts_by_group():
    fit, data = example("ml", "beta"), table()
    found = fit.effects("f", by=(data.z > 2).rename("far"))
    difference = fit.predict(data.assign(f="c")).estimate - fit.predict(data.assign(f="a")).estimate
    assert found.index.names == ["effect", "far"] and len(found) == 4
    assert_allclose(found.estimate["f: c - a", True], np.average(difference[data.z > 2], weights=data.w[data.z > 2]))
    assert fit.effects("x", q=[0.2, 0.8], by=["f", "w"]).index.names == ["effect", "q", "f", "w"]


def test_a_linear_models_effect_is_its_coefficient_with_its_interval():
    fit = ml("amount ~ z", table(), "gamma", link="identity")
    slope, found = fit.summary().loc["z"], fit.effects("z").loc["z"]
    assert_allclose(found.estimate, slope.estimate, rtol=1e-7)
    assert_allclose(found.upper - found.estimate, 1.9803 * np.sqrt(120 / 118) * slope.se, rtol=1e-3)


def test_a_weight_equals_repeated_rows():
    repeated = ml("y ~ x * f + log(z)", table().loc[table().index.repeat(table().w)], "beta")
    for column in "xzf":
        assert_frame_equal(example("ml", "beta").effects(column, by="f"), repeated.effects(column, by="f"), rtol=1e-4)


def test_every_type_of_column_has_an_effect():
    days = np.arange(120)
    data = table().assign(
        flag=lambda d: d.x > 0,
        dummy=days % 2,
        year=2000 + days % 3,
        day=pd.Timestamp("2020") + pd.to_timedelta(days, "D"),
        number=days,
    )
    fit = ml("y ~ flag + dummy + C(year) + day + bs(z, df=4) + I((w - 1)^1.5)", data, "beta")
    labels = [label for column in ("flag", "dummy", "year") for label in fit.effects(column).index]
    assert labels == ["flag: True - False", "dummy: 1 - 0", "year: 2001 - 2000", "year: 2002 - 2000"]
    assert np.isfinite(pd.concat([fit.effects("z"), fit.effects("w")])).all(axis=None)
    by_date, by_number = (ml("y ~ day", data, "beta").effects("day"), ml("y ~ number", data, "beta").effects("number"))
    assert_allclose(by_date, by_number, atol=1e-4 * by_number.upper.iloc[0])


@pytest.mark.parametrize("method", [bayes, ml])
def test_a_contrast_outside_the_links_range_is_nan(method):
    rng, z = np.random.default_rng(0), np.r_[np.linspace(0, 1, 60), np.linspace(5, 6, 60)]
    data = pd.DataFrame({"z": z, "late": z > 2, "y": rng.wald(1 / (1 + 2 * z - 10 * (z > 2)), 50)})
    with pytest.warns(ur.DataWarning, match="effect is NaN"):
        assert method("y ~ z + late", data, "inverse_gaussian", link="inverse").effects("late").isna().all(axis=None)


def test_bad_columns_are_explained():
    fit = example("bayes", "groups")
    for arguments, message in [
        (("X",), "Did you mean 'x'"),
        (("g",), "group_effects"),
        (("x", None, None, "f"), r"by=data\["),
        (("x", "response"), "Choose from"),
    ]:
        with pytest.raises(ur.ModelError, match=message):
            fit.effects(*arguments)
    with pytest.raises(ur.DataError, match="no value for row r0"):
        fit.effects("x", by=table().f.iloc[1:])


@pytest.mark.slow
def test_effects_agree_with_bambis():
    warnings.simplefilter("ignore")  # Bambi's own
    bambi = pytest.importorskip("bambi")
    data = table().reset_index(drop=True)[["y", "x", "f"]]
    model = bambi.Model("y ~ x + f", data, family="beta")
    trace = model.fit(draws=2000, chains=2, cores=1, random_seed=1, progressbar=False)
    fit, options = bayes("y ~ x + f", data, "beta", draws=1000), {"prob": 0.95, "use_hdi": False}
    contrast = bambi.interpret.comparisons(model, trace, {"f": ["a", "b"]}, average_by="all", **options)
    slope = bambi.interpret.slopes(model, trace, "x", average_by="all", **options)
    # Bambi takes every row's slope at the mean of x, so ours are averaged over the same rows.
    at_mean = fit.regression.design.recipe.rebuild(data.assign(x=data.x.mean()))
    moved = type(fit)(replace(fit.regression, design=at_mean), fit.draws)
    for ours, theirs in [(fit.effects("f").loc["f: b - a"], contrast), (moved.effects("x").loc["x"], slope)]:
        expected = theirs.summary[["estimate", "lower_2.5%", "upper_97.5%"]].iloc[0]
        assert_allclose(ours, expected, rtol=0, atol=0.05 * (ours.upper - ours.lower))


def _whole_years():
    rng = np.random.default_rng(4)
    x = rng.integers(0, 12, 300)
    y = rng.gamma(50, (5 + 0.3 * x + 2 * (x > 6)) / 50)
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta(x, "D")
    return pd.DataFrame({"y": y, "x": x, "day": day, "coded": pd.Categorical(x)})


@pytest.mark.parametrize(
    ("column", "step"),
    [
        ("x", "I(x > 6)"),
        ("x", "I(x == 0)"),
        ("x", "C(floor(x / 4))"),
        ("x", "I(x %/% 4)"),
        ("day", "I(day >= '2020-01-08')"),
        ("coded", "I(coded > 6)"),
    ],
)
def test_rows_on_a_jump_do_not_swamp_the_slope(column, step):
    fit = ur.Model(f"y ~ I({column}) + {step}", _whole_years(), "gamma", link="identity").fit_mle()
    assert_allclose(fit.effects(column).estimate, fit.summary().estimate.iloc[1], rtol=1e-4)


@pytest.mark.parametrize("hinge", ["pmax(x - 5.5, 0)", "ifelse(x > 5.5, x - 5.5, 0)"])
def test_a_hinge_has_its_slope(hinge):
    data = _whole_years()
    fit = ur.Model(f"y ~ {hinge}", data, "gamma", link="identity").fit_mle()
    assert_allclose(fit.effects("x").estimate, fit.summary().estimate.iloc[1] * (data.x > 5).mean(), rtol=1e-6)


@pytest.mark.parametrize(
    ("term", "message"),
    [("I(x > 6)", "only in steps"), ("C(round(x / 5))", "only in steps"), ("sqrt(x)", "infinite in rows")],
)
def test_a_slope_that_does_not_exist_is_refused(term, message):
    with pytest.raises(ur.ModelError, match=message):
        ur.Model(f"y ~ {term}", _whole_years(), "gamma").fit_mle().effects("x")


def test_a_column_may_be_both_a_covariate_and_a_grouping():
    data = table().assign(year=np.arange(120) % 7)
    fit = bayes("amount ~ f + year + (1|g/f) + (1|year)", data, "gamma", draws=100, link="log")
    named, means = dict(zip(fit.regression.layout.labels, fit.samples.T, strict=False)), law(fit, data).mean()
    steps = np.array([0 * named["year"], *(draws for label, draws in named.items() if label.startswith("f["))]).T
    at_first = (means / np.exp(steps[:, pd.factorize(data.f, sort=True)[0]])).mean(axis=1, keepdims=True)
    levels = [0.5, 0.025, 0.975]
    assert_allclose(fit.effects("f", groups="known"), np.quantile(at_first * np.expm1(steps[:, 1:]), levels, axis=0).T)
    assert_allclose(
        fit.effects("year", groups="known").loc["year"],
        np.quantile(named["year"] * means.mean(axis=1), levels),
        rtol=1e-4,
    )
    assert_allclose(fit.effects("f").estimate, fit.effects("f", groups="known").estimate, rtol=0.1)
    with pytest.raises(ur.ModelError, match="is a grouping"):
        fit.effects("g")
    with pytest.raises(ur.DataError, match="no column 'f'"):
        fit.predict({"year": 1}, groups="new")


@pytest.mark.parametrize("index", [np.arange(120) % 40, np.arange(120) // 15, ["a", "b"] * 60])
def test_by_is_matched_on_a_repeated_index_with_rows_dropped(index):
    plain = table().assign(x=lambda d: d.x.where(~d.index.isin(["r3", "r70"])))
    data = plain.set_axis(index)
    fit, expected = ml("y ~ x", data, "beta"), ml("y ~ x", plain, "beta")
    assert_frame_equal(fit.effects("x", by=data.g), expected.effects("x", by=plain.g))
    assert_allclose(fit.kfold(2, by=data.g).elpd_i, expected.kfold(2, by=plain.g).elpd_i)
    for call in (lambda by: fit.effects("x", by=by), lambda by: fit.kfold(by=by)):
        with pytest.raises(ur.DataError, match="in its order"):
            call(data.g.sort_index(ascending=False))


def test_by_is_never_matched_by_guessing():
    data = table().assign(x=lambda d: d.x.where(d.index != "r3"))
    with pytest.raises(ur.DataError, match="no value"):
        ml("y ~ x", data, "beta").kfold(by=data.dropna().g.reset_index(drop=True))


def test_by_tells_a_dropped_row_from_its_neighbours_also_after_saving(tmp_path):
    plain = table().assign(x=lambda d: d.x.where(d.index != "r3"), w=lambda d: d.w.where(d.index != "r20", 0))
    data = plain.set_axis(np.arange(120) // 15)
    ml("y ~ x", data, "beta", weights="w").save(tmp_path / "fit.nc")
    expected = ml("y ~ x", plain, "beta", weights="w").effects("x", by=plain.f)
    assert_frame_equal(ur.load(tmp_path / "fit.nc").effects("x", by=data.f), expected)


@pytest.mark.parametrize("family", ["beta", "kumaraswamy", "lognormal"])
def test_a_quantile_at_the_edge_of_a_mass_has_an_effect(family):
    data = table().assign(y=lambda d: d.y.where(np.arange(120) % 4 > 0, 0.0))
    fit = ml(["y ~ x", "zero ~ 1"], data, family, inflated=True)
    found = fit.effects("x", q=[0.05, 0.25, 0.6]).loc["x"]
    assert (found.loc[0.05] == 0).all() and found.lower[0.6] > 0
    up, down = (law(fit, data.assign(x=data.x + h)).icdf(0.25) for h in (1e-5, -1e-5))
    assert_allclose(found.loc[0.25], [0, 0, np.quantile((up - down).mean(axis=1) / 2e-5, 0.975)], rtol=0.05)
