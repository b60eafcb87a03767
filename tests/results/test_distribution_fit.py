import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import unitreg as ur
from tests import lep_tables

pytestmark = pytest.mark.filterwarnings("error")
FLOOD = ur.datasets.load("flood").iloc[:, 0]


def lep_loglik(alpha, beta):
    t = alpha * (-np.log(FLOOD)) ** beta
    return (np.log(beta * t / -np.log(FLOOD) / FLOOD) + t - np.expm1(t)).sum()


LOGLIKS = {"lep": lep_loglik, "beta": lambda alpha, beta: stats.beta.logpdf(FLOOD, alpha, beta).sum()}


@pytest.mark.parametrize("name", lep_tables.FLOOD)
def test_the_flood_table_of_the_lep_paper(name):
    expected, fit = lep_tables.FLOOD[name], ur.fit_distribution(FLOOD, name)
    found = fit.summary()
    assert list(found.index) == ["alpha", "beta"] and found.p_value.isna().all()
    assert_allclose(found.estimate, expected["estimate"], atol=1e-5, rtol=0)
    assert_allclose(found.se, expected["se"], rtol=1e-4)
    assert fit.loglik == pytest.approx(expected["gof"]["loglik"], abs=1e-5)


def test_standard_errors_equal_the_exact_information():
    from scipy.special import polygamma

    found = ur.fit_distribution(FLOOD, "beta").summary()
    information = len(FLOOD) * (np.diag(polygamma(1, found.estimate)) - polygamma(1, found.estimate.sum()))
    assert_allclose(found.se, np.sqrt(np.linalg.inv(information).diagonal()), rtol=1e-6)
    logs, found = np.log(FLOOD), ur.fit_distribution(1e6 * FLOOD.to_numpy(), "lognormal").summary()
    assert_allclose(found.estimate, [logs.mean() + np.log(1e6), logs.std(ddof=0)], rtol=1e-8)
    assert_allclose(found.se, logs.std(ddof=0) / np.sqrt([20, 40]), rtol=1e-6)


@pytest.mark.parametrize("name", LOGLIKS)
@pytest.mark.parametrize("label", ["alpha", "beta"])
def test_profiles_equal_a_direct_search(name, label):
    fit, other = ur.fit_distribution(FLOOD, name), "beta" if label == "alpha" else "alpha"
    table = fit.summary()
    ends = table.loc[label, ["lower", "upper"]].tolist()
    direct = [
        -optimize.minimize_scalar(
            lambda free, end=end: -LOGLIKS[name](**{label: end, other: free}),
            bounds=table.estimate[other] * np.array([0.2, 3]),
        ).fun
        for end in ends
    ]
    assert_allclose(2 * (fit.loglik - np.array(direct)), stats.chi2.ppf(0.95, 1), rtol=1e-5)
    assert_allclose(fit.profile(label, ends), direct, atol=1e-6)
    with pytest.raises(ur.ModelError, match="cannot be -1"):
        fit.profile(label, [-1])


def test_a_boundary_and_a_default_grid():
    with pytest.warns(ur.FitWarning, match="gamma goes to infinity"):
        fit = ur.fit_distribution(FLOOD, "wig")
    found, limit = fit.summary(), ur.fit_distribution(FLOOD, "inverse_gaussian")
    assert found.estimate["gamma"] == np.inf and np.isnan(found.se["gamma"])
    assert_allclose(found.estimate[:2], limit.summary().estimate, rtol=1e-5)
    assert limit.profile("mu").idxmax() == pytest.approx(FLOOD.mean(), rel=0.02)


def test_samples_of_every_form_and_bad_ones():
    with pytest.warns(ur.DataWarning, match="1 of the values"):
        assert ur.fit_distribution([*FLOOD, None], "lep").loglik == pytest.approx(16.57965667)
    for values in (FLOOD.to_frame(), 0.5, [[0.1, 0.2]], [], [0.2, 1.5], [0.3, 0.3], ["a", "b"]):
        with pytest.raises(ur.DataError):
            ur.fit_distribution(values, "beta")
    with pytest.raises(ur.ModelError, match="Did you mean 'lep'"):
        ur.fit_distribution(FLOOD, "qlep")


def test_gamma_has_scipys_estimates():
    values = np.random.default_rng(2).gamma(3.0, 40.0, 60)
    shape, _, scale = stats.gamma.fit(values, floc=0)
    table = ur.fit_distribution(values, "gamma").summary()
    np.testing.assert_allclose(table.estimate[["shape", "rate"]], [shape, 1 / scale], rtol=1e-6)
    for end in table.loc["rate", ["lower", "upper"]]:
        best = stats.gamma.fit(values, floc=0, fscale=1 / end)
        drop = stats.gamma.logpdf(values, shape, 0, scale).sum() - stats.gamma.logpdf(values, *best).sum()
        assert 2 * drop == pytest.approx(stats.chi2.ppf(0.95, 1), rel=1e-3)
