import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import unitreg as ur
from tests.results.validation_data import amounts, bayes, far_row, ml, repeated, shares

pytestmark = pytest.mark.filterwarnings("error")


def least_squares_scores(data, folds):
    """The log-normal model's held-out log densities, in closed form."""
    columns, y, scores = (np.column_stack([np.ones(len(data)), data["x"]]), data["y"].to_numpy(), np.zeros(len(data)))
    for out in (folds == fold for fold in np.unique(folds)):
        coefficients, squares, *_ = np.linalg.lstsq(columns[~out], np.log(y[~out]))
        sigma = np.sqrt(squares[0] / (~out).sum())
        scores[out] = stats.lognorm.logpdf(y[out], sigma, scale=np.exp(columns[out] @ coefficients))
    return scores


def test_maximum_likelihood_folds_match_least_squares():
    data = amounts(43)
    result = ml("y ~ x", data, "lognormal").kfold(5)
    scores = least_squares_scores(data, result.folds.values)
    assert sorted(np.bincount(result.folds)) == [8, 8, 9, 9, 9]
    np.testing.assert_allclose(result.elpd_i, scores, atol=1e-7)
    assert (result.elpd, result.se) == pytest.approx((scores.sum(), scores.std(ddof=1) * np.sqrt(43)))
    assert "5-fold" in str(result)


def test_models_share_folds_unless_a_seed_says_otherwise():
    first, second = (ml("y ~ x", amounts(), family) for family in ("lognormal", "gamma"))
    assert (first.kfold().folds == second.kfold().folds).all()
    assert (first.kfold().folds != first.kfold(seed=1).folds).any()


def test_a_fold_for_each_row_is_leave_one_out():
    fit = bayes("y ~ x", shares(25), "beta")
    np.testing.assert_allclose(fit.kfold(1000).elpd_i, fit.loo(refit=True).elpd_i, atol=0.1)


def test_a_weight_of_two_is_a_repeated_row():
    data = shares(15)
    weighted, plain = (
        ml("y ~ x", data, "beta", weights="w").kfold(100),
        ml("y ~ x", repeated(data), "beta").kfold(100),
    )
    assert weighted.n_folds == data["w"].sum()
    assert (weighted.elpd, weighted.se, weighted.p) == pytest.approx((plain.elpd, plain.se, plain.p))


def test_a_held_out_group_is_a_new_group():
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(8), 6)
    data = pd.DataFrame({"g": group, "y": np.exp(rng.normal(size=8)[group] + 0.3 * rng.normal(size=48))})
    priors = {"Intercept": "Normal(0, 2)", "sigma": "LogNormal(-1, 1)", "sd(Intercept|g)": "HalfNormal(2)"}
    fit = bayes("y ~ (1|g)", data, "lognormal", priors=priors)
    result = fit.kfold(by="g")
    rest = bayes("y ~ (1|g)", data[group != 0], "lognormal", priors=priors)
    centre, sigma, sd = rest.regression.report(rest.samples).T[..., None]
    marginal = stats.lognorm.logpdf(data["y"][:6], np.hypot(sigma, sd), scale=np.exp(centre))
    assert result.n_folds == 8
    np.testing.assert_allclose(result.elpd_i[:6], special.logsumexp(marginal, 0, 1 / len(sd)), atol=0.12)
    assert result.se == pytest.approx(np.bincount(group, result.elpd_i).std(ddof=1) * np.sqrt(8))


def test_groups_may_come_from_a_column_that_the_model_does_not_use():
    data = amounts().assign(site=list("abcde") * 8)
    data.loc[3, "x"] = np.nan
    fit = ml("y ~ x", data, "lognormal")
    result, kept = fit.kfold(by=data["site"]), data.dropna()
    np.testing.assert_allclose(result.elpd_i, least_squares_scores(kept, kept["site"].to_numpy()), atol=1e-7)
    for by, message in (("site", r"by=data\['site'\]"), ([1, 2], "each of the 39"), ([1] * 39, "only one group")):
        with pytest.raises(ur.DataError, match=message):
            fit.kfold(by=by)


def test_holding_out_a_fixed_factors_level_is_reported():
    data = amounts().assign(g=list("ab") * 20)
    with pytest.raises(ur.ModelError, match="cannot be estimated"):
        ml("y ~ g", data, "lognormal").kfold(by="g")
    with pytest.warns(ur.FitWarning, match="only the prior"):
        bayes("y ~ g", data, "lognormal").kfold(by="g")


def test_the_only_row_at_a_bound_can_be_held_out():
    data = shares(12)
    data.loc["r0", "y"] = 0.0
    fit = bayes("y ~ 1", data, "beta", inflated=True)
    odds = np.linspace(-20, 10, 3001)
    posterior = stats.norm.pdf(odds, 0, 2.5) * special.expit(-odds) ** 11
    exact = np.log(np.average(special.expit(odds), weights=posterior))
    assert fit.kfold(12).elpd_i.values[0] == pytest.approx(exact, abs=0.12)
    assert ml("y ~ 1", data, "beta", inflated=True).kfold(12).elpd_i.values[0] < -15


def test_a_refit_with_a_negative_predictor_gives_no_density():
    with pytest.warns(ur.FitWarning, match="no density to row 24"):
        result = ml("y ~ x", far_row(), "inverse_gaussian", link="inverse").kfold(25)
    assert result.elpd == -np.inf
    assert np.isfinite(bayes("y ~ x", far_row(), "inverse_gaussian", link="inverse").kfold(5).elpd)
