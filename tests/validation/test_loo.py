import pickle
import tracemalloc
from dataclasses import replace

import arviz as az
import numpy as np
import pytest
from scipy import special, stats

import unitreg as ur
from tests.results.validation_data import amounts, bayes, far_row, ml, repeated, shares
from unitreg.validation.importance import Importance
from unitreg.validation.refits import Fold, Refitter

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def fit():
    return bayes("y ~ x", shares(300), "beta")


def grid_scores(log_likelihood, log_prior):
    """Each row's exact leave-one-out log density, from a grid (points, rows) that covers the posteriors."""
    joint = (log_prior + log_likelihood.sum(axis=1))[:, None]
    return special.logsumexp(joint) - special.logsumexp(joint - log_likelihood, axis=0)


def exactly(fit, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Importance, "good_k", -np.inf)
        return fit.loo(refit=True)


def test_it_equals_arviz_however_the_rows_are_split(fit, monkeypatch):
    monkeypatch.setattr("unitreg.validation.importance._CELLS_A_TASK", 300_000)
    ours, theirs = fit.loo(), az.loo(fit.idata)
    for name in ("elpd", "se", "p", "good_k", "n_samples", "elpd_i", "pareto_k"):
        np.testing.assert_allclose(ours[name], theirs[name], rtol=1e-9, atol=1e-10)
    assert ours.elpd_i.dims == theirs.elpd_i.dims
    assert str(ours) == str(theirs) == str(pickle.loads(pickle.dumps(ours)))


def test_a_subsample_estimates_the_total_within_its_error(fit):
    full, part = fit.loo(), fit.loo(subsample=80)
    rows = part.loo_subsample_observations
    assert np.isfinite(part.elpd_i).sum() == len(rows) == 80
    np.testing.assert_allclose(part.elpd_i[rows], full.elpd_i[rows])
    assert abs(part.elpd - full.elpd) < 3 * part.subsampling_se < full.se
    assert part.se == pytest.approx(full.se, rel=0.05)
    assert "80 subsampled" in str(part)
    assert np.isnan(part.p)
    np.testing.assert_allclose(part.p_loo_i[rows], full.p_loo_i[rows])
    whole = fit.loo(subsample=10_000)
    assert (whole.elpd, whole.p) == (full.elpd, full.p)


def test_an_outlier_is_named_and_its_refit_matches_quadrature():
    data = amounts(20).rename(index=lambda i: f"site {i}")
    data.loc["site 7", "y"] *= 60
    fit = bayes(
        "y ~ 1", data, "lognormal", draws=4000, priors={"Intercept": "Normal(0, 3)", "sigma": "LogNormal(0, 1)"}
    )
    with pytest.warns(ur.FitWarning, match=r"row site 7 .*loo\(refit=True\)") as caught:
        assert fit.loo().warning
    assert len(caught) == 1
    mu, log_sigma = (a.reshape(-1, 1) for a in np.meshgrid(np.linspace(-2, 4, 200), np.linspace(-2.5, 1.5, 200)))
    loglik = stats.lognorm.logpdf(data["y"].to_numpy(), np.exp(log_sigma), scale=np.exp(mu))
    log_prior = (stats.norm.logpdf(mu, 0, 3) + stats.norm.logpdf(log_sigma)).ravel()
    exact = grid_scores(loglik, log_prior)
    result = fit.loo(refit=True)
    assert not result.warning and np.isnan(result.pareto_k[7]) and result.influence_pareto_k[7] > 0.7
    np.testing.assert_allclose(np.delete(result.elpd_i.values, 7), np.delete(exact, 7), atol=0.02)
    # The outlier's log density rests on the far tail, and errs by about 1 even with independent draws.
    # So check its two parts: that the refit's draws are of the right posterior, and the average over them.
    draws, grid = Refitter.of(fit.regression, fit.draws).without(Fold.of_row(7)).values, np.hstack([mu, log_sigma])
    posterior = special.softmax(log_prior + np.delete(loglik, 7, axis=1).sum(axis=1))
    mean = posterior @ grid
    standardised = (draws - mean) / np.sqrt(posterior @ (grid - mean) ** 2)
    np.testing.assert_allclose(standardised.mean(axis=0), 0, atol=0.05)
    np.testing.assert_allclose(standardised.std(axis=0), 1, atol=0.05)
    densities = stats.lognorm.pdf(data.y["site 7"], np.exp(draws[:, 1]), scale=np.exp(draws[:, 0]))
    assert result.elpd_i.values[7] == pytest.approx(np.log(densities.mean()))


def test_under_the_inverse_link_a_held_out_row_still_bounds_the_coefficients(monkeypatch):
    data = far_row()
    fit = bayes("y ~ x", data, "inverse_gaussian", link="inverse", draws=2000)
    priors, x, y = fit.regression.priors, data["x"].to_numpy(), data["y"].to_numpy()
    axes = (np.arange(120) + 0.5) * 0.8 / 120, np.linspace(-0.7, -0.1, 60), np.linspace(2, 5.5, 30)
    least, slope, log_lam = (a.reshape(-1, 1) for a in np.meshgrid(*axes))
    mean, lam = 1 / (least + slope * (x - x.max())), np.exp(log_lam)
    log_prior = (
        stats.expon.logpdf(least, scale=1 / priors["Intercept"].prior.arguments["lam"])
        + stats.t.logpdf(slope, 4, 0, priors["x"].prior.arguments["sigma"])
        + stats.norm.logpdf(log_lam, priors["lam"].prior.arguments["mu"], 3)
    )
    exact = grid_scores(stats.invgauss.logpdf(y, mean / lam, scale=lam), log_prior.ravel())
    np.testing.assert_allclose(exactly(fit, monkeypatch).elpd_i, exact, atol=0.06)
    np.testing.assert_allclose(fit.loo(refit=True).elpd_i, exact, atol=0.1)


