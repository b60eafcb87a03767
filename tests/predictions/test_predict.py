import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

import unitreg as ur
from tests.results.example_fits import EVERY_FIT, MODELS, WITHOUT_GROUPS, bayes, example, law, ml, table
from unitreg.predictions import blocks
from unitreg.predictions.interpolation import interpolate
from unitreg.predictions.uncertainty import PosteriorDraws

pytestmark = pytest.mark.filterwarnings("error")
LEVELS = [0.5, 0.05, 0.95]
REQUESTS = [{}, {"kind": "mean"}, {"q": 0.8}, {"kind": "response"}]


@pytest.mark.parametrize("name", MODELS)
def test_bayesian_predictions_are_quantiles_of_the_draws(name):
    fit, new = example("bayes", name), table().iloc[::17]
    exact = law(fit, new)
    for request, draws in [({"kind": "mean"}, exact.mean())] + [({"q": q}, exact.icdf(q)) for q in (0.1, 0.25, 0.5)]:
        expected = np.quantile(draws, LEVELS, axis=0).T
        assert_allclose(fit.predict(new, level=0.9, **request), expected, rtol=1e-6)


@pytest.mark.parametrize("name", MODELS)
def test_a_new_observations_quantiles_are_those_of_the_mixture_over_draws(name):
    fit, new = example("bayes", name), table().iloc[::17]
    found, exact = fit.predict(new, kind="response", level=0.9), law(fit, new)
    for column, level in zip(found, LEVELS, strict=True):
        y = found[column].to_numpy()
        cdf, mass = np.exp(exact.logcdf(y)).mean(axis=0), np.exp(exact.log_mass(y)).mean(axis=0)
        assert (cdf - mass - 2e-3 < level).all() and (level < cdf + 2e-3).all()


@pytest.mark.parametrize(("method", "name"), EVERY_FIT)
def test_one_row_equals_that_row_of_the_table(method, name):
    fit, new = example(method, name), table().iloc[::13].assign(g=lambda d: ["g1", "u", "v", "w", "g2"] * 2)
    for request in REQUESTS:
        whole = fit.predict(new, **request)
        assert_frame_equal(whole, fit.predict(new, **request), check_exact=True)
        assert_frame_equal(fit.predict(new.iloc[[3]], **request), whole.iloc[[3]], rtol=1e-8)
        assert (whole.lower <= whole.estimate).all() and (whole.estimate <= whole.upper).all()


@pytest.mark.parametrize("method", ["bayes", "ml"])
def test_blocks_and_threads_do_not_change_results(method, monkeypatch):
    fit = example(method, "submodel")
    whole, effect = fit.predict(q=[0.2, 0.5]), fit.effects("x", by="z")
    monkeypatch.setattr(blocks, "_CELLS", 1)
    assert_frame_equal(fit.predict(q=[0.2, 0.5]), whole, rtol=1e-9)
    assert_frame_equal(fit.effects("x", by="z"), effect, rtol=1e-5)


@pytest.mark.parametrize("count", [1, 2, 3, 10, 41, 1000])
@pytest.mark.parametrize("level", [0.01, 0.5, 0.95, 0.9999])
def test_order_statistics_equal_numpys_quantiles(count, level):
    draws = np.random.default_rng(count).normal(size=(count, 5))
    expected = np.quantile(np.exp(draws), [0.5, (1 - level) / 2, (1 + level) / 2], axis=0)
    assert_allclose(PosteriorDraws(draws).interval(draws, np.exp, level), expected, rtol=1e-12)


@pytest.mark.parametrize("shared", [0, 1, 2, 3])
def test_interpolation_is_accurate_also_where_the_function_has_a_kink(shared):
    rng, sizes = np.random.default_rng(0), []
    eta = {name: rng.normal(0, 0.02, (2000, 1 if i < shared else 9)) for i, name in enumerate("abc")}
    eta["c"] = eta["c"] + np.linspace(1, -1, eta["c"].shape[1])

    def function(at):
        values = np.sin(at["a"] * at["c"]) + np.exp(at["b"]) * np.abs(at["c"])
        sizes.append(values.size)
        return values

    found = interpolate(function, eta, 500)
    assert sum(sizes) < found.size / 2
    assert_allclose(found, function(eta), atol=1e-7)


