import numpy as np
import pytest
from scipy import stats

import unitreg as ur
from tests import lep_tables
from tests.results.validation_data import amounts, bayes, ml, repeated, shares

pytestmark = pytest.mark.filterwarnings("error")

P_VALUES = ["ks_p_value", "anderson_darling_p_value", "cramer_von_mises_p_value"]


@pytest.mark.parametrize("name", lep_tables.FLOOD)
def test_the_flood_data(name):
    found, expected = (
        ur.fit_distribution(ur.datasets.load("flood").flood_level, name).gof(),
        lep_tables.FLOOD[name]["gof"],
    )
    assert found[list(expected)].to_dict() == pytest.approx(expected, abs=1e-5)
    assert found["aicc"] - found["aic"] == pytest.approx(12 / 17)
    assert found["hqic"] + 2 * found["loglik"] == pytest.approx(4 * np.log(np.log(20)))


def test_a_regression_is_judged_as_statsmodels_and_scipy_judge_it():
    from statsmodels.formula.api import ols

    data = ur.datasets.load("attenu")
    found, line = ml("accel ~ mag + dist", data, "lognormal").gof(), ols("np.log(accel) ~ mag + dist", data).fit()
    loglik, z = line.llf - np.log(data.accel).sum(), line.resid / line.resid.std(ddof=0)
    expected = {
        "loglik": loglik,
        "aic": 2 * 4 - 2 * loglik,
        "bic": 4 * np.log(len(data)) - 2 * loglik,
        "ks": stats.kstest(z, "norm").statistic,
        "cramer_von_mises": stats.cramervonmises(z, "norm").statistic,
    }
    assert found[list(expected)].to_dict() == pytest.approx(expected, abs=1e-5)


def test_bootstrap_p_values_match_scipys():
    data = amounts(30, seed=3)
    found = ml("y ~ 1", data, "lognormal").gof(2000, seed=1)
    for name, statistic in zip(P_VALUES, ("ks", "ad", "cvm"), strict=True):
        theirs = stats.goodness_of_fit(stats.norm, np.log(data["y"]), statistic=statistic, rng=1)
        assert found[name] == pytest.approx(theirs.pvalue, abs=0.045)  # 3.5 Monte Carlo errors at most
    assert found["replicates"] == 2000


def test_a_wrong_family_is_rejected_by_both_kinds_of_fit():
    data = shares(150)
    data["y"] = np.where(np.arange(150) % 2, 0.2, 0.7) + data["y"] / 10
    for fit in (ml("y ~ x", data, "beta"), bayes("y ~ x", data, "beta", draws=500)):
        np.testing.assert_allclose(fit.gof(9, seed=1)[P_VALUES], 0.1)


def test_a_bayesian_fit_is_judged_at_its_median():
    data = amounts()
    fit = bayes("y ~ x", data, "lognormal")
    a, b, sigma = fit.summary()["estimate"]
    law = stats.lognorm(sigma, scale=np.exp(a + b * data["x"]))
    assert fit.gof()["loglik"] == pytest.approx(law.logpdf(data["y"]).sum())
    assert fit.gof()["ks"] == pytest.approx(stats.kstest(law.cdf(data["y"]), "uniform").statistic)


@pytest.mark.parametrize("zeros", [0, 12])
def test_a_weight_of_two_is_a_repeated_row(zeros):
    data = shares()
    data.iloc[:zeros, data.columns.get_loc("y")] = 0.0
    weighted = ml("y ~ x", data, "beta", weights="w", inflated=True)
    plain = ml("y ~ x", repeated(data), "beta", inflated=True)
    np.testing.assert_allclose(weighted.gof(20, seed=1), plain.gof(20, seed=1), rtol=1e-6, equal_nan=False)
    np.testing.assert_allclose(weighted.gof()[:5], plain.gof()[:5], rtol=1e-6, equal_nan=False)


def test_only_the_bootstrap_refuses_censoring_and_fractional_weights():
    data = amounts().assign(c=np.arange(40) < 5, w=1.5)
    for options, message in (({"censored": {"right": "c"}}, "censor"), ({"weights": "w"}, "whole numbers")):
        fit = ml("y ~ x", data, "gamma", **options)
        assert np.isfinite(fit.gof()).all()
        with pytest.raises(ur.ModelError, match=message):
            fit.gof(10)


def test_group_effects_have_no_information_criteria():
    found = bayes("y ~ x + (1|g)", amounts().assign(g=list("abcde") * 8), "lognormal").gof()
    assert list(found.index[found.isna()]) == ["aic", "aicc", "bic", "hqic"]


@pytest.mark.slow
@pytest.mark.parametrize("zeros", [0.0, 0.2])
def test_p_values_are_uniform_when_the_model_is_right(zeros):
    found = []
    for seed in range(200):
        data = shares(40, seed)
        data["y"] *= np.random.default_rng([1, seed]).random(40) >= zeros
        found.append(ml("y ~ x", data, "beta", inflated=True).gof(39, seed=seed)[P_VALUES])
    for chances in np.transpose(found):
        assert stats.chisquare(np.histogram(chances - 1e-9, 5, (0, 1))[0]).pvalue > 0.001