def test_a_weight_of_two_is_a_repeated_row():
    data = shares()
    weighted = bayes("y ~ x", data, "beta", weights="w")
    same_draws = type(weighted)(ur.Model("y ~ x", repeated(data), "beta").regression, weighted.draws)
    for name in ("elpd", "se", "p"):
        assert weighted.loo()[name] == pytest.approx(same_draws.loo()[name], rel=1e-3)
    assert weighted.loo().elpd_i.sum() == pytest.approx(weighted.loo().elpd)
    part = weighted.loo(subsample=40)
    assert abs(part.elpd - weighted.loo().elpd) < 3 * part.subsampling_se
    assert part.se == pytest.approx(weighted.loo().se, rel=0.1)


def test_importance_sampling_agrees_with_refits_under_every_wrapper(monkeypatch):
    data = shares(30).assign(c="none", w=[0.5, 1, 3] * 10)
    data.iloc[:5, data.columns.get_loc("y")] = 0.0
    data.iloc[5:11, data.columns.get_loc("c")] = ["left", "right"] * 3
    # One row's k is near 0.75, which fewer draws often put below the limit for a refit.
    fit = bayes("y ~ x + offset(z / 10)", data, "kumaraswamy", draws=4000, inflated=True, censored="c", weights="w")
    smoothed = fit.loo(refit=True)
    gaps = abs(smoothed.elpd_i - exactly(fit, monkeypatch).elpd_i) / data["w"].values
    # Past k = 0.5 the weights have no variance, and the estimate converges slowly.
    assert (gaps < np.where(smoothed.pareto_k < 0.5, 0.05, 0.2)).all()


def test_a_row_with_a_constant_likelihood_is_harmless():
    data = amounts().assign(c=False)
    data.loc[0, ["y", "c"]] = 1e-30, True
    result = bayes("y ~ x", data, "lognormal", censored={"right": "c"}).loo()
    assert result.elpd_i.values[0] == pytest.approx(0, abs=1e-12)
    assert np.isnan(result.pareto_k.values[0]) and not result.warning


@pytest.mark.parametrize("worst", [-np.inf, -1e6])
def test_a_draw_with_all_the_weight_is_flagged_and_gives_no_nan(fit, worst):
    loglik = np.random.default_rng(0).normal(size=4000)
    loglik[3] = worst
    log_weights, k = Importance.of(fit.regression, fit.draws)._smooth(loglik)
    assert k == np.inf
    assert np.exp(log_weights).sum() == pytest.approx(1)


def test_a_laplace_fit_agrees_with_nuts(fit):
    laplace = bayes("y ~ x", shares(300), "beta", method="laplace")
    assert laplace.loo().elpd == pytest.approx(fit.loo().elpd, abs=0.3)
    assert laplace.kfold(3).elpd == pytest.approx(fit.kfold(3).elpd, abs=0.3)


def test_memory_is_far_below_draws_times_rows(fit):
    large = type(fit)(fit.regression.take(np.arange(1500) % 300), fit.draws)
    fit.loo(subsample=2)
    tracemalloc.start()
    large.loo(workers=1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 4000 * 1500 * 8 / 2


def test_what_cannot_be_done_is_refused(fit):
    with pytest.raises(ur.ModelError, match="kfold"):
        ml("y ~ x", shares(), "beta").loo()
    with pytest.raises(ur.ModelError, match="subsample"):
        fit.loo(subsample=0.5)
    with pytest.raises(ur.ModelError, match="at least 100 draws"):
        type(fit)(fit.regression, replace(fit.draws, values=fit.draws.values[:, :10])).loo()


def test_a_large_table_skips_smoothing_only_where_it_changes_nothing():
    rng = np.random.default_rng(0)
    x = rng.normal(size=5200)
    y = np.exp(x + np.append(8, rng.normal(size=5199)))
    fit = ur.Model("y ~ x", {"x": x, "y": y}, "lognormal").fit(draws=250, seed=1)
    ours, theirs = fit.loo(), az.loo(fit.to_idata())
    np.testing.assert_allclose(ours.elpd_i, theirs.elpd_i, atol=1e-4)
    assert abs(ours.elpd - theirs.elpd) < theirs.se / 1000
    skipped = np.isnan(ours.pareto_k.values)
    assert skipped.mean() > 0.9 and f"needed for {skipped.sum():,} of the rows" in str(ours)
    np.testing.assert_allclose(ours.pareto_k[~skipped], theirs.pareto_k[~skipped], rtol=1e-6)
    assert ours.pareto_k.values[0] == pytest.approx(theirs.pareto_k.values[0])