@pytest.mark.parametrize("name", WITHOUT_GROUPS)
def test_ml_predictions_are_those_at_the_maximum(name):
    fit, exact = example("ml", name), law(example("ml", name), table(), example("ml", name).point)
    assert_allclose(fit.predict(kind="mean").estimate, exact.mean(), rtol=1e-9)
    assert_allclose(fit.predict(q=0.3).estimate, exact.icdf(0.3), rtol=1e-9)
    assert_allclose(fit.predict(kind="response").estimate, exact.icdf(0.5), rtol=1e-9)


def test_ml_intervals_match_the_exact_ones_of_a_normal_linear_model():
    import statsmodels.formula.api as smf

    data = table().iloc[:25]
    fit = ml("amount ~ z + x", data, "lognormal")
    exact = np.exp(smf.ols("np.log(amount) ~ z + x", data).fit().get_prediction().summary_frame())
    assert_allclose(fit.predict(q=0.5), exact[["mean", "mean_ci_lower", "mean_ci_upper"]], rtol=1e-6)
    assert_allclose(fit.predict(kind="response"), exact[["mean", "obs_ci_lower", "obs_ci_upper"]], rtol=0.03)


def coverage(name, replicates, step):
    """How often 95% intervals from refits to simulated data hold the truth, over a few rows."""
    formula, family, options = MODELS[name]
    options = {key: value for key, value in options.items() if key not in ("weights", "censored")}
    data, truth = table().iloc[::step], example("ml", name)
    new = data.iloc[:: len(data) // 6]
    exact, response = law(truth, new, truth.point), truth.regression.design.recipe.response
    threshold, hits = float(np.median(exact.icdf(0.6))), []
    for y in truth.simulate(data, draws=replicates, seed=3):
        fit = ml(formula, data.assign(**{response: y}), family, **options)
        ends = fit.predict(new, kind="response")
        below = np.exp(exact.logcdf(ends.lower.to_numpy())) - np.exp(exact.log_mass(ends.lower.to_numpy()))
        pairs = [
            (fit.predict(new, q=0.5), exact.icdf(0.5)),
            (fit.predict(new, q=0.75), exact.icdf(0.75)),
            (fit.predict(new, kind="mean"), exact.mean()),
            (fit.exceedance(threshold, new), np.exp(exact.logccdf(threshold))),
        ]
        held = [((found.lower <= value) & (value <= found.upper)).mean() for found, value in pairs]
        hits.append([*held, (np.exp(exact.logcdf(ends.upper.to_numpy())) - below).mean()])
    return np.mean(hits, axis=0)


@pytest.mark.parametrize(
    ("name", "replicates", "step"),
    [("submodel", 100, 2)] + [pytest.param(name, 500, 1, marks=pytest.mark.slow) for name in WITHOUT_GROUPS],
)
def test_ml_intervals_cover(name, replicates, step):
    found, margin = coverage(name, replicates, step), 3 * np.sqrt(0.05 * 0.95 / replicates)
    assert (found > 0.95 - margin).all()
    if name != "inflated":  # an interval that reaches a point mass holds all of it
        assert (found < min(0.95 + margin, 0.99)).all()


@pytest.mark.parametrize("method", ["bayes", "ml"])
def test_a_list_of_levels_gives_a_row_by_level_index_and_never_crosses(method):
    fit = example(method, "inflated")
    found = fit.predict(q=[0.02, 0.4, 0.5, 0.99])
    assert found.index[:2].tolist() == [("r0", 0.02), ("r0", 0.4)] and found.index.names[-1] == "q"
    wide = found.estimate.unstack("q")
    assert (wide.diff(axis=1).iloc[:, 1:] >= 0).all(axis=None)
    assert wide[0.02].median() == 0 and (wide[0.99] == 100).all()


@pytest.mark.parametrize("method", ["bayes", "ml"])
def test_an_incomplete_row_gives_nan_in_its_own_place(method):
    fit, new = example(method, "submodel"), table().iloc[:4].assign(unused=np.nan)
    holed = new.assign(z=[2.0, np.nan, 2.0, 2.0], x=[0.0, 0.0, 0.0, None])
    for found in [fit.predict(holed, **request) for request in REQUESTS] + [fit.exceedance(0.5, holed)]:
        assert found.index.equals(new.index) and found.isna().all(axis=1).tolist() == [False, True, False, True]
    assert np.isnan(fit.simulate(holed, draws=3)).all(axis=0).tolist() == [False, True, False, True]
    assert fit.predict(holed.iloc[[1]]).isna().all(axis=None)


@pytest.mark.parametrize("method", [bayes, ml])
@pytest.mark.parametrize(("link", "far"), [("inverse", -30), ("inverse_squared", -30), ("identity", 60)])
def test_a_row_outside_the_links_range_is_nan_and_named(method, link, far):
    fit = method("amount ~ z", table().assign(w=4), "inverse_gaussian", link=link, weights="w")  # a sure slope
    new = pd.DataFrame({"z": [2, far]}, ["near", "far"])
    calls = [lambda request=request: fit.predict(new, **request) for request in REQUESTS]
    for call in [*calls, lambda: fit.exceedance(1, new), lambda: pd.DataFrame(fit.simulate(new, 5, 0).T)]:
        with pytest.warns(ur.DataWarning, match="positive in row far"):
            found = call()
        assert (found.iloc[0] > 0).all() and found.iloc[1].isna().all()


@pytest.mark.parametrize("method", [bayes, ml])
def test_an_interval_that_reaches_the_links_edge_is_open(method):
    fit = method("amount ~ z", table(), "inverse_gaussian", link="inverse")
    edge = -fit.point[0] / fit.point[1]
    with pytest.warns(ur.DataWarning, match="may not be positive in row 0"):
        found = fit.predict({"z": edge + 0.3}).iloc[0]
    assert 0 < found.lower < found.estimate < found.upper == np.inf


@pytest.mark.parametrize("method", [bayes, ml])
def test_an_offset_moves_the_predictor_in_predictions_and_simulation(method):
    fit = method("amount ~ z + offset(x)", table(), "lognormal")
    new = table().iloc[:5]
    shifted = new.assign(x=new.x + 1)
    for request in REQUESTS:
        assert_allclose(fit.predict(shifted, **request), np.e * fit.predict(new, **request), rtol=1e-6)
    assert_allclose(fit.simulate(shifted, 4, seed=1), np.e * fit.simulate(new, 4, seed=1))


def test_bounds_only_change_the_units():
    unit = ml("y ~ x", table(), "qlep")
    scaled = ml("y ~ x", table().assign(y=lambda d: 20 + 80 * d.y), "qlep", bounds=(20, 100))
    for request in REQUESTS:
        assert_allclose(scaled.predict(**request), 20 + 80 * unit.predict(**request), rtol=1e-6)
    assert_allclose(scaled.exceedance(60), unit.exceedance(0.5), rtol=1e-5)


def test_predictions_outlive_the_table():
    data = table().copy()
    fit = ml("y ~ scale(x) + f", data, "beta")
    before = fit.predict(), fit.effects("x")
    data.loc[:, ["x", "y"]] = 0.5
    assert_frame_equal(fit.predict(), before[0])
    assert_frame_equal(fit.effects("x"), before[1])
    with pytest.raises(ur.DataError, match=r"'f'.*'d'|'d'.*'f'"):
        fit.predict({"x": 0, "f": "d"})


def test_known_new_and_no_groups():
    fit, new = example("bayes", "groups"), pd.DataFrame({"x": 0.0, "g": ["g0", "never seen"]})
    known, fresh, none = (fit.predict(new, groups=groups) for groups in ("known", "new", "none"))
    assert_allclose(fresh.iloc[0], known.iloc[1])
    assert_allclose(none.estimate, 1 / (1 + np.exp(-fit.summary().estimate["Intercept"])), rtol=1e-6)
    assert (fresh.upper - fresh.lower > 1.5 * (none.upper - none.lower)).all()
    assert_frame_equal(fit.predict(new[["x"]], groups="none"), none)
    draws = fit.simulate(pd.DataFrame({"x": 0.0, "g": ["u", "u", "v"]}), draws=4000, seed=0)
    together, apart = np.corrcoef(draws.T)[0, 1:]
    assert together > apart + 0.1


@pytest.mark.parametrize("name", ["qlep", "wig", "inflated"])
def test_exceedance_and_simulation_agree(name):
    fit, new = example("bayes", name), table().iloc[:3]
    threshold = float(fit.predict(new, kind="response").estimate.iloc[0]) * 1.2
    found, draws = fit.exceedance(threshold, new), fit.simulate(new, draws=100_000, seed=2)
    assert_allclose(found.estimate, np.exp(law(fit, new).logccdf(threshold)).mean(axis=0), rtol=1e-6)
    assert_allclose((draws > threshold).mean(axis=0), found.estimate, atol=4 * 0.5 / np.sqrt(len(draws)))
    lower, upper = fit.regression.likelihood.bounds
    if name == "inflated":
        assert (draws == lower).any() and (draws == upper).any()
    else:
        assert ((draws > lower) & (draws < upper)).all()


@pytest.mark.parametrize("method", ["bayes", "ml"])
def test_exceedance_beyond_the_support_is_certain(method):
    found = example(method, "qlep").exceedance([-1, 1], table().iloc[:1])
    assert found.to_numpy().tolist() == [[1, 1, 1], [0, 0, 0]] and found.index.names[-1] == "threshold"


def test_ml_simulation_follows_the_fitted_law_and_its_seed():
    fit = ml("amount ~ 1", table(), "lognormal")
    draws = fit.simulate(draws=50, seed=4)
    assert draws.shape == (50, 120) and (draws == fit.simulate(draws=50, seed=4)).all()
    assert stats.kstest(np.log(draws).ravel(), stats.norm(fit.point[0], np.exp(fit.point[1])).cdf).pvalue > 0.001


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.predict(kind="median"), "Choose from 'quantile', 'mean', 'response'"),
        (lambda fit: fit.predict(q=50), "between 0 and 1"),
        (lambda fit: fit.predict(q=[]), "list of numbers"),
        (lambda fit: fit.predict(q="0.5"), "list of numbers"),
        (lambda fit: fit.predict(kind="mean", q=0.5), "does not go with"),
        (lambda fit: fit.predict(level=95), "such as 0.95"),
        (lambda fit: fit.predict(groups="all"), "'known', 'new', 'average', 'none'"),
        (lambda fit: fit.exceedance(np.nan), "threshold"),
        (lambda fit: fit.simulate(draws=0), "at least 1"),
        (lambda fit: fit.simulate(seed=-1), "seed"),
        (lambda fit: fit.simulate(draws=10**9), "limit"),
    ],
)
def test_bad_arguments_are_explained(call, message):
    with pytest.raises(ur.ModelError, match=message):
        call(example("ml", "qlep"))


@pytest.mark.parametrize("zeros", ["1", "x"])
def test_quantiles_beside_a_point_mass_need_no_search_for_each_draw(zeros, monkeypatch):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=400), "y": rng.beta(3, 4, 400)})
    data["y"] = np.select([data.index < 40, data.index >= 360], [0.0, 1.0], data.y)
    model = ur.Model(["y ~ x", f"zero ~ {zeros}"], data, "beta", inflated=True)
    fit, new = model.fit(seed=1, progress=False), data.head(12)
    law = fit.regression.take(np.arange(len(new))).conditional(fit.samples)
    searches, icdf = [], type(law).icdf

    def counted(self, q):
        found = icdf(self, q)
        searches.append(found.size)
        return found

    monkeypatch.setattr(type(law), "icdf", counted)
    for q in (0.1, 0.9):  # each is at a mass for some of the draws only
        expected = np.quantile(icdf(law, q), [0.5, 0.025, 0.975], axis=0).T
        assert np.isin(expected, [0, 1]).any() and not np.isin(expected, [0, 1]).all()
        np.testing.assert_allclose(fit.predict(new, q=q), expected, rtol=1e-6)
    assert sum(searches) < 2 * len(new) * len(fit.samples) / 2
